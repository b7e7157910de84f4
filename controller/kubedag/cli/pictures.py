"""Prints a graph in the form that was asked for."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kubedag.messages import counted

if TYPE_CHECKING:
    from kubedag.core.dependencies import Dependencies
    from kubedag.drawing.shape import Step


class Picture(StrEnum):
    TEXT = "text"
    SVG = "svg"
    MERMAID = "mermaid"
    JSON = "json"


PictureOption = Annotated[Picture, typer.Option("--output", "-o", help="What to write to stdout.")]
DepthOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="With a Dag: go only this many Dags upstream and downstream.")
]


def print_picture(steps: Sequence["Step"], title: str, output: Picture) -> None:
    """In any form but JSON."""
    if output is Picture.SVG:
        from kubedag.drawing.layout import lay_out
        from kubedag.drawing.svg import render_svg

        typer.echo(render_svg(lay_out(steps), title).encode())
    elif output is Picture.MERMAID:
        from kubedag.drawing.mermaid import render_mermaid

        print(render_mermaid(steps))
    else:
        from kubedag.drawing.terminal import render_text

        print(f"{title}\n\n{render_text(steps)}")


def print_dependencies(
    graph: "Dependencies", namespace: str, dag: str | None, output: Picture, traits: dict[str, tuple[str, ...]]
) -> None:
    from kubedag.drawing.dependencies import steps_across

    if graph.nodes or output is not Picture.TEXT:
        print_picture(steps_across(graph, traits), f"Namespace {namespace}", output)
    if output is Picture.TEXT and not graph.nodes:
        print(f"No Dag in namespace {namespace} has a trigger, a wait for a Dag or an asset.")
    elif output is Picture.TEXT and graph.unrelated and dag is None:
        print(f"\nNot shown: {counted(graph.unrelated, 'Dag')} with no dependency.")
