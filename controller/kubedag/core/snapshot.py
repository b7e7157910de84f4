"""A run's tasks as plain values, and which of their instances an edge joins. The decisions in core start from this."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from kubedag.core.graph import Graph
from kubedag.core.setups import Edges
from kubedag.core.states import Cause, TaskState

WHOLE = -1  # the index of a task that has no instances, or none yet
Key = tuple[str, int]  # a task's id and an index
Selection = dict[str, set[int]]  # indexes by task. No set is empty


class Instance(NamedTuple):
    state: TaskState = TaskState.NONE
    cause: Cause = Cause.OWN
    skips: tuple[str, ...] = ()  # as a branch or a short circuit
    has_started: bool = False  # since it was last cleared


@dataclass(frozen=True, slots=True)
class Snapshot:
    """`tasks` has every task of the graph. The tasks of a forEach group all have the same indexes."""

    graph: Graph
    tasks: Mapping[str, Mapping[int, Instance]]

    def where(self, test: Callable[[Instance], bool], among: Selection | None = None) -> Selection:
        found = {
            task: {index for index in indexes if test(self.tasks[task][index])}
            for task, indexes in (self.tasks if among is None else among).items()
        }
        return {task: indexes for task, indexes in found.items() if indexes}

    def all_of(self, task_ids: Iterable[str]) -> Selection:
        return {task: set(self.tasks[task]) for task in task_ids}

    def joined(self, task: str, indexes: Iterable[int], other: str) -> set[int]:
        """The instances of `other` that an edge joins to these instances of `task`."""
        return set(indexes if self.graph.are_peers(task, other) else self.tasks[other])

    def downstream_of(self, start: Selection) -> Selection:
        return self._spread(start, self.graph.order, self.graph.upstream)

    def upstream_of(self, start: Selection) -> Selection:
        return self._spread(start, reversed(self.graph.order), self.graph.downstream)

    def _spread(self, start: Selection, order: Iterable[str], before: Edges) -> Selection:
        found: Selection = {}
        for task in order:
            indexes: set[int] = set()
            for other in before[task]:
                if len(indexes) < len(self.tasks[task]) and (other in start or other in found):
                    indexes |= self.joined(other, [*start.get(other, ()), *found.get(other, ())], task)
            if indexes:
                found[task] = indexes
        return found


def keys(selection: Mapping[str, Iterable[int]]) -> Iterator[Key]:
    return ((task, index) for task, indexes in selection.items() for index in indexes)


def selection_of(found: Iterable[Key]) -> Selection:
    selection: Selection = {}
    for task, index in found:
        selection.setdefault(task, set()).add(index)
    return selection


def union(*selections: Selection) -> Selection:
    return selection_of(key for selection in selections for key in keys(selection))


def without(selection: Selection, other: Selection) -> Selection:
    return {task: left for task, indexes in selection.items() if (left := indexes - other.get(task, set()))}


def label(task_id: str, index: int) -> str:
    return task_id if index == WHOLE else f"{task_id}[{index}]"


def names_in(selection: Selection, most: int = 5) -> str:
    found = [label(*key) for key in sorted(keys(selection))]
    return ", ".join(found[:most]) + (f" and {len(found) - most:,} more" if len(found) > most else "")
