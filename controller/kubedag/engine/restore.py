"""Rebuilds memory from SQL: all that is open at start, and a closed run when it is to be repaired.

What cannot be read, as after an upgrade that refuses an old spec, fails its own run and stops nothing else.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, select

from kubedag.core.states import FINISHED, RunState, RunType, TaskState
from kubedag.engine.attempts import LiveAttempt
from kubedag.engine.hooks import helper_spec
from kubedag.engine.logs import LogWriter
from kubedag.engine.part import Part
from kubedag.engine.runs import UNREADABLE
from kubedag.engine.state.records import NO_ACTION, Dag, Run, TaskInstance, Version, iso_times, stand_in_task
from kubedag.resources.checks import parse_spec
from kubedag.resources.dag import DagSpec
from kubedag.store import lookups, tables
from kubedag.store.logs import log_end
from kubedag.store.types import Unreadable

E = TypeVar("E", bound=StrEnum)

logger = logging.getLogger(__name__)

_DERIVED = ("namespace", "dag", "version", "archive")
_DAMAGED = "its stored rows cannot be read"


@dataclass
class _Saved:
    runs: Sequence[Row[Any]]
    tasks: Sequence[Row[Any]]
    attempts: list[tuple[Row[Any], tuple[int, str]]]
    specs: dict[tuple[str, str, str], Any]


class Restore(Part):
    async def load_all(self) -> None:
        for row in await self.services.ask(lambda sql: sql.execute(select(tables.dags)).all()):
            dag = self.engine.catalog.dags[row.namespace, row.name] = Dag(**row._asdict())
            if not _has_sound_cursor(dag):
                await self._recover_cursor(dag)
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
            elif run.parent.current.hash == run.version and not run.pinned.problem:
                run.pinned = run.parent.current
            self.services.save_run(run)
            for task in run.helpers.values():
                self.engine.tasks.advance(task)
        queued = [run for run in runs if run.state == RunState.QUEUED]
        for run in runs:
            if run.state == RunState.RUNNING:
                self._resume(run)
        for run in sorted(queued):
            self.engine.scheduler.admit(run)
        for run in runs:
            self.engine.runs.close_if_done(run)

    async def load_runs(self, which: ColumnElement[bool]) -> list[Run]:
        saved = await self.services.ask(lambda sql: _read(sql, which))
        versions = {key: self._version(key, saved) for key in saved.specs}
        runs = {row.id: self._run(row, versions[row.namespace, row.dag, row.version]) for row in saved.runs}
        for row in saved.tasks:
            if ":" in row.task_id:
                self._add_helper(runs[row.run], row)
            else:
                _add_task(runs[row.run], row)
        for row, (size, cursor) in saved.attempts:
            run = runs[row.run]
            # A clear may have removed the instance while its last attempt was still ending.
            task = run.instance(row.task_id, row.map_index) or TaskInstance(
                run, stand_in_task(row.task_id), row.task_id, row.map_index, state=TaskState.FAILED
            )
            fields = {
                name: value for name, value in row._asdict().items() if name not in ("run", "task_id", "map_index")
            }
            if row.verdict is None and task.state in FINISHED:  # nothing waits for its result
                fields["stop_reason"] = row.stop_reason or UNREADABLE
            log = LogWriter(self.services, run.ref, row.name, size, cursor)
            run.attempts[row.name] = LiveAttempt(self.engine, task, log, **fields, is_resumed=True)
        for run in runs.values():
            if _lacks_rows(run):
                run.note_damage(_DAMAGED)
            run.recount()
        return list(runs.values())

    def _resume(self, run: Run) -> None:
        """One that cannot go on is stopped at once, before its attempts are taken up."""
        why = run.damage or run.pinned.problem
        if why is None:
            try:
                self.engine.runs.resume(run)
            except Exception as error:
                logger.exception("A run cannot be taken up", extra={"namespace": run.namespace, "run": run.name})
                why = f"{_DAMAGED}: {error!r:.300}"
        if why:
            self.engine.runs.stop(run, UNREADABLE, why, run_hooks=True)

    async def _recover_cursor(self, dag: Dag) -> None:
        """If this is behind what its status remembers, the Dag stalls as after a restore."""
        runs = tables.runs
        ticks = select(runs).filter_by(namespace=dag.namespace, dag=dag.name, run_type=RunType.SCHEDULED)
        last = await self.services.ask(lambda sql: sql.execute(ticks.order_by(runs.c.id.desc()).limit(1)).first())
        dag.cursor = iso_times(last) if last else None

    def _dag(self, namespace: str, name: str) -> Dag:
        dags = self.engine.catalog.dags
        return dags.get((namespace, name)) or dags.setdefault((namespace, name), Dag(namespace, name, name, self.now()))

    def _version(self, key: tuple[str, str, str], saved: _Saved) -> Version:
        dag, version = self._dag(*key[:2]), key[2]
        if dag.current and dag.current.hash == version:
            return dag.current
        spec, problems = parse_spec(DagSpec, saved.specs[key])
        if spec is not None:
            return Version(version, spec)
        if dag.version == version:
            dag.version = None  # so that it is stored again, if it is applied and valid
        runs = {row.id for row in saved.runs if (row.namespace, row.dag, row.version) == key}
        task_ids = {row.task_id for row in saved.tasks if row.run in runs and ":" not in row.task_id}
        problem = f"version {version} of the Dag cannot be read: {problems[0]!s:.500}"
        return Version.stand_in(version, sorted(task_ids), problem)

    def _run(self, row: Row[Any], version: Version) -> Run:
        fields = {name: value for name, value in row._asdict().items() if name not in _DERIVED}
        fields["state"] = _member(RunState, row.state, RunState.RUNNING if row.is_open else RunState.FAILED)
        fields["run_type"] = _member(RunType, row.run_type, RunType.MANUAL)
        lost: dict[str, Any] = {name: {} for name in ("conf", "extra", "code") if not _is_mapping(fields[name])}
        run = Run(self._dag(row.namespace, row.dag), version, **fields | lost)
        if lost or (run.state, run.run_type) != (row.state, row.run_type):
            run.note_damage(_DAMAGED)
        return run

    def _add_helper(self, run: Run, row: Row[Any]) -> None:
        task = run.helpers[row.task_id, row.map_index] = _task(run, row)
        try:
            task.spec = helper_spec(row.detail)
        except (ValueError, LookupError, TypeError):
            task.detail = NO_ACTION
            if task.state not in FINISHED:
                task.state, task.reason, task.message, task.not_before = TaskState.FAILED, UNREADABLE, _DAMAGED, None
                self.journal.save(task)
        run.busy_helpers += task.state not in FINISHED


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


def _task(run: Run, row: Row[Any]) -> TaskInstance:
    fields: dict[str, Any] = row._asdict() | {"state": _member(TaskState, row.state, TaskState.FAILED)}
    del fields["run"]
    task = TaskInstance(run, run.pinned.tasks.get(row.task_id) or stand_in_task(row.task_id), **fields)
    if not _is_mapping(task.detail):
        task.detail = None
    return task


def _add_task(run: Run, row: Row[Any]) -> None:
    task = _task(run, row)
    is_sound = row.task_id in run.pinned.tasks and task.state == row.state and task.detail is row.detail
    if row.map_index < 0:
        run.tasks[row.task_id] = task
        task.instances = [] if task.width else None
    elif (
        (whole := run.tasks.get(row.task_id)) and whole.instances is not None and len(whole.instances) == row.map_index
    ):
        whole.instances.append(task)
        whole.unfinished += task.state not in FINISHED
    else:
        is_sound = False
    if not is_sound:
        run.note_damage(_DAMAGED)


def _lacks_rows(run: Run) -> bool:
    lacks_tasks = run.state == RunState.RUNNING and len(run.tasks) < len(run.pinned.tasks)
    return lacks_tasks or any((task.width or 0) != len(task.instances or ()) for task in run.tasks.values())


def _member(kind: type[E], value: str, fallback: E) -> E:
    try:
        return kind(value)
    except ValueError:
        return fallback


def _is_mapping(document: object) -> bool:
    """Or absent."""
    return isinstance(document, dict | None) and not isinstance(document, Unreadable)


def _has_sound_cursor(dag: Dag) -> bool:
    try:
        return dag.cursor is None or dag.last_times is not None
    except (ValueError, LookupError, TypeError):
        return False
