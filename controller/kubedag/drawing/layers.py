"""Sorts a Dag's tasks into columns with few crossing links, through fast-sugiyama."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fast_sugiyama import from_edges

from kubedag.drawing.shape import Step

Link = tuple[int, int]

# A link gets a bend in each column that it passes. Their number can grow with the square of the tasks,
# so past this many the long links are drawn straight and have no say in the order.
_MAX_BENDS = 20_000
_MAX_SPOTS_TO_POLISH = 500
_LONE_TASKS_A_COLUMN = 20
_UNIT = 100
_BEND_SIZE = 0.25


@dataclass(frozen=True, slots=True)
class Spot:
    column: int
    row: float


@dataclass(frozen=True, slots=True)
class Layers:
    """Tasks go by their index."""

    tasks: dict[int, Spot]
    bends: dict[Link, list[Spot]]


def layer(steps: Sequence[Step]) -> Layers:
    """`steps` come after their upstream steps."""
    index = {step.id: number for number, step in enumerate(steps)}
    links = [(index[parent], number) for number, step in enumerate(steps) for parent in step.upstream]
    depth = [0] * len(steps)
    for parent, child in links:
        depth[child] = max(depth[child], depth[parent] + 1)
    passed = {(parent, child): depth[child] - depth[parent] - 1 for parent, child in links}
    can_bend = sum(passed.values()) <= _MAX_BENDS
    is_small = (
        can_bend and len(steps) + sum(passed.values()) <= _MAX_SPOTS_TO_POLISH and len(links) <= _MAX_SPOTS_TO_POLISH
    )
    layers, top = Layers({}, {link: [] for link in links}), 0.0
    for part in _connected_parts(links if can_bend else [link for link in links if not passed[link]]):
        top += _place(part, top, is_small, layers) + 1
    lone = [number for number in range(len(steps)) if number not in layers.tasks]
    for place, number in enumerate(lone):
        column, row = divmod(place, _LONE_TASKS_A_COLUMN)
        layers.tasks[number] = Spot(column, top + row)
    return layers


def _connected_parts(links: list[Link]) -> list[list[Link]]:
    """The library can split a graph too, but may then give a bend the number of another part's task."""
    neighbours = defaultdict(list)
    for parent, child in links:
        neighbours[parent].append(child)
        neighbours[child].append(parent)
    part_of: dict[int, int] = {}
    for first in sorted(neighbours):
        stack = [first]
        while stack:
            if (task := stack.pop()) not in part_of:
                part_of[task] = first
                stack += neighbours[task]
    parts = defaultdict(list)
    for link in links:
        parts[part_of[link[0]]].append(link)
    return [parts[first] for first in sorted(parts)]


def _place(links: list[Link], top: float, should_polish: bool, layers: Layers) -> float:
    """Adds one connected part below `top`, and gives its height in rows."""
    tasks = sorted({task for link in links for task in link})
    node_of = {task: node for node, task in enumerate(tasks)}
    found: list[Any] = from_edges(
        [(node_of[parent], node_of[child]) for parent, child in links],
        vertex_spacing=_UNIT,
        dummy_vertices=True,
        dummy_size=_BEND_SIZE,
        ranking_type="minimize" if should_polish else "up",
        transpose=should_polish,
        check_layout=False,
    )
    ((positions, width, _, edges),) = found
    first = max(y for _, (_, y) in positions)
    # Mirrored where that brings the tasks nearer to the order in which they were written.
    is_mirrored = sum((node - (len(tasks) - 1) / 2) * x for node, (x, _) in positions if node < len(tasks)) < 0
    spots = {
        node: Spot(round((first - y) / _UNIT), top + (width - x if is_mirrored else x) / _UNIT)
        for node, (x, y) in positions
    }
    layers.tasks.update({task: spots[node] for task, node in node_of.items()})
    for source, target, bends in _paths(edges, range(len(tasks))):
        layers.bends[tasks[source], tasks[target]] = [spots[bend] for bend in bends]
    return float(width / _UNIT)


def _paths(edges: list[Link], real: range) -> Iterator[tuple[int, int, list[int]]]:
    onward = {source: target for source, target in edges if source not in real}
    for source, target in edges:
        bends = []
        while source in real and target not in real:
            bends.append(target)
            target = onward[target]
        if bends:
            yield source, target, bends
