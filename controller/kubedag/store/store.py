"""The database as the event loop sees it: one writer thread, and readers that cannot delay it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

from sqlalchemy import Connection, Engine, Executable, Table, bindparam, select, update
from sqlalchemy.exc import DBAPIError, InterfaceError, InternalError, OperationalError

from kubedag.store.database import StoreError, connect, upsert
from kubedag.store.schema import migrate
from kubedag.store.tables import identity

T = TypeVar("T")
Row = dict[str, Any]
Values = tuple[Any, ...]  # a row, in the order of its table's columns
Write = tuple[Table, Sequence[Values]] | tuple[Executable, Row | None]

logger = logging.getLogger(__name__)

_OUTAGES = (OperationalError, InterfaceError, InternalError)
_FENCE = update(identity).where(identity.c.epoch == bindparam("mine")).values(last_run_id=bindparam("last"))


class Fenced(StoreError):
    """Another controller has taken the store over."""


class Store:
    def __init__(self, database: Engine) -> None:
        self.database = database
        self.id = ""
        self.is_healthy = True
        self._epoch = -1
        self._last_run_id = 0
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._engine_readers = ThreadPoolExecutor(4, "store-engine-reader")
        self._other_readers = ThreadPoolExecutor(3, "store-reader")

    @classmethod
    def open(cls, url: str) -> Self:
        try:
            database = connect(url)
            migrate(database)
        except (DBAPIError, OSError) as error:
            raise StoreError(f"cannot open the database: {getattr(error, 'orig', error)}") from error
        return cls(database)

    def close(self) -> None:
        for threads in (self._writer, self._engine_readers, self._other_readers):
            threads.shutdown(cancel_futures=True)
        self.database.dispose()

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await self._on(self._other_readers, self._read, query)

    async def ask(self, query: Callable[[Connection], T]) -> T:
        """A read for the engine, which waits out an outage."""
        return await self._patiently(lambda: self._on(self._engine_readers, self._read, query))

    async def take_over(self) -> None:
        """From here on, whoever wrote before is fenced."""
        await self._patiently(lambda: self._on(self._writer, self._take_over))

    def new_run_id(self) -> int:
        self._last_run_id += 1
        return self._last_run_id

    async def commit(self, writes: Sequence[Write]) -> None:
        """One transaction, repeated until it holds."""
        await self._patiently(lambda: self._on(self._writer, self._commit, writes))

    def _on(self, threads: ThreadPoolExecutor, work: Callable[..., T], *arguments: Any) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(threads, work, *arguments)

    async def _patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        pause = 0.05
        while True:
            try:
                return await attempt()
            except _OUTAGES as error:
                logger.warning("The database is unavailable", extra={"error": str(error.orig)})
                await asyncio.sleep(pause)
                pause = min(pause * 2, 3)

    def _read(self, query: Callable[[Connection], T]) -> T:
        with self.database.connect() as connection:
            return query(connection)

    def _take_over(self) -> None:
        with self.database.begin() as connection:
            connection.execute(update(identity).values(epoch=identity.c.epoch + 1))
            self.id, self._epoch, self._last_run_id = connection.execute(select(identity)).one()

    def _commit(self, writes: Sequence[Write]) -> None:
        try:
            with self.database.begin() as connection:
                if not connection.execute(_FENCE, {"mine": self._epoch, "last": self._last_run_id}).rowcount:
                    raise Fenced("another controller has taken the database over")
                for write in writes:
                    if isinstance(write[0], Table):
                        upsert(connection, *write)
                    else:
                        connection.execute(*write)
        except _OUTAGES:
            self.is_healthy = False
            # After a failover, a connection to the old primary stays open and refuses every write.
            self.database.dispose()
            raise
        self.is_healthy = True
