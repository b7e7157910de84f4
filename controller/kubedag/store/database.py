"""Connects to SQLite or PostgreSQL, with the settings that the guarantees need."""

from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.pool import ConnectionPoolEntry

# A server that has gone silent must not hold a thread for long.
_POSTGRESQL_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
_PRAGMAS = [
    "PRAGMA busy_timeout = 30000",
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA journal_size_limit = 67108864",  # the log grows during a backup, and would never shrink
    "PRAGMA secure_delete = FAST",  # where it is built as ON, a deletion needs as much room as it frees
]
_EACH_TRANSACTION = "kubedag.settings"  # a key in a connection's `info`


class StoreError(Exception):
    """The database cannot be used, and the text says why."""


def parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise StoreError("the database URL must look like sqlite:///FILE or postgresql://USER@HOST/NAME") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        timeouts = {name: str(value) for name, value in _POSTGRESQL_TIMEOUTS.items()}
        return url.set(drivername="postgresql+psycopg", query=timeouts | dict(url.query) | {"client_encoding": "utf8"})
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise StoreError("the database must be a SQLite file or PostgreSQL")
    return url


def connect(text: str, may_idle: bool = False) -> Engine:
    """PostgreSQL ends a transaction that idles, since a frozen reader would hold up vacuums and migrations."""
    url = parse_url(text)
    is_sqlite = url.get_backend_name() == "sqlite"
    # Parameters hold users' data, which must stay out of error messages and logs.
    database = create_engine(url, pool_size=8, hide_parameters=True, paramstyle="qmark" if is_sqlite else "format")
    if is_sqlite:
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
        event.listen(database, "connect", _configure_sqlite)
    else:
        event.listen(database, "connect", partial(_configure_postgresql, "0" if may_idle else "10s"))
        event.listen(database, "begin", _configure_transaction)
    return database


def _configure_sqlite(connection: Any, _: object) -> None:
    if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:  # only a new file can be made able to shrink
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    for pragma in _PRAGMAS:
        connection.execute(pragma)
    connection.commit()


def _configure_postgresql(idle_limit: str, connection: Any, entry: ConnectionPoolEntry) -> None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):  # the second takes any bytes
        connection.close()
        raise StoreError(f"the database has the encoding {encoding}, which cannot hold all text. Use UTF8")
    pid, durability = connection.execute("SELECT pg_backend_pid(), current_setting('synchronous_commit')").fetchone()
    settings = [f"idle_in_transaction_session_timeout = '{idle_limit}'"]
    if durability == "off":
        settings.append("synchronous_commit = on")
    if pid == connection.info.backend_pid:
        connection.execute("; ".join(f"SET {each}" for each in settings))
    else:  # A pooler made that id up. It may give each transaction another session, so nothing can be kept in one.
        connection.prepare_threshold = None
        entry.info[_EACH_TRANSACTION] = "; ".join(f"SET LOCAL {each}" for each in settings)
    connection.commit()


def _configure_transaction(connection: Connection) -> None:
    settings = connection.info.get(_EACH_TRANSACTION)
    if settings and connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql(settings)
