"""Copies a whole store, as it was at one moment: for backups, and to move between SQLite and PostgreSQL.

Sessions are left out, since a restore would bring back those whose users have signed out.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sqlalchemy import Connection, LargeBinary, Table, delete, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError

from kubedag.store import tables
from kubedag.store.database import StoreError, connect, parse_url
from kubedag.store.packing import forget_missing, pack
from kubedag.store.schema import HEAD, migrate, revision

Progress = Callable[[str, int], object]

_ROWS_AT_ONCE = 2000
_BLOBS_AT_ONCE = 20  # each may have megabytes


def copy(source_url: str, target_url: str, progress: Progress = lambda table, rows: None) -> int:
    """All or nothing, into a database that has no Dags yet. The copy keeps the store's id, so no Dag stalls.

    Gives the number of blobs that were missing from `files/`.
    """
    with _existing(source_url) as original, _up_to_date(original) as source, _connected(target_url) as target:
        is_sqlite = source.dialect.name == "sqlite"
        source.rollback()
        source.exec_driver_sql("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        migrate(target.engine)
        if target.execute(select(tables.dags.c.name).limit(1)).first():
            raise StoreError("the target already has Dags. Copy into an empty database")
        for table in tables.metadata.sorted_tables:
            target.execute(delete(table))
            if table is not tables.sessions:
                progress(table.name, _copy_table(table, source, target))
        taken, missing = pack(original.engine, target, keeps_missing=target.dialect.name == "sqlite")
        progress("files/", taken)
        target.commit()
    return missing


def back_up(url: str, file: Path) -> int:
    """Writes a SQLite file, whatever the source is. It appears only once it is whole. Gives the same as `copy`."""
    if file.exists():
        raise StoreError(f"{file} exists already")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        partial = Path(folder, "partial.db")
        if parse_url(url).get_backend_name() == "sqlite":
            with _existing(url) as source, _duplicate(source, partial) as target:
                target.exec_driver_sql("PRAGMA journal_mode = OFF")  # a log would hold every file a second time
                if inspect(target).has_table(tables.sessions.name):
                    target.execute(delete(tables.sessions))
                missing = pack(source.engine, target, keeps_missing=False)[1]
                target.commit()
        else:
            missing = copy(url, f"sqlite:///{partial}")
        partial.chmod(0o600)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.rename(file)
    return missing


def make_ready(file: Path) -> None:
    """Of a plain copy of a database's file, which has sessions, and rows for files that may have gone since."""
    with _existing(f"sqlite:///{file}") as database:
        migrate(database.engine)
        database.execute(delete(tables.sessions))
        forget_missing(database)
        database.commit()
        database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()  # closing would hide a full volume


def _copy_table(table: Table, source: Connection, target: Connection) -> int:
    is_heavy = table is tables.versions or any(isinstance(column.type, LargeBinary) for column in table.columns)
    query = select(table).execution_options(yield_per=_BLOBS_AT_ONCE if is_heavy else _ROWS_AT_ONCE)
    count = 0
    for rows in source.execute(query).partitions():
        target.execute(insert(table), [row._asdict() for row in rows])
        count += len(rows)
    return count


@contextlib.contextmanager
def _up_to_date(source: Connection) -> Iterator[Connection]:
    """An earlier version's backup is migrated in a temporary copy, so that it stays of use to that version."""
    found = revision(source) or ""
    if found == HEAD:
        yield source
    elif found > HEAD or source.dialect.name != "sqlite":
        raise StoreError(f"the source has schema {found}, not {HEAD}. Use its own kubedag, or run `db migrate`")
    else:
        with tempfile.TemporaryDirectory() as folder, _duplicate(source, Path(folder, "migrated.db")) as duplicate:
            migrate(duplicate.engine)
            yield duplicate


def _duplicate(source: Connection, file: Path) -> contextlib.AbstractContextManager[Connection]:
    """Of a SQLite database."""
    if not source.exec_driver_sql("PRAGMA auto_vacuum").scalar():  # the duplicate can shrink, even if this cannot
        source.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
    source.execute(text("VACUUM INTO :file"), {"file": str(file)})
    return _connected(f"sqlite:///{file}")


@contextlib.contextmanager
def _existing(url: str) -> Iterator[Connection]:
    parsed = parse_url(url)
    if parsed.get_backend_name() == "sqlite" and not Path(str(parsed.database)).is_file():
        raise StoreError(f"there is no database at {parsed.database}")
    with _connected(url) as connection:
        if revision(connection) is None:
            raise StoreError("the source is not a kubedag database")
        yield connection


@contextlib.contextmanager
def _connected(url: str) -> Iterator[Connection]:
    database = connect(url, may_idle=True)  # one side waits while the other works
    try:
        with database.connect() as connection:
            yield connection
    except DBAPIError as error:
        raise StoreError(f"the database failed: {error.orig}") from error
    finally:
        database.dispose()
