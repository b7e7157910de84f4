"""Copies a whole store, as it was at one moment: for backups, and to move between SQLite and PostgreSQL."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sqlalchemy import Connection, LargeBinary, Table, delete, insert, select, text
from sqlalchemy.exc import DBAPIError

from kubedag.store import tables
from kubedag.store.database import StoreError, connect, parse_url
from kubedag.store.schema import HEAD, migrate, revision

Progress = Callable[[str, int], object]

_ROWS_AT_ONCE = 2000
_BLOBS_AT_ONCE = 20  # each may have megabytes


def copy(source_url: str, target_url: str, progress: Progress = lambda table, rows: None) -> None:
    """All or nothing, into a database that has no Dags yet. The copy keeps the store's id, so no Dag stalls."""
    with _snapshot(source_url) as source:
        if (found := revision(source)) != HEAD:
            raise StoreError(f"the source has schema {found}, not {HEAD}. Use its own kubedag, or run `db migrate`")
        with _connected(target_url) as target:
            migrate(target.engine)
            if target.execute(select(tables.dags.c.name).limit(1)).first():
                raise StoreError("the target already has Dags. Copy into an empty database")
            for table in tables.metadata.sorted_tables:
                target.execute(delete(table))
                progress(table.name, _copy_table(table, source, target))
            target.commit()


def back_up(url: str, file: Path) -> None:
    """Writes a SQLite file, whatever the source is. It appears only once it is whole."""
    if file.exists():
        raise StoreError(f"{file} exists already")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        partial = Path(folder, "partial.db")
        if parse_url(url).get_backend_name() == "sqlite":
            with _existing(url) as source:
                source.execute(text("VACUUM INTO :file"), {"file": str(partial)})
        else:
            copy(url, f"sqlite:///{partial}")
        partial.chmod(0o600)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.rename(file)


def _copy_table(table: Table, source: Connection, target: Connection) -> int:
    is_heavy = table is tables.versions or any(isinstance(column.type, LargeBinary) for column in table.columns)
    query = select(table).execution_options(yield_per=_BLOBS_AT_ONCE if is_heavy else _ROWS_AT_ONCE)
    count = 0
    for rows in source.execute(query).partitions():
        target.execute(insert(table), [row._asdict() for row in rows])
        count += len(rows)
    return count


@contextlib.contextmanager
def _snapshot(url: str) -> Iterator[Connection]:
    with _existing(url) as connection:
        is_sqlite = connection.dialect.name == "sqlite"
        connection.rollback()
        connection.exec_driver_sql("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield connection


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
    database = connect(url)
    try:
        with database.connect() as connection:
            if connection.dialect.name == "postgresql":  # one side waits while the other works
                connection.exec_driver_sql("SET idle_in_transaction_session_timeout = 0")
                connection.commit()
            yield connection
    except DBAPIError as error:
        raise StoreError(f"the database failed: {error.orig}") from error
    finally:
        database.dispose()
