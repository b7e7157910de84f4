"""Keeps the database bounded: drops old runs in small batches, then the versions and archives that nothing uses."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Select, bindparam, delete, select, update

from kubedag.core.states import RunType
from kubedag.engine.part import Part
from kubedag.engine.state.records import Dag
from kubedag.store.tables import archives, attempts, dags, log_chunks, runs, tasks, versions, xcoms

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

logger = logging.getLogger(__name__)

DELETED_DAG_AGE = 30 * 86400
_DELAY = 10  # gathers the runs that end close together
_FULL_SWEEP = 3600
_UNUSED_ARCHIVE_AGE = 86400
_BATCH_RUNS = 200
_BATCH_ROWS = 1000  # of tasks, and of attempts. A larger run goes alone
_ALWAYS, _NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

_closed = select(runs.c.id).filter_by(namespace=bindparam("namespace"), dag=bindparam("dag")).where(~runs.c.is_open)
_first_surplus = _closed.order_by(runs.c.id.desc()).offset(bindparam("keep")).limit(1).correlate(None).scalar_subquery()
_batch = _closed.order_by(runs.c.id).limit(_BATCH_RUNS)
# The scheduler would run a backfilled date again if it found no run there.
_droppable = _batch.where((runs.c.run_type != RunType.BACKFILL) | (runs.c.logical_date < bindparam("unreached")))
_SURPLUS = _droppable.where(runs.c.id <= _first_surplus)
_AGED = _droppable.where(runs.c.ended_at < bindparam("ended_before"))
_WITH_TASKS = _batch.where(select(tasks.c.run).where(tasks.c.run == runs.c.id).exists())
_VERSIONS = select(versions.c.hash).filter_by(namespace=bindparam("namespace"), dag=bindparam("dag")).limit(2)


class Retention(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._due: dict[Dag, None] = {}
        self._noticed = asyncio.Event()
        self._has_deleted = False

    def notice(self, dag: Dag) -> None:
        self._due[dag] = None
        self._noticed.set()

    def forget_later(self, dag: Dag) -> None:
        """The caller saves the Dag."""
        max_age = dag.current.spec.history.max_age if dag.current else None
        dag.forget_at = self.now() + (DELETED_DAG_AGE if max_age is None else min(max_age, DELETED_DAG_AGE))

    def start(self) -> None:
        self.services.spawn(self._work())
        self.services.timers.at(self.now() + _FULL_SWEEP / 10, self._sweep)

    def _sweep(self) -> None:
        for dag in self.engine.catalog.dags.values():
            if (dag.current and dag.current.spec.history.max_age is not None) or self._is_to_be_forgotten(dag):
                self.notice(dag)
        used = select(runs.c.archive).where(runs.c.archive.is_not(None)).distinct()
        is_old = archives.c.used_at < self.now() - _UNUSED_ARCHIVE_AGE
        self.journal.execute(delete(archives).where(is_old, archives.c.digest.not_in(used)))
        self.services.timers.at(self.now() + _FULL_SWEEP, self._sweep)

    async def _work(self) -> None:
        while True:
            await self._noticed.wait()
            await self.services.timers.sleep_until(self.now() + _DELAY)
            self._noticed.clear()
            due, self._due, self._has_deleted = self._due, {}, False
            await self.journal.committed()
            for dag in due:
                try:
                    await (self._forget(dag) if self._is_to_be_forgotten(dag) else self._trim(dag))
                except Exception:
                    logger.exception("Retention failed for a Dag", extra={"namespace": dag.namespace, "dag": dag.name})
            if self._has_deleted:
                await self.services.store.vacuum()

    async def _trim(self, dag: Dag) -> None:
        if not (version := dag.current):
            return
        history = version.spec.history
        upcoming = dag.timetable and dag.timetable.next_run(dag.last_times, self.services.timers.moment())
        limits = {"keep": history.runs, "unreached": upcoming.logical_date if upcoming else _NEVER}
        await self._prune(dag, _SURPLUS, limits, lambda: dag.current is version)
        if history.max_age is not None:
            limits["ended_before"] = self.now() - history.max_age
            await self._prune(dag, _AGED, limits, lambda: dag.current is version)
        await self._prune_versions(dag)

    def _is_to_be_forgotten(self, dag: Dag) -> bool:
        is_due = dag.forget_at is not None and dag.forget_at <= self.now()
        return is_due and not any(run.parent is dag for run in self.engine.runs.open.values())

    async def _forget(self, dag: Dag) -> None:
        """Leaves only what keeps it from replaying: its cursor, and the bare runs that were backfilled beyond that."""
        is_wanted, last = partial(self._is_to_be_forgotten, dag), dag.last_times
        unreached = last.logical_date + timedelta(microseconds=1) if last else _ALWAYS
        await self._prune(dag, _droppable, {"unreached": unreached}, is_wanted)
        await self._prune(dag, _WITH_TASKS, {}, is_wanted, keeps_runs=True)
        if not is_wanted():
            return
        dag.version = dag.current = dag.timetable = dag.forget_at = None
        dag.summary, dag.updated_assets = {}, {}
        self._delete_unused_versions(dag)
        if dag.cursor or dag.backfilled_until:
            self.journal.save(dag)
        else:
            del self.engine.catalog.dags[dag.namespace, dag.name]
            self.journal.forget(dag)
            self.journal.execute(delete(dags).filter_by(namespace=dag.namespace, name=dag.name))

    async def _prune(
        self,
        dag: Dag,
        query: Select[int],
        limits: dict[str, Any],
        is_wanted: Callable[[], bool],
        keeps_runs: bool = False,
    ) -> None:
        find = partial(_next_batch, query, {"namespace": dag.namespace, "dag": dag.name} | limits)
        while True:
            async with self.engine.repairs.history_lock:
                doomed = [run for run in await self.services.store.ask(find) if run not in self.engine.runs.open]
                if not (doomed and is_wanted()):
                    return
                if self.services.settings.log_url:
                    await self._remove_log_files(doomed)
                for table in (log_chunks, xcoms, attempts, tasks):
                    self.journal.execute(delete(table).where(table.c.run.in_(doomed)))
                last_step = update(runs).values(code=None, archive=None) if keeps_runs else delete(runs)
                self.journal.execute(last_step.where(runs.c.id.in_(doomed)))
            self._has_deleted = True
            await self.journal.committed()

    async def _prune_versions(self, dag: Dag) -> None:
        own = {"namespace": dag.namespace, "dag": dag.name}
        if set(await self.services.store.ask(lambda sql: sql.scalars(_VERSIONS, own).all())) - {dag.version}:
            self._delete_unused_versions(dag)

    def _delete_unused_versions(self, dag: Dag) -> None:
        own = {"namespace": dag.namespace, "dag": dag.name}
        held = {run.version for run in self.engine.runs.open.values() if run.parent is dag} | {dag.version or ""}
        used = select(runs.c.version).filter_by(**own).distinct()
        self.journal.execute(
            delete(versions).filter_by(**own).where(versions.c.hash.not_in(held), versions.c.hash.not_in(used))
        )

    async def _remove_log_files(self, doomed: list[int]) -> None:
        query = select(log_chunks.c.url).where(log_chunks.c.run.in_(doomed), log_chunks.c.url.is_not(None))
        if urls := await self.services.store.ask(lambda sql: sql.scalars(query).all()):
            try:
                await asyncio.to_thread(_remove_folders, {url.rsplit("/", 2)[0] for url in urls})
            except Exception as error:  # each file system has errors of its own
                logger.warning("Old logs could not be removed", extra={"error": str(error)})


def _next_batch(query: Select[int], parameters: dict[str, Any], sql: Connection) -> list[int]:
    batch = list(sql.scalars(query, parameters))
    for column in (tasks.c.run, attempts.c.run):
        rows = select(column).where(column.in_(batch)).order_by(column)
        if batch[1:] and (too_far := sql.scalar(rows.offset(_BATCH_ROWS).limit(1))):
            batch = batch[: batch.index(too_far) or 1]
    return batch


def _remove_folders(urls: set[str]) -> None:
    import fsspec

    for url in urls:
        files, path = fsspec.url_to_fs(url)
        files.rm(path, recursive=True)
