"""Draws a Dag in text: a row for each task, and a rail from each task down to the last one that follows it."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len

from kubedag.drawing.shape import FOR_EACH_ITEM, Step, printable

_MAX_RAILS = 24
_MAX_TASKS_WITH_SPACING = 40
_MAX_NAME_COLUMN = 40


def render_text(steps: Sequence[Step]) -> str:
    """A Dag too wide for rails is listed, each task with what it follows."""
    rails = _rails(steps)
    names = [printable(step.name) for step in steps]
    name_width = min(max(map(cell_len, names)), _MAX_NAME_COLUMN)
    rail_width = max((len(row) for row, _ in rails), default=0)
    lines = []
    for number, (step, name) in enumerate(zip(steps, names, strict=True)):
        notes = step.caption + _group(step) + step.follows(bool(rails))
        text = f"{name}{' ' * (name_width - cell_len(name))}  {printable(notes)}"
        if not rails:
            lines.append(text)
            continue
        row, below = rails[number]
        lines.append(f"{row:{rail_width}}  {text}")
        # Without a rail between them, one dot under another could be a link or not.
        if (
            len(steps) <= _MAX_TASKS_WITH_SPACING
            or not below
            or (number + 1 < len(steps) and _stacked(row, rails[number + 1][0]))
        ):
            lines.append(below)
    return "\n".join(lines).rstrip()


def _stacked(row: str, next_row: str) -> bool:
    return row.index("●") == next_row.index("●")


def _group(step: Step) -> str:
    if not step.for_each_group:
        return f" [{'.'.join(step.group)}]" if step.group else ""
    whose = "" if step.group == step.for_each_box else f" of {step.for_each_group}"
    return f" [{'.'.join(step.group)}, {FOR_EACH_ITEM}{whose}]"


def _rails(steps: Sequence[Step]) -> list[tuple[str, str]]:
    """For each task its row, and the rails that go on below it. Nothing if they would be too many."""
    place = {step.id: number for number, step in enumerate(steps)}
    above = {step.id: [each for each in step.upstream if place[each] < place[step.id]] for step in steps}  # in a cycle
    unmet = Counter(parent for parents in above.values() for parent in parents)
    lanes: dict[str, int] = {}
    rows = []
    for step in steps:
        unmet.subtract(above[step.id])
        feeding = {lanes[parent] for parent in above[step.id]}
        ending = {lanes.pop(parent) for parent in above[step.id] if not unmet[parent]}
        going_on = set(lanes.values())
        own = min(ending or set(range(len(going_on) + 1)) - going_on)
        if own >= _MAX_RAILS:
            return []
        left, right = min(feeding | {own}), max(feeding | {own})
        row = ""
        for lane in range(max(going_on | {right}) + 1):
            if lane == own:
                row += "●"
            elif lane in feeding:
                row += ("╰┴╯" if lane in ending else "├┼┤")[0 if lane == left else 2 if lane == right else 1]
            else:
                row += "│" if lane in going_on else "─" if left < lane < right else " "
            row += "─" if left <= lane < right else " "
        if unmet[step.id]:
            lanes[step.id] = own
            going_on.add(own)
        below = " ".join("│" if lane in going_on else " " for lane in range(max(going_on, default=-1) + 1))
        rows.append((row.rstrip(), below))
    return rows
