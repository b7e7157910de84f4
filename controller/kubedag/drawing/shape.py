"""What every picture of a Dag shows of its tasks, whatever draws it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from kubedag.resources.dag import DagSpec
from kubedag.resources.groups import Entry, Outline
from kubedag.resources.task import Task
from kubedag.resources.values import listed

Group = tuple[str, ...]
FOR_EACH_ITEM = "for each item"
Look = Literal["box", "dashed", "round"]
_MAX_GROUP_DEPTH = 4
_NAMED = 4


class Tie(NamedTuple):
    """What a link is, where links differ."""

    label: str
    detail: str
    is_dashed: bool


@dataclass(frozen=True, slots=True)
class Step:
    id: str
    upstream: tuple[str, ...]
    kind: str
    traits: tuple[str, ...]
    group: Group  # the boxes around it, outermost first
    for_each_group: str | None  # the id of the group that runs it for each item
    for_each_box: Group  # that group's box
    item_upstream: tuple[str, ...]  # of these it follows only its own item's instance
    members: tuple[str, ...] = ()  # the tasks that it stands for, if it is a folded group

    @property
    def caption(self) -> str:
        return ", ".join((self.kind, *self.traits))

    @property
    def name(self) -> str:
        return self.id

    @property
    def note(self) -> str:
        """The part of its caption for a picture that has only one line."""
        return ", ".join(trait for trait in self.traits if trait in ("forEach", "allowFailure"))

    @property
    def look(self) -> Look:
        return "dashed" if self.kind == "empty" else "box"

    @property
    def ties(self) -> dict[str, Tie]:
        """By upstream step."""
        return {}

    def follows(self, has_rails: bool) -> str:
        """Its upstream steps in words, as far as rails do not show them."""
        per_item = set(self.item_upstream)
        whole = [] if has_rails else [each for each in self.upstream if each not in per_item]
        parts = ("the same item of ", self.item_upstream), ("", whole)
        return "".join(f"; after {how}{some(names)}" for how, names in parts if names)


def steps_of(spec: DagSpec) -> list[Step]:
    """The tasks of a checked spec, each after its upstream tasks and otherwise in the order written."""
    return upstream_first(steps_by_id(spec))


def upstream_first(steps: dict[str, Step]) -> list[Step]:
    """In a cycle, which folded groups and Dags can make, one step comes before an upstream step of its own."""
    ordered: list[Step] = []
    seen = set()
    stack = [(name, False) for name in reversed(steps)]
    while stack:
        name, is_ready = stack.pop()
        if is_ready:
            ordered.append(steps[name])
        elif name not in seen:
            seen.add(name)
            stack += [(name, True), *((parent, False) for parent in reversed(steps[name].upstream))]
    return ordered


def steps_by_id(spec: DagSpec) -> dict[str, Step]:
    outline = spec.outline
    return {task.id: _step(outline, task) for task in outline.tasks}


def for_each_boxes(steps: Iterable[Step]) -> set[Group]:
    return {step.for_each_box for step in steps if step.for_each_group}


def some(names: Sequence[str]) -> str:
    return listed([*names[:_NAMED], f"{len(names) - _NAMED} more"] if len(names) > _NAMED + 1 else list(names))


def printable(text: str) -> str:
    """Users' text with no control characters, which XML refuses and terminals obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def _step(outline: Outline, task: Task) -> Step:
    entry = outline.by_id[task.id]
    items = entry.mapped_by if entry.mapped_by is not entry else None
    upstream = tuple(dict.fromkeys(task.upstream))
    traits = {
        "branch": task.branch,
        "shortCircuit": task.short_circuit,
        "sensor": task.sensor is not None,
        "forEach": entry.mapped_by is entry,
        str(task.role): task.role is not None,
        task.rule: task.trigger_rule not in (None, "all_success"),
        "allowFailure": task.allow_failure,
    }
    return Step(
        id=task.id,
        upstream=upstream,
        kind=task.operator.class_.rpartition(".")[2] if task.operator else task.kind,
        traits=tuple(trait for trait, is_set in traits.items() if is_set),
        group=_box(entry, task.group) if task.group else (),
        for_each_group=items.id if items else None,
        for_each_box=_box(items, items.id) if items else (),
        item_upstream=tuple(name for name in upstream if items and items in outline.by_id[name].groups),
    )


def _box(entry: Entry, name: str) -> Group:
    """A name may repeat the one around it, as in outer.inner, and each of its dots opens a box."""
    names = ["", *(group.id for group in reversed(entry.groups)), name]
    own = (inner.removeprefix(f"{outer}." if outer else "") for outer, inner in pairwise(names) if inner != outer)
    return tuple(".".join(own).split(".", _MAX_GROUP_DEPTH - 1))
