"""Says in plain words why a Dag, a run or a task has not run."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from kubedag.core.slots import Slots
from kubedag.core.states import ENDED, FINISHED, AutoPause, RunState, TaskState
from kubedag.engine.state.load import Load
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.memory.budget import Budget
from kubedag.resources.dag import DagSpec
from kubedag.resources.values import format_duration

_SHOWN = 10


@dataclass(eq=False, repr=False)
class Explanations:
    registry: Registry
    slots: Slots[TaskInstance]
    load: Load
    budget: Budget
    now: Callable[[], float]

    def explain(
        self, namespace: str, dag: str, run_id: int | None = None, task_id: str | None = None, map_index: int = -1
    ) -> list[str]:
        if run_id is None:
            return self._dag(self.registry.get_dag(namespace, dag))
        run = self.registry.runs.get(run_id)
        if run is None or run.state in ENDED:
            return []
        if run.state == RunState.QUEUED and run.extra.get("not_before", 0) > self.now():
            return [f"Run {run.name} was triggered for later. It starts {self._when(run.extra['not_before'])}."]
        if run.state == RunState.QUEUED:
            why = run.parent.pause_message if run.is_held_by_pause else self._full(run.parent)
            return [f"Run {run.name} is queued: {why}."]
        if run.flow is None:
            fetching = [self._task(task) for task in run.helpers.values() if task.state not in FINISHED]
            waiting = [f"It {self._memory()}."] if self.budget.is_waiting(run) else []
            return [f"Run {run.name} is fetching its code.", *waiting, *fetching]
        stopping = [f"Run {run.name} is stopping, and ends when its teardowns have run."] if run.stop else []
        if task_id is None:
            tasks = [task for task in run.instances() if task.state not in (*FINISHED, TaskState.NONE)]
        elif found := run.pinned.spec.outline.find(task_id):
            wholes = [run.tasks[each] for each in run.pinned.spec.outline.tasks_in(found)]
            tasks = [task for whole in wholes for task in whole.instances or [whole] if task.state not in FINISHED]
        else:
            tasks = []
        tasks = [task for task in tasks if map_index in (-1, task.map_index)]
        more = [f"And {len(tasks) - _SHOWN:,} more."] if len(tasks) > _SHOWN else []
        return [*stopping, *map(self._task, tasks[:_SHOWN]), *more]

    def _dag(self, dag: Dag) -> list[str]:
        if not dag.is_present:
            return [f"Dag {dag.name} has been deleted. Only its history is left."]
        if dag.problem or dag.current is None:
            return [f"Dag {dag.name} starts no runs: {dag.problem or 'it is being loaded'}."]
        spec, lines = dag.current.spec, []
        starts = "its runs wait" if spec.has_airflow_rules else "only manual runs start"
        if dag.is_paused and dag.auto_pause in (AutoPause.ASKED, AutoPause.SWITCHED):
            fix = f"{starts.capitalize()} until you run: kubedag unpause {dag.name}"
            lines.append(f"Dag {dag.name} was paused, since its latest runs failed (maxConsecutiveFailedRuns). {fix}")
        elif dag.is_paused:
            lines.append(f"Dag {dag.name} is paused: {starts}.")
        elif dag.next_run_at and dag.next_logical_date:
            due = f"Its next run, for {dag.next_logical_date.isoformat()},"
            if dag.next_run_at <= self.now():
                lines.append(f"{due} is due, but {self._full(dag)}.")
            elif len(dag.active) >= spec.max_active_runs:
                lines.append(f"{due} is due {self._when(dag.next_run_at)}, but {self._full(dag)}.")
            else:
                lines.append(f"{due} starts {self._when(dag.next_run_at)}.")
        elif spec.schedule:
            lines.append("Its schedule has no more runs.")
        elif not spec.assets:
            lines.append(f"Dag {dag.name} has no schedule: it runs when it is triggered.")
        lines += self._assets(dag, spec) if spec.assets else []
        runs = sorted(run for run in self.registry.runs.values() if run.parent is dag and run.state not in ENDED)
        for run in runs[:3]:
            lines += [line if line.startswith("Run ") else f"{run.name}: {line}" for line in self._run(run)]
        return lines

    def _assets(self, dag: Dag, spec: DagSpec) -> list[str]:
        updated = [asset for asset in spec.assets if asset in dag.updated_assets]
        if spec.is_started_by(updated):
            why = "which starts once the Dag is unpaused" if dag.is_paused else f"but {self._full(dag)}"
            return [f"Updates of {', '.join(updated)} wait for a run, {why}."]
        lines = [f"It waits for an update of {spec.describe_assets(updated)}."]
        if updated:
            lines.append(f"It has had updates of {', '.join(updated)}.")
        if not dag.takes_asset_updates:
            lines.append("Updates during the pause start no run, but the next run that assets start gets them too.")
        return lines

    def _run(self, run: Run) -> list[str]:
        return self.explain(run.namespace, run.dag, run.id)

    def _task(self, task: TaskInstance) -> str:
        return f"Task {task.label} {self._activity(task).rstrip('.')}.".replace("?.", "?")

    def _activity(self, task: TaskInstance) -> str:
        run = task.parent
        if task.state == TaskState.NONE and run.flow:
            awaited = _awaited(task)
            named = ", ".join(f"{each.label} ({each.state})" for each in awaited[:_SHOWN])
            more = f" and {len(awaited) - _SHOWN:,} more" if len(awaited) > _SHOWN else ""
            return f"waits for its upstream {named}{more}, under the rule {task.spec.rule}"
        if task.not_before is not None:
            if task.state == TaskState.UP_FOR_RESCHEDULE and not task.spec.traits.creates_object:
                return f"is a sensor that has not seen what it waits for. It pokes again {self._when(task.not_before)}"
            return f"tries again {self._when(task.not_before)}, after {task.reason}: {task.message}"
        if self.budget.is_waiting(task):
            return self._memory()
        if task.claim:
            return f"waits for a slot: {self.slots.obstacle(task.claim) or 'others come first'}"
        if task.state == TaskState.SCHEDULED and task.key in run.executing:
            return "waits for its previous attempt to stop"
        if task in run.held and not run.is_held_by_pause:
            return "waits for the tasks that were stopped to end"
        if (
            task.state == TaskState.SCHEDULED
            and not task.message
            and (gate := run.tasks.get(task.task_id))
            and gate.message
        ):
            return f"is held: {gate.message}"
        if task.state == TaskState.QUEUED:
            return f"waits for its pod: {task.message or 'it is starting'}"
        if task.state == TaskState.RUNNING:
            duration = format_duration(round(self.now() - (task.started_at or self.now())))
            return f"has been running for {duration}" + (f". {task.message}" if task.object and task.message else "")
        return f"is held: {task.message}" if task.message else "is about to start"

    def _memory(self) -> str:
        size = f"{self.budget.capacity >> 20} MiB"
        return f"waits for memory: other large XComs, templates or code fill the controller's budget of {size}"

    def _full(self, dag: Dag) -> str:
        has_room = dag.current and len(dag.active) < dag.current.spec.max_active_runs
        if has_room and (obstacle := self.load.limit_reached(dag.namespace)):
            return obstacle
        return f"the Dag has reached maxActiveRuns, with {len(dag.active)} in progress"

    def _when(self, timestamp: float) -> str:
        moment = datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")
        return f"in {format_duration(max(round(timestamp - self.now()), 0))}, at {moment}"


def _awaited(task: TaskInstance) -> list[TaskInstance]:
    """The unfinished tasks that it depends on. In a group, those of its own item."""
    run, graph = task.parent, task.parent.pinned.graph
    names = dict.fromkeys(name for condition in graph.conditions[task.task_id] for name in condition.over)
    found = (run.at((name, task.map_index if graph.are_peers(task.task_id, name) else -1)) for name in names)
    return [each for each in found if each.state not in FINISHED]
