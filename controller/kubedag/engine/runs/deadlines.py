"""Fires a run's `onLate` hooks, once, if it has not ended by its Dag's `deadline`."""

from dataclasses import dataclass
from functools import partial

from kubedag.core.states import ENDED, RunState, RunType
from kubedag.engine.runs.hooks import Hooks
from kubedag.engine.state.alarms import Alarms
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.records import Run
from kubedag.engine.state.timers import Timers
from kubedag.resources.values import format_duration
from kubedag.store.journal import Journal


@dataclass(eq=False, repr=False)
class Deadlines:
    journal: Journal
    dirty: Dirty
    timers: Timers
    hooks: Hooks
    alarms: Alarms

    def watch(self, run: Run) -> None:
        """For a run that has changed, or whose deadline has come."""
        spec = run.pinned.spec
        if spec.deadline is None or run.state in ENDED or run.trial or run.idle or run.is_deadline_settled:
            self._set_alarm(run, None)
        elif (late_at := _due_at(run) + spec.deadline) > self.timers.now():
            self._set_alarm(run, late_at)
        elif run.stop is None or run.stop.runs_hooks:  # whoever has stopped it knows
            run.settle_deadline()
            self.journal.save(run)
            how = "started" if run.state == RunState.QUEUED else "ended"
            self.hooks.when_late(run, f"the run has not {how} {format_duration(spec.deadline)} after it was due")

    def _set_alarm(self, run: Run, at: float | None) -> None:
        self.alarms.set(run.id, at, partial(self.dirty.run, run))


def _due_at(run: Run) -> float:
    """Nobody expected a Backfill's date, or a tick from before the Dag was applied, until its run was made."""
    tick = run.run_after.timestamp()
    if run.run_type == RunType.SCHEDULED and tick >= run.parent.created_at:
        return tick
    return float(max(run.created_at, run.extra.get("not_before", 0)))
