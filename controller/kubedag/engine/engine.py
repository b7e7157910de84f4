"""The engine: its parts wired together, and what the operator, the pages and the local commands call."""

import asyncio
import contextlib
from collections.abc import Sequence

from kubedag.core.slots import Slots
from kubedag.engine.attempts import Attempts
from kubedag.engine.backfills import Backfills
from kubedag.engine.catalog import Catalog
from kubedag.engine.code import CodePins
from kubedag.engine.damage import Damage
from kubedag.engine.expansion import Expansion
from kubedag.engine.explanations import Explanations
from kubedag.engine.hooks import Hooks
from kubedag.engine.jobs import Jobs
from kubedag.engine.podless import Podless
from kubedag.engine.ports.observer import Observer, RunView
from kubedag.engine.ports.runtime import Runtime
from kubedag.engine.repairs import Repairs
from kubedag.engine.requests import Requests
from kubedag.engine.restore import Restore
from kubedag.engine.retention import Retention
from kubedag.engine.room import Room
from kubedag.engine.runs import Runs
from kubedag.engine.scheduler import Scheduler
from kubedag.engine.services import Services, run_view
from kubedag.engine.settings import Settings
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.syncs import Syncs
from kubedag.engine.task_calls import TaskCalls
from kubedag.engine.tasks import Tasks
from kubedag.engine.variables import Variables
from kubedag.store.store import Store

_LAST_COMMIT_SECONDS = 2


class Engine:
    """Lives on one event loop: `load`, apply what is known, `start`, and at last `close`."""

    def __init__(self, store: Store, runtime: Runtime, settings: Settings, observers: Sequence[Observer] = ()) -> None:
        self.services = Services(store, runtime, settings, observers)
        self.slots: Slots[TaskInstance] = Slots(settings.max_pods, settings.missing_pool_slots)
        self.started = asyncio.Event()
        self.started_at = 0.0
        self._writer: asyncio.Task[None] | None = None

        self.catalog = Catalog(self)
        self.room = Room(self)
        self.scheduler = Scheduler(self)
        self.requests = Requests(self)
        self.backfills = Backfills(self)
        self.runs = Runs(self)
        self.code = CodePins(self)
        self.syncs = Syncs(self)
        self.tasks = Tasks(self)
        self.expansion = Expansion(self)
        self.podless = Podless(self)
        self.hooks = Hooks(self)
        self.attempts = Attempts(self)
        self.jobs = Jobs(self)
        self.calls = TaskCalls(self)
        self.variables = Variables(self)
        self.repairs = Repairs(self)
        self.restore = Restore(self)
        self.retention = Retention(self)
        self.services.journal.on_rejection = Damage(self).contain

        self.apply_dag = self.catalog.apply
        self.remove_dag = self.catalog.remove
        self.submit_run = self.requests.submit
        self.trigger = self.requests.trigger
        self.find_run = self.requests.find
        self.cancel_run = self.repairs.cancel
        self.clear = self.repairs.clear
        self.mark = self.repairs.mark
        self.apply_backfill = self.backfills.apply
        self.remove_backfill = self.backfills.remove
        self.preview_backfill = self.backfills.preview
        self.set_variable = self.variables.set
        self.delete_variable = self.variables.delete
        self.pool_usage = self.slots.pool_usage
        self.explain = Explanations(self).explain

    @property
    def store_id(self) -> str:
        return self.services.store.id

    async def load(self) -> None:
        """Takes the store over and reads it. Nothing starts yet."""
        await self.services.store.take_over()
        self._writer = asyncio.create_task(self.services.journal.run())
        await self.restore.load_all()
        await self.backfills.load()

    async def start(self) -> None:
        await self.services.runtime.sweep(set(self.attempts.live))
        self.services.is_started, self.started_at = True, self.services.now()
        self.restore.resume_all()
        self.syncs.abandon_all()
        for dag in self.catalog.dags.values():
            self.scheduler.poke(dag)
        self.retention.start()
        self.attempts.dispatch_soon()
        self.started.set()

    async def settled(self) -> None:
        """Returns when all earlier calls are committed, and the observers have been told."""
        await self.services.journal.committed()

    async def wait_failed(self) -> None:
        """Raises when the engine can no longer commit. The process must then end."""
        assert self._writer
        await asyncio.shield(self._writer)

    async def close(self) -> None:
        await self.services.stop_coroutines()
        if self._writer:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.settled(), 0 if self._writer.done() else _LAST_COMMIT_SECONDS)
            self._writer.cancel()
            await asyncio.gather(self._writer, return_exceptions=True)
        await self.services.renderer.close()

    def apply_pool(self, namespace: str, name: str, slots: int | None) -> None:
        self.slots.limit_pool(namespace, name, slots)
        self.attempts.dispatch_soon()

    def remove_pool(self, namespace: str, name: str) -> None:
        self.apply_pool(namespace, name, None)

    def dag_names(self) -> list[tuple[str, str]]:
        return [key for key, dag in self.catalog.dags.items() if dag.is_present]

    def open_runs(self) -> list[RunView]:
        return [run_view(run) for run in self.runs.open.values() if not run.ref.source]

    def backfill_uids(self) -> list[str]:
        return list(self.backfills.known)

    def stats(self) -> dict[str, int]:
        return {
            "open_runs": len(self.runs.open),
            "active_tasks": self.slots.used,
            "waiting_tasks": self.slots.waiting(),
            "store_ok": self.services.store.is_healthy,
        }
