"""Removes the workspace of a failed run when it has been kept for its stated time."""

import asyncio
from dataclasses import dataclass, field

from kubedag.engine.ports.runtime import RunRef, Runtime
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.store import deletions, expiry
from kubedag.store.journal import Journal

_RETRY_SECONDS = 600


@dataclass(eq=False, repr=False)
class WorkspaceExpiry:
    journal: Journal
    reader: Reader
    runtime: Runtime
    registry: Registry
    dirty: Dirty
    timers: Timers
    background: Background
    _due: asyncio.Event = field(default_factory=asyncio.Event)

    def start(self) -> None:
        self.background.spawn(self._work(), None)

    def notice(self) -> None:
        """A run has closed, and may have left a workspace."""
        self._due.set()

    async def _work(self) -> None:
        while True:
            self._due.clear()
            next_at = await self._drop_what_is_due()
            timer = None if next_at is None else self.timers.at(next_at, self._due.set)
            await self._due.wait()
            if timer:
                timer.cancel()
            await self.timers.sleep_until(self.timers.now() + 1)  # gathers the runs that close together

    async def _drop_what_is_due(self) -> float | None:
        """Returns when to look again."""
        while True:
            async with self.registry.history_lock:
                row = await self.reader.ask(expiry.next_workspace)
                if row is None or row.workspace_until > self.timers.now():
                    return float(row.workspace_until) if row else None
                is_gone = await self.runtime.drop_workspace(RunRef(row.id, row.namespace, row.dag, row.name))
                deletions.keep_workspace(self.journal, row.id, None if is_gone else self.timers.now() + _RETRY_SECONDS)
            if is_gone and (dag := self.registry.dags.get((row.namespace, row.dag))):
                self.dirty.history(dag)
