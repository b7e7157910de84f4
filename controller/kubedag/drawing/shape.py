"""What every picture of a Dag shows of its tasks, whatever draws it."""

from dataclasses import dataclass

from kubedag.resources.dag import DagSpec
from kubedag.resources.task import Task

Group = tuple[str, ...]
_MAX_GROUP_DEPTH = 4


@dataclass(frozen=True, slots=True)
class Step:
    id: str
    upstream: tuple[str, ...]
    kind: str
    traits: tuple[str, ...]
    group: Group  # outermost first

    @property
    def caption(self) -> str:
        return ", ".join((self.kind, *self.traits))


def steps_of(spec: DagSpec) -> list[Step]:
    """The tasks of a checked spec, each after its upstream tasks and otherwise in the order written."""
    steps = {task.id: _step(task) for task in spec.resolved_tasks}
    ordered: dict[str, Step] = {}
    stack = [(name, False) for name in reversed(steps)]
    while stack:
        name, is_ready = stack.pop()
        if is_ready:
            ordered[name] = steps[name]
        elif name not in ordered:
            stack += [(name, True), *((parent, False) for parent in reversed(steps[name].upstream))]
    return list(ordered.values())


def printable(text: str) -> str:
    """Users' text with no control characters, which XML refuses and terminals obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def _step(task: Task) -> Step:
    traits = {
        "branch": task.branch,
        "shortCircuit": task.short_circuit,
        "sensor": task.sensor is not None,
        "forEach": task.for_each is not None,
        str(task.role): task.role is not None,
        task.rule: task.rule != "all_success",
    }
    return Step(
        id=task.id,
        upstream=tuple(dict.fromkeys(task.upstream)),
        kind=task.operator.class_.rpartition(".")[2] if task.operator else task.kind,
        traits=tuple(trait for trait, is_set in traits.items() if is_set),
        # Airflow names a nested group outer.inner.
        group=tuple(task.group.split(".", _MAX_GROUP_DEPTH - 1)) if task.group else (),
    )
