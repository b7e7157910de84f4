"""What has changed and must be looked at again. A part marks it here where it would otherwise call a part above it."""

import asyncio
from collections.abc import Callable

from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.store.journal import Journal


class Dirty:
    """The dicts are ordered sets. The engine's loop empties them soon, and in any case before the next commit."""

    def __init__(self, journal: Journal) -> None:
        self.errors: list[tuple[Run | Dag | None, BaseException]] = []
        self.tasks: dict[TaskInstance, None] = {}
        self.runs: dict[Run, None] = {}
        self.dags: dict[Dag, None] = {}
        self.histories: dict[Dag, None] = {}
        self.has_slots_changed = False
        self.is_drain_due = False
        self.drain: Callable[[], object] = lambda: None
        self._journal = journal

    def task(self, task: TaskInstance) -> None:
        self.tasks[task] = None
        self._drain_soon()

    def held_tasks(self, run: Run) -> None:
        if run.held and not run.is_winding_down:
            self.tasks |= run.held
            run.held = {}
            self._drain_soon()

    def run(self, run: Run) -> None:
        self.runs[run] = None
        self._drain_soon()

    def dag(self, dag: Dag) -> None:
        self.dags[dag] = None
        self._drain_soon()

    def history(self, dag: Dag) -> None:
        """It may have runs or versions to drop."""
        self.histories[dag] = None
        self._drain_soon()

    def slots(self) -> None:
        self.has_slots_changed = True
        self._drain_soon()

    def error(self, owner: Run | Dag | None, error: BaseException) -> None:
        """Something that nobody expected. With no owner to fail, it ends the process."""
        self.errors.append((owner, error))
        self._drain_soon()

    def _drain_soon(self) -> None:
        if not self.is_drain_due:
            self.is_drain_due = True
            self._journal.begin()
            asyncio.get_running_loop().call_soon(self.drain)
