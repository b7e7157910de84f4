"""From Airflow 3's deadline alerts and Airflow 2's SLAs to `onLate` hooks, each with a deadline of its own."""

import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import timezone

from kubedag.airflow.library.alerts import callable_of, sla_of
from kubedag.airflow.translate.scope import Scope, Untranslatable, duration, present
from kubedag.resources.task import MAX_HOOKS
from kubedag.resources.values import Json

_SINCE = {"DagRunLogicalDateDeadline": "logicalDate", "DagRunQueuedAtDeadline": "queued"}
_INSTEAD = "Use DAGRUN_QUEUED_AT, DAGRUN_LOGICAL_DATE or FIXED_DATETIME"


def translate_deadlines(scope: Scope, schedule: Json) -> list[Json]:
    """An alert's hook has its place in the DAG's list."""
    deadlines = [*(_of_alert(alert) for alert in scope.dag.deadline or ()), *_of_slas(scope, schedule)]
    if len(deadlines) > MAX_HOOKS:
        raise Untranslatable(f"it has over {MAX_HOOKS} deadline alerts or different SLAs. Let some share one")
    hooks = [scope.action(callback="late") for _ in deadlines]
    for number, (hook, deadline) in enumerate(zip(hooks, deadlines, strict=True)):
        hook["airflow"]["deadline"] = present(deadline)
        if deadline.get("since") != "intervalEnd":
            hook["airflow"]["options"] = hook["airflow"].get("options", {}) | {"alert": number}
    return hooks


def late_callbacks(dag: Any) -> list[Any]:
    """With their arguments, for the search of what they reach."""
    return [dag.sla_miss_callback, *([callable_of(it.callback), it.callback.kwargs] for it in dag.deadline or ())]


def _of_alert(alert: Any) -> Json:
    reference, interval = type(alert.reference), alert.interval
    kind = reference.__name__ if reference.__module__.startswith("airflow.") else None
    try:
        callable_of(alert.callback)
    except (ImportError, AttributeError) as error:
        why = f"its deadline alert's callback cannot be imported: {error}"
        raise Untranslatable(f"{why}. Define it at the top of a module, or list its package") from None
    if not isinstance(interval, timedelta):
        raise Untranslatable("the controller does not read a deadline alert's VariableInterval. Give a timedelta")
    if kind == "FixedDatetimeDeadline":
        at = timezone.coerce_datetime(alert.reference._datetime).timestamp() + interval.total_seconds()
        return {"at": datetime.fromtimestamp(at, UTC).isoformat()}
    if kind == "AverageRuntimeDeadline":
        raise Untranslatable(f"kubedag keeps no average for a deadline alert's AVERAGE_RUNTIME. {_INSTEAD}")
    if kind not in _SINCE:
        raise Untranslatable(f"the controller cannot run the deadline reference {reference.__name__}. {_INSTEAD}")
    if interval < timedelta():
        raise Untranslatable("a deadline alert's interval can be negative only with FIXED_DATETIME")
    return {"since": _SINCE[kind], "after": duration(interval)}


def _of_slas(scope: Scope, schedule: Json) -> Iterator[Json]:
    dag, tasks_of = scope.dag, defaultdict(list)
    is_periodic = schedule.get("schedule") not in (None, "@once")
    is_on = os.environ.get("AIRFLOW__CORE__CHECK_SLAS", "").strip().lower() not in ("false", "f", "0")
    for task in filter(sla_of, dag.tasks):
        if not (scope.file.dialect < 3 and is_periodic and is_on and (task.email or dag.sla_miss_callback)):
            scope.note("its SLA is not checked. In Airflow a miss would alert nobody either", task)
        elif not isinstance(sla_of(task), timedelta) or sla_of(task) < timedelta():
            raise Untranslatable(f"{task.task_id}: its `sla` must be a timedelta that is not negative")
        elif schedule.get("timetable") == "trigger":
            why = "with a trigger timetable, Airflow counts its SLA from the next run's date"
            raise Untranslatable(f"{task.task_id}: {why}. Use a plain cron, or remove `sla`")
        else:
            tasks_of[sla_of(task)].append(task.task_id)
    for sla, task_ids in sorted(tasks_of.items()):
        some = sorted(task_ids) if len(task_ids) < len(dag.tasks) else None
        yield {"since": "intervalEnd", "after": duration(sla), "tasks": some}
