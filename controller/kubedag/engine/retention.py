"""Keeps the database bounded: drops old runs in small batches, then the versions and archives that nothing uses."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, bindparam, delete, select

from kubedag.core.states import RunType
from kubedag.engine.part import Part
from kubedag.engine.records import Dag
from kubedag.resources.dag import History
from kubedag.store.tables import archives, attempts, log_chunks, runs, tasks, versions, xcoms

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

logger = logging.getLogger(__name__)

_DELAY = 10  # gathers the runs that end close together
_FULL_SWEEP = 3600
_UNUSED_ARCHIVE_AGE = 86400
_BATCH_RUNS = 200
_BATCH_TASKS = 1000

_closed = select(runs.c.id).filter_by(namespace=bindparam("namespace"), dag=bindparam("dag")).where(~runs.c.is_open)
_first_surplus = _closed.order_by(runs.c.id.desc()).offset(bindparam("keep")).limit(1).correlate(None).scalar_subquery()
_EXPIRED = (
    _closed.add_columns(runs.c.counts)
    .where((runs.c.id <= _first_surplus) | (runs.c.ended_at < bindparam("ended_before")))
    # The scheduler would run a backfilled date again if it found no run there.
    .where((runs.c.run_type != RunType.BACKFILL) | (runs.c.logical_date < bindparam("unreached")))
    .order_by(runs.c.id)
    .limit(_BATCH_RUNS)
)
_VERSIONS = select(versions.c.hash).filter_by(namespace=bindparam("namespace"), dag=bindparam("dag"))


class Retention(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._due: dict[Dag, None] = {}
        self._noticed = asyncio.Event()

    def notice(self, dag: Dag) -> None:
        self._due[dag] = None
        self._noticed.set()

    def start(self) -> None:
        self.services.spawn(self._work())
        self.services.timers.at(self.now() + _FULL_SWEEP / 10, self._sweep)

    def _sweep(self) -> None:
        for dag in self.engine.catalog.dags.values():
            if dag.current and dag.current.spec.history.max_age is not None:
                self.notice(dag)
        used = select(runs.c.archive).where(runs.c.archive.is_not(None))
        is_old = archives.c.used_at < self.now() - _UNUSED_ARCHIVE_AGE
        self.journal.execute(delete(archives).where(is_old, archives.c.digest.not_in(used)))
        self.services.timers.at(self.now() + _FULL_SWEEP, self._sweep)

    async def _work(self) -> None:
        while True:
            await self._noticed.wait()
            await self.services.timers.sleep_until(self.now() + _DELAY)
            self._noticed.clear()
            due, self._due = self._due, {}
            await self.journal.committed()
            for dag in due:
                if dag.current:
                    while await self._prune(dag, dag.current.spec.history):
                        await self.journal.committed()
                    await self._prune_versions(dag)

    async def _prune(self, dag: Dag, history: History) -> bool:
        async with self.engine.repairs.history_lock:
            doomed, size = [], 0
            for row in await self.services.store.ask(lambda sql: self._expired(sql, dag, history)):
                if row.id not in self.engine.runs.open and size < _BATCH_TASKS:
                    doomed.append(row.id)
                    size += row.counts.get("total", 1)
            if not doomed:
                return False
            if self.services.settings.log_url:
                await self._remove_log_files(doomed)
            for column in (log_chunks.c.run, xcoms.c.run, attempts.c.run, tasks.c.run, runs.c.id):
                self.journal.execute(delete(column.table).where(column.in_(doomed)))
            return True

    def _expired(self, sql: Connection, dag: Dag, history: History) -> Sequence[Row[Any]]:
        is_catching_up = dag.timetable and dag.timetable.catchup
        limits = {
            "keep": history.runs,
            "ended_before": 0 if history.max_age is None else self.now() - history.max_age,
            "unreached": (is_catching_up and dag.next_logical_date) or datetime.max.replace(tzinfo=UTC),
        }
        return sql.execute(_EXPIRED, {"namespace": dag.namespace, "dag": dag.name} | limits).all()

    async def _prune_versions(self, dag: Dag) -> None:
        own = {"namespace": dag.namespace, "dag": dag.name}
        stored = await self.services.store.ask(lambda sql: sql.scalars(_VERSIONS, own).all())
        held = {run.version for run in self.engine.runs.open.values() if run.parent is dag} if stored[1:] else set()
        if others := [version for version in stored if version != dag.version and version not in held]:
            used = select(runs.c.version).filter_by(**own)
            self.journal.execute(
                delete(versions).filter_by(**own).where(versions.c.hash.in_(others), versions.c.hash.not_in(used))
            )

    async def _remove_log_files(self, doomed: list[int]) -> None:
        query = select(log_chunks.c.url).where(log_chunks.c.run.in_(doomed), log_chunks.c.url.is_not(None))
        if urls := await self.services.store.ask(lambda sql: sql.scalars(query).all()):
            try:
                await asyncio.to_thread(_remove_folders, {url.rsplit("/", 2)[0] for url in urls})
            except Exception as error:  # each file system has errors of its own
                logger.warning("Old logs could not be removed", extra={"error": str(error)})


def _remove_folders(urls: set[str]) -> None:
    import fsspec

    for url in urls:
        files, path = fsspec.url_to_fs(url)
        files.rm(path, recursive=True)
