"""`kubedag dev`: the scheduler and the pages on a folder."""

from pathlib import Path
from typing import Annotated

import typer

from kubedag.airflow.options import CompileOptions
from kubedag.cli.loading import VariablesOption, with_loading_options
from kubedag.portability import need_posix


@with_loading_options
def dev(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", exists=True, file_okay=False, help="Manifests and Airflow files.")
    ] = Path(),
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8080, or any free port if that is taken.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to keep the history. By default FOLDER/.kubedag.")
    ] = None,
    parallelism: Annotated[int | None, typer.Option(min=1, metavar="N", help="How many tasks may run at once.")] = None,
    variables: VariablesOption = None,  # it is watched, and may be unreadable for a while
    *,
    options: CompileOptions,
) -> None:
    """Run the scheduler and the web pages on a folder, reloading as files change."""
    need_posix("`kubedag dev`")
    import asyncio

    from kubedag.dev.server import DevServer

    server = DevServer(folder, state or folder / ".kubedag", options._replace(variables_file=variables))
    asyncio.run(server.run(port, parallelism))
