"""`kubedag run`: runs each Dag once on this machine, with no cluster."""

import json
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubedag.airflow.options import CompileOptions
from kubedag.cli.common import DagOption, NoCacheOption, Output, OutputOption, PathArgument, json_object, json_value
from kubedag.cli.loading import with_loading_options
from kubedag.messages import CliError
from kubedag.portability import need_posix

if TYPE_CHECKING:
    from kubedag.airflow.reader_process import Readers
    from kubedag.local.workers import Workers


@with_loading_options
def run(
    path: PathArgument,
    dag: DagOption = None,
    logical_date: Annotated[
        str | None,
        typer.Option(metavar="T", help="By default now. It is read in the Dag's time zone unless it has an offset."),
    ] = None,
    conf: Annotated[str, typer.Option(metavar="JSON", help="Values that override the Dag's params.")] = "{}",
    task: Annotated[str | None, typer.Option(metavar="ID", help="Run only this task or group.")] = None,
    xcoms: Annotated[
        list[str] | None,
        typer.Option("--xcom", metavar="TASK=JSON", help="With --task: what a task before it returned. Repeatable."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input", metavar="TASK=FOLDER", help="With --task: the outputs of one of its inputs. Repeatable."
        ),
    ] = None,
    signals: Annotated[
        list[str] | None,
        typer.Option("--signal", metavar="NAME[=JSON]", help="The answer for a task that waits for it. Repeatable."),
    ] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the workspace and the outputs, even on success.")] = False,
    parallelism: Annotated[int | None, typer.Option(min=1, metavar="N", help="How many tasks may run at once.")] = None,
    no_cache: NoCacheOption = False,
    lasting_cache: Annotated[bool, typer.Option(hidden=True)] = True,  # for kubedag.testing
    *,
    options: CompileOptions,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run each Dag once on this machine, with no cluster."""
    need_posix("`kubedag run`")
    import gc

    # Collecting while the libraries load is a tenth of a short run, and frees nothing.
    gc.disable()
    import asyncio

    from kubedag.airflow.reader_process import Readers
    from kubedag.local.workers import Workers

    if task is None and (xcoms or inputs):
        raise CliError(f"{'--xcom' if xcoms else '--input'} stands in for a task that does not run. Add --task ID")
    parsed_conf = json_object(conf, "--conf")
    given = (each.partition("=") for each in signals or ())
    answers = {name: json_value(data or "null", f"--signal {name}") for name, _, data in given}
    with Workers() as workers, Readers() as readers:
        _prepare_for_airflow(path, workers, readers)
        from kubedag.project.loading import require_dags
        from kubedag.resources.values import parse_moment

        try:
            if logical_date is not None:
                parse_moment(logical_date)
        except ValueError as error:
            raise CliError(f"--logical-date: {error}") from None

        def compile_files(paths: list[Path]) -> list[Any]:
            from threading import Thread

            from kubedag.airflow.compiler import compile_paths

            # Another process reads the files, and we would only wait.
            Thread(target=import_module, args=["kubedag.cli.local_run"]).start()
            return compile_paths(paths, options._replace(scheduling=False, for_pods=False), readers)

        sources = require_dags(path, dag, compiler=compile_files)
        readers.close()  # a project with packages is read by another Python
        chosen = None
        if task is not None:
            from kubedag.cli.trial import choose

            chosen = choose(sources.dags, task, xcoms or (), inputs or ())
            sources.dags = [chosen.dag]
        tasks = (each for loaded in sources.dags for each in loaded.spec.resolved_tasks)
        # The workers load while the engine does.
        for kind in {each.kind for each in tasks if not chosen or each.id in chosen.trial.tasks}:
            workers.prepare(kind)
        from kubedag.cli.local_run import LocalRun

        values = (sources.config_maps.get("kubedag-variables", {}).get("data") or {}) | dict(options.variables)
        texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
        gc.freeze()
        gc.enable()
        project = path if path.is_dir() else path.parent
        local = LocalRun(
            sources, project, texts, parallelism, output is Output.JSON, chosen, keep, lasting_cache, answers
        )
        raise typer.Exit(asyncio.run(local.run(workers, parsed_conf, logical_date, no_cache)))


def _prepare_for_airflow(path: Path, workers: "Workers", readers: "Readers") -> None:
    """Before our own libraries load, since Airflow takes longer."""
    from kubedag.airflow.folder import dag_files
    from kubedag.airflow.lean import is_lean

    with suppress(OSError):  # loading the path reports it
        if files := dag_files(path) if path.is_dir() else [path] * (path.suffix == ".py"):
            readers.prepare()
            workers.prepare("airflow", is_lean(file.read_text(errors="replace") for file in files))
