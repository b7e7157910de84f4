"""Takes a task from the outcome of a try or a poke to its next state, and saves what that leaves, in one commit."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import ValidationError

from kubedag.core.states import FINISHED, Role, TaskState
from kubedag.engine.attempts.cache.results import Cache
from kubedag.engine.files.task_files import judged_by_files, remark_on
from kubedag.engine.ports.runtime import Outcome, Verdict
from kubedag.engine.runs.fail_fast import FailFast
from kubedag.engine.runs.halting import Halting
from kubedag.engine.runs.hooks import Hooks
from kubedag.engine.runs.objects import Objects
from kubedag.engine.runs.outlets import Outlets, Reported, take_report
from kubedag.engine.runs.packages import Packages
from kubedag.engine.runs.retry_policy import NextStep, next_step
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import MAX_LOAD, Load, load_of_skips
from kubedag.engine.state.questions import Question
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import TaskTransitions
from kubedag.protocol.outlets import EVENTS_KEY
from kubedag.protocol.questions import QUESTION_KEY
from kubedag.store import deletions, tables
from kubedag.store.journal import Journal


@dataclass(eq=False, repr=False)
class Conclusions:
    journal: Journal
    load: Load
    transitions: TaskTransitions
    dirty: Dirty
    timers: Timers
    halting: Halting
    hooks: Hooks
    objects: Objects
    outlets: Outlets
    packages: Packages
    cache: Cache
    fail_fast: FailFast

    def conclude(self, task: TaskInstance, outcome: Outcome) -> None:
        """The task's current try or poke has ended, in a pod or without one."""
        could_not_begin = _could_not_begin(task)
        watch, task.watch, task.packages = task.watch, None, None
        if task.role is Role.PACKAGES:
            outcome = self.packages.conclude(task, outcome)
        if could_not_begin:
            self.finish(task, TaskState.FAILED, outcome.reason, outcome.message)
            return
        if outcome.verdict == Verdict.NOT_YET and task.spec.traits.runs_in_airflow and QUESTION_KEY in outcome.xcoms:
            try:
                self._ask(task, outcome)
                return
            except ValueError as error:
                why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                outcome = Outcome(Verdict.FAILED, "BadQuestion", f"its question cannot be kept: {why}")
        outcome, reported = judged_by_files(task, outcome), None
        if task.spec.outlets and EVENTS_KEY in outcome.xcoms:
            outcome, reported = take_report(outcome)
        step = self._next_step(task, outcome)
        if task.is_cached and step.state != TaskState.SUCCESS:
            self._run_after_all(task)
            return
        if step.state == TaskState.SUCCESS:
            self.cache.keep(task, watch, outcome)
            step = self._keep_outputs(task, outcome, step)
        self.objects.after_attempt(task, step)
        self._take(task, outcome, step, reported)

    def finish(
        self,
        task: TaskInstance,
        state: TaskState,
        reason: str = "",
        message: str = "",
        ended_cleanly: bool = False,
        reported: Reported | None = None,
    ) -> None:
        if task.child:
            self.halting.stop_child(task, f"ended as {state}")
        self.transitions.finish(task, state, reason, message)
        self.hooks.after_task(task, ended_cleanly)
        self.outlets.after_task(task, reported)
        if state == TaskState.FAILED:
            self.fail_fast.after_failure(task)

    def _ask(self, task: TaskInstance, outcome: Outcome) -> None:
        if task.is_helper:
            raise ValueError("a hook cannot wait for an answer. Ask in a task")
        xcoms = dict(outcome.xcoms)
        question = Question.of(xcoms.pop(QUESTION_KEY), outcome.again_at)
        if not self.load.grow(task.parent, len(question.text) >> 10):
            raise ValueError(f"it would take the run past its limit of {MAX_LOAD:,} tasks")
        if task.signal:  # the answer to an earlier question
            deletions.delete_signals(self.journal, task.run, task.signal)
        self._keep_xcoms(task, xcoms)
        self.transitions.ask(task, question)

    def _keep_xcoms(self, task: TaskInstance, xcoms: Mapping[str, bytes]) -> None:
        for key, value in xcoms.items():
            self.journal.put(tables.xcoms, _row_of(task) | {"key": key, "value": value})

    def _next_step(self, task: TaskInstance, outcome: Outcome) -> NextStep:
        step = next_step(task, outcome, self.timers.now())
        if (more := load_of_skips(len(step.skips))) and not self.load.grow(task.parent, more):
            message = (
                f"the tasks that it skips would take the run past its limit of {MAX_LOAD:,} tasks. Batch its items"
            )
            return NextStep(TaskState.FAILED, "BadBranch", message)
        return step

    def _run_after_all(self, task: TaskInstance) -> None:
        """Its cached result no longer serves: as a branch, it names a task that has gone since."""
        task.is_cached, task.skips_cache, task.started_at = False, True, None
        self.dirty.task(task)

    def _keep_outputs(self, task: TaskInstance, outcome: Outcome, step: NextStep) -> NextStep:
        if not outcome.outputs:
            return step
        self.journal.put(tables.outputs, _row_of(task) | {"digest": outcome.outputs})
        return replace(step, message=step.message or remark_on(outcome))

    def _take(self, task: TaskInstance, outcome: Outcome, step: NextStep, reported: Reported | None) -> None:
        if step.state in FINISHED or step.state == TaskState.UP_FOR_RETRY:
            task.ended_at = outcome.ended_at
            self._keep_xcoms(task, outcome.xcoms)
        if step.state in FINISHED:
            task.skips = tuple(sorted(map(sys.intern, step.skips)))
            task.failures += step.state == TaskState.FAILED
            self.finish(task, step.state, step.reason, step.message, outcome.ended_cleanly, reported)
        else:
            self.transitions.pause(task, step.state, step.reason, step.message, step.not_before)
            self.hooks.after_task(task, outcome.ended_cleanly)


def _could_not_begin(task: TaskInstance) -> bool:
    """Its items or packages could not be had, which no retry would change."""
    may_get_packages_later = task.packages == {}
    return task.state == TaskState.SCHEDULED and not (task.is_cached or may_get_packages_later)


def _row_of(task: TaskInstance) -> dict[str, object]:
    return {"run": task.run, "task_id": task.task_id, "map_index": task.map_index}
