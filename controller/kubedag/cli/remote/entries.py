"""`kubedag variables` and `kubedag connections`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubedag.cli.common import Output, OutputOption
from kubedag.cli.remote.api import Api, remote
from kubedag.cli.remote.display import note, report, show, write_log
from kubedag.messages import CliError, counted

if TYPE_CHECKING:
    from kubedag.resources.entries import Entry

variables = typer.Typer(no_args_is_help=True, help="Set, list, delete and import Variables.")
connections = typer.Typer(no_args_is_help=True, help="Set, list, delete and import Connections.")

Key = Annotated[str, typer.Argument(metavar="KEY")]
Value = Annotated[
    str | None,
    typer.Argument(metavar="[VALUE]", help="Left out, it is read from standard input, and stays out of your history."),
]
Description = Annotated[str | None, typer.Option(metavar="TEXT", help="Left out, it stays as it is.")]
ExportFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="Airflow's export: JSON, YAML or .env, or - for stdin.")
]
Secret = Annotated[
    bool | None,
    typer.Option(
        "--secret/--plain", help="By default secret if it is already, or if its name or value suggests a secret."
    ),
]

_PLAIN, _SECRET, _BY_TASKS, _CONNECTIONS = "variables", "secret-variables", "task-variables", "connections"
_KINDS = {_PLAIN: "plain", _SECRET: "secret", _BY_TASKS: "set by a task"}


@variables.command("list")
@remote
def list_variables(api: Api, output: OutputOption = Output.TEXT) -> None:
    """List the Variables. The values of secret ones are never shown."""
    found = sorted(_variables(api), key=lambda each: each["key"])
    rows = ([each["key"], _KINDS[each["kind"]], _value(each), each["description"]] for each in found)
    show(output, found, "KEY,KIND,VALUE,DESCRIPTION", rows, "No Variables.")


@variables.command("get")
@remote
def get_variable(api: Api, key: Key, output: OutputOption = Output.TEXT) -> None:
    """Print a plain Variable's value."""
    found = _named(api, key)[0]
    if found["value"] is None:
        raise CliError(f'"{key}" is secret, or is named like a secret, so its value is not shown')
    if output is Output.JSON:
        report(output, found, "")
    else:
        write_log(found["value"] + "\n")


