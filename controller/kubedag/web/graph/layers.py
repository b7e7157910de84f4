"""Sorts a Dag's tasks into columns with few crossing links, through fast-sugiyama."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fast_sugiyama import from_edges

from kubedag.web.graph.shape import Step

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
    bends: dict[tuple[int, int], list[Spot]]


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
    followed = links if can_bend else [link for link in links if not passed[link]]
    # The library numbers its bends from the count of the nodes, so the nodes' numbers may have no gaps.
    linked = sorted({task for link in followed for task in link})
    node_of = {task: node for node, task in enumerate(linked)}
    parts: list[Any] = from_edges(
        [(node_of[parent], node_of[child]) for parent, child in followed],
        vertex_spacing=_UNIT,
        dummy_vertices=True,
        dummy_size=_BEND_SIZE,
        ranking_type="minimize" if is_small else "up",
        transpose=is_small,
        check_layout=False,
    )
    layers, top = Layers({}, {link: [] for link in links}), 0.0
    for positions, width, _, edges in sorted(parts, key=lambda part: min(node for node, _ in part[0])):
        first = max(y for _, (_, y) in positions)
        spots = {node: Spot(round((first - y) / _UNIT), x / _UNIT) for node, (x, y) in positions}
        real = {node for link in edges for node in link if node < len(linked)}
        # Mirrored where that brings the tasks nearer to the order in which they were written.
        mean = sum(real) / len(real)
        is_mirrored = sum((node - mean) * spots[node].row for node in real) < 0
        for node, spot in spots.items():
            spots[node] = Spot(spot.column, top + (width / _UNIT - spot.row if is_mirrored else spot.row))
        layers.tasks.update({linked[node]: spots[node] for node in real})
        for source, target, bends in _paths(edges, real):
            layers.bends[linked[source], linked[target]] = [spots[bend] for bend in bends]
        top += width / _UNIT + 1
    lone = [number for number in range(len(steps)) if number not in layers.tasks]
    for place, number in enumerate(lone):
        column, row = divmod(place, _LONE_TASKS_A_COLUMN)
        layers.tasks[number] = Spot(column, top + row)
    return layers


def _paths(edges: list[tuple[int, int]], real: set[int]) -> Iterator[tuple[int, int, list[int]]]:
    onward = {source: target for source, target in edges if source not in real}
    for source, target in edges:
        bends = []
        while source in real and target not in real:
            bends.append(target)
            target = onward[target]
        if bends:
            yield source, target, bends
