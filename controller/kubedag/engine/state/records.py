"""What the engine holds in memory: each present Dag, each open run, and their tasks and attempts.

They refer to each other. The attributes named for columns are saved (see store.tables).
The others are rebuilt at start.
"""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import ClassVar

import orjson

from kubedag.core.flow import Flow
from kubedag.core.retries import Retried, ordinary_failures
from kubedag.core.slots import Claim
from kubedag.core.snapshot import WHOLE, Instance, Key, Snapshot, label
from kubedag.core.states import AutoPause, Cause, Role, RunState, RunType, TaskState
from kubedag.core.timetable import RunTimes, Timetable
from kubedag.core.trial import Trial
from kubedag.engine.ports.observer import Mirror
from kubedag.engine.ports.runtime import TIMEOUT, Outcome, RunRef
from kubedag.engine.state.orders import Hook, Stop
from kubedag.engine.state.questions import Question
from kubedag.engine.state.times import iso_times, parse_times
from kubedag.engine.state.versions import Version
from kubedag.engine.state.waiter import Cancellable, Waiter
from kubedag.engine.state.watch import Watch
from kubedag.resources.task import Task
from kubedag.resources.values import Json
from kubedag.store import tables

NO_ITEM = b""
FOR_HOOKS = "for_hooks"  # in a run's `code`: see runs.code
_DUE = (TaskState.SCHEDULED, TaskState.DEFERRED, TaskState.UP_FOR_RETRY, TaskState.UP_FOR_RESCHEDULE)
_UNSTARTED = (TaskState.NONE, TaskState.SCHEDULED, TaskState.SKIPPED, TaskState.UPSTREAM_FAILED)


@dataclass(eq=False, slots=True)
class Dag(Waiter):
    table = tables.dags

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
    last_asset_event: int | None = None
    auto_pause: AutoPause | None = None
    last_success_at: float | None = None

    applied: tuple[object, ...] = ()  # what the last apply said, to skip one that says the same
    current: Version | None = None
    commit: Json | None = None  # see resources.commits
    timetable: Timetable | None = None
    stale_mirror: Mirror | None = None  # what its status must go on saying while it is stalled
    active: set[Run] = field(default_factory=set)  # those that count towards maxActiveRuns
    queued: list[Run] = field(default_factory=list)  # a heap, which may still hold runs that have left the queue
    dates_lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # held while a logical date is checked and taken
    reported_slas: tuple[tuple[float, float], ...] = ()  # of intervals that had no run yet: deadline and length
    was_paused: bool = False  # as its runs were last told
    is_checking_date: bool = False
    is_reading_events: bool = False
    is_counting_failures: bool = False
    pending: Cancellable | None = None

    def __post_init__(self) -> None:
        self.was_paused = self.is_paused and self.is_present

    @property
    def runnable(self) -> Version | None:
        return self.current if self.is_present and not self.problem_reason else None

    @property
    def takes_asset_updates(self) -> bool:
        return not (self.is_paused and self.current and self.current.spec.has_airflow_rules)

    @property
    def assets_read_until(self) -> int | None:
        """Its next run gets the events with higher ids. At first that is all of them, or those since it was applied."""
        spec = self.current and self.current.spec
        if self.last_asset_event is None and not (spec and (spec.catchup or spec.follows_airflow_2)):
            return int(self.created_at * 1_000_000) - 1
        return self.last_asset_event

    @property
    def pause_message(self) -> str:
        return f"the Dag is paused. To go on, run: kubedag unpause {self.name}"

    @property
    def last_times(self) -> RunTimes | None:
        return parse_times(self.cursor) if self.cursor else None

    def move_cursor(self, times: RunTimes) -> None:
        self.cursor = iso_times(times)

    def note_taken(self, date: datetime) -> bool:
        """From here on the scheduler looks for a run before it takes that date. Says whether that is news."""
        if is_news := self.backfilled_until is None or date > self.backfilled_until:
            self.backfilled_until = date
        return is_news


