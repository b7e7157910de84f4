"""The shape of one version of a Dag, worked out once and shared by all of its runs."""

import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from kubedag.core.rules import RULES

Edges = Mapping[str, tuple[str, ...]]


class Condition(NamedTuple):
    """A trigger rule over some tasks. A task runs when all of its conditions say so."""

    task_id: str
    rule: str
    over: tuple[str, ...]


class Graph:
    """Never changed once built. A task that `rules` leaves out has the rule all_success."""

    def __init__(
        self,
        upstream: Mapping[str, Sequence[str]],
        rules: Mapping[str, str],
        teardowns: Collection[str] = (),
        setups: Collection[str] = (),
    ) -> None:
        self.upstream: Edges = {task: tuple(dict.fromkeys(parents)) for task, parents in upstream.items()}
        self.downstream = _invert(self.upstream)
        self.order = _sort(self.upstream, self.downstream)
        self.rules: Mapping[str, str] = {task: str(rules.get(task, "all_success")) for task in upstream}
        for task, rule in self.rules.items():
            if rule not in RULES:
                raise ValueError(f'task "{task}" has the unknown trigger rule "{rule}"')
        self.teardowns = frozenset(teardowns)
        self.setups = frozenset(setups)
        self.leaves = self._leaves()
        self.conditions: Mapping[str, tuple[Condition, ...]] = self._conditions()
        # For each task, the conditions that count it: (whose, index among that task's conditions).
        watchers: dict[str, list[tuple[str, int]]] = {task: [] for task in self.order}
        for task, conditions in self.conditions.items():
            for index, condition in enumerate(conditions):
                for counted in condition.over:
                    watchers[counted].append((task, index))
        self.watchers: Mapping[str, Sequence[tuple[str, int]]] = watchers

    def descendants(self, ids: Iterable[str]) -> set[str]:
        """Every task downstream of one of `ids`; one of `ids` itself only if it lies below another."""
        return _reach(self.downstream, ids)

    def ancestors(self, ids: Iterable[str]) -> set[str]:
        return _reach(self.upstream, ids)

    def branch_skips(self, task_id: str, result: object) -> frozenset[str]:
        """The children that a branch skips: all but those it chose and those downstream of its choice."""
        chosen = self._chosen(result)
        others = frozenset(self.downstream[task_id]) - chosen - self.teardowns
        return others - self.descendants(chosen)

    def short_circuit_skips(self, task_id: str) -> frozenset[str]:
        return frozenset(self.descendants([task_id]) - self.teardowns)

    def _chosen(self, result: object) -> set[str]:
        if result is None:
            return set()
        names = list(result) if isinstance(result, list | tuple | dict) else [result]
        for name in names:
            if not isinstance(name, str):
                raise ValueError(f"a branch must give a task id, a list of ids or None, not {reprlib.repr(result)}")
            if name not in self.upstream:
                close = get_close_matches(name[:250], self.upstream, n=1)
                hint = f'. Did you mean "{close[0]}"?' if close else ""
                raise ValueError(f'the branch chose "{name[:250]}", which is not a task of this Dag{hint}')
        return set(map(str, names))

    def _leaves(self) -> frozenset[str]:
        """The tasks that decide a run's state. Teardowns count only where there is nothing else."""
        work = (task for task in self.order if task not in self.teardowns)
        leaves = frozenset(task for task in work if self.teardowns.issuperset(self.downstream[task]))
        return leaves or frozenset(task for task in self.order if not self.downstream[task])

    def _conditions(self) -> dict[str, tuple[Condition, ...]]:
        found = {task: [Condition(task, self.rules[task], self.upstream[task])] for task in self.order}
        for condition in self._setup_conditions():
            if self.rules[condition.task_id] != "always":
                found[condition.task_id].append(condition)
        return {task: tuple(conditions) for task, conditions in found.items()}

    def _setup_conditions(self) -> Iterator[Condition]:
        """Work needs its setup to have succeeded, and a teardown waits for all the work since its setup."""
        for task in self.order if self.setups else ():
            parents = self.upstream[task]
            if task in self.setups:
                work = self.descendants([task]) - self.teardowns - set(self.downstream[task])
                if ends := self.teardowns.intersection(self.downstream[task]):
                    work &= self.ancestors(ends)
                yield from (Condition(each, "all_success", (task,)) for each in work)
            if own := tuple(parent for parent in parents if parent in self.setups):
                if self.rules[task] == "all_done_setup_success":
                    yield Condition(task, "one_success", own)
                if task in self.teardowns:
                    yield Condition(task, "all_done", tuple(sorted(self.descendants(own) & self.ancestors([task]))))


def _invert(upstream: Edges) -> Edges:
    children: dict[str, list[str]] = {task: [] for task in upstream}
    for task, parents in upstream.items():
        for parent in parents:
            if parent not in children:
                raise ValueError(f'task "{task}" has the upstream "{parent}", which is not a task')
            children[parent].append(task)
    return {task: tuple(ids) for task, ids in children.items()}


def _sort(upstream: Edges, downstream: Edges) -> tuple[str, ...]:
    unplaced = {task: len(parents) for task, parents in upstream.items()}
    order = [task for task, count in unplaced.items() if not count]
    for task in order:  # grows as it is read
        for child in downstream[task]:
            unplaced[child] -= 1
            if not unplaced[child]:
                order.append(child)
    if len(order) < len(upstream):
        stuck = [task for task, count in unplaced.items() if count]
        raise ValueError(f"a cycle of upstream tasks holds back {reprlib.repr(stuck)}")
    return tuple(order)


def _reach(edges: Edges, ids: Iterable[str]) -> set[str]:
    seen: set[str] = set()
    stack = list(ids)
    while stack:
        for task in edges[stack.pop()]:
            if task not in seen:
                seen.add(task)
                stack.append(task)
    return seen
