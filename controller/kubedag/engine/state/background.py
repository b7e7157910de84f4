"""Keeps the engine's coroutines, so that none fails unnoticed or outlives the engine."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.records import Dag, Run

T = TypeVar("T")


class Background:
    def __init__(self, dirty: Dirty) -> None:
        self._dirty = dirty
        self._owners: dict[asyncio.Task[Any], Run | Dag | None] = {}

    def spawn(self, work: Coroutine[Any, Any, T], owner: Run | Dag | None) -> asyncio.Task[T]:
        """An exception fails the owner."""
        task = asyncio.create_task(work)
        self._owners[task] = owner
        task.add_done_callback(self._reap)
        return task

    async def close(self) -> None:
        while self._owners:
            for task in self._owners:
                task.cancel()
            await asyncio.wait(self._owners)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        owner = self._owners.pop(task)
        if not task.cancelled() and (error := task.exception()):
            self._dirty.error(owner, error)
