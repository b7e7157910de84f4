"""What people do to a run by hand: cancel it, clear tasks so that they run again, and mark them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from typing import TYPE_CHECKING

from sqlalchemy import delete, func, select

from kubedag.core.states import ENDED, FAILURES, FINISHED, RunState, TaskState
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.part import Part
from kubedag.engine.runs import UNREADABLE
from kubedag.engine.state.records import Run, TaskInstance, Version
from kubedag.store import tables, xcoms

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

_MARKS = (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED)


class Repairs(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.history_lock = asyncio.Lock()  # keeps retention away from a run that is being opened again

    async def cancel(self, run_id: int, reason: str = "Cancelled", message: str = "the run was cancelled") -> None:
        if run := self.engine.runs.open.get(run_id):
            self.engine.runs.stop(run, reason, message)
            await self.journal.committed()

    async def clear(
        self,
        run_id: int,
        task_ids: Collection[str] | None,
        downstream: bool = False,
        only_failed: bool = False,
        latest: bool = False,
        dry_run: bool = False,
        map_index: int | None = None,
    ) -> list[str]:
        """Returns the ids of the tasks that will run again."""
        async with self.opened(run_id) as run:
            version = self.engine.catalog.runnable(run.namespace, run.dag)[1] if latest else run.pinned
            _check_can_run(run, version)
            chosen = _choose(run, version, task_ids, downstream, only_failed, map_index)
            if chosen and not dry_run:
                if run.state in ENDED:
                    run.backfill = None
                self.redo(run, version, chosen, refresh_code=latest)
        await self.journal.committed()
        return list(chosen)

    async def mark(self, run_id: int, task_id: str | None, state: str, map_index: int | None = None) -> None:
        if state not in (_MARKS if task_id else ENDED):
            raise Conflict("BadState", f"the state must be {' or '.join(_MARKS if task_id else sorted(ENDED))}")
        async with self.opened(run_id) as run:
            if task_id is not None:
                self._mark_task(run, task_id, TaskState(state), map_index)
            elif run.state not in ENDED:
                self.engine.runs.stop(run, "Marked", f"marked as {state}", state=RunState(state))
            else:
                run.state, run.reason, run.message = RunState(state), "Marked", f"marked as {state}"
                self.services.save_run(run)
                self.services.wake(run.namespace, run.dag)
        await self.journal.committed()

    @contextlib.asynccontextmanager
    async def opened(self, run_id: int) -> AsyncIterator[Run]:
        """The run in memory, whether it is open or not. The caller must not await while it has it."""
        async with self.history_lock:
            run = self.engine.runs.open.get(run_id)
            if run:
                await self._recall_attempts(run)
            if run and run.closing:
                await asyncio.wait([run.closing])
            if run is None or not run.is_open:
                loaded = await self.engine.restore.load_runs(tables.runs.c.id == run_id)
                if not loaded:
                    raise NotFound(f"there is no run {run_id}")
                run = loaded[0]
                run.attempts.clear()
                await self._recall_attempts(run)
            yield run

    def redo(self, run: Run, version: Version, chosen: dict[str, list[int] | None], refresh_code: bool) -> None:
        """Clears whole tasks (None), or some of their instances."""
        if version is not run.pinned:
            self._repin(run, version)
        if refresh_code and run.code is not None:
            run.code = run.code | {"stale": True}
        self.engine.runs.add_missing_tasks(run)
        for task_id, indexes in chosen.items():
            whole = run.tasks[task_id]
            if indexes is None or whole.instances is None:
                self._reset_whole(whole)
                continue
            for index in indexes:
                task = whole.instances[index]
                self._reset(task)
                self.journal.execute(xcoms.DELETE_OF_INSTANCE, {"run": run.id, "task_id": task_id, "map_index": index})
                self.engine.tasks.schedule(task)
            self.engine.tasks.sum_up(whole)
        self._carry_on(run)

    async def _recall_attempts(self, run: Run) -> None:
        """A task that one version dropped and a later one brings back must not use an attempt number again."""
        attempts = tables.attempts.c
        query = select(attempts.task_id, func.max(attempts.number)).where(attempts.run == run.id)
        run.last_attempts = dict(
            await self.services.ask(lambda sql: sql.execute(query.group_by(attempts.task_id)).all())
        )

    def _mark_task(self, run: Run, task_id: str, state: TaskState, map_index: int | None) -> None:
        _check_can_run(run, run.pinned)
        chosen = _choose(run, run.pinned, [task_id], False, False, map_index)
        self.engine.runs.add_missing_tasks(run)
        whole, indexes = run.tasks[task_id], chosen[task_id]
        instances = whole.instances or [whole]
        for task in instances if indexes is None else [instances[index] for index in indexes]:
            self.engine.tasks.halt(task, "Marked")
            task.state, task.reason, task.message = state, "Marked", f"marked as {state}"
            task.not_before, task.ended_at = None, self.now()
            self.services.save_task(task)
        if whole.instances:
            self.engine.tasks.sum_up(whole)
        if state != TaskState.FAILED:  # what its failure held back gets another chance
            for below in run.pinned.graph.descendants([task_id]):
                if run.tasks[below].state == TaskState.UPSTREAM_FAILED:
                    self._reset_whole(run.tasks[below])
        self.services.wake(run.namespace, run.dag, task_id)
        self._carry_on(run)

    def _carry_on(self, run: Run) -> None:
        run.recount()
        if run.state in ENDED:
            run.state, run.reason, run.message = RunState.QUEUED, "", ""
            run.started_at = run.ended_at = None
            run.has_dag_run = False  # it may have been pruned
            self.engine.runs.hold(run)
            self.services.save_run(run)
            self.engine.scheduler.admit(run)
            return
        self.services.save_run(run)
        if run.state == RunState.RUNNING:
            self.engine.runs.resume(run)

    def _repin(self, run: Run, version: Version) -> None:
        run.pinned = version
        for task_id, whole in list(run.tasks.items()):
            spec = version.tasks.get(task_id)
            # What is under way cannot turn into another kind of task.
            is_other = spec is None or (spec.kind, spec.for_each is None) != (whole.kind, whole.spec.for_each is None)
            if spec is None or (is_other and whole.state not in FINISHED):
                self._reset_whole(whole)
            if spec is None:
                del run.tasks[task_id]
                self.journal.forget(whole)
                self.journal.execute(delete(tables.tasks).filter_by(run=run.id, task_id=task_id))
                continue
            for task in [whole, *(whole.instances or ())]:
                task.spec = spec

    def _reset_whole(self, whole: TaskInstance) -> None:
        if whole.state == TaskState.NONE and not whole.attempt:
            return
        key = {"run": whole.run, "task_id": whole.task_id}
        for task in whole.instances or ():
            self.engine.tasks.halt(task, "Cleared")
            self.journal.forget(task)
            whole.attempt, whole.tries = max(whole.attempt, task.attempt), max(whole.tries, task.tries)
        if whole.instances:
            self.journal.execute(delete(tables.tasks).filter_by(**key).where(tables.tasks.c.map_index >= 0))
        whole.instances = whole.width = None
        self._reset(whole)
        self.journal.execute(xcoms.DELETE_OF_TASK, key)

    def _reset(self, task: TaskInstance) -> None:
        self.engine.tasks.halt(task, "Cleared")
        task.state, task.reason, task.message = TaskState.NONE, "", ""
        task.failures = task.false_starts = 0
        task.ready_at = task.not_before = task.started_at = task.ended_at = None
        task.detail = {"context": context} if (context := task.noted("context")) else None
        self.services.save_task(task)


def _check_can_run(run: Run, version: Version) -> None:
    if run.damage:
        raise Conflict(UNREADABLE, f"run {run.name} cannot run again, since {run.damage}. Trigger a new one")
    if version.problem:
        raise Conflict(UNREADABLE, f"{version.problem}. Clear the run with the latest version")


def _choose(
    run: Run,
    version: Version,
    task_ids: Collection[str] | None,
    downstream: bool,
    only_failed: bool,
    map_index: int | None,
) -> dict[str, list[int] | None]:
    named = set(version.tasks if task_ids is None else task_ids)
    if unknown := sorted(named - version.tasks.keys()):
        raise NotFound(f'run {run.name} has no task "{unknown[0]}"')
    chosen: dict[str, list[int] | None] = {}
    for task_id in named | (version.graph.descendants(named) if downstream else set()):
        whole = run.tasks.get(task_id)
        if task_id in named and map_index is not None and map_index >= 0:
            if run.instance(task_id, map_index) is None:
                raise NotFound(f'task "{task_id}" has no instance {map_index}')
            chosen[task_id] = [map_index]
        elif not only_failed or (whole and whole.state in FAILURES and not whole.instances):
            chosen[task_id] = None
        elif whole and (failed := [each.map_index for each in whole.instances or () if each.state in FAILURES]):
            chosen[task_id] = failed
    if downstream:  # what follows a task that runs again, whatever its state
        chosen |= dict.fromkeys(version.graph.descendants(chosen))
    return {task_id: chosen[task_id] for task_id in version.graph.order if task_id in chosen}
