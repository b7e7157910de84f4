"""Moves a task instance from one state to the next. Whatever it does, a restart can take up from the saved state."""

import logging
from collections.abc import Callable, Collection, Coroutine
from functools import partial
from typing import Any

from kubedag.core.states import FINISHED, TaskState
from kubedag.engine.consequences import Consequence, consequence_of
from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import Outcome, Refused, Verdict
from kubedag.engine.state.records import TaskInstance
from kubedag.store import tables, xcoms
from kubedag.templates.renderer import TemplateError

logger = logging.getLogger(__name__)

MAX_MESSAGE = 4000
_SUMMARY_ORDER = (TaskState.FAILED, TaskState.UPSTREAM_FAILED, TaskState.SUCCESS, TaskState.SKIPPED)


class Tasks(Part):
    def schedule(self, task: TaskInstance) -> None:
        """Begins a new try."""
        task.state, task.ready_at, task.tries = TaskState.SCHEDULED, self.now(), task.tries + 1
        task.reason = task.message = ""
        task.not_before = task.started_at = task.ended_at = None
        task.false_starts = 0
        self.services.save_task(task)

    def advance(self, task: TaskInstance) -> None:
        """Sets going what the task's state calls for."""
        if not task.is_idle:
            return
        if task.not_before is not None:
            task.wait_on(self.services.timers.at(task.not_before, partial(self._pause_over, task)))
        elif task.state == TaskState.DEFERRED:
            self._work_on(task, self.engine.podless.run)
        elif task.state == TaskState.SCHEDULED:
            is_first = task.map_index < 0 and not task.failures and task.started_at is None
            if is_first and (task.spec.depends_on_past or task.spec.for_each is not None):
                self._work_on(task, self._prepare)
            else:
                self._begin(task)

    def conclude(self, task: TaskInstance, outcome: Outcome) -> None:
        """The task's current attempt has ended."""
        try:
            result = consequence_of(task, outcome, self.now())
        except Exception as error:  # no result may leave its task running for ever
            result = consequence_of(task, failure_from(error), self.now())
        if result.state in FINISHED or result.state == TaskState.UP_FOR_RETRY:
            self._keep_xcoms(task, outcome)
        if result.state in FINISHED:
            if result.skips:
                task.note(skips=sorted(result.skips))
            task.failures += result.state == TaskState.FAILED
            self.finish(task, result.state, result.reason, result.message, result.skips, outcome.ended_cleanly)
        else:
            self._pause(task, result, outcome)

    def finish(
        self,
        task: TaskInstance,
        state: TaskState,
        reason: str = "",
        message: str = "",
        skips: Collection[str] = (),
        ended_cleanly: bool = False,
        has_effects: bool = True,
    ) -> None:
        run = task.parent
        task.wait_on(None)
        task.state, task.reason, task.message = state, reason, message[:MAX_MESSAGE]
        task.not_before, task.ended_at = None, self.now()
        self.services.save_task(task)
        if task.is_helper:
            self.engine.hooks.finished(task)
            return
        if has_effects:
            self.engine.hooks.after_task(task, ended_cleanly)
        whole = run.tasks[task.task_id]
        if whole is not task:
            whole.unfinished -= 1
            if not whole.unfinished:
                self.sum_up(whole)
        if whole.state in FINISHED:
            self.engine.runs.count(whole)
            if has_effects and whole.state == TaskState.SUCCESS and whole.spec.outlets:
                self.engine.scheduler.assets_updated(run.namespace, whole.spec.outlets)
        self.engine.runs.task_finished(task, skips)

    def sum_up(self, whole: TaskInstance) -> None:
        """Gives a forEach task the state that its instances come to."""
        instances = whole.instances or []
        whole.unfinished = sum(each.state not in FINISHED for each in instances)
        whole.tries = max(each.tries for each in instances)
        whole.state, whole.reason, whole.message, whole.ended_at = TaskState.RUNNING, "", "", None
        if not whole.unfinished:
            worst = min(instances, key=lambda each: _SUMMARY_ORDER.index(each.state))
            whole.state, whole.reason, whole.ended_at = worst.state, worst.reason, self.now()
            whole.message = worst.message and f"item {worst.map_index}: {worst.message}"
        self.services.save_task(whole)

    def halt(self, task: TaskInstance, reason: str) -> None:
        """Drops whatever is under way. The outcome of a running attempt will no longer count."""
        task.wait_on(None)
        if task.claim:
            self.engine.attempts.withdraw(task)
        if attempt := task.parent.executing.get(task.key):
            attempt.stop(reason)

    def _begin(self, task: TaskInstance) -> None:
        task.wait_on(None)
        if task.kind == "empty":
            task.started_at = self.now()
            self.finish(task, TaskState.SUCCESS)
        elif task.kind in ("wait", "trigger"):
            task.state, task.started_at = TaskState.DEFERRED, self.now()
            self.services.save_task(task)
            self.advance(task)
        else:
            self.engine.attempts.request(task)

    async def _prepare(self, task: TaskInstance) -> None:
        if task.spec.depends_on_past:
            await self.engine.podless.wait_for_past(task)
        if task.spec.for_each is None:
            self._begin(task)
        else:
            await self.engine.expansion.expand(task)

    def _work_on(self, task: TaskInstance, work: Callable[[TaskInstance], Coroutine[Any, Any, None]]) -> None:
        async def guarded() -> None:
            try:
                await work(task)
            except Exception as error:
                outcome = failure_from(error)
                if task.state == TaskState.DEFERRED:
                    self.conclude(task, outcome)
                else:
                    self.finish(task, TaskState.FAILED, outcome.reason, outcome.message)

        task.wait_on(self.services.spawn(guarded()))

    def _pause(self, task: TaskInstance, result: Consequence, outcome: Outcome) -> None:
        task.state, task.reason, task.message = result.state, result.reason, result.message[:MAX_MESSAGE]
        task.not_before = result.not_before
        task.wait_on(None)
        task.false_starts = task.false_starts + 1 if result.state == TaskState.SCHEDULED else 0
        if result.state == TaskState.UP_FOR_RETRY:
            task.failures += 1
            task.ended_at = self.now()
            self.engine.hooks.after_task(task, outcome.ended_cleanly)
        self.services.save_task(task)
        self.advance(task)

    def _pause_over(self, task: TaskInstance) -> None:
        if task.state == TaskState.UP_FOR_RETRY:
            if task.noted("has_xcoms"):
                key = {"run": task.run, "task_id": task.task_id, "map_index": task.map_index}
                self.journal.execute(xcoms.DELETE_OF_INSTANCE, key)
            self.schedule(task)
        else:
            task.state, task.not_before, task.ready_at = TaskState.SCHEDULED, None, self.now()
            self.services.save_task(task)
        self._begin(task)

    def _keep_xcoms(self, task: TaskInstance, outcome: Outcome) -> None:
        for key, value in outcome.xcoms.items():
            row = {"run": task.run, "task_id": task.task_id, "key": key, "map_index": task.map_index, "value": value}
            self.journal.put(tables.xcoms, row)
        if outcome.xcoms and task.failures < task.spec.retries:
            task.note(has_xcoms=True)


def failure_from(error: Exception) -> Outcome:
    """Whatever goes wrong around one task fails that task, and nothing else."""
    if isinstance(error, Refused):
        return Outcome(Verdict.FAILED, error.reason, str(error))
    if isinstance(error, TemplateError):
        return Outcome(Verdict.FAILED, "TemplateError", str(error))
    logger.error("Running a task failed unexpectedly", exc_info=error)
    return Outcome(Verdict.FAILED, "InternalError", f"{type(error).__name__}: {error}")