@dataclass(eq=False, slots=True)
class Run(Waiter):
    table = tables.runs
    renamed: ClassVar[dict[str, str]] = {"stop": "stored_stop"}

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
    source: str | None = None
    parent_run: int | None = None
    stop: Stop | None = None
    resumed_at: float | None = None
    idle: float = 0
    workspace_until: float | None = None
    workspace_lost_at: float | None = None
    late_at: float | None = None  # see runs.airflow_deadlines
    dag_commit: Json | None = None

    trial: Trial | None = None  # only under `kubedag run`, whose runs need not outlast a restart
    flow: Flow | None = None  # while it runs and has its code. Without it, no task starts
    absent: Collection[str] = ()  # the tasks that its flow awaits in vain: see runs.task_dates
    tasks: dict[str, TaskInstance] = field(default_factory=dict)  # the whole ones
    helpers: dict[Key, TaskInstance] = field(default_factory=dict)  # hooks, and what brings code and packages
    fetch: TaskInstance | None = None  # the helper that it awaits its code from
    locks: dict[str, str] = field(default_factory=dict)  # the versions of its packages: see runs.packages
    failed_installs: dict[str, tuple[str, str, float]] = field(default_factory=dict)  # by the same key
    waits: dict[TaskInstance, str] = field(default_factory=dict)  # the reasons that its tasks have given
    held: dict[TaskInstance, None] = field(default_factory=dict)  # by a pause, or until what was stopped has ended
    stopping_children: set[Run] = field(default_factory=set)
    cleanups: set[TaskInstance] = field(default_factory=set)  # those of its helpers, until they have ended
    busy_helpers: int = 0
    has_had_pod: bool = True  # false from its start until its first slot
    load: int = 0  # see state.load
    queued_load: int = 0
    hook_load: int = 0
    executing: dict[Key, Attempt] = field(default_factory=dict)
    attempts: dict[str, Attempt] = field(default_factory=dict)  # by name, until they are discarded
    last_attempts: dict[str, int] = field(default_factory=dict)  # by task, read before a repair
    pending: Cancellable | None = None
    deadline: Cancellable | None = None
    start_timer: Cancellable | None = None  # if it was triggered for later
    was_closed: bool = False  # it is open again only for its late hooks
    closing: asyncio.Task[None] | None = None
    ref: RunRef = field(init=False)
    times: Json = field(init=False)

    def __post_init__(self) -> None:
        self.ref, self.times = RunRef(self.id, self.namespace, self.dag, self.name, self.source), iso_times(self)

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
    def has_own_code(self) -> bool:
        return self.code is not None and FOR_HOOKS not in self.code

    @property
    def stored_stop(self) -> Json | None:
        return asdict(self.stop) if self.stop else None

    @property
    def quarantine(self) -> str | None:
        """Why it can never run again: something that it needs could not be stored or read."""
        return self.extra.get("damage")

    @property
    def is_undated(self) -> bool:
        """Airflow 3 would give it no logical date, so nothing that goes by dates applies to it."""
        return "is_undated" in self.extra

    @property
    def was_backfilled(self) -> bool:
        """A Backfill has made it, or has run it again."""
        return self.run_type == RunType.BACKFILL or "starts_backfill" in self.extra

    @property
    def is_held_by_pause(self) -> bool:
        """As in Airflow, it then starts no task. A Backfill goes on, and so do the teardowns after a stop."""
        is_paused = self.parent.is_paused and self.parent.is_present
        return is_paused and self.pinned.spec.has_airflow_rules and not (self.stop or self.backfill)

    @property
    def is_winding_down(self) -> bool:
        """Something of it that was told to stop has not ended yet."""
        is_stopping = bool(self.stopping_children or self.cleanups)
        return is_stopping or not all(attempt.counts for attempt in self.executing.values())

    @property
    def is_deadline_settled(self) -> bool:
        """It has been late, or has ended once."""
        return "is_deadline_settled" in self.extra

    def settle_deadline(self) -> None:
        self.extra = self.extra | {"is_deadline_settled": True}

    def put_in_quarantine(self, why: str) -> None:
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
        return whole if map_index < 0 else whole.instances[map_index] if map_index < len(whole.instances) else None

    def at(self, key: Key) -> TaskInstance:
        """A task or an instance that is known to exist."""
        whole = self.tasks[key[0]]
        return whole if key[1] == WHOLE else whole.instances[key[1]]

    def snapshot(self) -> Snapshot:
        return Snapshot(self.pinned.graph, {task_id: task.snapshot() for task_id, task in self.tasks.items()})


