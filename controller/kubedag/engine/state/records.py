"""What the engine holds in memory: each present Dag, each open run, and their tasks.

The attributes named for columns are saved (see store.tables). The others are rebuilt at start.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from sqlalchemy import Table

from kubedag.core.flow import Flow
from kubedag.core.graph import Graph
from kubedag.core.slots import Claim
from kubedag.core.spec import graph_of
from kubedag.core.states import FINISHED, RunState, RunType, TaskState
from kubedag.core.timetable import RunTimes, Timetable
from kubedag.engine.ports.observer import Mirror
from kubedag.engine.ports.runtime import RunRef
from kubedag.resources.dag import DagSpec
from kubedag.resources.kinds import Empty
from kubedag.resources.task import Task
from kubedag.resources.values import Json
from kubedag.store import tables
from kubedag.store.journal import Record

if TYPE_CHECKING:
    from kubedag.engine.attempts import LiveAttempt

TIME_FIELDS = ("logical_date", "data_interval_start", "data_interval_end", "run_after")
NO_ACTION: Json = {"action": {"empty": {}}}  # the detail of a hook whose own is lost


class Cancellable(Protocol):
    def cancel(self) -> object: ...


class Waiter(Record):
    """Has at most one thing pending: a timer or a coroutine."""

    __slots__ = ()
    pending: Cancellable | None

    def wait_on(self, pending: Cancellable | None) -> None:
        if self.pending is not None and self.pending is not asyncio.current_task():
            self.pending.cancel()
        self.pending = pending  # type: ignore[misc]


@dataclass(eq=False)
class Version:
    hash: str
    spec: DagSpec
    problem: str | None = None  # why this only stands in for the version. It must never run

    @classmethod
    def stand_in(cls, version: str, task_ids: Iterable[str], problem: str) -> Version:
        return cls(version, DagSpec.model_construct(tasks=list(map(stand_in_task, task_ids))), problem)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        return {task.id: task for task in self.spec.resolved_tasks}

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.spec)


def stand_in_task(task_id: str) -> Task:
    return Task.model_construct(id=task_id, empty=Empty())


@dataclass(eq=False, slots=True)
class Dag(Waiter):
    table: ClassVar[Table] = tables.dags

    namespace: str
    name: str
    dag_id: str
    created_at: float
    version: str | None = None
    is_present: bool = False
    is_paused: bool = False
    problem_reason: str | None = None
    problem: str | None = None
    summary: Json = field(default_factory=dict)
    cursor: Json | None = None
    next_run_at: float | None = None
    next_logical_date: datetime | None = None
    backfilled_until: datetime | None = None
    updated_assets: Json = field(default_factory=dict)
    forget_at: float | None = None

    applied: tuple[object, ...] = ()  # what the last apply said, to skip one that says the same
    current: Version | None = None
    timetable: Timetable | None = None
    stale_mirror: Mirror | None = None  # what its status must go on saying while it is stalled
    active: set[Run] = field(default_factory=set)  # those that count towards maxActiveRuns
    queued: list[Run] = field(default_factory=list)  # a heap
    dates_lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # held while a logical date is checked and taken
    is_checking_date: bool = False
    pending: Cancellable | None = None

    @property
    def runnable(self) -> Version | None:
        return self.current if self.is_present and not self.problem_reason else None

    @property
    def last_times(self) -> RunTimes | None:
        return RunTimes(*(datetime.fromisoformat(self.cursor[name]) for name in TIME_FIELDS)) if self.cursor else None

    def move_cursor(self, times: RunTimes) -> None:
        self.cursor = iso_times(times)


def iso_time(timestamp: float | None) -> str | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC).isoformat()


def iso_times(times: object) -> Json:
    return {name: getattr(times, name).isoformat() for name in TIME_FIELDS}


@dataclass(eq=False, slots=True)
class Run(Waiter):
    table: ClassVar[Table] = tables.runs

    parent: Dag
    pinned: Version

    id: int
    name: str
    run_id: str
    run_type: RunType
    logical_date: datetime
    data_interval_start: datetime
    data_interval_end: datetime
    run_after: datetime
    created_at: float
    uid: str | None = None
    backfill: str | None = None
    code: Json | None = None
    conf: Json = field(default_factory=dict)
    extra: Json = field(default_factory=dict)
    state: RunState = RunState.QUEUED
    reason: str = ""
    message: str = ""
    counts: Json = field(default_factory=dict)
    is_open: bool = True
    started_at: float | None = None
    ended_at: float | None = None
    has_dag_run: bool = False

    flow: Flow | None = None  # while it runs and has its code
    tasks: dict[str, TaskInstance] = field(default_factory=dict)  # those with map_index -1
    helpers: dict[tuple[str, int], TaskInstance] = field(default_factory=dict)  # hooks, and the fetching of code
    waits: dict[TaskInstance, str] = field(default_factory=dict)  # the reasons that its tasks have given
    busy_helpers: int = 0
    has_had_pod: bool = True  # false from its start until its first slot
    load: int = 0  # see engine.room
    queued_load: int = 0
    executing: dict[tuple[str, int], LiveAttempt] = field(default_factory=dict)
    attempts: dict[str, LiveAttempt] = field(default_factory=dict)  # by name, until they are discarded
    last_attempts: dict[str, int] = field(default_factory=dict)  # by task, read before a repair
    pending: Cancellable | None = None
    deadline: Cancellable | None = None
    closing: asyncio.Task[None] | None = None
    ref: RunRef = field(init=False)
    times: Json = field(init=False)

    def __post_init__(self) -> None:
        self.ref, self.times = RunRef(self.id, self.namespace, self.dag, self.name), iso_times(self)

    @property
    def namespace(self) -> str:
        return self.parent.namespace

    @property
    def dag(self) -> str:
        return self.parent.name

    @property
    def version(self) -> str:
        return self.pinned.hash

    @property
    def archive(self) -> str | None:
        return self.code.get("archive") if self.code else None

    @property
    def damage(self) -> str | None:
        """Why it can never run again: something that it needs could not be stored or read."""
        return self.extra.get("damage")

    def note_damage(self, why: str) -> None:
        self.extra = {"damage": why} | self.extra

    def __lt__(self, other: Run) -> bool:
        return (self.logical_date, self.id) < (other.logical_date, other.id)

    def instances(self) -> list[TaskInstance]:
        """What can run: each plain task, and each instance of a forEach task."""
        return [instance for task in self.tasks.values() for instance in task.instances or [task]]

    def instance(self, task_id: str, map_index: int) -> TaskInstance | None:
        whole = self.tasks.get(task_id)
        if whole is None:
            return self.helpers.get((task_id, map_index))
        instances = whole.instances or []
        return whole if map_index < 0 else instances[map_index] if map_index < len(instances) else None

    def recount(self) -> None:
        finished = Counter(task.state.value for task in self.tasks.values() if task.state in FINISHED)
        self.counts = {"total": len(self.pinned.tasks), **finished}


@dataclass(eq=False, slots=True)
class TaskInstance(Waiter):
    table: ClassVar[Table] = tables.tasks

    parent: Run
    spec: Task

    task_id: str
    map_index: int = -1
    state: TaskState = TaskState.NONE
    reason: str = ""
    message: str = ""
    attempt: int = 0
    tries: int = 0
    failures: int = 0
    false_starts: int = 0
    width: int | None = None
    detail: Any = None
    ready_at: float | None = None
    not_before: float | None = None
    started_at: float | None = None
    ended_at: float | None = None

    instances: list[TaskInstance] | None = None
    unfinished: int = 0  # of those
    claim: Claim[TaskInstance] | None = None  # while it waits for a slot
    pending: Cancellable | None = None

    @property
    def run(self) -> int:
        return self.parent.id

    @property
    def key(self) -> tuple[str, int]:
        return self.task_id, self.map_index

    @property
    def is_helper(self) -> bool:
        return ":" in self.task_id

    @property
    def is_idle(self) -> bool:
        """Has something to do, and nothing under way: it was just read from the store, or cleared."""
        is_due = self.state in (TaskState.SCHEDULED, TaskState.DEFERRED) or self.not_before is not None
        return is_due and self.pending is None and self.claim is None

    @property
    def label(self) -> str:
        return self.task_id if self.map_index < 0 else f"{self.task_id}[{self.map_index}]"

    @property
    def kind(self) -> str:
        return self.noted("kind") or self.spec.kind

    def noted(self, name: str) -> Any:
        return self.detail.get(name) if self.detail else None

    def note(self, **facts: Any) -> None:
        # A new mapping, since the writer thread may be reading the old one.
        self.detail = (self.detail or {}) | facts
