"""Reports the SLAs of intervals that are held back. They have no run, so their hooks go to one that is in progress."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from kubedag.core.states import RunState
from kubedag.engine.runs.airflow_deadlines import AirflowDeadlines
from kubedag.engine.state.records import Dag, Run
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.times import iso_times
from kubedag.store.journal import Journal

_MOST = 1000  # hooks in one run, and misses that a Dag remembers


@dataclass(eq=False, repr=False)
class HeldSlas:
    journal: Journal
    timers: Timers
    deadlines: AirflowDeadlines

    def report(self, dag: Dag) -> float | None:
        """For a Dag whose next tick is overdue. Returns when to look again."""
        if not (dag.timetable and dag.current and dag.current.spec.has_airflow_deadlines):
            return None
        if (run := min(filter(_can_report, dag.active), default=None)) is None:
            return None
        now, next_at, timetable = self.timers.now(), math.inf, replace(dag.timetable, catchup=False)
        since = max(run.started_at or now, *(each.extra.get("slas_checked_at", 0) for each in dag.active))
        for action in run.pinned.spec.on_late:
            if not ((sla := action.airflow and action.airflow.deadline) and sla.is_sla):
                continue
            ended_by = datetime.fromtimestamp(now - sla.after, UTC)
            times = timetable.next_run(dag.last_times, ended_by)
            if times and times.data_interval_end <= ended_by:
                at = times.data_interval_end.timestamp() + sla.after
                if at > since and (at, sla.after) not in dag.reported_slas:
                    self.deadlines.alert(run, action, at, iso_times(times))
                    dag.reported_slas = (*dag.reported_slas[-_MOST:], (at, sla.after))
                    run.extra = run.extra | {"slas_checked_at": now}
                    self.journal.save(run)
                times = timetable.next_run(times, ended_by)
            if times:
                next_at = min(next_at, times.data_interval_end.timestamp() + sla.after)
        return None if next_at == math.inf else next_at


def _can_report(run: Run) -> bool:
    return run.state == RunState.RUNNING and not (run.stop or run.trial) and len(run.helpers) < _MOST
