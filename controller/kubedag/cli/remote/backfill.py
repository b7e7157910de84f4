"""`kubedag backfill`: runs for a range of past dates."""

import time
from collections import Counter
from enum import StrEnum
from typing import Annotated, Any

import typer

from kubedag.cli.common import Output, OutputOption, json_object
from kubedag.cli.remote.actions import WaitOption
from kubedag.cli.remote.api import Api, remote
from kubedag.cli.remote.display import moment, note, report, show
from kubedag.cli.remote.naming import ConfOption, DagArgument
from kubedag.messages import RUN_FAILED, CliError


class Redo(StrEnum):
    NONE = "none"
    FAILED = "failed"
    ALL = "all"


@remote
def backfill(
    api: Api,
    dag: DagArgument,
    start_date: Annotated[str, typer.Option("--start-date", "--from", metavar="T", help="The first logical date.")],
    end_date: Annotated[str, typer.Option("--end-date", "--to", metavar="T", help="The last. A date is a whole day.")],
    redo: Annotated[Redo, typer.Option(help="Which of the runs that exist to run again.")] = Redo.NONE,
    max_active_runs: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many at once.")] = 10,
    reverse: Annotated[bool, typer.Option("--reverse", help="The latest date first.")] = False,
    conf: ConfOption = "{}",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the dates, and what each would get.")] = False,
    wait: WaitOption = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run a Dag for each of its dates in a range."""
    body = {"start_date": start_date, "end_date": end_date, "redo": redo, "max_active_runs": max_active_runs}
    options = {"reverse": reverse, "conf": json_object(conf, "--conf"), "dry_run": dry_run}
    plan = api.send("POST", api.path("dags", dag, "backfills"), body | options)
    runs = plan["runs"]
    if not runs:
        raise CliError("the schedule has no date in that range whose interval has ended")
    actions = ", ".join(f"{count:,} to {action}" for action, count in Counter(run["action"] for run in runs).items())
    summary = f"{actions}{', and more dates after those' * plan['is_truncated']}"
    if dry_run:
        show(output, runs, "LOGICAL DATE,ACTION", ([moment(run["logical_date"]), run["action"]] for run in runs), "")
        note(f"{summary}.")
        return
    note(f"Started {plan['name']}: {summary}.")
    if not wait:
        report(output, plan, plan["name"])
        return
    last = _follow(api, dag, plan["name"])
    report(output, last, f"{last['name']}: {_progress(last)}")
    if last["failed"]:
        raise typer.Exit(RUN_FAILED)


def _follow(api: Api, dag: str, name: str) -> dict[str, Any]:
    told, patient_until = None, time.monotonic() + 120
    changes = api.changes(dag)
    while True:
        next(changes)
        listed: list[dict[str, Any]] = api.get(api.path("backfills"), dag=dag)["backfills"]
        if (found := next((each for each in listed if each["name"] == name), None)) is None:
            if told is None and time.monotonic() < patient_until:  # the controller has yet to hear of it
                continue
            raise CliError(f"the Backfill {name} has been deleted", RUN_FAILED)
        if found["is_finished"]:
            return found
        if told != (told := found["problem"] or f"{found['active']} in progress, {_progress(found)}"):
            note(told)


def _progress(backfill: dict[str, Any]) -> str:
    return ", ".join(f"{backfill[name]} {name}" for name in ("succeeded", "failed", "kept"))
