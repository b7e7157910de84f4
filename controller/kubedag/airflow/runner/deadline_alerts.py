"""Calls the callback of one of Airflow 3's deadline alerts, with the small context that Airflow gives it."""

import asyncio
import uuid
from datetime import datetime
from typing import Any

import pendulum
from airflow.sdk import AsyncCallback
from airflow.sdk._shared.module_loading import accepts_context, accepts_keyword_args

from kubedag.agent.errors import Problem
from kubedag.agent.session import Session
from kubedag.airflow.library.alerts import callable_of
from kubedag.protocol.job import Json

_DATES = ("logical_date", "data_interval_start", "data_interval_end")
_NEVER_SET = (
    "last_scheduling_decision",
    "triggering_user_name",
    "note",
    "bundle_version",
    "partition_key",
    "partition_date",
)
_TRIGGERS = {"scheduled": "timetable", "asset_triggered": "asset", "backfill": "backfill", "manual": "rest_api"}


def run_deadline_alert(session: Session, dag: Any) -> None:
    number, alerts = session.spec["options"]["alert"], dag.deadline or ()
    if number >= len(alerts):
        raise Problem(f"{session.spec['file']} has fewer deadline alerts here than when it was compiled")
    callback = alerts[number].callback
    deadline = {
        "id": str(uuid.uuid5(uuid.NAMESPACE_URL, session.job["attempt"])),
        "deadline_time": pendulum.parse(session.context["deadline_time"]),
    }
    context = {"dag_run": _dag_run(session, dag), "deadline": deadline}
    function = callable_of(callback)
    arguments = callback.kwargs | ({"context": context} if accepts_context(function) else {})
    if isinstance(callback, AsyncCallback):
        asyncio.run(_awaited(function, arguments))
    elif callable(notifier := function(**arguments)):
        if not accepts_keyword_args(notifier):
            notifier(context)
        else:
            notifier(**{"context": context} if accepts_context(notifier) else {})


async def _awaited(function: Any, arguments: Json) -> None:
    await function(**arguments)


def _dag_run(session: Session, dag: Any) -> Json:
    """As Airflow's REST API gives it, and as it was at the deadline."""
    told: Any = session.context
    start, end = told["run_start"], told["run_end"]
    times = {"queued_at": told["queued_at"], "start_date": start, "end_date": end, "run_after": told["run_after"]}
    times |= {name: None if told.get("is_undated") else told[name] for name in _DATES}
    is_by_task = told.get("triggered_by") == "operator"
    return {
        "dag_run_id": told["run_id"],
        "dag_id": dag.dag_id,
        **{name: text and text.replace("+00:00", "Z") for name, text in times.items()},
        "duration": start and end and (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds(),
        "run_type": "operator_triggered" if is_by_task else told["run_type"],
        "state": told["run_state"],
        "triggered_by": "operator" if is_by_task else _TRIGGERS[told["run_type"]],
        "conf": told["conf"],
        "dag_versions": [],
        "dag_display_name": dag.dag_display_name,
        **dict.fromkeys(_NEVER_SET),
    }
