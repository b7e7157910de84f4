"""The life of a run: created, started, its graph followed, ended, and closed once nothing of it is left."""

from collections import deque
from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING

from kubedag.core.flow import Flow, Step
from kubedag.core.names import digest, slug
from kubedag.core.states import ENDED, FAILURES, FINISHED, RunState, RunType, TaskState
from kubedag.core.timetable import RunTimes
from kubedag.engine.attempts import RESTART_GRACE
from kubedag.engine.part import Part
from kubedag.engine.state.records import Dag, Run, TaskInstance, Version
from kubedag.resources.values import Json, format_duration

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

UNREADABLE = "Unreadable"
_FAILURES_NAMED = 3


class Runs(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.open: dict[int, Run] = {}
        self.by_name: dict[tuple[str, str], Run] = {}
        self._ready: deque[TaskInstance] = deque()
        self._is_draining = False

    def create(
        self,
        dag: Dag,
        version: Version,
        run_type: RunType,
        times: RunTimes,
        *,
        name: str | None = None,
        uid: str | None = None,
        run_id: str | None = None,
        conf: Json | None = None,
        extra: Json | None = None,
    ) -> Run:
        number, now = self.services.store.new_run_id(), self.now()
        run = Run(
            dag,
            version,
            number,
            name or self.name_for(dag.name, f"{times.logical_date:%Y%m%d-%H%M}", number, now),
            run_id or f"{run_type}__{times.run_after.isoformat()}",
            run_type,
            times.logical_date,
            times.data_interval_start,
            times.data_interval_end,
            times.run_after,
            now,
            uid,
            conf=conf or {},
            extra=extra or {},
            has_dag_run=uid is not None,
        )
        run.recount()
        self.hold(run)
        self.services.save_run(run)
        return run

    def name_for(self, dag: str, middle: str, *identity: object) -> str:
        unique = digest(self.services.store.id, dag, *identity, size=21 - len(middle))
        return f"{slug(dag, 36)}-{middle}-{unique}"

    def hold(self, run: Run) -> None:
        run.is_open = True
        self.open[run.id] = run
        self.engine.room.weigh(run)
        namesake = self.by_name.get((run.namespace, run.name))
        if namesake is None or namesake.id < run.id:
            self.by_name[run.namespace, run.name] = run

    def note_dag_run(self, run_id: int) -> None:
        """From here on, even across a restart, a DagRun that is missing has been deleted."""
        if (run := self.open.get(run_id)) and not run.has_dag_run:
            run.has_dag_run = True
            self.journal.save(run)

    def start(self, run: Run) -> None:
        if not run.tasks and run.parent.runnable:
            run.pinned = run.parent.runnable
        run.state, run.started_at, run.message = RunState.RUNNING, self.now(), ""
        self.engine.room.run_started(run)
        self.add_missing_tasks(run)
        if not run.backfill:
            run.parent.active.add(run)
        self.services.save_run(run)
        self.resume(run)

    def add_missing_tasks(self, run: Run) -> None:
        for task_id, spec in run.pinned.tasks.items():
            if task_id not in run.tasks:
                run.tasks[task_id] = TaskInstance(run, spec, task_id, attempt=run.last_attempts.get(task_id, 0))
                self.journal.save(run.tasks[task_id])
        run.recount()

    def resume(self, run: Run) -> None:
        """Takes a running run up from its tasks' states: when it starts, after a restart, and after a repair."""
        run.flow = None
        self.engine.room.weigh(run)
        if run.deadline:
            run.deadline.cancel()
        if why := run.damage or run.pinned.problem:
            # Not at once: its end starts the next in the queue, and that would be a chain of calls.
            run.wait_on(self.services.timers.at(0, partial(self.stop, run, UNREADABLE, why, True)))
            return
        if (limit := run.pinned.spec.run_timeout) and run.started_at is not None:
            expire = partial(self.stop, run, "RunTimeout", f"the run took longer than {format_duration(limit)}", True)
            grace = self.engine.started_at + RESTART_GRACE if run.started_at < self.engine.started_at else 0
            run.deadline = self.services.timers.at(max(run.started_at + limit, grace), expire)
        if run.code is None or run.code.get("stale"):
            self.engine.code.pin(run)
            return
        run.flow = Flow(run.pinned.graph)
        states = {task_id: [each.state for each in task.instances or [task]] for task_id, task in run.tasks.items()}
        skips = {task_id for task in run.instances() for task_id in task.noted("skips") or ()}
        step = run.flow.resume(states, skips)
        self._ready += [task for task in run.instances() if task.is_idle]
        self._follow(run, step)

    def task_finished(self, task: TaskInstance, skips: Collection[str]) -> None:
        run = task.parent
        if run.flow:
            self._follow(run, run.flow.finish(task.task_id, task.state, skips))

    def count(self, task: TaskInstance, was: TaskState = TaskState.NONE) -> None:
        """A whole task has reached a finished state."""
        run = task.parent
        counts = run.counts | {task.state.value: run.counts.get(task.state, 0) + 1}
        if was in FINISHED:
            counts[was] -= 1
        run.counts = {state: count for state, count in counts.items() if count}
        run.message = _first_wait(run)
        self.services.tell_of_run(run)
        self.services.wake(run.namespace, run.dag, task.task_id)

    def show_wait(self, task: TaskInstance, why: str) -> None:
        """Puts the reason for a wait where kubectl shows it."""
        task.message = why[:1000]
        self.services.save_task(task)
        run = task.parent
        run.waits[task] = task.message
        if run.state == RunState.RUNNING and run.message != (message := _first_wait(run)):
            run.message = message
            self.services.save_run(run)

    def stop(
        self, run: Run, reason: str, message: str, run_hooks: bool = False, state: RunState = RunState.FAILED
    ) -> None:
        """Ends a run early. Tasks that had started take its state, and the others are skipped."""
        if run.state in ENDED:
            return
        run.flow = None
        self.add_missing_tasks(run)
        self.engine.code.give_up(run)
        for task in run.instances():
            if task.state not in FINISHED:
                is_untouched = task.state in (TaskState.NONE, TaskState.SCHEDULED) and not task.failures
                ending = TaskState.SKIPPED if is_untouched else TaskState(state.value)
                self.engine.tasks.halt(task, reason)
                self.engine.tasks.finish(task, ending, reason, message, has_effects=False)
        self._end(run, state, reason, message, run_hooks)

    def close_if_done(self, run: Run) -> None:
        """One that ends before the engine has started is closed then."""
        is_done = run.state in ENDED and not run.busy_helpers and not run.attempts
        if is_done and self.services.is_started and not run.closing:
            run.closing = self.services.spawn(self._close(run))

    def _follow(self, run: Run, step: Step) -> None:
        now = self.now()
        for task_id, state in step.settled:
            task = run.tasks[task_id]
            was, task.state, task.ended_at = task.state, state, now
            self.services.save_task(task)
            self.count(task, was)
        for task_id in step.ready:
            self.engine.tasks.schedule(run.tasks[task_id])
            self._ready.append(run.tasks[task_id])
        if run.flow and (verdict := run.flow.verdict):
            self._end(run, verdict, "Succeeded" if verdict == RunState.SUCCESS else "TaskFailed", _failures(run), True)
        if self._is_draining:  # a chain of empty tasks would otherwise be a chain of calls
            return
        self._is_draining = True
        try:
            while self._ready:
                self.engine.tasks.advance(self._ready.popleft())
        finally:
            self._is_draining = False

    def _end(self, run: Run, state: RunState, reason: str, message: str, run_hooks: bool) -> None:
        run.state, run.reason, run.message, run.ended_at, run.flow = state, reason, message, self.now(), None
        run.wait_on(None)
        if run.deadline:
            run.deadline.cancel()
        run.parent.active.discard(run)
        self.services.save_run(run)
        self.journal.hurry()
        if run_hooks:
            self.engine.hooks.after_run(run)
        self.engine.backfills.run_ended(run)
        self.services.wake(run.namespace, run.dag)
        self.services.wake(run.namespace, run_topic(run.name))
        self.close_if_done(run)
        self.engine.scheduler.poke(run.parent)

    async def _close(self, run: Run) -> None:
        await self.journal.committed()
        try:
            await self.services.runtime.close_run(run.ref, run.pinned.spec.workspace, run.state == RunState.SUCCESS)
        finally:
            if self.services.is_started:
                self.let_go(run)
                self.services.save_run(run)
                self.engine.retention.notice(run.parent)
                if not self.open:
                    self.journal.hurry()

    def let_go(self, run: Run) -> None:
        run.is_open = False
        del self.open[run.id]
        self.engine.room.weigh(run)
        if self.by_name.get((run.namespace, run.name)) is run:
            del self.by_name[run.namespace, run.name]
        run.tasks, run.helpers, run.waits = {}, {}, {}  # breaks the cycles, so that the memory is free at once


def run_topic(name: str) -> str:
    """To wait for in place of its Dag, so that each of many children wakes only its own parent."""
    return f"run:{name}"


def _first_wait(run: Run) -> str:
    """The oldest reason that still holds. Whatever ends a wait changes its task's message."""
    while run.waits:
        task, why = next(iter(run.waits.items()))
        if why and task.message == why and task.state not in FINISHED:
            return f"{task.label}: {why}"
        del run.waits[task]
    return ""


def _failures(run: Run) -> str:
    if not run.counts.keys() & FAILURES:
        return ""
    failed = [task for task in run.instances() if task.state == TaskState.FAILED]
    named = [f"{task.label}: {task.reason}: {task.message[:300]}".rstrip(": ") for task in failed[:_FAILURES_NAMED]]
    heading = f"{len(failed)} task{'' if len(failed) == 1 else 's'} failed"
    return f"{heading}. {'; '.join(named)}"
