"""What may run next in one run. Counters keep the cost of a finished task in proportion to its edges."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kubedag.core.graph import Graph
from kubedag.core.rules import FAIL, RUN, SKIP, WAIT, Tally, decide
from kubedag.core.states import FAILURES, FINISHED, RunState, TaskState


@dataclass(slots=True)
class Step:
    ready: list[str] = field(default_factory=list)
    # Ended without running. A task comes a second time when a skip overwrites upstream_failed.
    settled: list[tuple[str, TaskState]] = field(default_factory=list)


class Flow:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._reset()

    def _reset(self) -> None:
        # Only tasks that are still undecided have tallies, one for each of their conditions.
        self._waiting = {task: [Tally(len(c.over)) for c in each] for task, each in self.graph.conditions.items()}
        self._unfinished = dict.fromkeys(self.graph.order, 1)  # instances left; a finished task has no entry
        self._upstream_failed: set[str] = set()  # those that never ran, which a skip may yet overwrite
        self._failed_leaves = 0
        self._to_judge: dict[str, None] = {}  # an ordered set

    def resume(self, states: Mapping[str, Sequence[TaskState]], skips: Collection[str]) -> Step:
        """Starts from the states of the instances of every task that has left `none`, and from the skips so far."""
        self._reset()
        self._to_judge = dict.fromkeys(self.graph.order)
        for task, instances in states.items():
            if task not in self._waiting or all(state == TaskState.NONE for state in instances):
                continue
            del self._waiting[task]
            self.expand(task, len(instances))
            for state in instances:
                if state in FINISHED:
                    self._end_instance(task, state)
            if list(instances) == [FAIL]:
                self._upstream_failed.add(task)
        return self._advance(skips)

    def expand(self, task_id: str, width: int) -> None:
        """Turns a ready task into `width` instances, each of which counts as one upstream of its children."""
        if width < 1:
            raise ValueError(f'task "{task_id}" cannot have {width} instances')
        added = width - self._unfinished[task_id]
        self._unfinished[task_id] = width
        for watcher, index in self.graph.watchers[task_id]:
            if watcher in self._waiting:
                self._waiting[watcher][index].total += added

    def finish(self, task_id: str, state: TaskState, skips: Collection[str] = ()) -> Step:
        """Records the end of one instance, with the tasks that it skips as a branch or a short circuit."""
        if state not in FINISHED:
            raise ValueError(f'task "{task_id}" cannot finish as {state}')
        if task_id not in self._unfinished:
            raise ValueError(f'task "{task_id}" has no instance left to finish')
        self._waiting.pop(task_id, None)
        self._end_instance(task_id, state)
        return self._advance(skips)

    @property
    def verdict(self) -> RunState | None:
        if self._unfinished:
            return None
        return RunState.FAILED if self._failed_leaves else RunState.SUCCESS

    def describe_wait(self, task_id: str) -> list[str]:
        """The unfinished tasks that this one depends on."""
        awaited = dict.fromkeys(task for condition in self.graph.conditions[task_id] for task in condition.over)
        return [task for task in awaited if task in self._unfinished]

    def _advance(self, skips: Collection[str]) -> Step:
        step = Step()
        for task in sorted(skips):
            if task in self._upstream_failed:
                self._upstream_failed.remove(task)
                self._count(task, FAIL, -1)
                self._count(task, SKIP, 1)
                step.settled.append((task, SKIP))
            elif task in self._waiting:
                self._settle(task, SKIP, step)
        # Like one of Airflow's scheduling passes, a wave judges its tasks on what was known when it began.
        # That decides whether a skip or a failure reaches a join first.
        while self._to_judge:
            wave = [(task, self._judge(task)) for task in self._to_judge if task in self._waiting]
            self._to_judge = {}
            for task, decision in wave:
                if decision is RUN:
                    del self._waiting[task]
                    step.ready.append(task)
                elif decision is not WAIT:
                    self._settle(task, decision, step)
        return step

    def _judge(self, task: str) -> TaskState:
        decisions = [decide(c.rule, up) for c, up in zip(self.graph.conditions[task], self._waiting[task], strict=True)]
        for decision in (FAIL, SKIP, WAIT):
            if decision in decisions:
                return decision
        return RUN

    def _settle(self, task: str, state: TaskState, step: Step) -> None:
        del self._waiting[task]
        if state is FAIL:
            self._upstream_failed.add(task)
        self._end_instance(task, state)
        step.settled.append((task, state))

    def _end_instance(self, task: str, state: TaskState) -> None:
        self._unfinished[task] -= 1
        if not self._unfinished[task]:
            del self._unfinished[task]
        self._count(task, state, 1)

    def _count(self, task: str, state: TaskState, count: int) -> None:
        if state in FAILURES and task in self.graph.leaves:
            self._failed_leaves += count
        for watcher, index in self.graph.watchers[task]:
            if watcher in self._waiting:
                self._waiting[watcher][index].add(state, count)
                self._to_judge[watcher] = None
