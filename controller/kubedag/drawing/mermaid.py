"""Writes a Dag as a Mermaid flowchart, which Markdown viewers draw."""

import re
from collections.abc import Sequence

from kubedag.drawing.shape import FOR_EACH_ITEM, Group, Step, for_each_boxes, printable


def render_mermaid(steps: Sequence[Step]) -> str:
    # Numbered nodes, since a task may be called `end` or hold any sign.
    nodes = {step.id: f"t{number}" for number, step in enumerate(steps)}
    lines = ["flowchart LR"]
    inside: Group = ()
    for_each = for_each_boxes(steps)
    for step in sorted(steps, key=lambda step: step.group):
        while step.group[: len(inside)] != inside:
            lines.append(f"{'  ' * len(inside)}end")
            inside = inside[:-1]
        while inside != step.group:
            inside = step.group[: len(inside) + 1]
            title = _quoted(inside[-1], FOR_EACH_ITEM if inside in for_each else "")
            lines.append(f"{'  ' * len(inside)}subgraph g{len(lines)} [{title}]")
        opening, closing = ("{{", "}}") if {"branch", "shortCircuit"} & set(step.traits) else ("(", ")")
        opening, closing = ("([", "])") if step.look == "round" else (opening, closing)
        name = _quoted(step.name, step.note)
        lines.append(f"{'  ' * len(inside)}  {nodes[step.id]}{opening}{name}{closing}")
    lines += [f"{'  ' * depth}end" for depth in range(len(inside), 0, -1)]
    for step in steps:
        arrows = dict.fromkeys(step.upstream, "-->") | dict.fromkeys(step.item_upstream, "-. same item .->")
        arrows |= {each: f'{"-.->" if tie.is_dashed else "-->"}|"{tie.label}"|' for each, tie in step.ties.items()}
        lines += [f"  {nodes[parent]} {arrow} {nodes[step.id]}" for parent, arrow in arrows.items()]
    return "\n".join(lines)


def _quoted(text: str, note: str) -> str:
    escaped = re.sub(r"[^\w .-]", lambda match: f"#{ord(match[0])};", printable(text) or " ")
    return f'"{escaped} ({note})"' if note else f'"{escaped}"'
