"""Decides when a Dag gets a run, and when a queued run starts."""

import heapq
import logging
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from kubedag.core.states import RunState, RunType
from kubedag.core.timetable import RunTimes
from kubedag.engine.part import Part
from kubedag.engine.state.records import Dag, Run, Version
from kubedag.store import lookups

logger = logging.getLogger(__name__)


class Scheduler(Part):
    def poke(self, dag: Dag) -> None:
        """Does whatever is due for the Dag. It may be called at any time."""
        if not self.services.is_started:
            return
        while dag.queued and (dag.queued[0].state != RunState.QUEUED or self._may_start(dag.queued[0])):
            run = heapq.heappop(dag.queued)
            if run.state == RunState.QUEUED:
                self.engine.runs.start(run)
        before = dag.next_run_at, dag.cursor, dag.updated_assets
        upcoming = None
        if version := dag.runnable:
            try:
                self._start_for_assets(dag, version)
                upcoming = self._start_due_ticks(dag, version)
            except Exception as error:  # whoever pokes is busy with something else, such as starting all Dags
                logger.exception("Scheduling a Dag failed", extra={"namespace": dag.namespace, "dag": dag.name})
                self.engine.catalog.stall(dag, "InternalError", f"it cannot be scheduled: {error!r:.300}")
        dag.next_run_at = upcoming.run_after.timestamp() if upcoming else None
        dag.next_logical_date = upcoming.logical_date if upcoming else None
        if dag.next_run_at and dag.next_run_at > self.now():
            dag.wait_on(self.services.timers.at(dag.next_run_at, partial(self.poke, dag)))
        elif upcoming and self._has_room(dag) and not dag.is_checking_date:  # it fell due just now
            dag.wait_on(self.services.timers.at(0, partial(self.poke, dag)))
        else:
            dag.wait_on(None)
        if before != (dag.next_run_at, dag.cursor, dag.updated_assets):
            self.services.save_dag(dag)

    def admit(self, run: Run) -> None:
        if run.backfill:
            self.engine.runs.start(run)
        else:
            heapq.heappush(run.parent.queued, run)
            self.poke(run.parent)

    def assets_updated(self, namespace: str, assets: Iterable[str]) -> None:
        updated: dict[Dag, None] = {}
        for asset in assets:
            for dag in self.engine.catalog.consumers.get((namespace, asset), ()):
                if not dag.is_paused:
                    dag.updated_assets = dag.updated_assets | {asset: self.now()}
                    updated[dag] = None
        for dag in updated:
            self.journal.save(dag)
            self.poke(dag)

    def _may_start(self, run: Run) -> bool:
        dag = run.parent
        if self._has_room(dag, run.pinned):
            return True
        # Later runs that depend on this one's past would otherwise hold its slot for ever.
        is_awaited = run.run_type != RunType.MANUAL and all(run < other for other in dag.active)
        return is_awaited and any(task.depends_on_past for task in run.pinned.tasks.values())

    def _has_room(self, dag: Dag, fallback: Version | None = None) -> bool:
        version = dag.current or fallback
        return version is not None and len(dag.active) < version.spec.max_active_runs and self.engine.room.admits(dag)

    def _start_for_assets(self, dag: Dag, version: Version) -> None:
        spec = version.spec
        updated = [asset for asset in spec.assets if asset in dag.updated_assets]
        if spec.is_started_by(updated) and not dag.is_paused and self._has_room(dag):
            dag.updated_assets = {}
            now = self.services.timers.moment()
            times, extra = RunTimes(now, now, now, now), {"triggering_assets": updated}
            self.engine.runs.start(self.engine.runs.create(dag, version, RunType.ASSET_TRIGGERED, times, extra=extra))

    def _start_due_ticks(self, dag: Dag, version: Version) -> RunTimes | None:
        """Returns the first run that it did not start."""
        if dag.is_paused or dag.timetable is None:
            return None
        now = self.services.timers.moment()
        while times := dag.timetable.next_run(dag.last_times, now):
            if times.run_after > now or not self._has_room(dag) or dag.is_checking_date:
                return times
            if dag.backfilled_until and times.logical_date <= dag.backfilled_until:
                dag.is_checking_date = True
                self.services.spawn(self._start_unless_backfilled(dag, times, now))
                return times
            self._start_tick(dag, version, times)
        return None

    def _start_tick(self, dag: Dag, version: Version, times: RunTimes) -> None:
        # The run and the cursor share a transaction, so a tick is neither missed nor doubled.
        dag.move_cursor(times)
        self.engine.runs.start(self.engine.runs.create(dag, version, RunType.SCHEDULED, times))

    async def _start_unless_backfilled(self, dag: Dag, times: RunTimes, now: datetime) -> None:
        async with dag.dates_lock:
            date = times.logical_date
            taken = await self.services.ask(lambda sql: lookups.tick_on_date(sql, dag.namespace, dag.name, date))
            dag.is_checking_date = False
            version = None if dag.is_paused else dag.runnable
            if version and dag.timetable and dag.timetable.next_run(dag.last_times, now) == times:
                if taken:
                    dag.move_cursor(times)
                elif self._has_room(dag):
                    self._start_tick(dag, version, times)
                self.services.save_dag(dag)
        self.poke(dag)