@dataclass(eq=False, slots=True)
class TaskInstance(Waiter):
    """A plain task, one instance of a forEach task, or the whole that sums such instances up."""

    table = tables.tasks

    parent: Run
    spec: Task

    task_id: str
    map_index: int = WHOLE
    role: Role = Role.TASK
    state: TaskState = TaskState.NONE
    cause: Cause = Cause.OWN
    reason: str = ""
    message: str = ""
    attempt: int = 0
    tries: int = 0
    failures: int = 0
    false_starts: int = 0
    width: int | None = None
    ready_at: float | None = None
    not_before: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    idle: float = 0
    is_cached: bool = False
    cache_note: str | None = None

    # Saved together, as `detail`.
    item: bytes = NO_ITEM  # as JSON, since parsed it may take forty times as much. A hook has its task's
    skips: tuple[str, ...] = ()
    child: str | None = None  # the name of the run that it has triggered and waits for
    signal: str | None = None  # the name of the one that it waits for, or has had
    question: Question | None = None  # from when it asks until the attempt that gets the answer has ended
    is_ahead: bool = False  # a repair has broken its rule while it ran, so the rule decides again before it goes on
    skips_cache: bool = False  # its last clear asked for that
    retried: Retried = ()
    poked_since: float | None = None  # when an Airflow sensor's timeout began to count
    object: Json | None = None  # what a `resource` task has created: see runs.objects
    hook: Hook | None = None  # an installation of packages is described in the same way
    packages: Json | None = None  # what its attempt gets. None until that is known, and empty if it gets none

    platform: str | None = None  # that its last pod asked packages for
    instances: list[TaskInstance] | tuple[()] = ()
    unfinished: int = 0  # of those
    has_new_result: bool = False  # one of those has ended by itself since it was last summed up
    is_past_done: bool = False  # dependsOnPast has let it through
    outcome: Outcome | None = None  # that it has been handed, until it has been concluded
    watch: Watch | None = None  # from a miss of the cache until its attempt has been concluded
    fingerprint: str = ""  # of its secrets, from the pod that has found a cached result for them to the look-up
    claim: Claim[TaskInstance] | None = None  # while it waits for a slot
    pending: Cancellable | None = None

    @property
    def run(self) -> int:
        return self.parent.id

    @property
    def key(self) -> Key:
        return self.task_id, self.map_index

    @property
    def label(self) -> str:
        return label(self.task_id, self.map_index)

    @property
    def is_helper(self) -> bool:
        """It belongs to its run, but has no place in the graph."""
        return self.role is not Role.TASK and self.role is not Role.SYNC

    @property
    def is_late_hook(self) -> bool:
        return self.role is Role.HOOK and self.task_id.startswith(":onLate")

    @property
    def is_cleanup(self) -> bool:
        """It is the hook that deletes the object of a `resource` task."""
        return self.hook is not None and "object" in self.hook.context

    @property
    def shared_pods(self) -> int:
        """How many pods its run may have for tasks that share them. 0 if it gets a pod of its own."""
        is_shared = self.spec.pod == "shared" and self.spec.traits.takes_turns
        return self.parent.pinned.spec.shared_pods if is_shared else 0

    @property
    def ignores_cache(self) -> bool:
        whole = self.parent.tasks.get(self.task_id, self)
        return self.skips_cache or whole.skips_cache or "no_cache" in self.parent.extra or bool(self.parent.trial)

    @property
    def is_idle(self) -> bool:
        """Has something to do, and nothing under way."""
        return self.state in _DUE and self.pending is None and self.claim is None

    @property
    def has_started(self) -> bool:
        """Since it was last cleared, its code has run or may have."""
        if self.started_at is not None or self.failures:
            return True
        return self.state not in _UNSTARTED and self.cause is not Cause.MARK

    @property
    def max_tries(self) -> int:
        """As in Airflow: `retries` allows another try while `tries` is no more than this."""
        is_counted = self.state in (TaskState.UP_FOR_RETRY, TaskState.FAILED)
        return (
            self.tries
            - ordinary_failures(self.spec, self.failures, self.retried)
            - (not is_counted)
            + self.spec.retries
        )

    @property
    def detail(self) -> Json | None:
        item = {"item": orjson.Fragment(self.item)} if self.item else {}
        found: Json = {"context": item} if item else {}
        if self.hook:
            found = {"action": self.hook.action, "context": item | self.hook.context, "attempt": self.hook.attempt}
        if self.packages:
            found["packages"] = self.packages
        if self.hook:
            return found
        if self.skips:
            found["skips"] = self.skips
        if self.child:
            found["child"] = self.child
        if self.signal:
            found["signal"] = self.signal
        if self.question:
            found["question"] = asdict(self.question)
        if self.is_ahead:
            found["ahead"] = True
        if self.retried:
            found["retried"] = self.retried
        if self.poked_since:
            found["poked_since"] = self.poked_since
        if self.skips_cache:
            found["no_cache"] = True
        if self.object:
            found["object"] = self.object
        return found or None

    def snapshot(self) -> dict[int, Instance]:
        return {each.map_index: each.as_instance() for each in self.instances or [self]}

    def as_instance(self) -> Instance:
        return Instance(self.state, self.cause, self.skips, self.has_started)


@dataclass(eq=False, slots=True)
class Attempt(Waiter):
    table = tables.attempts
    renamed: ClassVar[dict[str, str]] = {"run": "task.run"}

    task: TaskInstance

    number: int
    name: str
    try_number: int
    ready_at: float
    queued_at: float
    handle: str | None = None
    pod: str | None = None
    stop_reason: str | None = None
    verdict: str | None = None
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    rendered: str | None = None
    is_log_saved: bool = False
    started_at: float | None = None
    ended_at: float | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None

    stop_requested: asyncio.Event = field(default_factory=asyncio.Event)
    cleanups: tuple[TaskInstance, ...] = ()  # that wait for its end
    log_closed: asyncio.Event | None = None  # made by the first hook that waits for the log
    pending: Cancellable | None = None

    @property
    def task_id(self) -> str:
        return self.task.task_id

    @property
    def map_index(self) -> int:
        return self.task.map_index

    @property
    def counts(self) -> bool:
        """False once its task has been cancelled, cleared or marked."""
        return self.stop_reason in (None, TIMEOUT)
