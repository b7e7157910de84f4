"""Counts each namespace's share of the controller: how much it holds in memory, and how fast its runs start.

Pods are bounded by slots. This is for what needs none: a Dag that triggers itself, a century of catchup, or many
runs of a wide forEach. Load is counted in tasks, and a KiB of items or conf counts as one.

Hooks never wait, so those that a run may yet add count in advance against the controller's capacity.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import orjson

from kubedag.core.states import RunState
from kubedag.engine.state.dag_sizes import DagSizes
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.engine.state.versions import Version
from kubedag.memory.sizes import parsed_size
from kubedag.resources.task import Task
from kubedag.resources.values import Json

MAX_LOAD = 100_000  # of one run, and of a namespace's runs in progress
MAX_QUEUED = 10_000
ALWAYS_ALLOWED = 1000  # for a namespace, however full the controller is
START_BURST = 1000
STARTS_PER_SECOND = 20
_INTERVAL = 1 / STARTS_PER_SECOND
_RUN_LOAD = 10
_WAITER_LOAD = 4  # each has a coroutine
_COPIES_OF_CONF = 2  # its DagRun has one
_BYTES_OF_SKIP = 16
_HOOK_LOAD = 4  # at most: its own, and that of a spec that no other hook shares
_BYTES_OF_TASK = 1664


@dataclass(slots=True)
class Share:
    load: int = 0
    queued_load: int = 0
    hook_load: int = 0
    paid_until: float = 0  # each start moves this on, and none may take it further ahead than the burst allows
    over_limit: Run | None = None  # may grow while the others wait, so that one of them can end
    growing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def with_hooks(self) -> int:
        return self.load + self.hook_load


class Load:
    def __init__(self, now: Callable[[], float], capacity: int, dags: DagSizes, own_dag_bytes: int) -> None:
        """`capacity` is for the runs in progress of all namespaces, and once more for their queues.

        What Dags take beyond `own_dag_bytes` comes out of it.
        """
        self.dags = dags
        self.on_freed: Callable[[], None] = lambda: None
        self.shares: defaultdict[str, Share] = defaultdict(Share)
        self.freed = asyncio.Event()
        self._all = Share()
        self._full_capacity = capacity
        self._own_dag_bytes = own_dag_bytes
        self._over_capacity: str | None = None  # the namespace whose runs may go on while all others wait
        self._now = now

    @property
    def _capacity(self) -> int:
        return self._capacity_beside(self.dags.total)

    def _capacity_beside(self, dag_bytes: int) -> int:
        return max(self._full_capacity - max(dag_bytes - self._own_dag_bytes, 0) // _BYTES_OF_TASK, 0)

    def has_room_for(self, dag: Dag, size: int) -> bool:
        """For a new version. It cannot have the room that runs are using."""
        if (more := self.dags.growth(dag, size)) <= 0:
            return True
        total, used = self.dags.total + more, max(self._all.with_hooks, self._all.queued_load)
        is_free = total <= self._own_dag_bytes or used <= self._capacity_beside(total)
        return is_free and self.dags.fits(dag.namespace, more)

    def count_as_dags(self, namespace: str, size: int) -> None:
        """Memory that is in no version. A negative size gives it back."""
        self.dags.total += size
        if size < 0:
            self._free(namespace)

    def set_version(self, dag: Dag, version: Version | None) -> None:
        if self.dags.hold(dag, dag, version):
            self._free(dag.namespace)

    def weigh(self, run: Run) -> None:
        """Counts the run afresh. One that is not open counts for nothing."""
        load = hook_load = 0
        if run.is_open:
            load = _RUN_LOAD + (_COPIES_OF_CONF * parsed_size(orjson.dumps(run.conf)) >> 10 if run.conf else 0)
            tasks = [*run.instances(), *run.helpers.values()]
            load += sum(map(_load_of_instance, tasks)) + (sum(len(task.item) for task in tasks) >> 10)
            actions = {id(task.hook.action): task.hook.action for task in run.helpers.values() if task.hook}
            of_actions = sum(map(load_of_action, actions.values()))
            load, hook_load = load + of_actions, _load_of_hooks_to_come(run) - of_actions
        queued_load, load = (load, 0) if run.state == RunState.QUEUED else (0, load)
        for share in self.shares[run.namespace], self._all:
            share.queued_load += queued_load - run.queued_load
            share.load += load - run.load
            if share.over_limit is run and not load:
                share.over_limit = None
        before = run.load + run.hook_load
        run.load, run.queued_load = load, queued_load
        self._expect_hooks(run, hook_load)
        has_let_go = self.dags.hold(run, run.parent, run.pinned if run.is_open else None)
        if has_let_go or load + run.hook_load < before:
            self._free(run.namespace)

    def _free(self, namespace: str) -> None:
        if self._all.with_hooks <= self._capacity or not self.shares[self._over_capacity or namespace].load:
            self._over_capacity = None
        self.freed.set()
        self.freed.clear()
        self.on_freed()

    def _expect_hooks(self, run: Run, load: int) -> None:
        more = max(min(load, MAX_LOAD - run.load), 0) - run.hook_load
        run.hook_load += more
        self.shares[run.namespace].hook_load += more
        self._all.hook_load += more

    def grow(self, run: Run, more: int, hook_load: int = 0) -> bool:
        """False if the run would be too large. `hook_load` is the change in the hooks that are to come."""
        if run.load + more > MAX_LOAD:
            return False
        run.load += more
        self.shares[run.namespace].load += more
        self._all.load += more
        self._expect_hooks(run, run.hook_load + hook_load)
        return True

    def must_wait_to_grow(self, run: Run, more: int, hook_load: int = 0) -> str | None:
        """Why a forEach must wait. One run of a full namespace goes on, so that runs keep ending."""
        share = self.shares[run.namespace]
        if run.load + more > MAX_LOAD:
            return None
        if share.load >= MAX_LOAD:
            share.over_limit = share.over_limit or run
            if share.over_limit is not run:
                return self.why_full(run.namespace)
        return None if self._may_go_on(run.namespace, more + hook_load) else self._controller_is_full

    def why_full(self, namespace: str, is_child: bool = False) -> str | None:
        """A run that another has triggered is part of work in progress, which cannot end without it."""
        share = self.shares[namespace]
        if share.load >= MAX_LOAD:
            return f"the runs in progress in namespace {namespace} have reached the limit of {MAX_LOAD:,} tasks"
        has_its_part = self._has_its_part(share.with_hooks, self._all.with_hooks)
        if has_its_part and not (is_child and self._may_go_on(namespace, _RUN_LOAD)):
            return self._controller_is_full
        return None

    def _may_go_on(self, namespace: str, more: int) -> bool:
        """One namespace at a time may pass the capacity, to end what it has begun, until there is room again."""
        if self._all.with_hooks + more <= self._capacity or self.shares[namespace].with_hooks + more <= ALWAYS_ALLOWED:
            return True
        self._over_capacity = self._over_capacity or namespace
        return self._over_capacity == namespace

    def why_queue_is_full(self, namespace: str) -> str | None:
        load = self.shares[namespace].queued_load
        if load >= MAX_QUEUED * _RUN_LOAD:
            return f"namespace {namespace} has reached the limit of {MAX_QUEUED:,} queued runs"
        if self._has_its_part(load, self._all.queued_load):
            return f"namespace {namespace} has its part of the queued runs that the controller has memory for"
        return None

    def _has_its_part(self, load: int, total: int) -> bool:
        """A namespace may have five times what is left, so that some is always left for the next."""
        return load >= max(5 * (self._capacity - total), ALWAYS_ALLOWED)

    @property
    def _controller_is_full(self) -> str:
        return (
            f"the runs in progress of all namespaces fill the controller's memory, which holds {self._capacity:,} tasks"
        )

    def limit_reached(self, namespace: str, is_child: bool = False) -> str | None:
        """Why no run may start now, in plain words."""
        if why := self.why_full(namespace, is_child):
            return why
        if self.next_start(namespace) > self._now():
            return f"a namespace starts at most {STARTS_PER_SECOND} runs a second that get no pod"
        return None

    def next_start(self, namespace: str) -> float:
        share, allowance = self.shares[namespace], START_BURST * _INTERVAL
        share.paid_until = min(share.paid_until, self._now() + allowance + 1)  # the clock may have been set back
        return share.paid_until - allowance

    def run_started(self, run: Run) -> None:
        share = self.shares[run.namespace]
        run.has_had_pod = False
        share.paid_until = max(share.paid_until, self._now()) + _INTERVAL

    def pod_granted(self, run: Run) -> None:
        """A run that gets a pod is limited by slots, so it no longer counts against the rate of new runs."""
        if not run.has_had_pod:
            run.has_had_pod = True
            self.shares[run.namespace].paid_until -= _INTERVAL


def load_of(spec: Task, count: int, size: int) -> int:
    """Of that many instances, whose items or contexts have `size` bytes in all."""
    return count * (_WAITER_LOAD if spec.traits.waits else 1) + (size >> 10)


def load_of_hooks(spec: Task) -> int:
    """The most that one instance can add."""
    if not (spec.on_failure or spec.on_success or spec.on_retry):
        return 0
    retries = spec.retries + sum(spec.retry_on.values())
    return _HOOK_LOAD * (max(len(spec.on_failure), len(spec.on_success)) + retries * len(spec.on_retry))


def load_of_action(action: Json) -> int:
    """Once for all the hooks of a run that share it."""
    return _HOOK_LOAD - 1 + (len(str(action)) >> 10)


def _load_of_hooks_to_come(run: Run) -> int:
    if run.state == RunState.QUEUED:
        return 0
    spec = run.pinned.spec
    load = _HOOK_LOAD * (max(len(spec.on_failure), len(spec.on_success)) + len(spec.on_late))
    load += sum(load_of_hooks(whole.spec) * (len(whole.instances) or 1) for whole in run.tasks.values())
    return load - sum(map(_load_of_instance, run.helpers.values()))


def load_of_skips(count: int) -> int:
    return count * _BYTES_OF_SKIP >> 10


def _load_of_instance(task: TaskInstance) -> int:
    """Without its item, which may be a fraction of a KiB."""
    size = len(str(task.hook.context)) if task.hook else len(task.question.text) if task.question else 0
    return load_of(task.spec, 1, size) + load_of_skips(len(task.skips))
