"""`kubedag db`: migrates, backs up and copies the controller's database."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from kubedag.cli.common import Output, OutputOption
from kubedag.messages import CliError, counted

db = typer.Typer(
    help="Migrate, back up or copy the controller's database.", no_args_is_help=True, rich_markup_mode=None
)

_URL_HELP = "sqlite:///FILE, postgresql://USER@HOST/NAME, or the path of a SQLite file."
UrlOption = Annotated[str, typer.Option("--url", envvar="KUBEDAG_DATABASE_URL", metavar="URL", help=_URL_HELP)]


@db.command()
def migrate(url: UrlOption) -> None:
    """Create the schema, or bring it up to date. The controller also does this when it starts."""
    from kubedag.store.schema import HEAD
    from kubedag.store.store import Store

    with _reported():
        Store.open(_as_url(url)).close()
    typer.echo(f"The schema is at {HEAD}.")


@db.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file, or - for standard output.")], url: UrlOption) -> None:
    """Write the database and tasks' files, as they are at one moment, to one file. The controller may keep running."""
    from kubedag.store.transfer import back_up

    with _reported(), tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "backup.db") if str(file) == "-" else file
        _tell_of_missing(back_up(_as_url(url), target))
        if target is not file:
            with target.open("rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer)


@db.command()
def backups(
    storage_url: Annotated[
        str, typer.Option(envvar="KUBEDAG_STORAGE_URL", metavar="URL", help="The chart's storage.url.")
    ],
    output: OutputOption = Output.TEXT,
) -> None:
    """List the scheduled backups in the object store, latest first. Its credentials come from the environment."""
    from kubedag.cli.remote.display import moment, show
    from kubedag.resources.values import format_bytes
    from kubedag.store import objects
    from kubedag.store.backups import listed, root_of

    if not objects.can_sign(storage_url):
        raise CliError("--storage-url takes s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX")
    try:
        found = listed(root_of(storage_url))
    except objects.ObjectError as error:
        raise CliError(f"the backups cannot be listed: {error}") from error
    rows = ([moment(each.at.isoformat()), each.database, format_bytes(each.size), each.url] for each in found)
    show(output, [each._asdict() for each in found], "AT,DATABASE,SIZE,URL", rows, "There is no backup there.")


@db.command()
def copy(
    source: Annotated[str, typer.Argument(help=_URL_HELP)], target: Annotated[str, typer.Argument(help="The same.")]
) -> None:
    """Copy a database or a backup into an empty database. Stop the controller first, or the copy falls behind."""
    from kubedag.store import transfer

    with _reported():
        _tell_of_missing(transfer.copy(_as_url(source), _as_url(target), lambda name, n: typer.echo(f"{name}: {n:,}")))


def _tell_of_missing(count: int) -> None:
    if count:
        typer.echo(f"warning: left out {counted(count, 'saved folder')} that files/ does not have", err=True)


def _as_url(text: str) -> str:
    return text if "://" in text else f"sqlite:///{text}"


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    from kubedag.store.database import StoreError

    try:
        yield
    except StoreError as error:
        raise CliError(str(error)) from error
