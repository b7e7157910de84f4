"""Starts a run for each tick of a Dag's schedule, exactly once."""

import math
from dataclasses import dataclass
from datetime import datetime

from kubedag.core.states import RunState, RunType
from kubedag.core.timetable import RunTimes
from kubedag.engine.runs.creation import RunFactory
from kubedag.engine.scheduling.admission import Admission
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Dag
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import RunTransitions
from kubedag.engine.state.versions import Version
from kubedag.engine.state.views import Publisher
from kubedag.store import lookups


@dataclass(eq=False, repr=False)
class Ticks:
    reader: Reader
    publisher: Publisher
    transitions: RunTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    factory: RunFactory
    admission: Admission

    def start_due(self, dag: Dag, version: Version) -> RunTimes | None:
        """Returns the first run that it did not start."""
        if dag.is_paused or dag.timetable is None:
            return None
        now = self.timers.moment()
        while times := dag.timetable.next_run(dag.last_times, now):
            if times.run_after > now or not self._may_make(dag, version, times) or dag.is_checking_date:
                return times
            if dag.backfilled_until and times.logical_date <= dag.backfilled_until:
                dag.is_checking_date = True
                self.background.spawn(self._start_unless_taken(dag, version, times, now), dag)
                return times
            self._start(dag, version, times)
        return None

    def late_at(self, dag: Dag, version: Version, times: RunTimes) -> float | None:
        """When a tick that is held back gets a queued run, for its `onLate`. One at a time, so that none pile up."""
        spec, tick = version.spec, times.run_after.timestamp()
        if spec.deadline is None or not spec.on_late or spec.has_airflow_rules or tick < dag.created_at:
            return None
        is_one_queued = any(run.state == RunState.QUEUED and run.run_type == RunType.SCHEDULED for run in dag.queued)
        return None if is_one_queued else tick + spec.deadline

    def _may_make(self, dag: Dag, version: Version, times: RunTimes) -> bool:
        return self.admission.admits(dag) or (self.late_at(dag, version, times) or math.inf) <= self.timers.now()

    def _start(self, dag: Dag, version: Version, times: RunTimes) -> None:
        # The run and the cursor share a transaction, so a tick is neither missed nor doubled.
        dag.move_cursor(times)
        is_admitted = self.admission.admits(dag)
        run = self.factory.create(dag, version, RunType.SCHEDULED, times)
        if is_admitted:
            self.transitions.start(run)

    async def _start_unless_taken(self, dag: Dag, asking: Version, times: RunTimes, now: datetime) -> None:
        date, or_manual = times.logical_date, asking.spec.has_airflow_rules
        async with dag.dates_lock:
            try:
                taken = await self.reader.ask(lookups.tick_on_date, dag.namespace, dag.name, date, or_manual)
            finally:
                dag.is_checking_date = False
            version = None if dag.is_paused or dag.auto_pause else dag.runnable
            if version and dag.timetable and dag.timetable.next_run(dag.last_times, now) == times:
                if taken:
                    dag.move_cursor(times)
                elif self._may_make(dag, version, times):
                    self._start(dag, version, times)
                self.publisher.save_dag(dag)
        self.dirty.dag(dag)
