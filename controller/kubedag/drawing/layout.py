"""Gives each task, link and group of a Dag its place in pixels, left to right."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from rich.cells import cell_len, set_cell_size

from kubedag.drawing.folding import IsFolded, folded, forwards
from kubedag.drawing.layers import Spot, layer
from kubedag.drawing.shape import FOR_EACH_ITEM, Group, Step, Tie, for_each_boxes, printable, steps_of
from kubedag.resources.dag import DagSpec

# The fonts are monospaced, so that text can be measured without them.
NAME_SIZE, CAPTION_SIZE = 13, 11
TEXT_INSET = 12
_CELL_WIDTH = 0.61
_MAX_CELLS = 48
_TASK_HEIGHT, _ROW, _BEND_HEIGHT = 44, 60, 12
_MIN_WIDTH = 150  # leaves room for a state in place of the caption
_COLUMN_GAP, _MARGIN = 56, 12
_GROUP_PADDING, _GROUP_TITLE = 10, 24
LOOP_WIDTH = 28  # of a link from a step to itself
_BESIDE = 10  # a link that leads back lies this far below one that leads on


@dataclass(frozen=True, slots=True)
class Box:
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Link:
    source: str
    target: str
    points: list[tuple[int, int]]  # curves and level stretches by turns, beginning and ending with a curve
    is_per_item: bool  # it joins instances of the same item, and not all of them
    tie: Tie | None = None


@dataclass(frozen=True, slots=True)
class Layout:
    """Depends on the spec alone, so one serves every run of a version."""

    width: int
    height: int
    tasks: list[tuple[Step, Box]]
    links: list[Link]
    groups: list[tuple[Group, Box]]  # outer ones first
    for_each_groups: set[Group]


@dataclass(slots=True)
class _Block:
    """A task, a bend or a group: something that takes up some height in a range of columns."""

    first: int
    last: int
    wanted: float  # the middle, as the layering has it
    height: float
    group: Group = ()
    members: list["_Block"] = field(default_factory=list)
    top: float = 0


def fit(text: str, width: float, size: int) -> str:
    """As much of the text as fits."""
    text, cells = printable(text[:300]), int(width / (size * _CELL_WIDTH))
    return text if cell_len(text) <= cells else set_cell_size(text, max(cells - 1, 0)).rstrip() + "…"


def label(step: Step) -> str:
    """A group's box already shows the part of an id that names the group."""
    return step.id.removeprefix(".".join(step.group) + ".") if step.group else step.name


def group_title(name: Group, is_for_each: bool) -> str:
    return fit(name[-1], _MAX_CELLS * _CELL_WIDTH / 2, 1) + f" · {FOR_EACH_ITEM}" if is_for_each else name[-1]


def layout_of(spec: DagSpec, is_folded: IsFolded | None = None) -> Layout:
    return lay_out(folded(steps_of(spec), is_folded) if is_folded else steps_of(spec))


