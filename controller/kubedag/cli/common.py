"""What all commands share: exit codes, errors, and the options that they spell alike. Cheap to import."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

RUN_FAILED = 1
BAD_INPUT = 2


class CliError(Exception):
    """Ends the command with a message on stderr, and no traceback."""

    def __init__(self, message: str, exit_code: int = BAD_INPUT) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


_PATH_HELP = "A manifest, an Airflow .py file, a folder of them, or - for standard input."

OutputOption = Annotated[Output, typer.Option("--output", "-o", help="With json, one line of JSON for each item.")]
PathArgument = Annotated[Path, typer.Argument(metavar="PATH", help=_PATH_HELP, show_default=False)]
PathsArgument = Annotated[list[Path], typer.Argument(metavar="PATH...", help=_PATH_HELP, show_default=False)]
DagOption = Annotated[str | None, typer.Option("--dag", metavar="NAME", help="Only the Dag with this name or dagId.")]
DialectOption = Annotated[
    int | None, typer.Option(min=1, max=3, help="The Airflow version to assume for files that do not show theirs.")
]
VariablesOption = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Variables, from `airflow variables export`."),
]
WorkspaceOption = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="A folder that the tasks of Airflow files share. Repeatable.")
]


def print_json(item: object) -> None:
    """One line of JSON on stdout. Datetimes come out in ISO 8601."""
    import orjson

    typer.echo(orjson.dumps(item))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def given_variables(file: Path | None) -> dict[str, str]:
    """The values in the file that `--variables` names."""
    if file is None:
        return {}
    from kubedag.cli.exports import read_variables

    return {key: entry.value or "" for key, entry in read_variables(file).items()}


def json_object(text: str, what: str) -> dict[str, Any]:
    import json

    from kubedag.agent.result import checked_json

    try:
        value = json.loads(text)
        checked_json(json.dumps(value, ensure_ascii=False).encode())
    except (ValueError, RecursionError) as error:
        raise CliError(f"{what} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise CliError(f'{what} must be a JSON object, such as {{"region": "jp"}}')
    return value
