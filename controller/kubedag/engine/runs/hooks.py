"""The tasks that the engine adds to a run. They are committed with the event that calls for them, so each runs once."""

from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from kubedag.core.names import digest
from kubedag.core.states import Role, RunState, TaskState
from kubedag.engine.attempts.context import retries_of
from kubedag.engine.attempts.dispatch import Dispatcher
from kubedag.engine.state.load import MAX_LOAD, Load, load_of, load_of_action
from kubedag.engine.state.orders import Hook
from kubedag.engine.state.records import NO_ITEM, Run, TaskInstance
from kubedag.engine.state.transitions import TaskTransitions
from kubedag.engine.state.views import Publisher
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
_PACKAGES = {"requirements", "constraints", "package_index"}
_FROM_TASK = {"image", "env", "env_from", "connections", "secret_variables", "params", *_PACKAGES}
_REFERENCES = ("secretKeyRef", "configMapKeyRef", "secretRef", "configMapRef")


class _Action(dict[str, object]):
    """A hook's fields, with the task that they make."""

    spec: Task


_ACTIONS: "WeakValueDictionary[str, _Action]" = WeakValueDictionary()


@dataclass(eq=False, repr=False)
class Hooks:
    load: Load
    publisher: Publisher
    transitions: TaskTransitions
    dispatcher: Dispatcher

    def after_task(self, task: TaskInstance, ended_cleanly: bool) -> None:
        if task.role is Role.HOOK:
            self._after_hook(task)
        elif task.state in _EVENTS:
            event, field = _EVENTS[task.state]
            for action in getattr(task.spec, field):
                self._add_for_task(task, event, action, ended_cleanly)

    def after_run(self, run: Run) -> None:
        event, field = _EVENTS[TaskState(run.state.value)]
        for action in getattr(run.pinned.spec, field):
            failed = [task for task in run.instances() if task.state == TaskState.FAILED]
            first = min(failed, key=lambda task: (task.spec.allow_failure, task.ended_at or 0), default=None)
            blamed = first if run.state == RunState.FAILED else None
            context = _context_about(blamed, False) if blamed else {"task_id": ""}
            context |= {"state": run.state.value, "exception": run.message}
            if run.reason != "TaskFailed":
                context["reason"] = run.reason if run.state == RunState.FAILED else ""
            self._add_for_run(run, event, action, context, blamed)

    def when_late(self, run: Run, why: str, only: Action | None = None, facts: Json | None = None) -> None:
        context = {"task_id": "", "state": "late", "reason": "Late", "exception": why} | (facts or {})
        for action in [only] if only else run.pinned.spec.on_late:
            self._add_for_run(run, "onLate", action, context)
        self.load.weigh(run)

    def _add_for_run(
        self, run: Run, event: str, action: Action, context: Json, blamed: TaskInstance | None = None
    ) -> None:
        inherited = run.pinned.spec.defaults.model_dump(include=_FROM_TASK, exclude_unset=True)
        hook = Hook(_fields(run, action, inherited), context, self._last_attempt(blamed))
        helper = self.transitions.add_helper(run, f":{event}", spec_of(hook), Role.HOOK, hook=hook)
        helper.item = blamed.item if blamed else NO_ITEM

    def _add_for_task(self, task: TaskInstance, event: str, action: Action, ended_cleanly: bool) -> None:
        run, traits = task.parent, task.spec.traits
        if ended_cleanly and traits.is_from_airflow_file and action.airflow and action.airflow.callback:
            return  # the task's own process has run its callbacks
        # The image of a KubernetesPodOperator has no Airflow to run its callbacks in.
        names = _PACKAGES if action.airflow and traits.runs_image_as_is else _FROM_TASK
        fields = _fields(run, action, task.spec.model_dump(include=names, exclude_unset=True))
        hook, spec, is_first = shared(run, Hook(fields, _context_about(task, ended_cleanly), self._last_attempt(task)))
        more = load_of(spec, 1, len(str(hook.context)) + len(task.item)) + (load_of_action(fields) if is_first else 0)
        if self.load.grow(run, more, hook_load=-more):
            helper = self.transitions.add_helper(run, f"{task.task_id}:{event}", spec, Role.HOOK, task.map_index, hook)
            helper.item = task.item
        elif "was not run" not in task.message:
            task.message += f" ({event} was not run: the run has reached the limit of {MAX_LOAD:,} tasks)"

    def _after_hook(self, hook: TaskInstance) -> None:
        run = hook.parent
        if hook.state == TaskState.FAILED and run.state != RunState.RUNNING:
            run.message = f"{run.message} (hook {hook.label} failed: {hook.message[:300]})".strip()[:2000]
            self.publisher.save_run(run)

    def _last_attempt(self, task: TaskInstance | None) -> str | None:
        """Whose log the hook may quote. That of a `container` task is not masked, and so goes nowhere else."""
        return (
            self.dispatcher.name_of(task) if task and task.attempt and not task.spec.traits.runs_image_as_is else None
        )


def _fields(run: Run, action: Action, inherited: Json) -> Json:
    shared = {"pod_template"} if action.notify else {"pod_template", "resources"}
    defaults = run.pinned.spec.defaults.model_dump(include=shared, exclude_unset=True)
    if action.notify:
        inherited = inherited | failsafe_env(inherited)
    return {"timeout": _TIMEOUT} | defaults | inherited | action.model_dump(exclude_unset=True)


def _context_about(task: TaskInstance, ended_cleanly: bool) -> Json:
    return {
        "task_id": task.task_id,
        "map_index": task.map_index,
        "try_number": task.tries,
        "max_tries": task.max_tries,
        **retries_of(task),
        "state": task.state.value,
        "reason": task.reason,
        "exception": task.message,
        "ended_cleanly": ended_cleanly,
        "log_tail": "",
    }


def failsafe_env(fields: Json) -> Json:
    """An alert may need its task's proxy or Connection, but must outlive a bad template or a missing Secret there."""

    def optional(source: Json) -> Json:
        return source | {key: source[key] | {"optional": True} for key in _REFERENCES if source.get(key)}

    env = [each for each in fields.get("env", ()) if not is_template(each.get("value") or "")]
    return {
        "env": [each | {"valueFrom": optional(each["valueFrom"])} if each.get("valueFrom") else each for each in env],
        "envFrom": list(map(optional, fields.get("envFrom", ()))),
    }


def shared(run: Run, hook: Hook) -> tuple[Hook, Task, bool]:
    """The hooks of a wide forEach share one copy of their action. Also says whether this is the first to have it."""
    key = digest(run.id, hook.action, size=32)
    action = _ACTIONS.get(key)
    is_first = action is None
    if action is None:
        action = _Action(hook.action)
        action.spec = spec_of(hook)
        _ACTIONS[key] = action
    return replace(hook, action=action), action.spec, is_first


def spec_of(hook: Hook) -> Task:
    return Task.model_validate(hook.action | {"id": "hook"})
