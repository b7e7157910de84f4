"""Sets going what a task's state calls for. Whatever it does, a restart can take up from the saved state."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from kubedag.core.states import FINISHED, TaskState
from kubedag.engine.attempts.cache.results import Cache
from kubedag.engine.attempts.dispatch import Dispatcher
from kubedag.engine.attempts.errors import failure_from
from kubedag.engine.runs.code import CodePins
from kubedag.engine.runs.conclusions import Conclusions
from kubedag.engine.runs.expansion import Expansion
from kubedag.engine.runs.halting import Halting
from kubedag.engine.runs.objects import Objects
from kubedag.engine.runs.outlets import Outlets
from kubedag.engine.runs.packages import Packages
from kubedag.engine.runs.past import Past
from kubedag.engine.runs.waits import Waits
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import TaskTransitions
from kubedag.store import deletions
from kubedag.store.journal import Journal


@dataclass(eq=False, repr=False)
class TaskReconciler:
    journal: Journal
    registry: Registry
    transitions: TaskTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    dispatcher: Dispatcher
    halting: Halting
    expansion: Expansion
    waits: Waits
    past: Past
    objects: Objects
    outlets: Outlets
    packages: Packages
    cache: Cache
    code: CodePins
    conclusions: Conclusions

    def reconcile(self, task: TaskInstance) -> None:
        if task.instances:
            self._sum_up(task)
        elif outcome := task.outcome:
            task.outcome = None
            self.conclusions.conclude(task, outcome)
        elif task.is_idle and self.registry.is_started and (task.parent.flow or task.is_helper):
            self._advance(task)

    def _advance(self, task: TaskInstance) -> None:
        if task.not_before is not None:
            if task.not_before > self.timers.now():
                task.wait_on(self.timers.at(task.not_before, partial(self._wake, task)))
                return
            if task.is_ahead:
                self._send_back(task)
                return
            self._end_pause(task)
        if task.state == TaskState.DEFERRED and task.question:
            if until := task.question.until:
                task.wait_on(self.timers.at(until, partial(self.transitions.end_question, task, None)))
        elif task.state == TaskState.DEFERRED:
            self._work_on(task, self._wait)
        elif not self._is_held(task):
            self._begin(task)

    def _end_pause(self, task: TaskInstance) -> None:
        if task.state == TaskState.UP_FOR_RETRY:
            deletions.delete_xcoms(self.journal, task.run, task.task_id, [task.map_index])
            self.transitions.schedule(task)
        else:
            self.transitions.resume(task)

    def _send_back(self, task: TaskInstance) -> None:
        self.halting.halt(task, "Cleared")
        deletions.delete_xcoms(self.journal, task.run, task.task_id, [task.map_index])
        self.transitions.send_back(task)

    def _is_held(self, task: TaskInstance) -> bool:
        """Whatever holds it brings it back here."""
        run = task.parent
        if run.is_held_by_pause and not task.is_helper:
            self.transitions.show_wait(task, run.parent.pause_message)
            run.held[task] = None
            return True
        if self.code.holds_back(task):
            run.held[task] = None
            self.dirty.run(run)
            return True
        if task.spec.waits_for_past and not task.has_started:
            whole = run.tasks[task.task_id]
            if not whole.is_past_done:
                if whole.pending is None:
                    self._work_on(whole, self._wait_for_past)
                return True
        # A teardown must not take away what a stopped task still uses, nor a setup race a stopped teardown.
        if (task.spec.role and run.is_winding_down) or (run.cleanups and self.objects.may_overlap(task)):
            run.held[task] = None
            return True
        return task.key in run.executing or (task in run.cleanups and self.objects.holds_back(task))

    def _begin(self, task: TaskInstance) -> None:
        traits = task.spec.traits
        if task.map_index < 0 and task.spec.for_each is not None:
            self._work_on(task, self.expansion.expand)
        elif task.spec.has_packages and task.packages is None:
            self._work_on(task, self.packages.provide)
        elif task.spec.cache and traits.has_pod and task.watch is None:
            self._work_on(task, self.cache.look_up)
        elif traits.has_pod:
            self.dispatcher.request(task)
        elif traits.waits:
            self.transitions.defer(task)
            self._work_on(task, self._wait)
        else:
            task.started_at = self.timers.now()
            self.conclusions.finish(task, TaskState.SUCCESS)

    def _sum_up(self, whole: TaskInstance) -> None:
        self.transitions.sum_up(whole)
        if whole.state in FINISHED and whole.has_new_result:
            whole.has_new_result = False
            self.outlets.after_task(whole)

    async def _wait(self, task: TaskInstance) -> None:
        task.outcome = await self.waits.run(task)

    async def _wait_for_past(self, whole: TaskInstance) -> None:
        await self.past.wait(whole)
        whole.is_past_done = True
        for task in whole.instances:
            self.dirty.task(task)

    def _work_on(self, task: TaskInstance, work: Callable[[TaskInstance], Coroutine[Any, Any, None]]) -> None:
        async def guarded() -> None:
            try:
                await work(task)
            except Exception as error:
                if task.instances:
                    raise
                task.outcome = failure_from(error)
            self._wake(task)

        task.wait_on(self.background.spawn(guarded(), task.parent))

    def _wake(self, task: TaskInstance) -> None:
        task.pending = None
        self.dirty.task(task)
