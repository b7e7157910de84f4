"""Writes a Dag as a Mermaid flowchart, which Markdown viewers draw."""

import re
from collections.abc import Sequence

from kubedag.drawing.shape import Group, Step, printable


def render_mermaid(steps: Sequence[Step]) -> str:
    # Numbered nodes, since a task may be called `end` or hold any sign.
    nodes = {step.id: f"t{number}" for number, step in enumerate(steps)}
    lines = ["flowchart LR"]
    inside: Group = ()
    for step in sorted(steps, key=lambda step: step.group):
        while step.group[: len(inside)] != inside:
            lines.append(f"{'  ' * len(inside)}end")
            inside = inside[:-1]
        while inside != step.group:
            inside = step.group[: len(inside) + 1]
            lines.append(f"{'  ' * len(inside)}subgraph g{len(lines)} [{_quoted(inside[-1])}]")
        opening, closing = ("{{", "}}") if {"branch", "shortCircuit"} & set(step.traits) else ("(", ")")
        lines.append(f"{'  ' * len(inside)}  {nodes[step.id]}{opening}{_quoted(step.id)}{closing}")
    lines += [f"{'  ' * depth}end" for depth in range(len(inside), 0, -1)]
    lines += [f"  {nodes[parent]} --> {nodes[step.id]}" for step in steps for parent in step.upstream]
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w .-]", lambda match: f"#{ord(match[0])};", printable(text) or " ") + '"'
