"""The `kubedag` command: finds the subcommand, and turns failures into a message and an exit code."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from kubedag.cli.common import BAD_INPUT, CliError

# Each command's module in this package, and its function or its Typer group. `--help` keeps this order.
COMMANDS = {
    "run": "run:run",
    "dev": "dev:dev",
    "validate": "validate:validate",
    "plan": "plan:plan",
    "controller": "controller:controller",
    "db": "db:db",
    "graph": "graph:graph",
    "compile": "compile:compile_files",
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"kubedag {version('kubedag')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Workflows on Kubernetes, with Airflow's scheduling semantics.

    Exit codes: 0 success, 1 a run failed, 2 bad input.
    """


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name in names:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"kubedag.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # Only the command that was asked for is imported.
    names = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        build_app(names or COMMANDS)()
    except CliError as error:
        _fail(error, error.exit_code)
    except OSError as error:
        _fail(error, BAD_INPUT, f"{error.filename}: {error.strerror}" if error.filename else None)


def _fail(error: Exception, exit_code: int, message: str | None = None) -> None:
    if os.environ.get("KUBEDAG_DEBUG"):
        raise error
    print(f"error: {message or error}", file=sys.stderr)
    sys.exit(exit_code)
