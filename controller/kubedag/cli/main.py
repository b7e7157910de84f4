"""The `kubedag` command: finds the subcommand, and turns failures into a message and an exit code."""

import io
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from kubedag.messages import BAD_INPUT, CliError

# Each command's module in this package, and its function or its Typer group. `--help` keeps this order.
COMMANDS = {
    "run": "run:run",
    "dev": "dev:dev",
    "validate": "validate:validate",
    "plan": "plan:plan",
    "graph": "graph:graph",
    "schema": "schema:schema",
    "compile": "compile:compile_files",
    "trigger": "remote.actions:trigger",
    "list": "remote.inspect:list_dags",
    "runs": "remote.inspect:runs",
    "status": "remote.inspect:status",
    "logs": "remote.logs:logs",
    "xcom": "remote.inspect:xcom",
    "files": "remote.files:files",
    "why": "remote.inspect:why",
    "dependencies": "remote.dependencies:dependencies",
    "pause": "remote.actions:pause",
    "unpause": "remote.actions:unpause",
    "signal": "remote.signal:signal",
    "update-asset": "remote.assets:update_asset",
    "clear": "remote.repairs:clear",
    "mark": "remote.repairs:mark",
    "cancel": "remote.repairs:cancel",
    "backfill": "remote.backfill:backfill",
    "audit": "remote.audit:audit",
    "variables": "remote.entries:variables",
    "connections": "remote.entries:connections",
    "ui": "remote.ui:ui",
    "doctor": "doctor.command:doctor",
    "controller": "controller:controller",
    "db": "db:db",
}
_KUBECTL_OPTIONS = ("-n", "--namespace", "--context", "--kubeconfig")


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
    if isinstance(sys.stdout, io.TextIOWrapper):  # manifests are UTF-8, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    arguments = _command_first(sys.argv[1:])
    # Only the command that was asked for is imported.
    names = [name for name in arguments[:1] if name in COMMANDS]
    try:
        build_app(names or COMMANDS)(arguments)
    except CliError as error:
        _fail(error, error.exit_code)
    except OSError as error:
        _fail(error, BAD_INPUT, f"{error.filename}: {error.strerror}" if error.filename else None)


def _command_first(arguments: list[str]) -> list[str]:
    """kubectl's users write `-n NAME` before the command as well as after it."""
    count = 0
    while count < len(arguments) and arguments[count].partition("=")[0] in _KUBECTL_OPTIONS:
        count += 1 if "=" in arguments[count] else 2
    return arguments[count:] + arguments[:count]


def _fail(error: Exception, exit_code: int, message: str | None = None) -> None:
    if os.environ.get("KUBEDAG_DEBUG"):
        raise error
    print(f"error: {message or error}", file=sys.stderr)
    sys.exit(exit_code)
