"""Turns stored rows into records. A row that makes no sense puts its run in quarantine."""

from enum import StrEnum
from typing import Any, TypeVar

from kubedag.core.states import FINISHED, AutoPause, Cause, Role, RunState, RunType, TaskState
from kubedag.engine.runs.endings import UNREADABLE
from kubedag.engine.runs.hooks import shared
from kubedag.engine.runs.packages import installation_of
from kubedag.engine.state.orders import UNREADABLE_HOOK, Hook, Stop
from kubedag.engine.state.questions import Question
from kubedag.engine.state.records import NO_ITEM, Dag, Run, TaskInstance
from kubedag.engine.state.times import parse_times
from kubedag.engine.state.versions import Version, stand_in_task
from kubedag.store.lookups import Stored
from kubedag.store.types import Unreadable

E = TypeVar("E", bound=StrEnum)

_DERIVED = ("namespace", "dag", "version", "archive")
_DAMAGED = "its stored rows cannot be read"
_MISREAD = (ValueError, LookupError, TypeError, AttributeError)


def dag_from(row: Stored) -> Dag:
    """A cursor or an asset's update that cannot be read is left out."""
    dag = Dag(**row._asdict())
    dag.cursor = dag.cursor if _are_times(dag.cursor) else None
    updates = dag.updated_assets if isinstance(dag.updated_assets, dict) else {}
    dag.updated_assets = {asset: times for asset, times in updates.items() if times == {} or _are_times(times)}
    if dag.auto_pause:
        stage = _member(AutoPause, dag.auto_pause, AutoPause.TO_COUNT)
        dag.auto_pause = AutoPause.TO_COUNT if stage is AutoPause.COUNTING else stage
    return dag


def _are_times(stored: Any) -> bool:
    try:
        parse_times(stored)
    except _MISREAD:
        return False
    return True


def run_from(row: Stored, dag: Dag, version: Version) -> Run:
    fields = {name: value for name, value in row._asdict().items() if name not in _DERIVED}
    fields["state"] = _member(RunState, row.state, RunState.RUNNING if row.is_open else RunState.FAILED)
    fields["run_type"] = _member(RunType, row.run_type, RunType.MANUAL)
    lost: dict[str, Any] = {name: {} for name in ("conf", "extra", "code") if not _is_mapping(fields[name])}
    try:
        fields["stop"] = None if row.stop is None else Stop(**row.stop | {"state": RunState(row.stop["state"])})
    except _MISREAD:
        lost["stop"] = None
    run = Run(dag, version, **fields | lost)
    if lost or (run.state, run.run_type) != (row.state, row.run_type):
        run.put_in_quarantine(_DAMAGED)
    return run


def add_task(run: Run, row: Stored) -> None:
    """Rows come in the order of their keys, so a whole comes before its instances."""
    fields: dict[str, Any] = row._asdict()
    del fields["run"], fields["detail"]
    known: dict[str, Any] = {
        "state": _member(TaskState, row.state, TaskState.FAILED),
        "role": _member(Role, row.role, Role.TASK),
        "cause": _member(Cause, row.cause, Cause.OWN),
    }
    if known["role"] in (Role.HOOK, Role.CODE, Role.PACKAGES):
        _add_helper(run, row, fields | known)
        return
    is_sound = row.task_id in run.pinned.tasks and all(fields[name] == value for name, value in known.items())
    try:
        fields |= _detail_of(row.detail)
    except _MISREAD:
        is_sound = False
    task = TaskInstance(run, run.pinned.tasks.get(row.task_id) or stand_in_task(row.task_id), **fields | known)
    whole = run.tasks.get(row.task_id)
    if row.map_index < 0:
        run.tasks[row.task_id] = task
        task.instances = [] if task.width else ()
    elif whole and isinstance(whole.instances, list) and len(whole.instances) == row.map_index:
        whole.instances.append(task)
        whole.unfinished += task.state not in FINISHED
    else:
        is_sound = False
    if not is_sound:
        run.put_in_quarantine(_DAMAGED)


def check_whole(run: Run) -> None:
    lacks_tasks = run.state == RunState.RUNNING and len(run.tasks) < len(run.pinned.tasks)
    if lacks_tasks or any((task.width or 0) != len(task.instances) for task in run.tasks.values()):
        run.put_in_quarantine(_DAMAGED)


def removed_task(run: Run, attempt: Stored) -> TaskInstance:
    return TaskInstance(run, stand_in_task(attempt.task_id), attempt.task_id, attempt.map_index, state=TaskState.FAILED)


def _detail_of(detail: Any) -> dict[str, Any]:
    if not _is_mapping(detail):
        raise ValueError(_DAMAGED)
    if not detail:
        return {}
    return {
        "item": detail.get("context", {}).get("item", NO_ITEM),
        "skips": tuple(detail.get("skips", ())),
        "child": detail.get("child"),
        "signal": detail.get("signal"),
        "question": Question(**detail["question"]) if "question" in detail else None,
        "is_ahead": "ahead" in detail,
        "object": dict(detail.get("object", ())) or None,
        "retried": tuple((str(reason), int(count)) for reason, count in detail.get("retried", ())),
        "poked_since": float(detail.get("poked_since", 0)) or None,
        "packages": detail.get("packages"),
        "skips_cache": "no_cache" in detail,
    }


def _add_helper(run: Run, row: Stored, fields: dict[str, Any]) -> None:
    try:
        detail, role = dict(row.detail or {}), fields["role"]
        fields["packages"] = detail.pop("packages", None)
        hook = None if role is Role.CODE else Hook(**detail)
        fields["item"] = hook.context.pop("item", NO_ITEM) if hook else NO_ITEM
        if hook and role is Role.HOOK:
            hook, spec, _ = shared(run, hook)
        else:
            spec = installation_of(hook) if hook else run.pinned.code_fetch
    except _MISREAD:
        hook, spec = UNREADABLE_HOOK, stand_in_task(row.task_id)
        if fields["state"] not in FINISHED:
            fields |= {"state": TaskState.FAILED, "reason": UNREADABLE, "message": _DAMAGED, "not_before": None}
    task = run.helpers[row.task_id, row.map_index] = TaskInstance(run, spec, **fields, hook=hook)
    if task.state not in FINISHED:
        run.busy_helpers += 1
        if task.is_cleanup:
            run.cleanups.add(task)
        run.fetch = task if task.role is Role.CODE else run.fetch


def _member(kind: type[E], value: str, fallback: E) -> E:
    try:
        return kind(value)
    except ValueError:
        return fallback


def _is_mapping(document: object) -> bool:
    """Or absent."""
    return isinstance(document, dict | None) and not isinstance(document, Unreadable)
