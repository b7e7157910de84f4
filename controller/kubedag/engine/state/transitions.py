"""The only code that assigns the state of a task or a run.

Each change is checked against the tables in core.states, saved, told to the observers and marked dirty. What should
follow from it is left to the engine's loop.
"""

import heapq
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from kubedag.core.durations import idle_between
from kubedag.core.retries import with_retry
from kubedag.core.signals import MAX_NAME, waiting_for
from kubedag.core.snapshot import WHOLE
from kubedag.core.states import (
    ENDED,
    FINISHED,
    RUN_TRANSITIONS,
    TASK_TRANSITIONS,
    AutoPause,
    Cause,
    Role,
    RunState,
    TaskState,
)
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import Load
from kubedag.engine.state.orders import Hook, Stop
from kubedag.engine.state.questions import Question
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.views import Publisher
from kubedag.engine.state.wakeups import Topic, Wakeups
from kubedag.resources.task import Task

MAX_MESSAGE = 4000
_WITH_QUESTION = frozenset({TaskState.DEFERRED, TaskState.SCHEDULED, TaskState.QUEUED, TaskState.RUNNING})
_WORST_FIRST = (TaskState.FAILED, TaskState.UPSTREAM_FAILED, TaskState.SUCCESS, TaskState.SKIPPED)


class IllegalTransition(RuntimeError):
    pass


