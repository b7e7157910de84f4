"""Gathers the engine's changes and commits them in groups.

What is changed between two awaits lands in one transaction. Memory runs ahead of the database, so whoever is about
to act on a change awaits `committed` first.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from operator import attrgetter, itemgetter
from typing import ClassVar

from sqlalchemy import Executable, Table

from kubedag.store.store import Row, Store, Values, Write

logger = logging.getLogger(__name__)

# How long a change that nobody waits for may wait for another to share a commit with.
LEISURE = 0.25


class Record:
    """An object with an attribute for each column of its table. It is read when the group is sealed."""

    __slots__ = ()
    table: ClassVar[Table]
    renamed: ClassVar[dict[str, str]] = {}  # for a column, the attribute that stands for it


@cache
def _values_of_record(kind: type[Record]) -> Callable[[Record], Values]:
    return attrgetter(*(kind.renamed.get(column.name, column.name) for column in kind.table.columns))


@cache
def _values_of_row(table: Table) -> Callable[[Row], Values]:
    return itemgetter(*table.columns.keys())


class _Group:
    def __init__(self) -> None:
        self.writes: list[Write] = []
        self.rows: defaultdict[Table, list[Values]] = defaultdict(list)
        self.records: dict[Record, None] = {}
        self.callbacks: list[Callable[[], object]] = []
        self.done = asyncio.Event()

    def seal_rows(self) -> None:
        self.writes += self.rows.items()
        self.rows.clear()


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: _Group | None = None
        self._committing: _Group | None = None
        self._due = asyncio.Event()
        self._leisure: asyncio.TimerHandle | None = None

    def save(self, record: Record) -> None:
        self._group().records[record] = None

    def forget(self, record: Record) -> None:
        self._group().records.pop(record, None)

    def put(self, table: Table, row: Row) -> None:
        self._group().rows[table].append(_values_of_row(table)(row))

    def execute(self, statement: Executable, parameters: Row | None = None) -> None:
        """Runs after what was put before it, and before the group's records. It must be safe to repeat."""
        group = self._group()
        group.seal_rows()
        group.writes.append((statement, parameters))

    def after_commit(self, callback: Callable[[], object]) -> None:
        self._group().callbacks.append(callback)

    def hurry(self) -> None:
        if self._open:
            self._due.set()

    async def committed(self, hurry: bool = True) -> None:
        """Returns when every change so far is durable."""
        if hurry:
            self.hurry()
        if group := self._open or self._committing:
            await group.done.wait()

    async def run(self) -> None:
        """Commits for ever. If it raises, memory and the database differ, and the engine must stop."""
        while True:
            await self._due.wait()
            await asyncio.sleep(0)  # what the same event has set in motion joins the group
            self._due.clear()
            group, self._open = self._open, None
            assert group and self._leisure
            self._leisure.cancel()
            for record in group.records:
                kind: type = type(record)
                group.rows[record.table].append(_values_of_record(kind)(record))
            group.seal_rows()
            self._committing = group
            if group.writes:
                await self._store.commit(group.writes)
            self._committing = None
            group.done.set()
            for callback in group.callbacks:
                try:
                    callback()
                except Exception:
                    logger.exception("An observer failed")

    def _group(self) -> _Group:
        if self._open is None:
            self._open = _Group()
            self._leisure = asyncio.get_running_loop().call_later(LEISURE, self._due.set)
        return self._open
