"""The command: which checks are made in which order, and how they are shown."""

import signal
import sys
from collections.abc import Callable, Iterator
from typing import Annotated

import typer

from kubedag.cli.common import Output, OutputOption, print_json
from kubedag.cli.remote.api import Api, with_connection_options
from kubedag.cli.remote.display import note, one_line
from kubedag.messages import RUN_FAILED, counted
from kubedag.portability import STOPPING_SIGNALS


@with_connection_options
def doctor(
    connect: Callable[[], Api],
    tasks: Annotated[bool, typer.Option(help="Run two small tasks, to try the images and the task API.")] = True,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long those tasks may take.")] = 300,
    output: OutputOption = Output.TEXT,
) -> None:
    """Check the install on a cluster, and name the fix for what is wrong. Exits with 1 if a check fails."""
    from kubedag.cli.doctor.examination import examine
    from kubedag.resources.findings import State

    for each in STOPPING_SIGNALS:
        signal.signal(each, lambda number, _: sys.exit(128 + number))  # so that its Dags are deleted
    states = []
    for finding in examine(connect, timeout if tasks else None):
        states.append(finding.state)
        if output is Output.JSON:
            print_json(finding)
        else:
            print(*_lines(finding.state, finding.check, finding.message, finding.fix), sep="\n", flush=True)
    failed, warned, left = map(states.count, (State.FAILED, State.WARNING, State.NOT_CHECKED))
    note(f"{states.count(State.OK)} ok, {failed} failed, {counted(warned, 'warning')}, {left} not checked")
    if failed:
        raise typer.Exit(RUN_FAILED)


def _lines(state: str, check: str, message: str, fix: str) -> Iterator[str]:
    yield f"{state.replace('_', ' '):13}{one_line(check):19}{one_line(message)}"
    if fix:
        yield f"{'':32}Fix: {one_line(fix)}"
