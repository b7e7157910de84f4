"""What every part of the engine shares: the store, the clock, the runtime, and the way changes are told."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from kubedag.core.states import RunState, RunType
from kubedag.engine.ports.observer import DagView, Mirror, Observer, RunView, TaskView
from kubedag.engine.ports.runtime import RunRef, Runtime
from kubedag.engine.settings import Settings
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.engine.timers import Timers
from kubedag.store.journal import Journal
from kubedag.store.store import Store
from kubedag.templates.renderer import Renderer

T = TypeVar("T")

logger = logging.getLogger(__name__)

_READS_AT_ONCE = 2  # for one namespace: half of the engine's readers


class Services:
    def __init__(self, store: Store, runtime: Runtime, settings: Settings, observers: Sequence[Observer]) -> None:
        self.store = store
        self.runtime = runtime
        self.settings = settings
        self.observers = list(observers)
        self.journal = Journal(store)
        self.timers = Timers(settings.clock)
        self.now = settings.clock
        self.renderer = Renderer()
        self.is_started = False
        self._coroutines: set[asyncio.Task[Any]] = set()
        self._changes: dict[tuple[str, str], dict[str | None, asyncio.Event]] = {}
        self._reads: defaultdict[str, asyncio.Semaphore] = defaultdict(partial(asyncio.Semaphore, _READS_AT_ONCE))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._coroutines.add(task)
        task.add_done_callback(self._reap)
        return task

    async def stop_coroutines(self) -> None:
        self.is_started = False
        self.timers.close()
        while self._coroutines:
            for task in self._coroutines:
                task.cancel()
            await asyncio.wait(self._coroutines)

    async def ask(self, query: Callable[[Connection], T]) -> T:
        """Reads the store, with every change so far in it."""
        await self.journal.committed()
        return await self.store.ask(query)

    async def ask_for(self, namespace: str, query: Callable[[Connection], T]) -> T:
        """As `ask`, for what tasks may want in any number: those of one namespace queue among themselves."""
        await self.journal.committed()
        return await self.read_for(namespace, query)

    async def read_for(self, namespace: str, query: Callable[[Connection], T]) -> T:
        """The same, of only what has been committed."""
        async with self._reads[namespace]:
            return await self.store.ask(query)

    async def until(self, namespace: str, dag: str, task_id: str | None, query: Callable[[Connection], T | None]) -> T:
        """Asks again each time that task, or a run of that Dag, ends, until there is an answer."""
        while True:
            changed = self.next_change(namespace, dag, task_id)
            if (answer := await self.ask_for(namespace, query)) is not None:
                return answer
            await changed.wait()

    def next_change(self, namespace: str, dag: str, task_id: str | None = None) -> asyncio.Event:
        return self._changes.setdefault((namespace, dag), {}).setdefault(task_id, asyncio.Event())

    def wake(self, namespace: str, dag: str, task_id: str | None = None) -> None:
        if waiting := self._changes.get((namespace, dag)):
            for key in [task_id] if task_id else list(waiting):
                if event := waiting.pop(key, None):
                    event.set()
            if not waiting:
                del self._changes[namespace, dag]

    def save_dag(self, dag: Dag) -> None:
        self.journal.save(dag)
        last = dag.last_times
        view = DagView(
            dag.namespace,
            dag.name,
            dag.version,
            dag.is_paused,
            dag.problem_reason,
            dag.problem,
            dag.next_run_at,
            dag.stale_mirror or Mirror(self.store.id, last.logical_date if last else None),
            dag.current.spec.history.dag_runs if dag.current else 10,
        )
        self.tell("dag_changed" if dag.is_present else "dag_removed", view)

    def save_run(self, run: Run) -> None:
        self.journal.save(run)
        self.tell_of_run(run)

    def tell_of_run(self, run: Run) -> None:
        self.tell("sync_changed" if run.ref.source else "run_changed", run_view(run))

    def save_task(self, task: TaskInstance) -> None:
        self.journal.save(task)
        if self.observers and not task.parent.ref.source:
            view = TaskView(
                task.parent.ref,
                task.task_id,
                task.map_index,
                task.state,
                task.reason,
                task.message,
                task.tries,
                task.started_at,
                task.ended_at,
            )
            self.tell("task_changed", view)

    def tell(self, method: str, view: object) -> None:
        for observer in self.observers:
            if getattr(type(observer), method) is not getattr(Observer, method):
                self.journal.after_commit(partial(getattr(observer, method), view))

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._coroutines.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A part of the engine failed", exc_info=error)


def run_view(run: Any) -> RunView:
    """Of a run in memory or of its row."""
    return RunView(
        RunRef(run.id, run.namespace, run.dag, run.name),
        run.uid,
        run.run_id,
        RunType(run.run_type),
        run.version,
        run.logical_date,
        run.run_after,
        run.conf,
        RunState(run.state),
        run.reason,
        run.message,
        run.counts,
        run.is_open,
        run.started_at,
        run.ended_at,
        run.has_dag_run,
    )
