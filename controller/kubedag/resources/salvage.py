"""Reads what is sound in a Dag that has wrong fields, so that its other mistakes can be reported at the same time."""

from collections.abc import Sequence

from kubedag.resources.dag import DagSpec
from kubedag.resources.parsing import parse
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.task import MAX_TASKS
from kubedag.resources.values import Json


def salvage(raw: Json, problems: Sequence[Problem]) -> tuple[DagSpec | None, set[FieldPath]]:
    """The spec less its faulty fields, with each task still at its index, and the places of tasks that lost some.

    What such a task seems to lack may be in a field that it lost.
    """
    faulty: dict[FieldPath, set[str | int]] = {}
    for problem in problems:
        for length, part in enumerate(problem.path):
            faulty.setdefault(problem.path[:length], set()).add(part)
    partial: set[FieldPath] = set()

    def sound(fields: object, at: FieldPath) -> Json:
        bad = faulty.get(at, ())
        return {name: value for name, value in fields.items() if name not in bad} if isinstance(fields, dict) else {}

    def owner(fields: object, at: FieldPath, lost_defaults: bool) -> Json:
        """The Dag, a group or a task."""
        kept, bad = sound(fields, at), faulty.get(at, ())
        if bad or lost_defaults or not isinstance(fields, dict):
            partial.add(at)
        if not isinstance(fields, dict):
            return kept
        if "defaults" in bad:
            kept["defaults"], lost_defaults = sound(fields.get("defaults"), (*at, "defaults")), True
        tasks = fields.get("tasks")
        if isinstance(tasks, list) and 0 < len(tasks) <= MAX_TASKS:
            kept["tasks"] = [
                {"id": _stand_in(task, index)} | owner(task, (*at, "tasks", index), lost_defaults)
                for index, task in enumerate(tasks)
            ]
        else:
            kept.pop("tasks", None)
        return kept

    if any(problem.reason == "TooLarge" for problem in problems):
        return None, partial
    fields = {"tasks": [{"id": "#0", "empty": {}}]} | owner(raw, ("spec",), False)
    return parse(DagSpec, fields, ("spec",))[0], partial


def _stand_in(task: object, index: int) -> str:
    """The id of a task that lacks one, so that the tasks after it are not blamed too."""
    names = (task.get(key) for key in ("task_id", "taskId", "name")) if isinstance(task, dict) else ()
    return next((name for name in names if isinstance(name, str) and name.isidentifier()), f"#{index}")[:250]
