"""Keeps the database bounded: drops old runs in small batches, then the versions and archives that nothing uses."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from kubedag.engine.attempts.log_archive import LogArchive
from kubedag.engine.files.keeper import BlobKeeper
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.records import Dag
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.store import actions, asset_events, cache, deletions, expiry
from kubedag.store.journal import Journal
from kubedag.store.store import Store

_DELAY = 10  # gathers the runs that end close together
_FULL_SWEEP = 3600
_UNUSED_ARCHIVE_AGE = 86400
_ALWAYS, _NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@dataclass(eq=False, repr=False)
class Retention:
    store: Store
    journal: Journal
    registry: Registry
    dirty: Dirty
    timers: Timers
    background: Background
    archive: LogArchive
    blob_keeper: BlobKeeper
    _due: dict[Dag, None] = field(default_factory=dict)
    _noticed: asyncio.Event = field(default_factory=asyncio.Event)
    _has_deleted: bool = False

    def notice(self, dag: Dag) -> None:
        self._due[dag] = None
        self._noticed.set()

    def notice_deletions(self, dag: Dag) -> None:
        """Some of its runs were removed from elsewhere, and may have left versions and objects behind."""
        self.notice(dag)
        self.archive.notice_deletions()
        self.blob_keeper.notice()

    def needed(self, dag: Dag) -> expiry.Needed:
        if not dag.current:
            unreached = dag.last_times.logical_date + timedelta(microseconds=1) if dag.last_times else _ALWAYS
            return expiry.Needed(unreached, self._awaited_dates(dag))
        upcoming = dag.timetable and dag.timetable.next_run(dag.last_times, self.timers.moment())
        return expiry.Needed(upcoming.logical_date if upcoming else _NEVER, self._awaited_dates(dag))

    def start(self) -> None:
        self.background.spawn(self._trim_what_is_due(), None)
        self.background.spawn(self._sweep(), None)

    async def _sweep(self) -> None:
        await self.timers.sleep_until(self.timers.now() + _FULL_SWEEP / 10)
        while True:
            for dag in self.registry.dags.values():
                if (dag.current and dag.current.spec.history.max_age is not None) or self._is_to_be_forgotten(dag):
                    self.notice(dag)
            self.journal.execute(deletions.unused_archives(self.timers.now() - _UNUSED_ARCHIVE_AGE))
            self.journal.execute(cache.unused(self.timers.now()))
            self.journal.execute(
                asset_events.drop_from_outside(int((self.timers.now() - asset_events.KEPT_SECONDS) * 1e6))
            )
            for statement in await self.store.ask(partial(actions.surplus, now=self.timers.now())):
                self.journal.execute(statement)
            await self.timers.sleep_until(self.timers.now() + _FULL_SWEEP)

    async def _trim_what_is_due(self) -> None:
        while True:
            await self._noticed.wait()
            await self.timers.sleep_until(self.timers.now() + _DELAY)
            self._noticed.clear()
            due, self._due, self._has_deleted = self._due, {}, False
            await self.journal.committed()
            for dag in due:
                try:
                    await (self._forget(dag) if self._is_to_be_forgotten(dag) else self._trim(dag))
                except Exception as error:
                    self.dirty.error(dag, error)
            if self._has_deleted:
                self.archive.notice_deletions()
                self.blob_keeper.notice()
                await self.store.vacuum()

    async def _trim(self, dag: Dag) -> None:
        if not (version := dag.current):
            return
        history, needed = version.spec.history, self.needed(dag)

        def is_unchanged() -> bool:
            return dag.current is version and self._awaited_dates(dag) == needed.awaited_dates

        prune = partial(self._prune, dag, is_unchanged)
        await prune(partial(expiry.surplus_runs, needed=needed, keep=history.runs, now=self.timers.now()))
        if history.max_age is not None:
            await prune(partial(expiry.aged_runs, needed=needed, before=self.timers.now() - history.max_age))
        if await self.store.ask(lambda sql: expiry.has_other_versions(sql, dag.namespace, dag.name, dag.version)):
            self._delete_unused_versions(dag)

    def _awaited_dates(self, dag: Dag) -> list[datetime]:
        """Of the runs in progress that depend on the past, and of those that Backfills will make next."""
        may_depend = dag.current is None or dag.current.depends_on_past  # at start, no Dag has its version yet
        runs = self.registry.runs.values() if may_depend else dag.active
        dates = [run.logical_date for run in runs if run.parent is dag and (may_depend or run.pinned.depends_on_past)]
        if not may_depend:
            return sorted(dates)
        for each in self.registry.backfills.values():
            if each.cursor and not each.is_finished and self.registry.find_dag(each.namespace, each.dag) is dag:
                dates.append(each.cursor + timedelta(microseconds=1))
        return dates

    def _is_to_be_forgotten(self, dag: Dag) -> bool:
        is_due = dag.forget_at is not None and dag.forget_at <= self.timers.now()
        return is_due and not any(run.parent is dag for run in self.registry.runs.values())

    async def _forget(self, dag: Dag) -> None:
        """Leaves only what keeps it from replaying: its cursor, and the bare runs that were backfilled beyond that."""
        if await self.store.ask(lambda sql: expiry.keeps_a_workspace(sql, dag.namespace, dag.name)):
            return
        is_wanted, last = partial(self._is_to_be_forgotten, dag), dag.last_times
        unreached = last.logical_date + timedelta(microseconds=1) if last else _ALWAYS
        await self._prune(dag, is_wanted, partial(expiry.droppable_runs, needed=expiry.Needed(unreached)))
        await self._prune(dag, is_wanted, expiry.runs_with_tasks, keeps_bare_rows=True)
        if not is_wanted():
            return
        dag.version = dag.current = dag.timetable = dag.forget_at = None
        dag.summary, dag.updated_assets = {}, {}
        self._delete_unused_versions(dag)
        if dag.cursor or dag.backfilled_until:
            self.journal.save(dag)
        else:
            del self.registry.dags[dag.namespace, dag.name]
            self.journal.forget(dag)
            deletions.delete_dag(self.journal, dag.namespace, dag.name)

    async def _prune(
        self,
        dag: Dag,
        is_wanted: Callable[[], bool],
        next_batch: Callable[[Any, str, str], list[int]],
        keeps_bare_rows: bool = False,
    ) -> None:
        while True:
            async with self.registry.history_lock:
                found = await self.store.ask(lambda sql: next_batch(sql, dag.namespace, dag.name))
                doomed = [run for run in found if run not in self.registry.runs]
                if not (doomed and is_wanted()):
                    return
                deletions.delete_runs(self.journal, doomed, keeps_bare_rows)
            self._has_deleted = True
            await self.journal.committed()

    def _delete_unused_versions(self, dag: Dag) -> None:
        held = {run.version for run in self.registry.runs.values() if run.parent is dag} | {dag.version or ""}
        deletions.delete_unused_versions(self.journal, dag.namespace, dag.name, held)
