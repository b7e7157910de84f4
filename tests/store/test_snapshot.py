import contextlib
import gzip
import os
import sqlite3
import threading

import pytest

from kubedag.store.database import StoreError
from kubedag.store.snapshot import snapshot


@contextlib.contextmanager
def ledger(file, rows=2000):
    """Each commit of `move` keeps the sum of the amounts at 0."""
    with contextlib.closing(sqlite3.connect(file, 30, check_same_thread=False)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4; PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE accounts (id INTEGER PRIMARY KEY, amount, padding)")
        database.executemany("INSERT INTO accounts VALUES (?, 0, ?)", ((n, os.urandom(3000)) for n in range(rows)))
        database.commit()
        yield database


def move(database, source, target):
    with database:
        for account, amount in (source, -1), (target, 1):
            change = "UPDATE accounts SET amount = amount + ?, padding = randomblob(3000) WHERE id = ?"
            database.execute(change, (amount, account))


def read(tmp_path, packed, query):
    (copy := tmp_path / "copy.db").write_bytes(gzip.decompress(packed))
    with contextlib.closing(sqlite3.connect(copy)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute(query).fetchall()


def test_it_has_every_commit_before_it_and_none_after(tmp_path):
    with ledger(file := tmp_path / "live.db") as database:
        database.execute("PRAGMA wal_autocheckpoint = 0")
        move(database, 0, 1)
        packed = b""
        with snapshot(file, threading.Event()) as pieces:
            for piece in pieces:
                packed += piece
                move(database, 1998, 1999)
                database.execute("PRAGMA wal_checkpoint").fetchall()
    assert read(tmp_path, packed, "SELECT id, amount FROM accounts WHERE amount") == [(0, -1), (1, 1)]


def test_it_is_of_one_moment_beside_a_writer_that_never_rests(tmp_path):
    done = threading.Event()

    def write():
        while not done.wait(0.0005):
            move(database, 0, 1999)

    with ledger(file := tmp_path / "live.db") as database:
        (writer := threading.Thread(target=write)).start()
        try:
            for _ in range(5):
                with snapshot(file, threading.Event()) as pieces:
                    packed = b"".join(pieces)
                [(total, moved)] = read(tmp_path, packed, "SELECT sum(amount), max(amount) FROM accounts")
                assert total == 0
        finally:
            done.set()
            writer.join()
    assert moved > 0


def test_a_damaged_database_gives_none(tmp_path):
    with ledger(file := tmp_path / "live.db", rows=50):
        pass
    with file.open("r+b") as raw:
        raw.seek(4096 * 10)
        raw.write(b"\xff" * 4096)
    with pytest.raises(StoreError, match="is damaged"), snapshot(file, threading.Event()):
        pass