def lay_out(steps: Sequence[Step]) -> Layout:
    if not steps:
        return Layout(2 * _MARGIN, 2 * _MARGIN, [], [], [], set())
    layers = layer(forwards(steps))
    tasks = [_block(layers.tasks[number], _ROW) for number in range(len(steps))]
    bends = {link: [_block(spot, _BEND_HEIGHT) for spot in spots] for link, spots in layers.bends.items()}
    groups = _nest(steps, tasks, bends)
    _pack(groups[()])
    _settle(groups[()], _MARGIN)

    depth = max(map(len, groups))
    widths = [_MIN_WIDTH] * (groups[()].last + 1)
    for step, block in zip(steps, tasks, strict=True):
        widths[block.first] = max(widths[block.first], _width((label(step), NAME_SIZE), (step.caption, CAPTION_SIZE)))
    for_each_groups = for_each_boxes(steps) & groups.keys()
    for name in for_each_groups:  # the title must not lose its end
        first = groups[name].first
        widths[first] = max(widths[first], _width((group_title(name, True), CAPTION_SIZE)))
    inset, gap = _MARGIN + depth * _GROUP_PADDING, _COLUMN_GAP + depth * _GROUP_PADDING
    lefts = list(accumulate((width + gap for width in widths), initial=inset))

    def across(block: _Block) -> list[tuple[int, int]]:
        y = round(block.top + block.height / 2)
        return [(lefts[block.first], y), (lefts[block.first] + widths[block.first], y)]

    def frame(block: _Block) -> Box:
        padding = (depth - len(block.group) + 1) * _GROUP_PADDING
        left, right = lefts[block.first] - padding, lefts[block.last] + widths[block.last] + padding
        return Box(left, round(block.top) + 4, right - left, round(block.height) - 8)

    real = {(name, step.id) for step in steps for name in step.upstream}
    per_item = {(name, step.id) for step in steps for name in step.item_upstream}
    ties = {(name, step.id): tie for step in steps for name, tie in step.ties.items()}
    links = []
    for (source, target), between in bends.items():
        points = [point for block in (tasks[source], *between, tasks[target]) for point in across(block)]
        ends = steps[source].id, steps[target].id
        for link, way in (ends, points[1:-1]), (ends[::-1], [(x, y + _BESIDE) for x, y in points[-2:0:-1]]):
            if link in real:
                links.append(Link(*link, way, link in per_item, ties.get(link)))
    loops = [(step.id, *across(block)[1]) for step, block in zip(steps, tasks, strict=True) if step.id in step.upstream]
    links += [Link(name, name, [(x, y - 14), (x, y + 14)], False, ties.get((name, name))) for name, x, y in loops]
    boxes = [
        Box(lefts[block.first], round(block.top + (_ROW - _TASK_HEIGHT) / 2), widths[block.first], _TASK_HEIGHT)
        for block in tasks
    ]
    return Layout(
        width=lefts[-1] - gap + inset + LOOP_WIDTH * bool(loops),
        height=round(groups[()].height) + 2 * _MARGIN,
        tasks=list(zip(steps, boxes, strict=True)),
        links=links,
        groups=[(name, frame(block)) for name, block in groups.items() if name],
        for_each_groups=for_each_groups,
    )


def _block(spot: Spot, height: float) -> _Block:
    return _Block(spot.column, spot.column, spot.row * _ROW, height)


def _width(*lines: tuple[str, int]) -> int:
    """What it takes to show these texts, each with its font's size."""
    text = max(min(cell_len(line), _MAX_CELLS) * size * _CELL_WIDTH for line, size in lines)
    return round(text) + 1 + 2 * TEXT_INSET


def _nest(
    steps: Sequence[Step], tasks: list[_Block], bends: dict[tuple[int, int], list[_Block]]
) -> dict[Group, _Block]:
    groups: dict[Group, _Block] = {}
    for step, task in zip(steps, tasks, strict=True):
        for name in _around(step):
            if name not in groups:
                groups[name] = _Block(task.first, task.last, 0, 0, name)
                if name:
                    groups[name[:-1]].members.append(groups[name])
            group = groups[name]
            group.first, group.last = min(group.first, task.first), max(group.last, task.last)
        groups[step.group].members.append(task)
    for (source, target), between in bends.items():
        homes = sorted(_around(steps[source]) + _around(steps[target]), key=len, reverse=True)
        for bend in between:
            home = next(name for name in homes if groups[name].first <= bend.first <= groups[name].last)
            groups[home].members.append(bend)
    return groups


def _around(step: Step) -> list[Group]:
    return [step.group[:length] for length in range(len(step.group) + 1)]


def _pack(group: _Block) -> None:
    """Stacks the members near where they are wanted, so that none overlap. Tops are relative to the group."""
    for member in group.members:
        if member.members:
            _pack(member)
    members = sorted(group.members, key=lambda member: member.wanted)
    floor: dict[int, float] = defaultdict(lambda: -float("inf"))
    middle, previous = 0.0, members[0]
    for member in members:
        # Closes the gaps that were left for tasks of other groups.
        middle += min(member.wanted - previous.wanted, (member.height + previous.height) / 2)
        columns = range(member.first, member.last + 1)
        member.top = max(middle - member.height / 2, *(floor[column] for column in columns))
        floor.update(dict.fromkeys(columns, member.top + member.height))
        if member.members:  # or the tasks beside a stack of groups would fall behind it
            middle = member.top + member.height / 2
        previous = member
    shift = min(member.top for member in members) - _GROUP_TITLE * bool(group.group)
    for member in members:
        member.top -= shift
    group.height = max(floor.values()) - shift + _GROUP_PADDING / 2 * bool(group.group)
    group.wanted = sum(member.wanted for member in members) / len(members)


def _settle(block: _Block, offset: float) -> None:
    block.top += offset
    for member in block.members:
        _settle(member, block.top)