@dataclass(eq=False, repr=False)
class TaskTransitions:
    publisher: Publisher
    wakeups: Wakeups
    dirty: Dirty
    now: Callable[[], float]

    def schedule(self, task: TaskInstance) -> None:
        """Begins a new try."""
        task.ready_at, task.tries, task.false_starts = self.now(), task.tries + 1, 0
        task.not_before = task.started_at = task.ended_at = None
        self._assign(task, TaskState.SCHEDULED)
        self.dirty.task(task)

    def add_helper(
        self, run: Run, name: str, spec: Task, role: Role, map_index: int = WHOLE, hook: Hook | None = None
    ) -> TaskInstance:
        number = 1
        while (f"{name}:{number}", map_index) in run.helpers:
            number += 1
        task = TaskInstance(run, spec, f"{name}:{number}", map_index, role, hook=hook)
        run.helpers[task.key] = task
        run.busy_helpers += 1
        self.schedule(task)
        return task

    def resume(self, task: TaskInstance) -> None:
        """Goes on with the same try, after a pause between pokes or a false start."""
        task.not_before, task.ready_at = None, self.now()
        self._assign(task, TaskState.SCHEDULED, task.reason, task.message)

    def queue(self, task: TaskInstance) -> None:
        task.attempt += 1
        self._assign(task, TaskState.QUEUED, task.reason)

    def start(self, task: TaskInstance, at: float) -> None:
        task.started_at = task.started_at or at
        self._assign(task, TaskState.RUNNING, task.reason)

    def defer(self, task: TaskInstance) -> None:
        task.started_at = self.now()
        self._assign(task, TaskState.DEFERRED)

    def ask(self, task: TaskInstance, question: Question) -> None:
        """It waits for the signal that has its own name."""
        task.question, task.signal, task.false_starts = question, task.label[-MAX_NAME:], 0
        self._assign(task, TaskState.DEFERRED)
        self.show_wait(task, waiting_for(task.signal))
        self.dirty.task(task)

    def end_question(self, task: TaskInstance, answer: str | None) -> None:
        """Goes on with the same try. With no answer, its time is up."""
        assert task.question
        task.wait_on(None)
        task.question, task.ready_at = replace(task.question, answer=answer), self.now()
        self._assign(task, TaskState.SCHEDULED)
        self.dirty.task(task)

    def pause(self, task: TaskInstance, state: TaskState, reason: str, message: str, until: float | None) -> None:
        task.not_before = until
        task.false_starts = task.false_starts + 1 if state == TaskState.SCHEDULED else 0
        if state == TaskState.UP_FOR_RETRY:
            task.failures, task.ended_at = task.failures + 1, task.ended_at or self.now()
            task.retried = with_retry(task.retried, reason)
            if not task.parent.pinned.spec.follows_airflow_2:  # there a sensor's timeout counts over its retries
                task.poked_since = None
        elif state == TaskState.UP_FOR_RESCHEDULE and task.spec.traits.runs_in_airflow:
            task.poked_since = task.poked_since or task.started_at
        self._assign(task, state, reason, message)
        self.dirty.task(task)

    def finish(
        self, task: TaskInstance, state: TaskState, reason: str = "", message: str = "", cause: Cause = Cause.OWN
    ) -> None:
        """One that had stopped working before keeps that time as its end."""
        was_finished, run = task.state in FINISHED, task.parent
        task.not_before, task.ended_at = None, task.ended_at or self.now()
        if task.is_cached and cause is not Cause.OWN:
            task.is_cached, task.cache_note = False, None
        self._assign(task, state, reason, message, cause)
        if task.role is Role.PACKAGES:
            self.wakeups.wake(Topic(run.namespace, Role.PACKAGES), task.task_id)
        elif was_finished and not task.is_helper:
            run.flow = None  # its counts cannot be corrected, so it is built again
        elif run.flow and not task.is_helper:
            run.flow.finish(task.key, task.as_instance())
        self.dirty.run(run)

    def settle(self, task: TaskInstance, state: TaskState) -> None:
        """Records what the run's flow has decided."""
        task.ended_at = self.now()
        self._assign(task, state, cause=Cause.RULE)

    def reset(self, task: TaskInstance) -> None:
        task.failures, task.retried, task.poked_since = 0, (), None
        self.send_back(task)

    def send_back(self, task: TaskInstance) -> None:
        """It waits for its upstream again, with the retries that it has left."""
        task.false_starts, task.is_ahead = 0, False
        task.ready_at = task.not_before = task.started_at = task.ended_at = task.child = None
        task.skips, task.idle, task.is_past_done = (), 0, False
        task.is_cached, task.cache_note = False, None
        task.parent.flow = None
        self._assign(task, TaskState.NONE, cause=Cause.MARK)
        task.cause = Cause.OWN
        self.dirty.run(task.parent)

    def expand(self, whole: TaskInstance, instances: list[TaskInstance]) -> None:
        """Gives it new instances. If it has ended already, so have they."""
        for each in instances:
            if whole.state in FINISHED:
                each.state, each.cause, each.reason, each.message = (
                    whole.state,
                    whole.cause,
                    whole.reason,
                    whole.message,
                )
                each.ended_at = whole.ended_at
            self.publisher.save_task(each)
        whole.instances, whole.width = instances, len(instances)
        whole.unfinished = 0 if whole.state in FINISHED else len(instances)
        if whole.state == TaskState.SCHEDULED:
            self._set(whole, TaskState.NONE, "", "", Cause.OWN)
        self.publisher.save_task(whole)
        self.dirty.run(whole.parent)

    def sum_up(self, whole: TaskInstance) -> None:
        """Gives a forEach task the state that its instances come to."""
        instances = whole.instances
        whole.is_cached = not whole.unfinished and all(each.is_cached for each in instances)
        if whole.unfinished:
            if whole.state != TaskState.RUNNING:
                is_begun = any(each.state != TaskState.NONE for each in instances)
                if whole.ended_at and whole.started_at:
                    whole.idle += self.now() - whole.ended_at
                whole.started_at, whole.ended_at = whole.started_at or (self.now() if is_begun else None), None
                self._set(whole, TaskState.RUNNING if is_begun else TaskState.NONE, "", "", Cause.OWN)
            return
        worst = min(instances, key=_rank)
        spans = [(each.started_at, each.ended_at) for each in instances if each.started_at and each.ended_at]
        whole.tries = max(each.tries for each in instances)
        whole.started_at = min(spans)[0] if spans else None
        whole.ended_at = max(end for _, end in spans) if spans else whole.ended_at or self.now()
        whole.idle = idle_between(spans)
        message = worst.message and f"item {worst.map_index}: {worst.message}"
        self._set(whole, worst.state, worst.reason, message, worst.cause)

    def show_wait(self, task: TaskInstance, why: str) -> None:
        """Puts the reason for a wait where kubectl shows it."""
        if (why := why[:1000]) != task.message:
            task.message = task.parent.waits[task] = why
            self.publisher.save_task(task)
            self._update_message(task.parent)

    def _assign(
        self, task: TaskInstance, state: TaskState, reason: str = "", message: str = "", cause: Cause = Cause.OWN
    ) -> None:
        was, run = task.state, task.parent
        if (cause, was, state) not in TASK_TRANSITIONS:
            raise IllegalTransition(f"task {task.label} cannot go from {was} to {state} by the cause {cause}")
        self._set(task, state, reason, message[:MAX_MESSAGE], cause)
        more_unfinished = (was in FINISHED) - (state in FINISHED)
        if task.is_helper:
            run.busy_helpers += more_unfinished
            if state in FINISHED and task in run.cleanups:
                run.cleanups.remove(task)
                self.dirty.held_tasks(run)
        elif task.map_index >= 0:
            whole = run.tasks[task.task_id]
            whole.unfinished += more_unfinished
            whole.has_new_result = state in FINISHED and cause in (Cause.OWN, Cause.RULE)
            if whole.state != TaskState.RUNNING or not whole.unfinished:
                self.dirty.task(whole)

    def _set(self, task: TaskInstance, state: TaskState, reason: str, message: str, cause: Cause) -> None:
        was, run = task.state, task.parent
        task.state, task.reason, task.message, task.cause = state, reason, message, cause
        if state not in _WITH_QUESTION:
            task.question = None
        self.publisher.save_task(task)
        if task in run.waits:
            self._update_message(run)
        if task.map_index < 0 and not task.is_helper and (was in FINISHED or state in FINISHED):
            # A new mapping, since the writer thread may be reading the old one.
            counts = run.counts = dict(run.counts)
            if state in FINISHED:
                counts[state.value] = counts.get(state, 0) + 1
            if was in FINISHED and (left := counts.pop(was, 1) - 1):
                counts[was.value] = left
            if run.state in ENDED:  # it is being repaired, and observers hear of it when that is done
                self.publisher.save_quietly(run)
            else:
                self.publisher.tell_of_run(run)
            self.wakeups.wake(Topic(run.namespace, run.dag), task.task_id)

    def _update_message(self, run: Run) -> None:
        if run.state == RunState.RUNNING and run.message != (message := _progress_message(run)):
            run.message = message
            self.publisher.save_run(run)


