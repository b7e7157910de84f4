"""Rebuilds memory from SQL: all that is open at start, and a closed run when it is to be repaired."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from kubedag.core.states import FINISHED, RunState, RunType, TaskState
from kubedag.engine.attempts import LiveAttempt
from kubedag.engine.hooks import helper_spec
from kubedag.engine.logs import LogWriter
from kubedag.engine.part import Part
from kubedag.engine.records import Dag, Run, TaskInstance, Version
from kubedag.resources.checks import parse_spec
from kubedag.resources.dag import DagSpec
from kubedag.resources.task import Task
from kubedag.store import lookups, tables
from kubedag.store.database import StoreError
from kubedag.store.logs import log_end

_DERIVED = ("namespace", "dag", "version", "archive")


@dataclass
class _Saved:
    runs: Sequence[Row[Any]]
    tasks: Sequence[Row[Any]]
    attempts: list[tuple[Row[Any], tuple[int, str]]]
    specs: dict[tuple[str, str, str], Any]


class Restore(Part):
    async def load_all(self) -> None:
        for row in await self.services.ask(lambda sql: sql.execute(select(tables.dags)).all()):
            self.engine.catalog.dags[row.namespace, row.name] = Dag(**row._asdict())
        for run in await self.load_runs(tables.runs.c.is_open.is_(True)):
            self.engine.runs.hold(run)
            for attempt in list(run.attempts.values()):
                self.engine.attempts.hold(attempt)
            if run.state == RunState.RUNNING and not run.backfill:
                run.parent.active.add(run)

    def resume_all(self) -> None:
        runs = list(self.engine.runs.open.values())
        for attempt in self.engine.attempts.live.values():
            self.engine.attempts.resume(attempt)
        for run in runs:
            if run.parent.current is None:
                self.engine.slots.limit_dag(run.namespace, run.dag, run.pinned.spec.max_active_tasks)
            elif run.parent.current.hash == run.version:
                run.pinned = run.parent.current
            self.services.save_run(run)
            for task in run.helpers.values():
                self.engine.tasks.advance(task)
        queued = [run for run in runs if run.state == RunState.QUEUED]
        for run in runs:
            if run.state == RunState.RUNNING:
                self.engine.runs.resume(run)
        for run in sorted(queued):
            self.engine.scheduler.admit(run)
        for run in runs:
            self.engine.runs.close_if_done(run)

    async def load_runs(self, which: ColumnElement[bool]) -> list[Run]:
        saved = await self.services.ask(lambda sql: _read(sql, which))
        versions = {key: self._version(*key, raw) for key, raw in saved.specs.items()}
        runs: dict[int, Run] = {}
        for row in saved.runs:
            fields = {name: value for name, value in row._asdict().items() if name not in _DERIVED}
            fields |= {"state": RunState(row.state), "run_type": RunType(row.run_type)}
            dag = self.engine.catalog.dags[row.namespace, row.dag]
            runs[row.id] = Run(dag, versions[row.namespace, row.dag, row.version], **fields)
        for row in saved.tasks:
            _add_task(runs[row.run], row)
        for row, (size, cursor) in saved.attempts:
            run = runs[row.run]
            # A clear may have removed the instance while its last attempt was still ending.
            task = run.instance(row.task_id, row.map_index) or TaskInstance(
                run, Task.model_construct(id=row.task_id), row.task_id, row.map_index
            )
            fields = {
                name: value for name, value in row._asdict().items() if name not in ("run", "task_id", "map_index")
            }
            log = LogWriter(self.services, run.ref, row.name, size, cursor)
            run.attempts[row.name] = LiveAttempt(self.engine, task, log, **fields, is_resumed=True)
        for run in runs.values():
            run.recount()
        return list(runs.values())

    def _version(self, namespace: str, dag: str, version: str, raw: Any) -> Version:
        current = self.engine.catalog.dags[namespace, dag].current
        if current and current.hash == version:
            return current
        spec, problems = parse_spec(DagSpec, raw)
        if spec is None:
            raise StoreError(f"version {version} of Dag {namespace}/{dag} cannot be read: {problems[0]}")
        return Version(version, spec)


def _read(sql: Connection, which: ColumnElement[bool]) -> _Saved:
    runs, tasks, attempts = tables.runs, tables.tasks, tables.attempts
    ids = select(runs.c.id).where(which)
    rows = sql.execute(select(runs).where(which).order_by(runs.c.id)).all()
    unsaved = sql.execute(select(attempts).where(attempts.c.run.in_(ids), ~attempts.c.is_log_saved)).all()
    chunks = tables.log_chunks.c
    with_logs = set(sql.scalars(select(chunks.attempt).where(chunks.run.in_(ids)).distinct()))
    return _Saved(
        rows,
        sql.execute(select(tasks).where(tasks.c.run.in_(ids)).order_by(*tasks.primary_key)).all(),
        [(row, log_end(sql, row.run, row.name) if row.name in with_logs else (0, "")) for row in unsaved],
        {key: lookups.version_spec(sql, *key) for key in {(row.namespace, row.dag, row.version) for row in rows}},
    )


def _add_task(run: Run, row: Row[Any]) -> None:
    fields: dict[str, Any] = row._asdict() | {"state": TaskState(row.state)}
    del fields["run"]
    if ":" in row.task_id:
        run.helpers[row.task_id, row.map_index] = TaskInstance(run, helper_spec(row.detail), **fields)
        run.busy_helpers += row.state not in FINISHED
        return
    task = TaskInstance(run, run.pinned.tasks[row.task_id], **fields)
    if row.map_index < 0:
        run.tasks[row.task_id] = task
        task.instances = [] if task.width else None
    else:
        whole = run.tasks[row.task_id]
        assert whole.instances is not None
        whole.instances.append(task)
        whole.unfinished += task.state not in FINISHED
