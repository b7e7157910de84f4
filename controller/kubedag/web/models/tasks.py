"""A run's tasks and their attempts."""

from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field

from kubedag.core.states import Cause, Role, TaskState
from kubedag.web.models.base import Answer, Timed
from kubedag.web.models.origins import Children, Commit, RelatedRun, StartingAssets
from kubedag.web.models.runs import Run


class Task(Timed):
    task_id: str
    role: Role
    """The Dag's own tasks have `task`. The engine adds the others, with ids such as TASK:onFailure:1."""
    map_index: int
    """-1 for the task as a whole."""
    item: str | None = None
    """An instance's item, as text of up to 100 characters."""
    state: TaskState
    cause: Cause
    """Who gave a finished task its state: the task itself, a rule, the stop of its run, or a person's mark."""
    allow_failure: bool = False
    is_teardown: bool = False
    reason: str
    message: str
    tries: int
    attempt: int
    width: int | None
    """How many instances a forEach task has."""
    cached: bool = Field(False, validation_alias=AliasChoices("cached", "is_cached"))
    """Its result, or that of each of its instances, came from the cache."""
    cache_note: str | None = None
    """Whose result it reused, or why it had to run."""
    ready_at: datetime | None


class TaskUsage(Answer):
    cpu_seconds: float | None
    peak_memory: int | None
    """Each the most of any of its attempts and instances."""
    requests: dict[str, Any]


class RunDetail(Run):
    conf: dict[str, Any]
    is_latest_version: bool
    dag_commit: Commit | None
    """That its Dag was applied from, by a DagSource or as the annotation kubedag.dev/commit said."""
    code_commit: Commit | None
    """That it fetched for `code.git`."""
    parent: RelatedRun | None
    """The run whose task triggered it."""
    children: Children
    """The first of the runs that its tasks triggered."""
    assets: StartingAssets | None
    """Those that started it."""
    usage: dict[str, TaskUsage] = Field(default={})
    """By task, if it was asked for."""
    tasks: list[Task]
    """Each after its upstream, then the hooks. A forEach task's instances are in its own detail."""


class Attempt(Timed):
    task_id: str
    map_index: int
    number: int
    name: str
    """Also that of its pod, unless it has `pod`."""
    pod: str | None
    """The shared pod that it ran in."""
    cpu_seconds: float | None
    peak_memory: int | None
    """In bytes. Both are null where they were not measured, as for a `container` task."""
    try_number: int
    verdict: str | None
    reason: str
    message: str
    exit_code: int | None
    ready_at: datetime
    """From here it waited for a slot."""
    queued_at: datetime
    """From here it waited for its pod."""


class AttemptDetail(Attempt):
    rendered: str | None
    """The start of its command, after templates."""


class TimelineAttempt(Attempt):
    role: Role
    item: str | None = None


class Timeline(Answer):
    attempts: list[TimelineAttempt]
    is_truncated: bool


class TaskDetail(Task):
    run: Run
    spec: dict[str, Any] | None
    for_each_group: str | None
    """The id of the group that runs it for each item."""
    instances: list[Task]
    """Up to 1,000."""
    requests: dict[str, Any]
    """What it asks for in `resources`, or else its limits."""
    instance_counts: dict[TaskState, int]
    attempts: list[AttemptDetail]
    """The last 200, earliest first."""
    why: list[str]
