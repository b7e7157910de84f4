"""Checks each task and hook by itself: its kind, and fields that make no sense together."""

from collections.abc import Collection, Iterator

from pydantic.alias_generators import to_camel

from kubedag.resources.check_pods import check_pod
from kubedag.resources.dag import DagSpec
from kubedag.resources.kinds import KINDS, PODLESS_KINDS
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.task import Action, Task, TaskFields
from kubedag.resources.values import listed

_NO_RESULT = PODLESS_KINDS | {"notify"}


def actions(spec: DagSpec) -> Iterator[tuple[Action, FieldPath]]:
    """The defaults, every task and every hook, each as it was written."""
    yield from _hooks(spec, ("spec",))
    owners: list[tuple[TaskFields, FieldPath]] = [(spec.defaults, ("spec", "defaults"))]
    for owner, at in owners + [(task, ("spec", "tasks", index)) for index, task in enumerate(spec.tasks)]:
        yield owner, at
        yield from _hooks(owner, at)


def _hooks(owner: DagSpec | TaskFields, at: FieldPath) -> Iterator[tuple[Action, FieldPath]]:
    events = {"onFailure": owner.on_failure, "onSuccess": owner.on_success}
    if isinstance(owner, TaskFields):
        events["onRetry"] = owner.on_retry
    for event, hooks in events.items():
        for position, hook in enumerate(hooks):
            yield hook, (*at, event, position)


def origin(spec: DagSpec, index: int, field: str) -> FieldPath:
    """Where a task's field was written: in the task, or in the defaults."""
    is_inherited = field in spec.defaults.model_fields_set and field not in spec.tasks[index].model_fields_set
    return ("spec", "defaults", to_camel(field)) if is_inherited else ("spec", "tasks", index, to_camel(field))


def has_xcoms(task: Task) -> bool:
    if task.kind in ("empty", "wait"):
        return False
    return task.kind != "container" if task.xcom is None else task.xcom


def check_tasks(spec: DagSpec, partial: Collection[int]) -> Iterator[Problem]:
    """`partial` holds the tasks of which only some fields could be read."""
    for action, at in actions(spec):
        if len(action.kinds) > 1:
            yield Problem(at, f"has the kinds {listed(action.kinds)}. Keep one, or split it up", "InvalidKind")
        if action.timeout == 0:
            yield Problem((*at, "timeout"), "0 would stop every attempt at once. Leave it out for no limit")
        if not isinstance(action, TaskFields):
            yield from _check_hook(action, at)
        yield from check_pod(action, at)
    for index, task in enumerate(spec.resolved_tasks):
        at = ("spec", "tasks", index)
        if not task.kinds and index not in partial:
            yield Problem(at, f"has no kind. Add one of {listed(KINDS, 'or')}, such as empty: {{}}", "InvalidKind")
        if task.container and not task.image and index not in partial:
            yield _no_image(at)
        if len(task.kinds) == 1 and (task.branch or task.short_circuit):
            yield from _check_decision(task, origin(spec, index, "branch" if task.branch else "short_circuit"))


def _check_hook(hook: Action, at: FieldPath) -> Iterator[Problem]:
    if not hook.kinds:
        kinds = [kind for kind in KINDS if kind not in PODLESS_KINDS]
        yield Problem(at, f"has no kind. Add one of {listed(kinds, 'or')}", "InvalidKind")
    if hook.container and not hook.image:
        yield _no_image(at)


def _no_image(at: FieldPath) -> Problem:
    return Problem((*at, "container"), "has no image to run. Add `image` beside `container`", "MissingImage")


def _check_decision(task: Task, at: FieldPath) -> Iterator[Problem]:
    if task.branch and task.short_circuit:
        yield Problem(at, "a task cannot be both a branch and a short circuit. Keep one", "InvalidCombination")
    elif task.kind in _NO_RESULT:
        message = f"decides by the task's result, and `{task.kind}` has none. Use bash or python"
        yield Problem(at, message, "InvalidCombination")
    elif not has_xcoms(task):
        yield Problem(at, "decides by the task's result, which is not collected. Set xcom: true", "InvalidCombination")
