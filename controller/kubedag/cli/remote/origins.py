"""What `status` says of where a run came from, and of the runs that it triggered."""

from collections.abc import Iterator
from typing import Any

from kubedag.cli.remote.display import label, moment, print_table

_GONE = "no longer in the history"


def origin_lines(run: dict[str, Any]) -> Iterator[str]:
    for what, commit in ("Dag", run["dag_commit"]), ("Code", run["code_commit"]):
        if commit:
            yield f"{what} from commit {commit['id']}" + (f" of {commit['repository']}" if commit["repository"] else "")
    if run["parent"]:
        yield f"Triggered by {_named(run['parent'])}"
    if assets := run["assets"]:
        yield f"Started by updates of {', '.join(assets['names'])}"
        for each in assets["updates"]:
            by = f" by {_named(each['run'])}" if each["run"] else ""
            yield f"- {each['asset']} at {moment(each['at'])}{by}"
        if more := assets["total"] - len(assets["updates"]):
            yield f"- and {more:,} earlier"


def print_children(children: dict[str, Any]) -> None:
    if runs := children["runs"]:
        print()
        rows = ([each["name"], each["dag"], each["task_id"] and label(each), each["state"] or _GONE] for each in runs)
        print_table("TRIGGERED RUN,DAG,BY TASK,STATE", rows)
    if more := children["total"] - len(runs):
        print(f"and {more:,} more")


def _named(run: dict[str, Any]) -> str:
    task = f"task {label(run)} of " if run["task_id"] else ""
    return f"{task}run {run['name']} of Dag {run['dag']} ({run['state'] or _GONE})"
