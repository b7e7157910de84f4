"""Draws a layout as SVG, with or without the states of a run.

Colours are presentation attributes, so the picture stands alone and a page's CSS can still override them:
`.task` has `data-task` and `data-state`, `.link` has `data-source` and `data-target`, and a group is `.group`.
A link from item to item has `data-per-item`, and a group that runs for each item `data-for-each`.
A group and its tasks have its path as `data-group`. A folded one is a `.task` with `data-members`, a list in JSON.
A step whose name is not its id has `data-name`.
"""

import json
from collections.abc import Callable, Mapping
from html import escape
from itertools import pairwise

from kubedag.drawing.folding import path_of
from kubedag.drawing.layout import (
    CAPTION_SIZE,
    LOOP_WIDTH,
    NAME_SIZE,
    TEXT_INSET,
    Box,
    Layout,
    Link,
    fit,
    group_title,
    label,
)
from kubedag.drawing.shape import Group, Step, printable

_INK, _FAINT_INK, _LINE = "#1f2933", "#52606d", "#8795a1"
_PLAIN = ("#ffffff", _LINE)
_WAITING = ("#fff8e1", "#b7791f")
_COLOURS = {
    "success": ("#e6f6ec", "#2f855a"),
    "failed": ("#fde8e8", "#c53030"),
    "upstream_failed": ("#fff0e0", "#c05621"),
    "running": ("#e3f0ff", "#2b6cb0"),
    "skipped": ("#f0f2f4", "#b8c2cc"),
    **dict.fromkeys(("scheduled", "queued", "deferred", "up_for_retry", "up_for_reschedule"), _WAITING),
}


def render_svg(
    layout: Layout,
    title: str,
    states: Mapping[str, str] | None = None,
    captions: Mapping[str, str] | None = None,
    href: Callable[[str], str] | None = None,
) -> str:
    """By task id: `states` colour the tasks, `captions` replace their second line, and `href` makes them links."""
    states, captions = states or {}, captions or {}
    size = f'width="{layout.width}" height="{layout.height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="dag" {size} viewBox="0 0 {layout.width} {layout.height}"'
        " font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\">",
        f"<title>{_text(title)}</title>",
        '<defs><marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">'
        f'<path d="M0 0L8 4L0 8z" fill="{_LINE}"/></marker></defs>',
        f'<rect class="backdrop" {size} fill="#ffffff"/>',
        *(_group(name, box, name in layout.for_each_groups) for name, box in layout.groups),
        f'<g class="links" fill="none" stroke="{_LINE}" stroke-width="1.3" marker-end="url(#arrow)">',
        *map(_link, layout.links),
        "</g>",
    ]
    for step, box in layout.tasks:
        task = _task(step, box, states.get(step.id), captions.get(step.id))
        lines.append(f'<a href="{_text(href(step.id))}">{task}</a>' if href else task)
    return "\n".join([*lines, "</svg>"])


def _text(text: str) -> str:
    return escape(printable(text))


def _path(group: Group) -> str:
    return escape(path_of(group))


def _rectangle(box: Box, radius: int = 6) -> str:
    return f'<rect x="{box.x}" y="{box.y}" width="{box.width}" height="{box.height}" rx="{radius}"'


def _line(text: str, box: Box, down: int, size: int, role: str) -> str:
    place = f'x="{box.x + TEXT_INSET}" y="{box.y + down}"'
    shown = escape(fit(text, box.width - 2 * TEXT_INSET, size))
    ink = _INK if role == "name" else _FAINT_INK
    return f'<text class="{role}" {place} font-size="{size}" fill="{ink}">{shown}</text>'


def _group(name: Group, box: Box, is_for_each: bool) -> str:
    frame = f'{_rectangle(box)} fill="#627d98" fill-opacity="0.08" stroke="#bcccdc"/>'
    title = _line(group_title(name, is_for_each), box, 17, CAPTION_SIZE, "caption")
    start = f'<g class="group" data-group="{_path(name)}"'
    if not is_for_each:
        return f"{start}>{frame}{title}</g>"
    # The edge of a second box behind it, as in a stack of cards.
    behind = f"M{box.x + box.width} {box.y + 4}q4 0 4 6v{box.height - 12}q0 6 -6 6h{12 - box.width}q-6 0 -6 -4"
    return f'{start} data-for-each="">{frame}<path d="{behind}" fill="none" stroke="#bcccdc"/>{title}</g>'


def _task(step: Step, box: Box, state: str | None, caption: str | None) -> str:
    fill, stroke = _COLOURS.get(state or "", _PLAIN)
    # The state is also written out, for those who cannot tell the colours apart.
    caption = caption or (state if state in _COLOURS else None) or step.caption
    data = f'data-task="{_text(step.id)}"' + (f' data-state="{_text(state)}"' if state else "")
    if step.name != step.id:
        data += f' data-name="{_text(step.name)}"'
    if step.group:
        data += f' data-group="{_path(step.group)}"'
    if step.members:
        data += f' data-members="{escape(json.dumps(step.members))}"'
    dashes = ' stroke-dasharray="5 3"' * (step.look == "dashed")
    outline = _rectangle(box, 18 if step.look == "round" else 6)
    return (
        f'<g class="task" {data}><title>{_text(f"{step.name}: {step.caption}")}</title>'
        f'{outline} fill="{fill}" stroke="{stroke}" stroke-width="1.3"{dashes}/>'
        f"{_line(label(step), box, 19, NAME_SIZE, 'name')}{_line(caption, box, 35, CAPTION_SIZE, 'caption')}</g>"
    )


def _link(link: Link) -> str:
    path = "M{} {}".format(*link.points[0])
    for (x0, y0), (x1, y1) in pairwise(link.points):
        middle = x0 + LOOP_WIDTH if link.source == link.target else (x0 + x1) // 2
        path += f"H{x1}" if y0 == y1 else f"C{middle} {y0} {middle} {y1} {x1} {y1}"
    start = f'<path class="link" data-source="{_text(link.source)}" data-target="{_text(link.target)}" d="{path}"'
    if link.is_per_item:
        return f'{start} data-per-item="" stroke-dasharray="4 3"><title>From item to item</title></path>'
    if link.tie:
        dashes = ' stroke-dasharray="4 3"' * link.tie.is_dashed
        return f"{start}{dashes}><title>{_text(link.tie.detail)}</title></path>"
    return f"{start}/>"
