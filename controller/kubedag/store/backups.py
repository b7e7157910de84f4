"""Backups of a SQLite database in an object store: where they lie, which are kept, and how one comes back.

One is STORAGE_URL/_backups/INSTALL/DATABASE/TIME.db.gz. No namespace's name can begin with `_`, so no task's files lie
there. A database removes only from its own folder, so neither a new one nor another install's can push its backups out.
"""

import gzip
import os
import re
import threading
import time
import zlib
from datetime import UTC, datetime
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from kubedag.store import objects, transfer
from kubedag.store.database import StoreError
from kubedag.store.snapshot import snapshot

_FOLDER = "_backups"
_PIECE = 1 << 20
_TIME = "%Y%m%dT%H%M%SZ"
_NAME = re.compile(rf".*/{_FOLDER}/([^/]+)/([^/]+)/(\d{{8}}T\d{{6}}Z)\.db\.gz")


class Backup(NamedTuple):
    at: datetime
    install: str
    database: str
    size: int
    url: str


def root_of(storage_url: str) -> str:
    return f"{storage_url.rstrip('/')}/{_FOLDER}"


def listed(folder: str) -> list[Backup]:
    """All at or below that URL, latest first."""
    names = ((_NAME.fullmatch(url), size) for url, size in objects.sizes_under(folder).items())
    found = (Backup(datetime.fromisoformat(it[3]), it[1], it[2], size, it[0]) for it, size in names if it)
    return sorted(found, reverse=True)


def make(file: Path, folder: str, at: datetime, stop: threading.Event) -> str:
    """Its URL, at which it appears only once it is whole."""
    url = f"{folder}/{at.astimezone(UTC):{_TIME}}.db.gz"
    with snapshot(file, stop) as pieces:
        objects.put_stream(url, pieces, file.stat().st_size)
    return url


def prune(folder: str, keep: int, newest: str) -> None:
    """The one just made stays, even if a clock that was wrong has dated others later."""
    others = [each.url for each in listed(folder) if basename(each.url) != basename(newest)]
    objects.delete(others[keep - 1 :])


def restore_once(url: str, file: Path, stop: threading.Event) -> bool:
    """Puts the backup in place of a database that nothing is using, unless this volume has had that backup before."""
    done, partial = Path(f"{file}-restored"), Path(f"{file}-restoring")
    if done.exists() and url in done.read_text().splitlines():
        return False
    try:
        _remove(partial)
        with objects.reader(url) as packed, gzip.open(packed) as source, partial.open("wb") as target:
            while piece := source.read(_PIECE):
                _check(stop)
                target.write(piece)
            target.flush()
            os.fsync(target.fileno())
        transfer.make_ready(partial)
        _check(stop)
        aside = f"{file}-replaced-{time.strftime(_TIME, time.gmtime())}"
        for suffix in "", "-wal", "-shm":
            if (earlier := Path(f"{file}{suffix}")).exists():
                earlier.rename(aside + suffix)
        partial.rename(file)
        with done.open("a") as note:
            print(url, file=note, flush=True)
            os.fsync(note.fileno())
    except (objects.ObjectError, StoreError, OSError, EOFError, zlib.error) as error:
        _remove(partial)
        raise StoreError(f"{url} cannot be restored: {error}") from error
    return True


def _check(stop: threading.Event) -> None:
    if stop.is_set():
        raise StoreError("the controller is stopping")


def _remove(database: Path) -> None:
    for suffix in "", "-wal", "-shm":
        Path(f"{database}{suffix}").unlink(missing_ok=True)
