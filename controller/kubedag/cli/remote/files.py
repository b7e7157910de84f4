"""`kubedag files`: lists a task's outputs, or fetches them."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import typer

from kubedag.cli.common import Output, OutputOption
from kubedag.cli.remote.api import Api, remote
from kubedag.cli.remote.display import note, show
from kubedag.cli.remote.naming import (
    DagArgument,
    MapIndexOption,
    RunArgument,
    fetch_run,
    resolve,
    run_path,
)
from kubedag.messages import CliError
from kubedag.portability import can_name_a_file
from kubedag.protocol.blobs import FOLDER, Entry, read_index

_RANGE = 8 << 20


@remote
def files(
    api: Api,
    dag: DagArgument,
    run: RunArgument = None,
    task: Annotated[str | None, typer.Argument(metavar="TASK", help="RUN may be left out before it.")] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Fetch them into it, replacing files of the same names.")
    ] = None,
    map_index: MapIndexOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """List or fetch a task's outputs. Those of a forEach task's instances are under their indexes.

    `kubedag run` keeps no history to ask: give it --keep.
    """
    from kubedag.resources.values import format_bytes

    named = resolve(api, dag, run, task)
    found = fetch_run(api, named)
    if named.task is None:
        raise CliError("name a task: kubedag files DAG [RUN] TASK")
    path = run_path(api, found, "tasks", named.task, "files")
    own = _Outputs(api, path, map_index, "")
    parts = [_Outputs(api, path, index, f"{index}/") for index in own.listing["instances"]] or [own]
    if gone := [each.prefix.rstrip("/") for each in parts if each.listing["is_expired"]]:
        which = f" (instances {', '.join(gone[:10])})" if any(gone) else ""
        raise CliError(f'the files of task "{named.task}" have expired{which}. Clear it to make them again')
    if_none = "No files: it wrote none."
    if not any(each.listing["digest"] for each in parts):
        cause = f'task "{named.task}" has saved no outputs. It needs outputs: true, and to have succeeded'
        if to:
            raise CliError(cause)
        if_none = f"No files: {cause}."
    items = [item for each in parts for item in each.files()]
    if to:
        api.start_following()
        _fetch(parts, to)
        size = format_bytes(sum(item["size"] for item in items))
        note(f"Fetched {len(items):,} file{'s' * (len(items) != 1)}, {size}, into {to}")
    if output is Output.JSON or not to:
        rows = ([item["path"], format_bytes(item["size"]), item["sha256"][:12]] for item in items)
        show(output, items, "PATH,SIZE,SHA256", rows, if_none)


class _Outputs:
    """Of one instance."""

    def __init__(self, api: Api, path: str, map_index: int | None, prefix: str) -> None:
        self._api, self._path, self._map_index, self.prefix = api, path, map_index, prefix
        self.listing = api.get(path, map_index=map_index, limit=0)

    def files(self) -> Iterator[dict[str, Any]]:
        entries = (entry for entry in self.entries if entry.kind != FOLDER)
        return ({"path": self.prefix + each.path, "size": each.size, "sha256": each.sha256} for each in entries)

    @cached_property
    def entries(self) -> list[Entry]:
        """From the index itself, which the server would read from its start for each page."""
        size = self.listing["size"]
        index = b"".join(self.read(size, size + self.listing["index_size"]))
        if self.listing["digest"] not in (None, hashlib.sha256(index).hexdigest()):
            raise CliError("the list of files does not match its checksum. Clear the task to make them again")
        try:
            return list(read_index([index], size))
        except ValueError as error:
            raise CliError(f"the files are damaged: {error}") from None

    def read(self, start: int, end: int) -> Iterator[bytes]:
        for first in range(start, end, _RANGE):
            where = {"digest": self.listing["digest"], "start": first, "end": min(first + _RANGE, end)}
            yield self._api.get_bytes(f"{self._path}/content", map_index=self._map_index, **where)


def _fetch(parts: list[_Outputs], target: Path) -> None:
    """Nothing in the folder changes until all has arrived and been checked."""
    from kubedag.agent.blobs import restore
    from kubedag.agent.errors import Problem

    if odd := [entry.path for part in parts for entry in part.entries if not can_name_a_file(entry.path)]:
        raise CliError(f"Windows cannot have a file named {odd[0]!r}. Fetch the files in WSL")
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".kubedag-", dir=target) as draft:
        for part in parts:
            listing = part.listing
            try:
                restore(part.read, listing["digest"], listing["size"], listing["index_size"], f"{draft}/{part.prefix}")
            except Problem as problem:
                raise CliError(f"the files were not fetched: {problem}") from None
        moves = [(path, target / path.relative_to(draft)) for path in sorted(Path(draft).rglob("*"))]
        for source, goal in moves:
            if os.path.lexists(goal) and source.is_dir() != (goal.is_dir() and not goal.is_symlink()):
                raise CliError(f"{goal} is in the way. Remove it, or name another folder")
        for source, goal in moves:
            goal.mkdir(exist_ok=True) if source.is_dir() else source.replace(goal)
