"""`kubedag update-asset`: tells the Dags that wait for an asset that it has changed."""

from typing import Annotated

import typer

from kubedag.cli.common import Output, OutputOption, json_value
from kubedag.cli.remote.api import Api, remote
from kubedag.cli.remote.display import report


@remote
def update_asset(
    api: Api,
    asset: Annotated[str, typer.Argument(metavar="ASSET", help="As in a Dag's assets, or its URI.")],
    data: Annotated[str, typer.Option(metavar="JSON", help="What the runs can read about the update.")] = "null",
    key: Annotated[str | None, typer.Option(metavar="K", help="The same key updates it only once.")] = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Update an asset, as a task's outlet does."""
    body = {"asset": asset, "key": key, "data": json_value(data, "--data", ". Text needs quotes: '\"yes\"'")}
    answer = api.send("POST", api.path("assets", "updates"), body)
    text = f'Updated "{asset}" for {", ".join(answer["dags"])}.' if answer["dags"] else f'Updated "{asset}".'
    if answer["paused_dags"]:
        text += f" It starts no run of {', '.join(answer['paused_dags'])} (paused), whose next run gets it too."
    report(output, answer, text if answer["is_new"] else f'"{asset}" has had that key, so nothing was done.')
