"""The states of tasks and runs, spelled as Airflow spells them."""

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


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


ENDED = frozenset({RunState.SUCCESS, RunState.FAILED})


class RunType(StrEnum):
    SCHEDULED = "scheduled"
    BACKFILL = "backfill"
    MANUAL = "manual"
    ASSET_TRIGGERED = "asset_triggered"
