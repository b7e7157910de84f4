"""`kubedag signal`: answers a task that waits for one."""

from typing import Annotated

import typer

from kubedag.cli.common import Output, OutputOption, json_value
from kubedag.cli.remote.api import Api, remote
from kubedag.cli.remote.display import report
from kubedag.cli.remote.naming import DagArgument, Named, fetch_run, resolve, run_path
from kubedag.messages import CliError


@remote
def signal(
    api: Api,
    dag: DagArgument,
    words: Annotated[
        list[str],
        typer.Argument(metavar="[RUN] NAME", help="RUN is by default the latest, unless another waits for NAME."),
    ],
    data: Annotated[str, typer.Option(metavar="JSON", help="The waiting task's result, or its option.")] = "null",
    reject: Annotated[bool, typer.Option("--reject", help="Fail the task, or choose an approval's Reject.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Answer a task that waits for a signal. One that comes early is kept."""
    *given, name = words
    if given[1:]:
        raise CliError("give DAG, perhaps RUN, and NAME. Put a name that has spaces in quotes")
    body = {"name": name, "reject": reject, "data": json_value(data, "--data", ". Text needs quotes: '\"yes\"'")}
    named = Named(dag, given[0], None) if given else resolve(api, dag)
    run = fetch_run(api, named)
    if named.run is None:
        waiting = api.get(api.path("waiting"), dag=run["dag"], signal=name)["tasks"]
        if any(task["run_number"] != run["id"] for task in waiting):
            names = ", ".join(list(dict.fromkeys(task["run"] for task in waiting))[:10])
            raise CliError(f'a run other than the latest waits for "{name}", so name the run. These wait: {names}')
    answer = api.send("POST", run_path(api, run, "signals"), body)
    kept = " No task waits for it yet, so it is kept." if answer["is_early"] else ""
    report(output, answer, f'{"Rejected" if reject else "Sent"} "{name}" in {run["name"]}.{kept}')
