"""How commands find a running `kubedag dev`. Each holds a lock on its note, so a crash leaves no false one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kubedag.portability import IS_POSIX

if IS_POSIX:  # elsewhere no `kubedag dev` runs
    import fcntl


class Running(NamedTuple):
    url: str
    folder: Path
    started_in: Path
    key: str | None  # that it asks for, where the system cannot tell it who is calling


@contextmanager
def announced(folder: Path, url: str, key: str | None) -> Iterator[None]:
    note = private_folder() / f"{os.getpid()}.json"
    draft = note.with_suffix(".new")
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(json.dumps(Running(url, folder.resolve(), Path.cwd(), key)._asdict(), default=str), file=file, flush=True)
        draft.replace(note)
        try:
            yield
        finally:
            note.unlink(missing_ok=True)


def running() -> list[Running]:
    if not IS_POSIX:
        return []
    found = []
    for note in _notes().glob("*.json"):
        with suppress(FileNotFoundError), note.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                fields = json.load(file)
                folder = Path(fields["folder"])
                found.append(Running(fields["url"], folder, Path(fields.get("started_in", folder)), fields.get("key")))
            else:
                note.unlink()
    return found


def running_at(url: str) -> Running | None:
    address = url.rstrip("/").replace("//localhost:", "//127.0.0.1:")
    return next((each for each in running() if each.url == address), None)


def private_folder() -> Path:
    _notes().mkdir(mode=0o700, parents=True, exist_ok=True)
    _notes().chmod(0o700)
    return _notes()


def _notes() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "kubedag/dev"
