"""Decides whether a Dag may start another run, and starts its queued runs when it may."""

import asyncio
import heapq
from dataclasses import dataclass, field
from functools import partial

from kubedag.core.states import RunState, RunType
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import Load
from kubedag.engine.state.records import Dag, Run
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import RunTransitions
from kubedag.engine.state.versions import Version


@dataclass(eq=False, repr=False)
class Admission:
    load: Load
    transitions: RunTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    _waiting: dict[tuple[str, bool], dict[Dag, None]] = field(
        default_factory=dict
    )  # by namespace and is_child, in turn

    def start_queued(self, dag: Dag) -> None:
        while dag.queued:
            run = dag.queued[0]
            is_waiting = run.state == RunState.QUEUED and run.stop is None
            if is_waiting and run.extra.get("not_before", 0) > self.timers.now():
                heapq.heappop(dag.queued)
                run.start_timer = self.timers.at(run.extra["not_before"], partial(self._queue_again, run))
                continue
            if is_waiting and not self._may_start(run):
                return
            heapq.heappop(dag.queued)
            if is_waiting:
                self.transitions.start(run)

    def admits(self, dag: Dag, fallback: Version | None = None, is_child: bool = False) -> bool:
        """If not, the Dag is marked dirty when that may have changed."""
        version = dag.current or fallback
        if version is None or len(dag.active) >= version.spec.max_active_runs:
            return False
        if self.load.limit_reached(dag.namespace, is_child) is None:
            return True
        if (line := (dag.namespace, is_child)) not in self._waiting:
            self._waiting[line] = {}
            self.background.spawn(self._give_turns(*line), None)
        self._waiting[line].setdefault(dag)
        return False

    async def until_a_run_may_start(self, namespace: str, is_child: bool = False) -> None:
        while self.load.limit_reached(namespace, is_child):
            if self.load.why_full(namespace, is_child):
                await self.load.freed.wait()
            else:
                await self.timers.sleep_until(self.load.next_start(namespace))

    def _queue_again(self, run: Run) -> None:
        run.start_timer = None
        heapq.heappush(run.parent.queued, run)
        self.dirty.dag(run.parent)

    def _may_start(self, run: Run) -> bool:
        dag = run.parent
        if run.is_held_by_pause:
            return False
        if self.admits(dag, run.pinned, run.parent_run in self.transitions.registry.runs):
            return True
        # Later runs that depend on this one's past would otherwise hold its slot for ever.
        is_in_the_past = run.run_type != RunType.MANUAL or run.pinned.spec.past_has_manual_runs
        return is_in_the_past and all(run < other for other in dag.active) and run.pinned.depends_on_past

    async def _give_turns(self, namespace: str, is_child: bool) -> None:
        waiting = self._waiting[namespace, is_child]
        while waiting:
            await self.until_a_run_may_start(namespace, is_child)
            dag = next(iter(waiting))
            del waiting[dag]
            self.dirty.dag(dag)
            await asyncio.sleep(0)  # the loop now starts its runs, which may use the allowance up again
        del self._waiting[namespace, is_child]
