"""Says why a run or a task is as it is. The engine speaks for what still waits, and the database for what has ended."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row

from kubedag.core.states import FAILURES, TaskState
from kubedag.engine.errors import NotFound
from kubedag.resources.hints import closest, did_you_mean
from kubedag.resources.values import Json
from kubedag.store import reads_tasks
from kubedag.web.request_context import RequestContext

_SHOWN = 10


async def explain(context: RequestContext, run: Row[Any], task_id: str | None) -> list[str]:
    waits = context.engine.explain(run.namespace, run.dag, run.id, task_id)

    def query(sql: Connection) -> list[str]:
        rows = {row["task_id"]: row for row in reads_tasks.whole_tasks(sql, run.id)}
        specs = context.version(sql, run).version.tasks
        if task_id is None:
            failed = [_ended(row) for row in rows.values() if row["state"] == TaskState.FAILED][:_SHOWN]
            return [*(waits or [_sentence(f"Run {run.name} has the state {run.state}", run.message)]), *failed]
        if task_id not in rows and task_id not in specs:
            raise no_task(run, task_id, specs)
        if waits or task_id not in rows:
            return waits or [
                _sentence(f"Task {task_id} never started, and its run has the state {run.state}", run.message)
            ]
        row, spec = rows[task_id], specs.get(task_id)
        if spec is None or row["state"] not in (TaskState.UPSTREAM_FAILED, TaskState.SKIPPED) or row["message"]:
            return [_ended(row)]
        states = FAILURES if row["state"] in FAILURES else set(TaskState)
        above = [
            f"{each} ({rows[each]['state']})" for each in spec.upstream if rows.get(each, {}).get("state") in states
        ]
        cause = f"its upstream is {', '.join(above[:_SHOWN])}, and its rule is {spec.rule}" if above else ""
        return [_sentence(f"Task {task_id} has the state {row['state']}", cause)]

    return await context.read(query)


def no_task(run: Row[Any], task_id: str, known: Iterable[str]) -> NotFound:
    return NotFound(f'run {run.name} has no task "{task_id}"{did_you_mean(closest(task_id, list(known)))}')


def _ended(task: Json) -> str:
    return _sentence(f"Task {task['task_id']} has the state {task['state']}", task["message"] or task["reason"])


def _sentence(fact: str, cause: str) -> str:
    return f"{fact}: {cause.rstrip('.')}." if cause else f"{fact}."
