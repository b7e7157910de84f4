"""Does whatever is due for a Dag: starts its queued runs, then those that its assets and its schedule call for."""

from dataclasses import dataclass
from functools import partial

from kubedag.engine.scheduling.admission import Admission
from kubedag.engine.scheduling.assets import Assets
from kubedag.engine.scheduling.auto_pause import FailureCounts
from kubedag.engine.scheduling.held_slas import HeldSlas
from kubedag.engine.scheduling.pauses import Pauses
from kubedag.engine.scheduling.ticks import Ticks
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.records import Dag
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.views import Publisher

_ROUNDING = 0.001  # a timetable works in microseconds, and the clock need not


@dataclass(eq=False, repr=False)
class DagReconciler:
    registry: Registry
    publisher: Publisher
    dirty: Dirty
    timers: Timers
    admission: Admission
    assets: Assets
    ticks: Ticks
    slas: HeldSlas
    failures: FailureCounts
    pauses: Pauses
    schedules: bool

    def reconcile(self, dag: Dag) -> None:
        if not self.registry.is_started:
            return
        self.pauses.follow(dag)
        self.admission.start_queued(dag)
        before = dag.next_run_at, dag.cursor, dag.updated_assets
        now, version, upcoming = self.timers.now(), dag.runnable, None
        if self.schedules and version:
            if dag.auto_pause and self.failures.holds(dag, version.spec):
                return
            self.assets.start_if_due(dag, version)
            upcoming = self.ticks.start_due(dag, version)
        dag.next_run_at = upcoming.run_after.timestamp() if upcoming else None
        dag.next_logical_date = upcoming.logical_date if upcoming else None
        # A tick that was due already is held back by something that marks the Dag dirty when it lets go.
        due = dag.next_run_at
        if upcoming and version and upcoming.run_after.timestamp() <= now - _ROUNDING:
            due = min(filter(None, (self.ticks.late_at(dag, version, upcoming), self.slas.report(dag))), default=None)
        dag.wait_on(self.timers.at(due, partial(self.dirty.dag, dag)) if due and due > now - _ROUNDING else None)
        if before != (dag.next_run_at, dag.cursor, dag.updated_assets):
            self.publisher.save_dag(dag)
