"""Fires the `onLate` hooks that have a deadline of their own: Airflow's deadline alerts and SLAs.

Only a success meets one, so it may come after its run has closed. The run's row then says when, as `late_at`.
"""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from kubedag.core.states import ENDED, RunState, RunType, TaskState
from kubedag.engine.runs.hooks import Hooks
from kubedag.engine.state.alarms import Alarms
from kubedag.engine.state.records import Run
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.times import iso_time
from kubedag.resources.kinds import AirflowDeadline
from kubedag.resources.task import Action
from kubedag.resources.values import Json, parse_moment
from kubedag.store.journal import Journal

_DONE = (TaskState.SUCCESS, TaskState.SKIPPED)
_LOOK_AGAIN = 60  # seconds, while a pause holds an SLA back


class Watched(NamedTuple):
    id: int
    namespace: str
    dag: str


@dataclass(eq=False, repr=False)
class AirflowDeadlines:
    journal: Journal
    timers: Timers
    hooks: Hooks
    alarms: Alarms
    due: asyncio.Queue[Watched] = field(default_factory=asyncio.Queue)  # the runs whose alarm has rung, open or not

    def watch(self, run: Run) -> None:
        """For a run that has changed, or whose alarm has rung."""
        if run.closing or not (run.late_at or run.pinned.spec.has_airflow_deadlines):
            return
        to_come = []
        for number, action in enumerate(() if run.trial or run.is_deadline_settled else run.pinned.spec.on_late):
            if number not in (settled := run.extra.get("settled_deadlines", [])):
                if (at := self._look_at(run, action)) is not None:
                    to_come.append(at)
                else:
                    run.extra = run.extra | {"settled_deadlines": [*settled, number]}
                    self.journal.save(run)
        if (next_at := min(to_come, default=None)) != run.late_at:
            run.late_at = next_at
            self.journal.save(run)
        self.set_alarm(Watched(run.id, run.namespace, run.dag), next_at)

    def set_alarm(self, run: Watched, at: float | None) -> None:
        self.alarms.set(run.id, at, partial(self.due.put_nowait, run))

    def _look_at(self, run: Run, action: Action) -> float | None:
        """When to look again. None once the hook has fired, or never will."""
        deadline, now = action.airflow and action.airflow.deadline, self.timers.now()
        if not deadline or (at := _moment_of(run, deadline)) is None:
            return None
        if at > now:  # a run's tasks are gone through only at its end, since it changes with each of them
            return None if run.state in ENDED and _is_met(run, deadline, at) else at
        if _is_met(run, deadline, at) or not run.parent.is_present:
            return None
        if deadline.is_sla and run.parent.is_paused:
            return None if run.state in ENDED else now + _LOOK_AGAIN
        if not (deadline.is_sla and (at, deadline.after) in run.parent.reported_slas):
            self.alert(run, action, at)
        return None

    def alert(self, run: Run, action: Action, at: float, interval: Json | None = None) -> None:
        """`interval` has the dates that the hook sees in place of its run's."""
        times = {
            "deadline_time": at,
            "queued_at": _queued_at(run),
            "run_start": run.started_at,
            "run_end": run.ended_at,
        }
        facts = {name: iso_time(it) for name, it in times.items()} | {"run_state": run.state.value}
        moment = datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
        self.hooks.when_late(run, f"the deadline of {moment} has passed", action, facts | (interval or {}))


def _moment_of(run: Run, deadline: AirflowDeadline) -> float | None:
    match deadline.since:
        case "queued":
            since = _queued_at(run)
        case "logicalDate" if not run.is_undated:
            since = run.logical_date.timestamp()
        case "intervalEnd" if run.run_type == RunType.SCHEDULED:
            since = run.data_interval_end.timestamp()
        case None if deadline.at:
            since = parse_moment(deadline.at, run.pinned.spec.timezone).timestamp()
        case _:
            return None
    return since + deadline.after


def _queued_at(run: Run) -> float:
    return float(run.extra.get("requeued_at", run.created_at))


def _is_met(run: Run, deadline: AirflowDeadline, at: float) -> bool:
    if not deadline.is_sla:
        return run.state == RunState.SUCCESS and (run.ended_at or 0) <= at
    tasks = map(run.tasks.get, deadline.tasks or run.pinned.tasks)
    return all(task and task.state in _DONE and (task.ended_at or 0) <= at for task in tasks)