@dataclass(eq=False, repr=False)
class RunTransitions:
    publisher: Publisher
    registry: Registry
    load: Load
    wakeups: Wakeups
    dirty: Dirty
    now: Callable[[], float]

    def open(self, run: Run) -> None:
        """Takes in a run that is new or was read from the store. One that is queued waits for its Dag to start it."""
        run.is_open = True
        self.registry.add_run(run)
        self.load.weigh(run)
        self._tell_parent(run)
        if run.state == RunState.QUEUED:
            heapq.heappush(run.parent.queued, run)
            if run.is_held_by_pause:
                run.message = run.parent.pause_message
            self.dirty.dag(run.parent)
            if run.pinned.spec.on_late:
                self.dirty.run(run)
        elif run.state == RunState.RUNNING and not run.backfill:
            run.parent.active.add(run)

    def start(self, run: Run) -> None:
        now = self.now()
        if not run.tasks and (latest := run.parent.runnable):
            is_new, run.pinned = latest.hash != run.version, latest
            run.dag_commit = run.parent.commit
            if is_new and (why := latest.spec.why_params_are_refused(run.conf)):
                self.request_stop(run, Stop("InvalidSpec", f"its params break the Dag's new paramsSchema: {why}"))
        self._assign(run, RunState.RUNNING, "", _progress_message(run))
        run.started_at, run.resumed_at = run.started_at or now, now
        self.add_missing_tasks(run)
        self.load.weigh(run)  # at once, since its Dag may be about to start many more
        self.load.run_started(run)
        if not run.backfill:
            run.parent.active.add(run)
        self.publisher.save_run(run)

    def add_missing_tasks(self, run: Run) -> None:
        role = Role.SYNC if run.source else Role.TASK
        for task_id, spec in run.pinned.tasks.items():
            if task_id not in run.tasks:
                attempt = run.last_attempts.get(task_id, 0)
                run.tasks[task_id] = TaskInstance(run, spec, task_id, role=role, attempt=attempt)
                self.publisher.save_quietly(run.tasks[task_id])
        recount(run)

    def request_stop(self, run: Run, stop: Stop, overrides: bool = False) -> None:
        """The first request says how the run ends. Unless a later one overrides that, it can only force it."""
        if run.state in ENDED:
            return
        if run.stop:
            stop = replace(stop if overrides else run.stop, force=run.stop.force or stop.force)
        if stop == run.stop:
            return
        run.stop, run.flow = stop, None
        self._tell_parent(run)
        self.publisher.save_quietly(run)
        self.dirty.run(run)

    def show_pause(self, run: Run) -> None:
        """Of a queued run."""
        message = run.parent.pause_message
        if run.is_held_by_pause != (run.message == message):
            run.message = message if run.is_held_by_pause else ""
            self.publisher.save_run(run)

    def show_progress(self, run: Run) -> None:
        run.message = _progress_message(run)
        self.publisher.save_run(run)

    def end(self, run: Run, state: RunState, reason: str, message: str) -> None:
        """One that had ended before keeps that time as its end."""
        if run.state not in ENDED:
            run.ended_at, run.flow, run.stop = self.now(), None, None
            run.wait_on(None)
            if run.start_timer:
                run.start_timer.cancel()
            run.parent.active.discard(run)
            self._leave_backfill(run, state)
            self._tell_parent(run)
            self.dirty.dag(run.parent)
        self._assign(run, state, reason, message)
        self.publisher.save_run(run)
        if state == RunState.SUCCESS and not run.source:
            run.parent.last_success_at = max(run.parent.last_success_at or 0, run.ended_at or 0)
            self.publisher.save_quietly(run.parent)
        self.wakeups.wake(Topic(run.namespace, run.dag))
        self.wakeups.wake(Topic(run.namespace, run=run.name))

    def count_failure(self, run: Run) -> None:
        """Towards maxConsecutiveFailedRuns. The note shares a commit with the run's end, so a crash cannot lose it."""
        dag = run.parent
        if dag.current and dag.current.spec.max_consecutive_failed_runs and not dag.is_paused:
            dag.auto_pause = AutoPause.TO_COUNT
            self.publisher.save_quietly(dag)

    def reopen(self, run: Run) -> None:
        """Lets a repaired run go on. One that had ended is queued, and is idle from `resumed_at` until it starts."""
        if run.late_at:
            run.extra = run.extra | {"requeued_at": self.now()}
        if run.state in ENDED:
            self._assign(run, RunState.QUEUED, "", "")
            run.resumed_at, run.ended_at, run.workspace_until = run.ended_at, None, None
            run.has_dag_run = False  # it may have been pruned
            run.was_closed = False
            if run.pinned.spec.on_late and not run.late_at:
                run.settle_deadline()
            self.open(run)
        elif run.stop:
            run.stop, run.resumed_at = None, self.now()
            self._tell_parent(run)
            run.message = _progress_message(run)
        self.publisher.save_run(run)
        self.dirty.run(run)

    def open_for_hooks(self, run: Run) -> None:
        """Of one that has closed. It closes again once it has nothing to do."""
        run.was_closed, run.workspace_until = True, None
        self.open(run)
        self.publisher.save_run(run)
        self.dirty.run(run)

    def close(self, run: Run) -> None:
        run.is_open = False
        self.registry.remove_run(run)
        self.load.weigh(run)
        self.publisher.save_run(run)
        run.tasks, run.helpers, run.waits = {}, {}, {}  # breaks the cycles, so that the memory is free at once
        self.dirty.history(run.parent)

    def _assign(self, run: Run, state: RunState, reason: str, message: str) -> None:
        if state not in RUN_TRANSITIONS[run.state]:
            raise IllegalTransition(f"run {run.name} cannot go from {run.state} to {state}")
        if run.state == RunState.QUEUED and run.started_at and run.resumed_at:
            run.idle += self.now() - run.resumed_at
        run.state, run.reason, run.message = state, reason, message
        self.dirty.run(run)

    def _tell_parent(self, run: Run) -> None:
        """A parent's teardowns wait for the children that are being stopped, which may use what they remove."""
        if parent := self.registry.runs.get(run.parent_run or 0):
            if run.stop:
                parent.stopping_children.add(run)
            elif run in parent.stopping_children:
                parent.stopping_children.remove(run)
                self.dirty.held_tasks(parent)

    def _leave_backfill(self, run: Run, state: RunState) -> None:
        backfill = self.registry.backfills.get(run.backfill or "")
        if backfill and run.id in backfill.active:
            backfill.active.remove(run.id)
            backfill.succeeded += state == RunState.SUCCESS
            backfill.failed += state == RunState.FAILED
            backfill.run_ended.set()
            self.publisher.save_backfill(backfill)


def recount(run: Run) -> None:
    finished = Counter(task.state.value for task in run.tasks.values() if task.state in FINISHED)
    run.counts = {"total": len(run.pinned.tasks), **finished}


def _rank(instance: TaskInstance) -> float:
    """An instance that a stop skipped has not done its work, so it counts for more than a success."""
    rank = _WORST_FIRST.index(instance.state)
    return min(rank, _WORST_FIRST.index(TaskState.SUCCESS) - 0.5) if instance.cause is Cause.STOP else rank


def _progress_message(run: Run) -> str:
    """With the oldest reason for a wait that still holds. Whatever ends a wait changes its task's message."""
    stopping = f"{run.stop.message.rstrip('.')}. It ends when its teardowns have run. " if run.stop else ""
    while run.waits:
        task, why = next(iter(run.waits.items()))
        if why and task.message == why and task.state not in FINISHED:
            return f"{stopping}{task.label}: {why}"
        del run.waits[task]
    return stopping.rstrip()
