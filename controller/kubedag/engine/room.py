"""Bounds each namespace's share of the controller: how much it holds in memory, and how fast its runs start.

Pods are bounded by slots. This is for what needs none: a Dag that triggers itself, a century of catchup, or many
runs of a wide forEach. Load is counted in tasks, and a KiB of items or conf counts as one.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import orjson

from kubedag.core.states import RunState
from kubedag.engine.part import Part
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.engine.timers import Timer
from kubedag.resources.task import Task

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

MAX_LOAD = 100_000  # of one run, and of a namespace's runs in progress
MAX_QUEUED = 10_000
START_BURST = 1000
STARTS_PER_SECOND = 20
_INTERVAL = 1 / STARTS_PER_SECOND
_RUN_LOAD = 10
_WAITER_LOAD = 4  # each has a coroutine


@dataclass(slots=True)
class _Namespace:
    load: int = 0
    queued_load: int = 0
    paid_until: float = 0
    overdrawn: Run | None = None  # may grow while the others wait, so that one of them can end
    waiting: dict[Dag, None] = field(default_factory=dict)
    timer: Timer | None = None
    freed: asyncio.Event = field(default_factory=asyncio.Event)
    growing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Room(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._spaces: defaultdict[str, _Namespace] = defaultdict(_Namespace)

    def weigh(self, run: Run) -> None:
        """Counts the run afresh. One that is not open counts for nothing."""
        space, load = self._spaces[run.namespace], 0
        if run.is_open:
            load = _RUN_LOAD + (len(orjson.dumps(run.conf)) >> 10)
            load += sum(map(_load_of_instance, [*run.instances(), *run.helpers.values()]))
        queued_load, load = (load, 0) if run.state == RunState.QUEUED else (0, load)
        space.queued_load += queued_load - run.queued_load
        space.load += load - run.load
        if load < run.load:
            if space.overdrawn is run and not load:
                space.overdrawn = None
            space.freed.set()
            space.freed.clear()
            self._set_timer(space)
        run.load, run.queued_load = load, queued_load

    def grow(self, run: Run, spec: Task | None, count: int, size: int) -> bool:
        """Adds that many tasks, or hooks if there is no spec, of `size` bytes. False if the run would be too large."""
        more = _load_of(spec, count, size)
        if run.load + more > MAX_LOAD:
            return False
        run.load += more
        self._spaces[run.namespace].load += more
        return True

    def is_queue_full(self, namespace: str) -> bool:
        return self._spaces[namespace].queued_load >= MAX_QUEUED * _RUN_LOAD

    def obstacle(self, namespace: str) -> str | None:
        """Why no run may start now, in plain words."""
        space = self._spaces[namespace]
        if space.load >= MAX_LOAD:
            return f"the runs in progress in namespace {namespace} have reached the limit of {MAX_LOAD:,} tasks"
        if self._next_start(space) > self.now():
            return f"a namespace starts at most {STARTS_PER_SECOND} runs a second that get no pod"
        return None

    def admits(self, dag: Dag) -> bool:
        """If not, the Dag is poked when its turn has come."""
        if self.obstacle(dag.namespace) is None:
            return True
        space = self._spaces[dag.namespace]
        space.waiting.setdefault(dag)
        self._set_timer(space)
        return False

    async def until_a_run_may_start(self, namespace: str) -> None:
        space = self._spaces[namespace]
        while self.obstacle(namespace):
            if space.load >= MAX_LOAD:
                await space.freed.wait()
            else:
                await self.services.timers.sleep_until(self._next_start(space))

    def run_started(self, run: Run) -> None:
        space = self._spaces[run.namespace]
        run.has_had_pod = False
        space.paid_until = max(space.paid_until, self.now()) + _INTERVAL

    def pod_granted(self, run: Run) -> None:
        """Slots pace such a run, so its start is given back."""
        if not run.has_had_pod:
            run.has_had_pod = True
            self._spaces[run.namespace].paid_until -= _INTERVAL

    @contextlib.asynccontextmanager
    async def turn_to_expand(self, task: TaskInstance) -> AsyncIterator[None]:
        """One forEach of a namespace at a time holds items that have not been counted yet."""
        run = task.parent
        space = self._spaces[run.namespace]
        while True:
            async with space.growing:
                if space.load >= MAX_LOAD:
                    space.overdrawn = space.overdrawn or run
                if space.load < MAX_LOAD or space.overdrawn is run:
                    if task.message:
                        self.engine.runs.show_wait(task, "")
                    yield
                    return
            if not task.message:
                self.engine.runs.show_wait(task, self.obstacle(run.namespace) or "")
            await space.freed.wait()

    def _next_start(self, space: _Namespace) -> float:
        allowance = START_BURST * _INTERVAL
        space.paid_until = min(space.paid_until, self.now() + allowance + 1)  # the clock may have been set back
        return space.paid_until - allowance

    def _set_timer(self, space: _Namespace) -> None:
        if space.waiting and space.timer is None and space.load < MAX_LOAD:
            space.timer = self.services.timers.at(self._next_start(space), partial(self._take_turns, space))

    def _take_turns(self, space: _Namespace) -> None:
        space.timer = None
        try:
            for dag in list(space.waiting):
                if self.obstacle(dag.namespace):
                    break
                del space.waiting[dag]
                self.engine.scheduler.poke(dag)
        finally:
            self._set_timer(space)


def _load_of_instance(task: TaskInstance) -> int:
    return _load_of(task.spec, 1, len(str(task.detail)) if task.detail else 0)


def _load_of(spec: Task | None, count: int, size: int) -> int:
    return count * (_WAITER_LOAD if spec and (spec.wait or spec.trigger) else 1) + (size >> 10)
