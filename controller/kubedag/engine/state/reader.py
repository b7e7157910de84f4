"""Reads the store for the engine. A query is a function of the store package that takes a connection first."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from kubedag.store.journal import Journal
from kubedag.store.store import Store

T = TypeVar("T")
P = ParamSpec("P")

_READS_AT_ONCE = 2  # for one namespace: half of the engine's readers


class Reader:
    def __init__(self, store: Store, journal: Journal) -> None:
        self._store = store
        self._journal = journal
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(partial(asyncio.Semaphore, _READS_AT_ONCE))

    async def ask(self, query: Callable[Concatenate[Any, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """With every change so far in the store."""
        await self._journal.committed()
        return await self._store.ask(lambda sql: query(sql, *args, **kwargs))

    async def ask_for(
        self, namespace: str, query: Callable[Concatenate[Any, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """As `ask`, for what tasks may want in any number: those of one namespace queue among themselves."""
        await self._journal.committed()
        return await self.read_for(namespace, query, *args, **kwargs)

    async def read_for(
        self, namespace: str, query: Callable[Concatenate[Any, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """The same, of only what has been committed."""
        async with self._turns[namespace]:
            return await self._store.ask(lambda sql: query(sql, *args, **kwargs))