@variables.command("set")
@remote
def set_variable(
    api: Api,
    key: Key,
    value: Value = None,
    secret: Secret = None,
    description: Description = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Set a Variable."""
    from kubedag.resources.entries import Entry

    kinds = _store_variables(api, {key: Entry(_given(value), description)}, secret)
    _done(output, kinds.items(), f"Set {key}.")


@variables.command("delete")
@remote
def delete_variable(api: Api, key: Key, output: OutputOption = Output.TEXT) -> None:
    """Delete a Variable."""
    kinds = [each["kind"] for each in _named(api, key)]
    for kind in kinds:
        _edit(api, kind, {key: None})
    _done(output, [(key, kind) for kind in kinds], f"Deleted {key}.")


@variables.command("import")
@remote
def import_variables(api: Api, file: ExportFile, secret: Secret = None, output: OutputOption = Output.TEXT) -> None:
    """Set the Variables of `airflow variables export`. Others stay."""
    from kubedag.project.exports import read_variables

    kinds = _store_variables(api, read_variables(file), secret)
    _done(output, kinds.items(), f"Imported {counted(len(kinds), 'Variable')}.")


@connections.command("list")
@remote
def list_connections(api: Api, output: OutputOption = Output.TEXT) -> None:
    """List the Connections. Only their types and descriptions are shown."""
    found = _list(api, _CONNECTIONS)
    rows = ([each["key"], each["conn_type"], each["description"]] for each in found)
    show(output, found, "ID,TYPE,DESCRIPTION", rows, "No Connections.")


@connections.command("set")
@remote
def set_connection(
    api: Api, key: Key, value: Value = None, description: Description = None, output: OutputOption = Output.TEXT
) -> None:
    """Set a Connection, as Airflow's URI or JSON."""
    from kubedag.resources.entries import Entry

    _edit(api, _CONNECTIONS, {key: Entry(_given(value), description)})
    _done(output, [(key, _CONNECTIONS)], f"Set {key}.")


@connections.command("delete")
@remote
def delete_connection(api: Api, key: Key, output: OutputOption = Output.TEXT) -> None:
    """Delete a Connection."""
    _edit(api, _CONNECTIONS, {key: None})
    _done(output, [(key, _CONNECTIONS)], f"Deleted {key}.")


@connections.command("import")
@remote
def import_connections(api: Api, file: ExportFile, output: OutputOption = Output.TEXT) -> None:
    """Set the Connections of `airflow connections export`. Others stay."""
    from kubedag.project.exports import read_connections

    entries = read_connections(file)
    _edit(api, _CONNECTIONS, entries)
    _done(output, [(key, _CONNECTIONS) for key in entries], f"Imported {counted(len(entries), 'Connection')}.")


def _done(output: Output, changed: Iterable[tuple[str, str]], text: str) -> None:
    if output is Output.JSON:
        for key, kind in changed:
            report(output, {"key": key, "kind": kind}, "")
    note(text)


def _store_variables(api: Api, entries: dict[str, "Entry"], secret: bool | None) -> dict[str, str]:
    """A key ends up in one place only, since a copy left in another would hide it or expose it. Gives each one's."""
    from kubedag.protocol.sensitive import holds_secret, is_sensitive
    from kubedag.resources.access import Refusal
    from kubedag.resources.entries import Entry, EntryStore, check_distinct, edited

    existing = _variables(api)
    old = [each for each in existing if each["key"] in entries]
    kinds = dict.fromkeys(entries, _SECRET if secret else _PLAIN)
    if secret is None:
        kinds |= {key: _SECRET for key, entry in entries.items() if holds_secret(key, entry.value or "")}
        kinds |= {each["key"]: each["kind"] for each in reversed(old)}
        kinds |= {key: _SECRET for key, kind in kinds.items() if kind == _PLAIN and is_sensitive(key)}
    described = {each["key"]: each["description"] for each in old if each["description"]}
    planned = {
        kind: {
            key: Entry(entry.value, described.get(key) if entry.description is None else entry.description)
            for key, entry in entries.items()
            if kinds[key] == kind
        }
        for kind in _KINDS
    }
    try:  # a bad key must not leave half of an import behind
        for kind, edits in planned.items():
            edited(EntryStore(kind), {}, edits)
        keys = [*planned[_PLAIN], *planned[_SECRET]]
        check_distinct(EntryStore.VARIABLES, keys, [*keys, *(each["key"] for each in existing)])
    except Refusal as refusal:
        raise CliError(str(refusal)) from None
    for kind in (_BY_TASKS, _SECRET, _PLAIN):
        moved = dict.fromkeys(each["key"] for each in old if each["kind"] == kind and kinds[each["key"]] != kind)
        if kind == _BY_TASKS:  # what tasks set cannot be changed once another kind hides it
            _edit(api, kind, moved)
        _edit(api, kind, planned[kind], moving=True)
    for kind in (_SECRET, _PLAIN):
        _edit(api, kind, {each["key"]: None for each in old if each["kind"] == kind != kinds[each["key"]]})
    if planned[_SECRET] and secret is None:
        note(f"Kept as secret, for the tasks that name them in secretVariables: {', '.join(planned[_SECRET])}.")
    return kinds


def _variables(api: Api) -> list[dict[str, Any]]:
    """Those that tasks see first come first."""
    from kubedag.cli.remote.transport import Refused

    try:
        secret = _list(api, _SECRET)
    except Refused as refusal:
        if refusal.status != 403:
            raise
        secret = []
        note("Secret Variables are left out, since you may not read them.")
    return [*secret, *_list(api, _PLAIN), *_list(api, _BY_TASKS, is_optional=True)]


def _named(api: Api, key: str) -> list[dict[str, Any]]:
    if found := [each for each in _variables(api) if each["key"] == key]:
        return found
    raise CliError(f'there is no Variable "{key}" in namespace {api.namespace}')


def _list(api: Api, kind: str, is_optional: bool = False) -> list[dict[str, Any]]:
    from kubedag.cli.remote.entry_store import list_entries
    from kubedag.cli.remote.transport import Refused
    from kubedag.resources.entries import EntryStore

    try:
        return [each | {"kind": kind} for each in list_entries(api, EntryStore(kind))["entries"]]
    except Refused as refusal:
        if not (is_optional and refusal.reason == "NoController"):  # one may import before kubedag is installed
            raise
        note(f"Variables that tasks have set are left out: {refusal}")
        return []


def _edit(api: Api, kind: str, edits: dict[str, Any], moving: bool = False) -> None:
    from kubedag.cli.remote.entry_store import edit_entries
    from kubedag.resources.entries import EntryStore

    if edits:
        edit_entries(api, EntryStore(kind), edits, moving)


def _given(value: str | None) -> str:
    if value is not None:
        return value
    if sys.stdin.isatty():
        return str(typer.prompt("Value", hide_input=True, err=True))
    if not (text := sys.stdin.read(2 << 20).removesuffix("\n")):
        raise CliError("give a value, as an argument or on standard input")
    return text


def _value(entry: dict[str, Any]) -> str:
    value: str | None = entry["value"]
    return "***" if value is None else value if len(value) <= 60 else f"{value[:60]}…"
