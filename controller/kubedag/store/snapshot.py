"""Streams a SQLite database that is in use, as it was at one moment, with no copy on any disk.

Once the write-ahead log is wholly in the database's file, an open read keeps later commits out of that file. They
pile up in the log meanwhile, so the read is given up before the log can fill the volume.
"""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from kubedag.store.database import StoreError

_PIECE = 1 << 20
_PATIENCE = 30


@contextlib.contextmanager
def snapshot(file: Path, stop: threading.Event) -> Iterator[Iterator[bytes]]:
    """The pieces of the gzipped file. They raise StoreError in place of their end, unless all of them are right."""
    file = Path(os.path.realpath(file))
    try:
        with _connected(file) as reader:
            _hold_file_still(file, reader)
            hold = _Hold(file, reader, stop)
            try:
                hold.check_for_damage()
                # Another process reads it, since closing the file in this one would drop SQLite's locks on it.
                with subprocess.Popen(["gzip", "--fast", "--stdout", "--", file], stdout=subprocess.PIPE) as gzip:
                    try:
                        yield _pieces(gzip, hold)
                    finally:
                        gzip.kill()
            finally:
                hold.end()
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"the database cannot be read: {error}") from error


def _connected(file: Path) -> contextlib.closing[sqlite3.Connection]:
    uri = f"{file.as_uri()}?mode=rw"
    return contextlib.closing(sqlite3.connect(uri, _PATIENCE, isolation_level=None, check_same_thread=False, uri=True))


def _hold_file_still(file: Path, reader: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with _connected(file) as blocker:
            blocker.execute("BEGIN IMMEDIATE")  # no commit comes between the checkpoint and the read
            is_busy, logged, moved = reader.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if not is_busy and logged == moved:
                reader.execute("BEGIN")
                reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
                return
        time.sleep(0.05)
    raise StoreError("another reader holds the database, such as a `kubedag db backup`")


class _Hold:
    """Watches the volume from a thread of its own, since an upload that stalls must not keep the read open."""

    def __init__(self, file: Path, reader: sqlite3.Connection, stop: threading.Event) -> None:
        self._wal, self._reader, self._stop = Path(f"{file}-wal"), reader, stop
        self._wal_before = self._wal.stat().st_size
        self._why_lost = ""
        self._ended, self._reading = threading.Event(), threading.Lock()
        self._watcher = threading.Thread(target=self._watch, name="snapshot", daemon=True)
        self._watcher.start()

    def check(self) -> None:
        if self._why_lost:
            raise StoreError(self._why_lost)

    def check_for_damage(self) -> None:
        """Copies of a damaged database would in time replace the good ones."""
        try:
            with self._reading:
                [(verdict,)] = self._reader.execute("PRAGMA quick_check(1)").fetchall()
        except sqlite3.DatabaseError as error:
            verdict = str(error)
        self.check()
        if verdict != "ok":
            raise StoreError(f"the database is damaged: {' '.join(verdict.split())}")

    def end(self) -> None:
        self._ended.set()
        self._watcher.join()

    def _watch(self) -> None:
        while not self._ended.wait(0.02):
            if why := self._why_let_go():
                self._why_lost = why
                self._reader.interrupt()
                with self._reading:
                    self._reader.rollback()
                return

    def _why_let_go(self) -> str:
        if self._stop.is_set():
            return "the controller is stopping"
        disk = shutil.disk_usage(self._wal.parent)
        # What the log has gained may need as much again in the database's file.
        if disk.total and self._wal.stat().st_size - self._wal_before > disk.free:
            return "the volume has too little room for what is written during a backup. Free or enlarge it"
        return ""


def _pieces(gzip: subprocess.Popen[bytes], hold: _Hold) -> Iterator[bytes]:
    assert gzip.stdout
    while piece := gzip.stdout.read(_PIECE):
        hold.check()
        yield piece
    hold.check()
    if gzip.wait():
        raise StoreError(f"gzip could not read the database, and ended with {gzip.returncode}")
