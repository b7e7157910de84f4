"""How commands find a running `kubedag dev`. Each holds a lock on its note, so a crash leaves no false one."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple


class Running(NamedTuple):
    url: str
    folder: Path
    started_in: Path


@contextmanager
def announced(folder: Path, url: str) -> Iterator[None]:
    note = _notes() / f"{os.getpid()}.json"
    note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = note.with_suffix(".new")
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(json.dumps(Running(url, folder.resolve(), Path.cwd())._asdict(), default=str), file=file, flush=True)
        draft.replace(note)
        try:
            yield
        finally:
            note.unlink(missing_ok=True)


def running() -> list[Running]:
    found = []
    for note in _notes().glob("*.json"):
        with suppress(FileNotFoundError), note.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                fields = json.load(file)
                folder = Path(fields["folder"])
                found.append(Running(fields["url"], folder, Path(fields.get("started_in", folder))))
            else:
                note.unlink()
    return found


def _notes() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "kubedag/dev"
