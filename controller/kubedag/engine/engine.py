"""The engine as the operator, the pages and the local commands see it. Its parts are joined in `wiring`."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence

from kubedag.core.timetable import RunTimes
from kubedag.core.trial import Trial
from kubedag.engine.commands.asset_updates import Update
from kubedag.engine.commands.backfills import Action
from kubedag.engine.commands.previews import Preview
from kubedag.engine.commands.signals import Receipt
from kubedag.engine.ports.observer import Mirror, Observer, RunView
from kubedag.engine.ports.runtime import Runtime
from kubedag.engine.runs.creation import RunRequest
from kubedag.engine.settings import Settings
from kubedag.engine.state.backfill import Backfill
from kubedag.engine.state.records import Dag, TaskInstance
from kubedag.engine.state.resource_room import ResourceRoom
from kubedag.engine.state.views import run_view
from kubedag.engine.wiring import Parts
from kubedag.resources.requests import BackfillSpec, DagRunSpec
from kubedag.resources.values import Json
from kubedag.store.store import Store

_LAST_COMMIT_SECONDS = 2


class Engine:
    """Lives on one event loop: `load`, apply what is known, `start`, and at last `close`.

    A request that is turned down raises NotFound or Conflict. A coroutine returns once its effect is committed.
    """

    def __init__(self, store: Store, runtime: Runtime, settings: Settings, observers: Sequence[Observer] = ()) -> None:
        self.store = store
        self.runtime = runtime
        self.parts = Parts(store, runtime, settings, observers)
        self.syncs = self.parts.syncs
        self.audit = self.parts.audit
        self.budget = self.parts.budget
        self.resource_room = ResourceRoom(self.parts.load)
        self.storage = self.parts.storage
        self.tenants = self.parts.tenants
        self.started = asyncio.Event()
        self._registry = self.parts.registry
        self._writer: asyncio.Task[None] | None = None

    # Its own life

    @property
    def store_id(self) -> str:
        return self.store.id

    def add_observer(self, observer: Observer) -> None:
        self.parts.publisher.add(observer)

    async def load(self) -> None:
        """Takes the store over and reads it. Nothing starts yet."""
        await self.store.take_over()
        await self.store.unpack_files()
        self._writer = asyncio.create_task(self.parts.journal.run())
        await self.parts.restore.load_all()
        self.parts.space_keeper.start()

    async def start(self) -> None:
        parts = self.parts
        await self.runtime.sweep({name: attempt.pod or name for name, attempt in parts.dispatcher.live.items()})
        self._registry.is_started, self._registry.started_at = True, parts.timers.now()
        parts.syncs.abandon_all()
        parts.catalog.load_what_fits()
        parts.restore.resume_all()
        parts.retention.start()
        parts.archive.start()
        parts.blob_keeper.start()
        parts.workspaces.start()
        parts.backfills.start()
        parts.late_runs.start()
        parts.dirty.slots()
        parts.loop.drain(grants_slots=False)
        self.started.set()

    async def serve_tasks(self, host: str | None, port: int) -> asyncio.Server:
        return await self.parts.task_server.listen(host, port)

    async def collect_files(self) -> None:
        """Deletes at once the stored files that nothing refers to."""
        await self.parts.blob_keeper.collect()

    def warm_templates(self) -> None:
        self.parts.renderer.warm()

    async def settled(self) -> None:
        """Returns when all earlier calls are committed, and the observers have been told."""
        await self.parts.journal.committed()

    async def unless_unavailable(self, work: Awaitable[None]) -> None:
        """Raises Unavailable if the work has not ended, and the database has taken no writes for some seconds."""
        await self.parts.requests.unless_unavailable(work)

    async def wait_failed(self) -> None:
        """Raises when the engine can no longer commit. The process must then end."""
        assert self._writer
        await asyncio.shield(self._writer)

    async def close(self) -> None:
        self._registry.is_started = False
        self.parts.timers.close()
        await self.parts.background.close()
        if self._writer:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.settled(), 0 if self._writer.done() else _LAST_COMMIT_SECONDS)
            self._writer.cancel()
            await asyncio.gather(self._writer, return_exceptions=True)
        await self.parts.renderer.close()

    def stats(self) -> dict[str, int]:
        return {
            "open_runs": len(self._registry.runs),
            "active_tasks": self.parts.slots.used,
            "waiting_tasks": self.parts.slots.waiting(),
            "store_ok": self.store.is_healthy,
            **self.parts.space.figures(),
            "removed_log_bytes": self.parts.space.log_bytes_removed,
            "removed_runs": self.parts.space.runs_removed,
            "removed_file_bytes": self.parts.blob_keeper.evicted_bytes,
            "log_url_ok": self.parts.archive.is_healthy,
        }

    def last_successes(self) -> list[tuple[str, str, float]]:
        """Each Dag's namespace and name, and when a run of it last ended as a success, or 0."""
        return [(*key, dag.last_success_at or 0) for key, dag in self._registry.dags.items() if dag.is_present]

    def file_usage(self) -> dict[str, int]:
        """In bytes, by namespace."""
        return dict(self.parts.blob_keeper.usage)

    # Dags and Pools

    def apply_dag(
        self,
        namespace: str,
        name: str,
        raw_spec: object,
        paused: bool | None = None,
        mirror: Mirror | None = None,
        accept_store: bool = False,
        apply_again: Callable[[], None] | None = None,
        group_names: Collection[str] = (),
    ) -> None:
        """If there is no room for it, `apply_again` is called when there is. Without that, the spec is kept.

        The spec is linked with its TaskGroups. `group_names` are what it may have meant by one that is missing.
        """
        self.parts.catalog.apply(namespace, name, raw_spec, paused, mirror, accept_store, apply_again, group_names)

    def set_commit(self, namespace: str, name: str, commit: Json | None) -> None:
        """The one that the Dag's next runs come from. Call it just before `apply_dag`, with no await between."""
        self.parts.catalog.set_commit(namespace, name, commit)

    def remove_dag(self, namespace: str, name: str) -> None:
        """Its cursor stays, and its history does for a while. Runs in progress go on."""
        self.parts.catalog.remove(namespace, name)

    def find_dag(self, namespace: str, name_or_id: str) -> Dag | None:
        """A deleted one too, while it has a history."""
        return self._registry.find_dag(namespace, name_or_id)

    def get_dag(self, namespace: str, name_or_id: str) -> Dag:
        return self._registry.get_dag(namespace, name_or_id)

    def dag_names(self) -> list[tuple[str, str]]:
        return [key for key, dag in self._registry.dags.items() if dag.is_present]

    def config_maps_in_use(self, namespace: str) -> set[str]:
        """Those that a run in progress, or one that began now, may have to read its code from."""
        versions = [run.pinned for run in self._registry.runs.values() if run.namespace == namespace]
        versions += [dag.current for dag in self._registry.dags.values() if dag.namespace == namespace and dag.current]
        return {code.config_map for version in versions if (code := version.spec.code) and code.config_map}

    def apply_pool(self, namespace: str, name: str, slots: int | None) -> None:
        self.parts.slots.limit_pool(namespace, name, slots)
        self.parts.dirty.slots()

    def remove_pool(self, namespace: str, name: str) -> None:
        self.apply_pool(namespace, name, None)

    def pool_usage(self, namespace: str, pool: str) -> tuple[int, int, int] | None:
        """Its slots, slots in use and waiting tasks. None if there is no such Pool."""
        return self.parts.slots.pool_usage(namespace, pool)

    def waiting_for_pool(self, namespace: str, pool: str, limit: int) -> list[TaskInstance]:
        return self.parts.slots.waiting_for_pool(namespace, pool, limit)

    # Runs

    async def trigger(
        self,
        namespace: str,
        dag: str,
        conf: Json | None = None,
        logical_date: str | None = None,
        no_cache: bool = False,
        trial: Trial | None = None,
    ) -> RunView:
        return await self.parts.requests.trigger(
            RunRequest(namespace, dag, conf or {}, logical_date, no_cache=no_cache), trial
        )

    async def request_run(self, request: RunRequest, key: str | None = None) -> tuple[RunView, bool]:
        """The run, and whether it is new. A Dag has one run for each key."""
        if key is None:
            return await self.parts.requests.trigger(request), True
        return await self.parts.requests.trigger_once(request, key)

    async def submit_run(self, namespace: str, name: str, uid: str, spec: DagRunSpec) -> RunView:
        """The run of a user's DagRun, which is made only once."""
        return await self.parts.requests.submit(namespace, name, uid, spec)

    def check_takes_runs(self, namespace: str, dag: str) -> None:
        """Raises the Conflict that any run of that Dag would get now."""
        self.parts.requests.factory.taking_runs(namespace, dag)

    async def find_run(self, namespace: str, name: str, uid: str | None = None) -> RunView | None:
        """The latest run of that name, or the one that the DagRun with that UID asked for."""
        return await self.parts.requests.find(namespace, name, uid)

    def open_runs(self) -> list[RunView]:
        return [run_view(run) for run in self._registry.runs.values() if not run.source]

    def note_dag_run(self, run_id: int) -> None:
        """From here on, even across a restart, a DagRun that is missing has been deleted."""
        if (run := self._registry.runs.get(run_id)) and not run.has_dag_run:
            run.has_dag_run = True
            self.parts.journal.save(run)

    async def cancel_run(
        self, run_id: int, reason: str = "Cancelled", message: str = "the run was cancelled", force: bool = False
    ) -> None:
        """The run ends once its teardowns have run. `force` skips them, or stops them."""
        await self.parts.repairs.cancel(run_id, reason, message, force)

    async def clear(
        self,
        run_id: int,
        task_ids: Collection[str] | None,
        *,
        map_index: int | None = None,
        downstream: bool = False,
        upstream: bool = False,
        only_failed: bool = False,
        latest: bool = False,
        no_cache: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> Preview:
        """Makes tasks or groups run again, by default all. If nothing would run, nothing changes."""
        await self.parts.requests.until_writable()
        return await self.parts.repairs.clear(
            run_id,
            task_ids,
            map_index=map_index,
            downstream=downstream,
            upstream=upstream,
            only_failed=only_failed,
            latest=latest,
            no_cache=no_cache,
            force=force,
            dry_run=dry_run,
        )

    async def mark(
        self,
        run_id: int,
        task_id: str | None,
        state: str,
        map_index: int | None = None,
        *,
        only_failed: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> Preview:
        """Marks a task or a group, or else the run itself. For a run in progress, `force` skips its teardowns."""
        await self.parts.requests.until_writable()
        if task_id is not None:
            return await self.parts.repairs.mark_task(run_id, task_id, state, map_index, only_failed, force, dry_run)
        return await self.parts.repairs.mark_run(run_id, state, force, dry_run)

    async def signal(self, run_id: int, name: str, sender: str, data: object = None, reject: bool = False) -> Receipt:
        await self.parts.requests.until_writable()
        return await self.parts.signals.send(run_id, name, sender, data, reject)

    def takes_answer_from(self, task: TaskInstance, sender: str) -> bool:
        return self.parts.signals.takes_answer_from(task, sender)

    def waiting_for_signals(self, namespace: str) -> list[TaskInstance]:
        return self.parts.signals.waiting(namespace)

    def explain(
        self, namespace: str, dag: str, run_id: int | None = None, task_id: str | None = None, map_index: int = -1
    ) -> list[str]:
        """Why it has not run. Of a run that has ended there is nothing to say."""
        lines = self.parts.explanations.explain(namespace, dag, run_id, task_id, map_index)
        is_held_up = run_id in self._registry.runs and not self.store.is_healthy  # it may have ended only in memory
        own = self.find_dag(namespace, dag) if run_id is None else None
        return [*self.parts.space.explain(own), *lines] if lines or own or is_held_up else []

    # Assets

    async def update_asset(self, namespace: str, asset: str, data: object = None, key: str | None = None) -> Update:
        """An asset has one update for each key."""
        await self.parts.requests.until_writable()
        update = await self.parts.asset_updates.take(namespace, asset, data, key)
        await self.settled()
        return update

    def awaited_assets(self, namespace: str) -> list[str]:
        return self.parts.asset_updates.awaited(namespace)

    # Backfills

    def apply_backfill(self, namespace: str, name: str, uid: str, spec: BackfillSpec) -> None:
        self.parts.backfills.apply(namespace, name, uid, spec)

    def remove_backfill(self, uid: str) -> None:
        """It makes no more runs. Those in progress go on."""
        self.parts.backfills.remove(uid)

    async def preview_backfill(self, namespace: str, spec: BackfillSpec, limit: int) -> list[tuple[RunTimes, Action]]:
        return await self.parts.backfills.preview(namespace, spec, limit)

    async def backfill_total(self, backfill: Backfill) -> int | None:
        return await self.parts.backfills.total(backfill)

    @property
    def backfills(self) -> dict[str, Backfill]:
        """By UID."""
        return self._registry.backfills

    # Variables

    async def set_variable(self, namespace: str, key: str, value: str, description: str | None = None) -> None:
        await self.parts.variables.set(namespace, key, value, description)

    async def delete_variable(self, namespace: str, key: str) -> None:
        await self.parts.variables.delete(namespace, key)
