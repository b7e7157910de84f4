"""Waits for a deferred operator's trigger in the task's own process, since there is no triggerer."""

import asyncio
import time
import traceback
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import serde
from airflow.sdk._shared.module_loading import import_string
from airflow.sdk.bases.operator import TRIGGER_FAIL_REPR, BaseOperator, TriggerFailureReason
from airflow.sdk.exceptions import AirflowException, AirflowSkipException

# Starting one of these again has no effect, so it can give up its pod until its moment.
_CLOCK_SENSORS = ("DateTimeSensorAsync", "TimeDeltaSensor", "TimeDeltaSensorAsync", "TimeSensor", "TimeSensorAsync")
_WORTH_A_NEW_POD = 60


def time_to_wake(ti: Any, message: Any) -> float | None:
    cls = type(ti.task)
    if cls.__name__ not in _CLOCK_SENSORS or not cls.__module__.startswith("airflow."):
        return None
    moment: float = serde.deserialize(message.trigger_kwargs)["moment"].timestamp()
    wait, patience = moment - time.time(), _patience(ti, message)
    return moment if wait > _WORTH_A_NEW_POD and (patience is None or wait < patience) else None


def resume_after(ti: Any, message: Any) -> dict[str, Any]:
    """What the next run of the operator starts from."""
    try:
        trigger = import_string(message.classpath)(**serde.deserialize(message.trigger_kwargs))
        trigger.task_instance = ti
        event = asyncio.run(_first_event(trigger, _patience(ti, message)))
    except Exception:
        return _failure(TriggerFailureReason.TRIGGER_FAILURE, traceback=traceback.format_exc().splitlines())
    if event is None:
        return _failure(TriggerFailureReason.TRIGGER_TIMEOUT)
    if state := getattr(event, "task_instance_state", None):
        for key, value in (event.xcoms or {}).items():
            ti.xcom_push(key, value)
        BaseOperator.end_as_trigger_says = _end_as_trigger_says
        return {"next_method": "end_as_trigger_says", "next_kwargs": {"state": state.value}}
    return {
        "next_method": message.next_method,
        "next_kwargs": message.next_kwargs | {"event": serde.serialize(event.payload)},
    }


def _end_as_trigger_says(self: Any, context: Any, state: str) -> None:
    if state != "success":
        raise (AirflowSkipException if state == "skipped" else AirflowException)(
            f"The trigger ended the task as {state}"
        )


def _patience(ti: Any, message: Any) -> float | None:
    limits = [message.trigger_timeout]
    if ti.task.execution_timeout:
        limits.append(ti.start_date + ti.task.execution_timeout - datetime.now(UTC))
    return min((limit / timedelta(seconds=1) for limit in limits if limit is not None), default=None)


async def _first_event(trigger: Any, patience: float | None) -> Any:
    """None if the time is up."""
    limit = asyncio.timeout(patience)
    try:
        async with limit:
            async for event in trigger.run():
                return event
    except TimeoutError:
        if limit.expired():
            return None
        raise
    finally:
        await trigger.cleanup()
    raise RuntimeError("The trigger ended without an event")


def _failure(reason: Any, **details: Any) -> dict[str, Any]:
    return {"next_method": TRIGGER_FAIL_REPR, "next_kwargs": {"error": reason.value, **details}}
