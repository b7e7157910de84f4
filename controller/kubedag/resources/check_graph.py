"""Checks how a Dag's tasks refer to each other, in time that grows with the number of edges."""

from collections.abc import Collection, Iterator, Mapping

from kubedag.resources.check_tasks import has_xcoms, origin
from kubedag.resources.dag import DagSpec
from kubedag.resources.hints import closest, did_you_mean
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.task import ForEach, Items

_MAX_GUESSES = 10
_MAX_CYCLES = 10
_CYCLE_ENDS_SHOWN = 6


class _Ids:
    def __init__(self, spec: DagSpec) -> None:
        self.index: dict[str, int] = {}
        for index, task in enumerate(spec.tasks):
            self.index.setdefault(task.id, index)
        self._guesses: dict[str, str | None] = {}

    def unknown(self, name: str, at: FieldPath, reason: str) -> Problem:
        if name not in self._guesses and len(self._guesses) < _MAX_GUESSES:
            self._guesses[name] = closest(name, self.index)
        return Problem(at, f'no task "{name}"{did_you_mean(self._guesses.get(name))}', reason)


def check_graph(spec: DagSpec, partial: Collection[int]) -> Iterator[Problem]:
    ids = _Ids(spec)
    parents: dict[str, list[str]] = {}
    for index, task in enumerate(spec.resolved_tasks):
        if ids.index[task.id] != index:
            message = f'"{task.id}" is already the id of tasks[{ids.index[task.id]}]. Rename one of them'
            yield Problem(("spec", "tasks", index, "id"), message, "DuplicateTask")
        for position, name in enumerate(task.upstream):
            if name not in ids.index:
                yield ids.unknown(name, (*origin(spec, index, "upstream"), position), "UnknownUpstream")
        parents.setdefault(task.id, []).extend(name for name in task.upstream if name in ids.index)
    order, cycles = _walk(parents)
    for cycle in cycles:
        yield _cycle_problem(spec, ids.index[cycle[1]], cycle)
    yield from _check_sources(spec, ids, parents, [] if cycles or partial else order)


def _walk(parents: Mapping[str, list[str]]) -> tuple[list[str], list[list[str]]]:
    """The tasks with parents first, and some cycles, each in running order from a task back to itself."""
    done: dict[str, None] = {}
    cycles: list[list[str]] = []
    for start in parents:
        trail = {} if start in done else {start: iter(dict.fromkeys(parents[start]))}
        stack = list(trail)
        while stack:
            parent = next(trail[stack[-1]], None)
            if parent is None:
                del trail[stack[-1]]
                done[stack.pop()] = None
            elif parent in trail:
                if len(cycles) < _MAX_CYCLES:
                    cycles.append([parent, *reversed(stack[stack.index(parent) :])])
            elif parent not in done:
                trail[parent] = iter(dict.fromkeys(parents[parent]))
                stack.append(parent)
    return list(done), cycles


def _cycle_problem(spec: DagSpec, index: int, cycle: list[str]) -> Problem:
    fix = f'Remove "{cycle[0]}" from the upstream of "{cycle[1]}", or another of these links'
    if len(cycle) == 2:
        fix = "A task cannot be its own upstream"
    elif len(cycle) > 2 * _CYCLE_ENDS_SHOWN + 1:
        hidden = f"({len(cycle) - 2 * _CYCLE_ENDS_SHOWN} more)"
        cycle = [*cycle[:_CYCLE_ENDS_SHOWN], hidden, *cycle[-_CYCLE_ENDS_SHOWN:]]
    return Problem(origin(spec, index, "upstream"), f"a cycle: {' -> '.join(cycle)}. {fix}", "Cycle")


def for_each_parts(for_each: ForEach | None, at: FieldPath) -> Iterator[tuple[ForEach, FieldPath]]:
    """A forEach and all that it is combined from."""
    if for_each is not None:
        yield for_each, at
    if isinstance(for_each, Items):
        for way in ("product", "zip", "concat"):
            for position, part in enumerate(getattr(for_each, way) or ()):
                yield from for_each_parts(part, (*at, way, position))


def _check_sources(spec: DagSpec, ids: _Ids, parents: Mapping[str, list[str]], order: list[str]) -> Iterator[Problem]:
    """`order` is empty where the links are not to be trusted."""
    uses: list[tuple[str, str, FieldPath]] = []
    for index, task in enumerate(spec.resolved_tasks):
        for part, at in for_each_parts(task.for_each, origin(spec, index, "for_each")):
            if isinstance(part, str) and "{{" not in part and "{%" not in part:
                fix = f"{{task: {part}}}" if part in ids.index else 'a list, {task: ID} or "{{ params.names }}"'
                yield Problem(at, f"a string here must be a template. Write {fix}", "InvalidForEach")
            elif isinstance(part, Items) and [] in (part.product, part.zip, part.concat):
                yield Problem(at, "combines no sources. List at least one", "InvalidForEach")
            elif isinstance(part, Items) and part.task in ids.index:
                uses.append((task.id, str(part.task), (*at, "task")))
            elif isinstance(part, Items) and part.task:
                yield ids.unknown(part.task, (*at, "task"), "InvalidForEach")
    # Sets of sources are bit masks, so that one pass finds the sources above every task.
    bits = {source: 1 << bit for bit, source in enumerate({source for _, source, _ in uses})}
    above = dict.fromkeys(order if uses else (), 0)
    for name in above:
        for parent in parents[name]:
            above[name] |= above[parent] | bits.get(parent, 0)
    for name, source, at in uses:
        producer = spec.resolved_tasks[ids.index[source]]
        if above and not above[name] & bits[source]:
            yield Problem(at, f'"{source}" does not run before "{name}". Add it to upstream', "InvalidForEach")
        elif above and producer.kinds and not has_xcoms(producer):
            fix = "Set xcom: true on it" if producer.kind not in ("empty", "wait") else "Name a task that has a result"
            yield Problem(at, f'"{source}" leaves no XComs. {fix}', "InvalidForEach")
