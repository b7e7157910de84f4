"""Shapes that surprise: a join that never runs and, under Airflow's rules, a failure that ends as a success."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, or_

from kubedag.core.graph import Graph

# Rules that hand a failure on. The last two do so only if nothing upstream succeeded, which is what they are for.
_PASS_FAILURE_ON = {
    "all_success",
    "none_failed",
    "none_failed_min_one_success",
    "one_success",
    "all_done_min_one_success",
}
_SKIPPED_BY_ANY = {"all_success", "none_skipped", "all_done_min_one_success"}
_SKIPPED_BY_ALL = {"none_failed_min_one_success", "one_success", "one_done"}
_MOST_ALIKE = 3


@dataclass(frozen=True, slots=True)
class Hazard:
    task_id: str
    message: str
    kind: str  # those of one kind differ only in their tasks


def grouped(hazards: Sequence[Hazard]) -> Iterator[Hazard]:
    """A Dag that is built in a loop has the same hazard many times, and the first then stands for all."""
    for kind in dict.fromkeys(each.kind for each in hazards):
        first, *rest = (each for each in hazards if each.kind == kind)
        if len(rest) < _MOST_ALIKE:
            yield from (first, *rest)
        else:
            others = _either([each.task_id for each in rest], "and")
            yield replace(first, message=f"{first.message}. The same goes for {others}")


def hidden_failures(graph: Graph, short_circuits: Sequence[str], allowed: Collection[str] = ()) -> list[Hazard]:
    """Where only the last tasks decide a run's state. The failure of an `allowed` task is meant to be hidden."""
    carriers = _failure_carriers(graph)
    overwritten = _overwritten_failures(graph, carriers, short_circuits)
    return [
        *_absorbed_failures(graph, {*carriers, *allowed}),
        *(hazard for hazard in overwritten if hazard.task_id not in allowed),
    ]


def skipped_summaries(graph: Graph, short_circuits: Collection[str]) -> Iterator[Hazard]:
    """The tasks after a forEach group that a short circuit skips if it ends just one item."""
    gate_of: dict[str, str] = {}
    for task in graph.order if short_circuits else ():
        for parent in graph.upstream[task]:
            if graph.are_peers(task, parent) and (gate := parent if parent in short_circuits else gate_of.get(parent)):
                gate_of[task] = gate
        outside = (parent for parent in graph.upstream[task] if not graph.are_peers(task, parent))
        gate = next((gate_of[parent] for parent in outside if parent in gate_of), None)
        if gate and graph.rules[task] in _SKIPPED_BY_ANY:
            yield Hazard(
                task,
                f'"{task}" ({graph.rules[task]}) is skipped if the short circuit "{gate}" is false for even one item. '
                "Set triggerRule: none_failed",
                "skipped summary",
            )


def _failure_carriers(graph: Graph) -> dict[str, list[str]]:
    """For each task whose failure fails the run, the children that carry the failure towards a leaf."""
    carriers: dict[str, list[str]] = {}
    for task in reversed(graph.order):
        children = [c for c in graph.downstream[task] if c in carriers and graph.rules[c] in _PASS_FAILURE_ON]
        if task in graph.leaves:
            carriers[task] = []
        elif children:
            carriers[task] = children
    return carriers


def _absorbed_failures(graph: Graph, carriers: Collection[str]) -> Iterator[Hazard]:
    for task in graph.order:
        rule = graph.rules[task]
        if rule in _PASS_FAILURE_ON or task in graph.teardowns:
            continue
        if hidden := [up for up in graph.upstream[task] if up not in carriers and up not in graph.teardowns]:
            yield Hazard(
                task,
                f"if {_either(hidden)} fails, the run can still succeed: only the last tasks decide a run's state, "
                f'and "{task}" ({rule}) does not pass the failure on. '
                f"Add an empty task with triggerRule: none_failed downstream of {_either(hidden, 'and')}",
                "absorbed failure",
            )


def _overwritten_failures(graph: Graph, carriers: Mapping[str, list[str]], gates: Sequence[str]) -> Iterator[Hazard]:
    """A false short circuit turns upstream_failed into skipped, also where the failure came in from the side."""
    if not gates:
        return
    # Sets of short circuits are bit masks, which keeps this a few operations an edge.
    own = {gate: 1 << index for index, gate in enumerate(gates)}
    above: dict[str, int] = {}
    for task in graph.order:
        above[task] = reduce(or_, (above[up] | own.get(up, 0) for up in graph.upstream[task]), 0)
    below: dict[str, int] = {}
    for task in reversed(graph.order):
        below[task] = reduce(or_, (below[child] for child in graph.downstream[task]), own.get(task, 0))
    for task in graph.order:
        if children := carriers.get(task):
            hiding = reduce(and_, (above[child] for child in children)) & ~above[task] & ~below[task]
            if hiding:
                gate = gates[hiding.bit_length() - 1]
                yield Hazard(
                    task,
                    f'if "{task}" fails and the short circuit "{gate}" is false, the run can still succeed: '
                    f'the tasks after both are skipped. Make "{task}" an upstream of "{gate}", or put it after it',
                    "overwritten failure",
                )


def skipped_joins(
    graph: Graph, branches: Collection[str], choice: Callable[[str, str], str], hides_failures: bool
) -> Iterator[Hazard]:
    """`choice` gives what a branch names to follow a child: the child, or a group that the child begins."""
    # For each task, the choice (branch -> child) without which it is skipped.
    needs: dict[str, dict[str, str]] = {}
    for task in graph.order:
        parents, rule = graph.upstream[task], graph.rules[task]
        paths = [needs[up] | {up: choice(up, task)} if up in branches else needs[up] for up in parents]
        needs[task] = {}
        if not paths or task in graph.teardowns:
            continue
        if rule in _SKIPPED_BY_ALL:
            needs[task] = {b: arm for b, arm in paths[0].items() if all(path.get(b) == arm for path in paths)}
        elif rule in _SKIPPED_BY_ANY:
            needs[task], clashes = _merge(paths)
            if clashes:
                yield _join_hazard(task, rule, *next(iter(clashes.items())), hides_failures)
        elif len(parents) == 1 and parents[0] in branches:
            needs[task] = {parents[0]: choice(parents[0], task)}


def _merge(paths: Sequence[dict[str, str]]) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
    """The choices that all paths together need, less those on which they disagree, and the disagreements."""
    if len(paths) == 1:
        return paths[0], {}
    merged: dict[str, str] = {}
    clashes: dict[str, tuple[str, str]] = {}
    for path in paths:
        for branch, arm in path.items():
            if merged.setdefault(branch, arm) != arm:
                clashes.setdefault(branch, (merged[branch], arm))
    return {branch: arm for branch, arm in merged.items() if branch not in clashes}, clashes


def _join_hazard(task: str, rule: str, branch: str, arms: tuple[str, str], hides_failures: bool) -> Hazard:
    others = [arm for arm in arms if arm != task]
    masks = ", and the run can then succeed even if the chosen path fails" * (hides_failures and len(others) > 1)
    return Hazard(
        task,
        f'"{task}" ({rule}) is skipped unless the branch "{branch}" chooses {"both " * (len(others) > 1)}'
        f"{_either(others, 'and')}{masks}. Set triggerRule: none_failed_min_one_success",
        "skipped join",
    )


def _either(ids: Sequence[str], word: str = "or") -> str:
    names = [f'"{task}"' for task in ids[:3]] + [f"{len(ids) - 3} more"] * (len(ids) > 3)
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
