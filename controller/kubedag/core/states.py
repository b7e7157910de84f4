"""The states of tasks and runs, spelled as Airflow spells them, and the transitions between them."""

from collections.abc import Set
from enum import StrEnum


class TaskState(StrEnum):
    NONE = "none"  # waits for its upstream tasks
    SCHEDULED = "scheduled"  # may run, and waits for a slot or for the previous run
    QUEUED = "queued"  # has an attempt whose code has not started
    RUNNING = "running"
    DEFERRED = "deferred"  # waits inside the controller, with no pod
    UP_FOR_RETRY = "up_for_retry"
    UP_FOR_RESCHEDULE = "up_for_reschedule"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    UPSTREAM_FAILED = "upstream_failed"


FAILURES = frozenset({TaskState.FAILED, TaskState.UPSTREAM_FAILED})
FINISHED = FAILURES | {TaskState.SUCCESS, TaskState.SKIPPED}


class Cause(StrEnum):
    """Who gave a task its state. A repair looks again at what a rule or a stop decided."""

    OWN = "own"  # the task itself
    RULE = "rule"  # its trigger rule, a branch, a short circuit, an empty forEach, its dates or failFast
    STOP = "stop"  # its run was cancelled, timed out or could not go on
    MARK = "mark"  # a person


class Role(StrEnum):
    TASK = "task"
    HOOK = "hook"
    CODE = "code"  # fetches its run's code from Git
    PACKAGES = "packages"  # installs the requirements of some of its run's tasks
    SYNC = "sync"  # the one task of a run that reads a DagSource


def _task_transitions() -> frozenset[tuple[Cause, TaskState, TaskState]]:
    state = TaskState
    results = {state.SUCCESS, state.FAILED, state.SKIPPED}
    after_attempt = results | {state.SCHEDULED, state.DEFERRED, state.UP_FOR_RETRY, state.UP_FOR_RESCHEDULE}
    between_attempts = (state.QUEUED, state.DEFERRED, state.UP_FOR_RETRY, state.UP_FOR_RESCHEDULE)
    table: dict[Cause, dict[TaskState, Set[TaskState]]] = {
        Cause.OWN: {
            state.NONE: {state.SCHEDULED},
            state.SCHEDULED: results | {state.SCHEDULED, state.QUEUED, state.DEFERRED, state.UP_FOR_RETRY},
            state.QUEUED: after_attempt | {state.RUNNING},
            state.RUNNING: after_attempt,
            state.DEFERRED: results | {state.SCHEDULED, state.UP_FOR_RETRY},
            state.UP_FOR_RETRY: {state.SCHEDULED},
            state.UP_FOR_RESCHEDULE: {state.SCHEDULED},
        },
        Cause.RULE: {
            state.NONE: {state.SKIPPED, state.UPSTREAM_FAILED},
            state.SCHEDULED: {state.SKIPPED, state.UPSTREAM_FAILED},  # a forEach whose source gave no items
            state.UPSTREAM_FAILED: {state.SKIPPED},
            **{old: {state.SKIPPED} for old in between_attempts},  # failFast
        },
        # A result that the database refuses turns into a failure.
        Cause.STOP: {old: {state.FAILED} if old in FINISHED else {state.FAILED, state.SKIPPED} for old in state},
        Cause.MARK: dict.fromkeys(state, results | {state.NONE}),
    }
    return frozenset((cause, old, new) for cause, rows in table.items() for old, news in rows.items() for new in news)


TASK_TRANSITIONS = _task_transitions()


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


ENDED = frozenset({RunState.SUCCESS, RunState.FAILED})
RUN_TRANSITIONS = {
    RunState.QUEUED: ENDED | {RunState.RUNNING},
    RunState.RUNNING: ENDED,
    **dict.fromkeys(ENDED, ENDED | {RunState.QUEUED}),  # marked, or repaired
}


class AutoPause(StrEnum):
    """How far a Dag is on its way to a pause after failures."""

    TO_COUNT = "to_count"  # one of its runs has failed
    COUNTING = "counting"
    ASKED = "asked"  # the engine holds it paused, until the switch that people use says so too
    SWITCHED = "switched"


class RunType(StrEnum):
    SCHEDULED = "scheduled"
    BACKFILL = "backfill"
    MANUAL = "manual"
    ASSET_TRIGGERED = "asset_triggered"


OUTSIDE_DATES = "OutsideDates"  # the reason of a task that its dates leave out, and of a run that has no other


def reported_state(state: str, reason: str) -> str:
    """A run that had no task is stored as a success, as in Airflow. A script must not take that for work done."""
    return "skipped" if reason == OUTSIDE_DATES else state
