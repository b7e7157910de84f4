"""The tasks that the engine adds to a run. They are committed with the event that calls for them, so each runs once."""

from kubedag.core.states import RunState, TaskState
from kubedag.engine.part import Part
from kubedag.engine.room import MAX_LOAD
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.resources.task import Action, Task
from kubedag.resources.values import Json
from kubedag.templates.renderer import is_template

_TIMEOUT = 600
_EVENTS = {
    TaskState.FAILED: ("onFailure", "on_failure"),
    TaskState.UP_FOR_RETRY: ("onRetry", "on_retry"),
    TaskState.SUCCESS: ("onSuccess", "on_success"),
}
# A hook runs where its task would, but not within the task's own limits, which may be why that failed.
_FROM_TASK = {"image", "env", "env_from", "connections", "secret_variables", "params"}
_REFERENCES = ("secretKeyRef", "configMapKeyRef", "secretRef", "configMapRef")


class Hooks(Part):
    def after_task(self, task: TaskInstance, ended_cleanly: bool) -> None:
        if task.state not in _EVENTS:
            return
        event, field = _EVENTS[task.state]
        for action in getattr(task.spec, field):
            if ended_cleanly and task.kind == "airflow" and action.airflow and action.airflow.callback:
                continue  # the task's own process has run its callbacks
            about = self._about(task, ended_cleanly)
            # The image of a KubernetesPodOperator has no Airflow to run its callbacks in.
            fields = set() if action.airflow and task.kind == "container" else _FROM_TASK
            spec = self._spec(task.parent, action, task.spec.model_dump(include=fields, exclude_unset=True))
            if not self.engine.room.grow(task.parent, None, 1, len(str(spec)) + len(str(about))):
                task.message += f" ({event} was not run: the run has reached the limit of {MAX_LOAD:,} tasks)"
                return
            self.add(task.parent, f"{task.task_id}:{event}", spec, about, task.map_index)

    def after_run(self, run: Run) -> None:
        event, field = _EVENTS[TaskState(run.state.value)]
        for action in getattr(run.pinned.spec, field):
            failed = [task for task in run.instances() if task.state == TaskState.FAILED]
            first = min(failed, key=lambda task: task.ended_at or 0, default=None)
            about = (
                self._about(first, False) if first and run.state == RunState.FAILED else {"context": {"task_id": ""}}
            )
            about["context"] |= {"state": run.state.value, "exception": run.message}
            if run.reason != "TaskFailed":
                about["context"]["reason"] = run.reason if run.state == RunState.FAILED else ""
            inherited = run.pinned.spec.defaults.model_dump(include=_FROM_TASK, exclude_unset=True)
            self.add(run, f":{event}", self._spec(run, action, inherited), about)

    def add(self, run: Run, name: str, spec: Json, detail: Json, map_index: int = -1) -> TaskInstance:
        number = 1
        while (f"{name}:{number}", map_index) in run.helpers:
            number += 1
        detail = detail | {"action": spec}
        task = TaskInstance(run, helper_spec(detail), f"{name}:{number}", map_index, detail=detail)
        run.helpers[task.key] = task
        run.busy_helpers += 1
        self.engine.tasks.schedule(task)
        self.engine.tasks.advance(task)
        return task

    def finished(self, task: TaskInstance) -> None:
        run = task.parent
        run.busy_helpers -= 1
        if task.kind == "git":
            self.engine.code.fetched(task)
        elif task.state == TaskState.FAILED and run.state != RunState.RUNNING:
            run.message = f"{run.message} (hook {task.label} failed: {task.message[:300]})".strip()[:2000]
            self.services.save_run(run)
        self.engine.runs.close_if_done(run)

    @staticmethod
    def _spec(run: Run, action: Action, inherited: Json) -> Json:
        shared = {"pod_template"} if action.kind == "notify" else {"pod_template", "resources"}
        defaults = run.pinned.spec.defaults.model_dump(include=shared, exclude_unset=True)
        if action.kind == "notify":
            inherited = inherited | _failsafe_env(inherited)
        return {"timeout": _TIMEOUT} | defaults | inherited | action.model_dump(exclude_unset=True)

    def _about(self, task: TaskInstance, ended_cleanly: bool) -> Json:
        context = (task.noted("context") or {}) | {
            "task_id": task.task_id,
            "map_index": task.map_index,
            "try_number": task.tries,
            "max_tries": task.tries - task.failures - (task.state == TaskState.SUCCESS) + task.spec.retries,
            "state": task.state.value,
            "reason": task.reason,
            "exception": task.message,
            "ended_cleanly": ended_cleanly,
            "log_tail": "",
        }
        attempt = self.engine.attempts.name_of(task) if task.attempt else None
        return {"context": context, "attempt": attempt}


def _failsafe_env(fields: Json) -> Json:
    """An alert may need its task's proxy or Connection, but must outlive a bad template or a missing Secret there."""

    def optional(source: Json) -> Json:
        return source | {key: source[key] | {"optional": True} for key in _REFERENCES if source.get(key)}

    env = [each for each in fields.get("env", ()) if not is_template(each.get("value") or "")]
    return {
        "env": [each | {"valueFrom": optional(each["valueFrom"])} if each.get("valueFrom") else each for each in env],
        "envFrom": list(map(optional, fields.get("envFrom", ()))),
    }


def helper_spec(detail: Json) -> Task:
    return Task.model_validate(detail["action"] | {"id": "helper"})
