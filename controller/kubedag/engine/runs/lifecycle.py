"""Brings a run to what its state calls for: follows its graph or carries out its stop, ends it, and closes it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from kubedag.core.flow import Flow
from kubedag.core.snapshot import WHOLE, Instance
from kubedag.core.states import ENDED, FINISHED, RunState, TaskState
from kubedag.core.stops import plan_stop
from kubedag.engine.attempts.live import RESTART_GRACE
from kubedag.engine.ports.runtime import Runtime
from kubedag.engine.runs.airflow_deadlines import AirflowDeadlines
from kubedag.engine.runs.code import CodePins
from kubedag.engine.runs.deadlines import Deadlines
from kubedag.engine.runs.endings import DEADLOCKED, UNREADABLE, ending_of, failures_after_stop
from kubedag.engine.runs.halting import Halting
from kubedag.engine.runs.hooks import Hooks
from kubedag.engine.runs.packages import Packages
from kubedag.engine.runs.task_dates import deadlock_of, is_at_rest, never_ending, skip_those_outside
from kubedag.engine.runs.trials import end_the_others
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import Load
from kubedag.engine.state.orders import Stop
from kubedag.engine.state.records import Run
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import RunTransitions, TaskTransitions
from kubedag.resources.values import format_duration
from kubedag.store.journal import Journal


@dataclass(eq=False, repr=False)
class RunReconciler:
    journal: Journal
    runtime: Runtime
    registry: Registry
    load: Load
    runs: RunTransitions
    tasks: TaskTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    halting: Halting
    code: CodePins
    hooks: Hooks
    packages: Packages
    deadlines: Deadlines
    airflow_deadlines: AirflowDeadlines

    def reconcile(self, run: Run) -> None:
        """After it has changed a task, it comes back once the tasks have been looked at. Only then does the run end."""
        if not run.is_open:
            return
        if self.registry.is_started:
            self.deadlines.watch(run)
            self.airflow_deadlines.watch(run)
            self.code.pin_for_hooks(run)
        if run.state in ENDED:
            self._close_if_done(run)
        elif run.flow:
            self._follow(run, run.flow)
        elif run.stop:
            self._stop(run, run.stop)
        elif run.state == RunState.RUNNING and self.registry.is_started:
            self._take_up(run)

    def _take_up(self, run: Run) -> None:
        """Goes on from its tasks' states: when it starts, after a restart, and after a repair."""
        self.load.weigh(run)
        if why := run.quarantine or run.pinned.problem:
            self.runs.request_stop(run, Stop(UNREADABLE, why, force=True))
            return
        self._set_deadline(run)
        if self.code.pin(run):
            self._build_flow(run)

    def _build_flow(self, run: Run) -> None:
        if run.trial:
            end_the_others(run, run.trial, self.tasks, self.journal)
        if run.pinned.task_dates or run.pinned.dag_dates or run.pinned.spec.moving_start:
            skip_those_outside(run, self.tasks)
        run.absent = never_ending(run) if run.pinned.task_dates else ()
        run.flow = _flow_of(run, run.absent)
        for task in run.instances():
            if task.is_idle:
                self.dirty.task(task)
        self._follow(run, run.flow)

    def _follow(self, run: Run, flow: Flow) -> None:
        step = flow.advance()
        for key, state in step.settled:
            self.tasks.settle(run.at(key), state)
        for key in step.ready:
            self.tasks.schedule(run.at(key))
        if run.absent and is_at_rest(run):
            if why := deadlock_of(run):
                self.runs.request_stop(run, Stop(DEADLOCKED, why))
                return
            flow = _flow_of(run, ())
        if verdict := flow.verdict:
            if step.settled:
                self.dirty.run(run)
            else:
                self._end(run, verdict)

    def _stop(self, run: Run, stop: Stop) -> None:
        self._cancel_deadline(run)
        self.runs.add_missing_tasks(run)
        if run.trial:  # or their teardowns would run
            end_the_others(run, run.trial, self.tasks, self.journal)
        self.code.give_up(run)
        for child in list(run.stopping_children) if stop.force else ():
            self.runs.request_stop(child, stop)
        can_run = run.has_own_code and not (run.quarantine or run.pinned.problem)
        plan = plan_stop(run.snapshot(), stop.state, force=stop.force or not can_run)
        for key, ending in plan.items():
            self.halting.halt(run.at(key), stop.reason)
            self.tasks.finish(run.at(key), ending.state, stop.reason, stop.message, ending.cause)
        if plan:
            return
        if all(task.state in FINISHED for task in run.instances()):
            self._end(run, stop.state)
        elif self.registry.is_started:  # only teardowns are left, and they do not queue behind other runs
            if run.state == RunState.QUEUED:
                self.runs.start(run)
            self.runs.show_progress(run)
            for whole in run.tasks.values():  # nor do they wait for the past
                if whole.spec.waits_for_past and not whole.is_past_done and (whole.instances or not whole.has_started):
                    whole.wait_on(None)
                    whole.is_past_done = True
            self._build_flow(run)

    def _end(self, run: Run, verdict: RunState) -> None:
        stop = run.stop
        self._cancel_deadline(run)
        for whole in run.tasks.values():
            whole.wait_on(None)
        self.packages.give_up(run)
        if stop:
            self.runs.end(run, stop.state, stop.reason, stop.message + failures_after_stop(run))
        else:
            self.runs.end(run, verdict, *ending_of(run, verdict))
        if run.state == RunState.FAILED and _is_counted(run, stop):
            self.runs.count_failure(run)
        self.journal.hurry()
        if (stop is None or stop.runs_hooks) and not run.trial:
            self.hooks.after_run(run)

    def _set_deadline(self, run: Run) -> None:
        """A repair gives a run that had ended its whole time again."""
        self._cancel_deadline(run)
        since, restart = run.resumed_at or run.started_at, self.registry.started_at
        if (limit := run.pinned.spec.run_timeout) and since is not None:
            stop = Stop("RunTimeout", f"the run took longer than {format_duration(limit)}")
            deadline = max(since + limit, restart + RESTART_GRACE if since < restart else 0)
            run.deadline = self.timers.at(deadline, partial(self.runs.request_stop, run, stop))

    @staticmethod
    def _cancel_deadline(run: Run) -> None:
        if run.deadline:
            run.deadline.cancel()

    def _close_if_done(self, run: Run) -> None:
        if self.registry.is_started and not (run.busy_helpers or run.attempts or run.closing):
            run.closing = self.background.spawn(self._close(run), None)

    async def _close(self, run: Run) -> None:
        await self.journal.committed()
        if run.busy_helpers:  # that commit has failed the run, and its hooks must run first
            run.closing = None
            return
        workspace, has_succeeded = run.pinned.spec.workspace, run.state == RunState.SUCCESS
        is_own_workspace = workspace is not None and not workspace.claim
        try:
            await self.runtime.close_run(run.ref, workspace, has_succeeded)
        except Exception as error:
            self.dirty.error(run, error)
        if workspace and is_own_workspace and not has_succeeded:
            run.workspace_until = (
                run.ended_at if run.was_closed and run.ended_at else self.timers.now()
            ) + workspace.keep
        self.runs.close(run)
        if not self.registry.runs:
            self.journal.hurry()


def _flow_of(run: Run, absent: Collection[str]) -> Flow:
    """To the flow, an absent task runs for ever."""
    tasks = {**run.snapshot().tasks, **{task_id: {WHOLE: Instance(TaskState.RUNNING)} for task_id in absent}}
    return Flow(run.trial.graph(run.pinned.spec) if run.trial else run.pinned.graph, tasks)


def _is_counted(failed: Run, stop: Stop | None) -> bool:
    """Whether its failure can pause its Dag. One that a person stopped cannot, nor in Airflow any that ended early."""
    return stop is None or (stop.runs_hooks and not failed.pinned.spec.has_airflow_rules)
