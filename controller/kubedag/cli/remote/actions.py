"""The commands that change things: trigger, pause, unpause, clear, mark and cancel."""

import sys
from typing import Annotated, Any

import typer

from kubedag.cli.common import Output, OutputOption, json_object
from kubedag.cli.remote.api import Api, complete_dag, remote
from kubedag.cli.remote.display import moment, note, report, show
from kubedag.cli.remote.naming import (
    ConfOption,
    DagArgument,
    MapIndexOption,
    RunArgument,
    TaskArgument,
    fetch_run,
    resolve,
    run_path,
)
from kubedag.cli.remote.waiting import wait_for_runs
from kubedag.messages import CliError, counted

DagsArgument = Annotated[list[str], typer.Argument(metavar="DAG...", autocompletion=complete_dag)]
WaitOption = Annotated[bool, typer.Option("--wait", help="Follow it to its end, and exit with 1 if it fails.")]
_STATES = ("success", "failed", "skipped")


@remote
def trigger(
    api: Api,
    dag: DagArgument,
    conf: ConfOption = "{}",
    logical_date: Annotated[
        str | None,
        typer.Option(metavar="T", help="By default now. It is read in the Dag's time zone unless it has an offset."),
    ] = None,
    wait: WaitOption = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Start a run, even if the Dag is paused."""
    body = {"conf": json_object(conf, "--conf"), "logical_date": logical_date}
    run = api.send("POST", api.path("dags", dag, "runs"), body)
    if wait:
        note(f"{run['name']}: started")
        wait_for_runs(api, [run], output)
    else:
        report(output, run, run["name"])


@remote
def pause(api: Api, dags: DagsArgument, output: OutputOption = Output.TEXT) -> None:
    """Start no more scheduled runs. Those in progress go on."""
    _set_paused(api, dags, True, output)


@remote
def unpause(api: Api, dags: DagsArgument, output: OutputOption = Output.TEXT) -> None:
    """Start scheduled runs again."""
    _set_paused(api, dags, False, output)


@remote
def clear(
    api: Api,
    dag: DagArgument,
    run: RunArgument = None,
    task: TaskArgument = None,
    tasks: Annotated[list[str] | None, typer.Option("--task", "-t", metavar="ID", help="Repeatable.")] = None,
    start_date: Annotated[
        str | None, typer.Option("--start-date", "--from", metavar="T", help="Every run from this logical date.")
    ] = None,
    end_date: Annotated[
        str | None, typer.Option("--end-date", "--to", metavar="T", help="Every run up to it. A date is a whole day.")
    ] = None,
    downstream: Annotated[bool, typer.Option("--downstream", help="Also all that depends on them.")] = False,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that are failed or upstream_failed.")] = False,
    latest: Annotated[bool, typer.Option("--latest", help="Move the runs to the Dag's latest version.")] = False,
    map_index: MapIndexOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would run again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. It asks only on a terminal.")] = False,
    wait: WaitOption = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run tasks again: by default all of the latest run. Earlier attempts keep their logs."""
    named = resolve(api, dag, run, task)
    is_range = start_date or end_date
    body = {
        "run": named.run if is_range else f"~{fetch_run(api, named)['id']}",
        "start_date": start_date,
        "end_date": end_date,
        "tasks": [*filter(None, [named.task]), *(tasks or ())] or None,
        "map_index": map_index,
        "downstream": downstream,
        "only_failed": failed,
        "latest": latest,
    }
    path = api.path("dags", named.dag, "clear")
    must_ask = not (yes or dry_run) and sys.stdin.isatty() and output is Output.TEXT
    cleared = api.send("POST", path, body | {"dry_run": dry_run or must_ask})["runs"]
    if not (wait and output is Output.JSON) or dry_run:
        show(output, cleared, "RUN,LOGICAL DATE,TASKS", map(_cleared_row, cleared), "Nothing to clear.")
    if cleared and must_ask:
        typer.confirm(f"Run {_extent(cleared)} again?", abort=True, err=True)
        cleared = api.send("POST", path, body)["runs"]
    if cleared:
        note(f"{'Would clear' if dry_run else 'Cleared'} {_extent(cleared)}.")
    if wait and not dry_run:
        wait_for_runs(api, [each["run"] | {"dag": named.dag} for each in cleared], output)


@remote
def mark(
    api: Api,
    dag: DagArgument,
    words: Annotated[
        list[str], typer.Argument(metavar="[RUN] [TASK] STATE", help="STATE is success, failed or, of a task, skipped.")
    ],
    map_index: MapIndexOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Set the state of a task or a run by hand, stopping it if it is in progress."""
    *names, state = words
    if state not in _STATES or len(names) > 2:
        raise CliError(f"write: kubedag mark DAG [RUN] [TASK] {'|'.join(_STATES)}")
    named = resolve(api, dag, *names)
    run = fetch_run(api, named)
    api.send("POST", run_path(api, run, "mark"), {"state": state, "task": named.task, "map_index": map_index})
    what = f"{named.task} of {run['name']}" if named.task else run["name"]
    report(output, {"run": run["name"], "task": named.task, "state": state}, f"Marked {what} as {state}.")


@remote
def cancel(api: Api, dag: DagArgument, run: RunArgument = None, output: OutputOption = Output.TEXT) -> None:
    """Stop a run and its tasks. It ends as failed."""
    named = resolve(api, dag, run)
    if named.task:
        raise CliError(f"cancel stops a whole run. For one task: kubedag mark {named.dag} {named.task} failed")
    found = fetch_run(api, named)
    api.send("POST", run_path(api, found, "cancel"))
    report(output, {"run": found["name"], "state": "failed"}, f"Cancelled {found['name']}.")


def _set_paused(api: Api, dags: list[str], is_paused: bool, output: Output) -> None:
    for dag in dags:
        api.send("PUT", api.path("dags", dag, "paused"), {"is_paused": is_paused})
        report(output, {"dag": dag, "is_paused": is_paused}, f"{'Paused' if is_paused else 'Unpaused'} {dag}.")


def _cleared_row(each: dict[str, Any]) -> list[object]:
    more = f" and {len(each['tasks']) - 20:,} more" if len(each["tasks"]) > 20 else ""
    return [each["run"]["name"], moment(each["run"]["logical_date"]), ", ".join(each["tasks"][:20]) + more]


def _extent(cleared: list[dict[str, Any]]) -> str:
    return f"{counted(sum(len(each['tasks']) for each in cleared), 'task')} of {counted(len(cleared), 'run')}"
