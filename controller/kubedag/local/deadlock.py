"""Notices when runs wait for something that cannot come, since `kubedag run` has no scheduler to bring it."""

import time
from collections.abc import Callable, Mapping

from kubedag.core.states import FINISHED, TaskState
from kubedag.engine.engine import Engine
from kubedag.engine.ports.observer import Observer, RunView, TaskView
from kubedag.resources.dag import DagSpec
from kubedag.resources.task import Task
from kubedag.resources.values import format_duration

_QUIET = 1.0
# A wait that ends by itself this soon is left to do so, since its timeout may be what is being tried.
_SHORT_TIMEOUT = 60


class DeadlockDetector(Observer):
    def __init__(self, specs: Mapping[tuple[str, str], DagSpec], say: Callable[[str], None]) -> None:
        self._tasks = {(*dag, task.id): task for dag, spec in specs.items() for task in spec.resolved_tasks}
        self._say = say
        self._unfinished: dict[tuple[int, str, int], TaskView] = {}
        self._changed_at = time.monotonic()
        self._announced: set[tuple[int, str]] = set()

    def run_changed(self, run: RunView) -> None:
        self._changed_at = time.monotonic()

    def task_changed(self, task: TaskView) -> None:
        self._changed_at = time.monotonic()
        key = (task.run.id, task.task_id, task.map_index)
        if task.state in FINISHED:
            self._unfinished.pop(key, None)
        else:
            self._unfinished[key] = task

    async def resolve(self, engine: Engine) -> None:
        """Ends one hopeless wait, if nothing else can happen. What follows from that may release the others."""
        if time.monotonic() - self._changed_at < _QUIET:
            return
        views = list(self._unfinished.values())
        expanded = {(view.run.id, view.task_id) for view in views if view.map_index >= 0}
        views = [view for view in views if view.map_index >= 0 or (view.run.id, view.task_id) not in expanded]
        if any(self._moves_by_itself(engine, view) for view in views):
            return
        if view := next((view for view in views if view.state is TaskState.SCHEDULED), None):
            why = " ".join(engine.explain(view.run.namespace, view.run.dag, view.run.id, view.task_id))
            await engine.cancel_run(view.run.id, "Stuck", f"{view.task_id} can never start here. {why}")
        elif waits := [(view, task, _patience(engine, view, task)) for view in views if (task := self._wait_of(view))]:
            await self._end_wait(engine, *min(waits, key=lambda wait: wait[2]))

    async def _end_wait(self, engine: Engine, view: TaskView, task: Task, patience: float) -> None:
        if not task.wait or task.wait.signal:
            text = f"{view.task_id} is {view.message}, which nobody can send here. Pass --signal NAME[=JSON]."
        else:
            text = (
                f"{view.task_id} waits for a run of {task.wait.dag} that cannot succeed here: "
                "`kubedag run` runs only the Dags that it is given, once, for one logical date."
            )
        if patience > _SHORT_TIMEOUT:
            self._say(text)
            state = TaskState.SKIPPED if task.sensor and task.sensor.soft_fail else TaskState.FAILED
            await engine.mark(view.run.id, view.task_id, state, view.map_index if view.map_index >= 0 else None)
        elif (view.run.id, view.task_id) not in self._announced:
            self._announced.add((view.run.id, view.task_id))
            self._say(f"{text} It gives up after {format_duration(patience)}.")

    def _task_of(self, view: TaskView) -> Task | None:
        return self._tasks.get((view.run.namespace, view.run.dag, view.task_id))

    def _wait_of(self, view: TaskView) -> Task | None:
        task = self._task_of(view)
        if task is None or view.state is not TaskState.DEFERRED:
            return None
        return task if task.traits.runs_in_airflow or (task.wait and (task.wait.dag or task.wait.signal)) else None

    def _moves_by_itself(self, engine: Engine, view: TaskView) -> bool:
        task = self._task_of(view)
        if task and task.pool and view.state is TaskState.SCHEDULED:
            usage = engine.pool_usage(view.run.namespace, task.pool)
            return usage is None or usage[0] >= task.pool_slots
        waits_for_run = self._wait_of(view) or (task and task.trigger and view.state is TaskState.DEFERRED)
        return not (waits_for_run or view.state is TaskState.NONE)


def _patience(engine: Engine, view: TaskView, task: Task) -> float:
    for each in engine.waiting_for_signals(view.run.namespace):
        if each.question and (each.run, each.key) == (view.run.id, (view.task_id, view.map_index)):
            return max(round(each.question.until - time.time()), 1) if each.question.until else float("inf")
    return min(task.timeout or float("inf"), task.sensor.timeout if task.sensor else float("inf"))
