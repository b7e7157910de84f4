"""What PostgreSQL does not do by itself, or not soon enough. On SQLite neither is needed."""

import threading
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, text

from kubedag.store.tables import metadata

# Beside a larger table a minute of waste is little, and autovacuum is the gentler.
_LARGEST_VACUUMED = 256 << 20

_WASTEFUL = text(
    "SELECT relname FROM pg_stat_user_tables WHERE relname = ANY(:names) AND pg_table_is_visible(relid)"
    " AND n_dead_tup > 1000 + n_live_tup / 5 AND pg_total_relation_size(relid) < :size"
).bindparams(names=list(metadata.tables), size=_LARGEST_VACUUMED)
_HEAVY = ("log_chunks", "xcoms", "archives", "cached_results")
_SIZE = text(
    "SELECT coalesce(sum(pg_total_relation_size(to_regclass(name))), 0) FROM unnest(CAST(:names AS text[])) name"
).bindparams(names=[name for name in metadata.tables if name != "blob_chunks"])  # files are counted by themselves
_END_WRITERS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
    " WHERE database = datid AND datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()"
    " AND relation = to_regclass('identity') AND mode = 'RowExclusiveLock'"
)


def vacuum(connection: Connection, at_any_size: bool = False) -> None:
    """Frees deleted rows for reuse. Autovacuum comes once a minute, and a busy controller writes 100 MiB in that."""
    if connection.dialect.name != "postgresql":
        return
    connection.execution_options(isolation_level="AUTOCOMMIT")
    if names := _HEAVY if at_any_size else connection.scalars(_WASTEFUL).all():
        # A controller that stops waits for it. Behind a pooler, a statement_timeout would land in another session.
        limit = threading.Timer(20 if at_any_size else 3, _cancel, [connection.connection.driver_connection])
        limit.start()
        try:
            # Truncating would lock the writer out.
            connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {', '.join(names)}")
        finally:
            limit.cancel()
            limit.join()  # so that it cannot hit the connection's next statement


def _cancel(driver: Any) -> None:
    with suppress(driver.Error):  # the connection has broken, which ends the wait too
        driver.cancel_safe(timeout=5)


def size_of_tables(connection: Connection) -> int:
    """With the room that deleted rows have left in them."""
    return int(connection.execute(_SIZE).scalar_one())


def end_other_writers(connection: Connection) -> None:
    """A commit whose client froze or was cut off in mid-statement keeps its locks, and no timeout covers it."""
    if connection.dialect.name == "postgresql":
        connection.execute(_END_WRITERS)
