"""Draws a group as one step, in place of its tasks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from kubedag.drawing.shape import FOR_EACH_ITEM, Group, Step, printable, upstream_first
from kubedag.messages import counted

IsFolded = Callable[[str], bool]  # by a group's path


def path_of(group: Group) -> str:
    """As a picture holds it, since that is where a page gets it from."""
    return printable(".".join(group))


def folded(steps: Sequence[Step], is_folded: IsFolded) -> list[Step]:
    """A folded group's id is its path and a slash, which no task's id has."""
    members: defaultdict[str, list[Step]] = defaultdict(list)
    boxes: dict[str, Group] = {}
    shown_as = {}
    for step in steps:
        around = (step.group[: depth + 1] for depth in range(len(step.group)))
        box = next((each for each in around if is_folded(path_of(each))), ())
        name = shown_as[step.id] = f"{path_of(box)}/" if box else step.id
        members[name].append(step)
        boxes[name] = box

    def merged(name: str) -> Step:
        inside, box = members[name], boxes[name]
        links = [(shown_as[parent], parent in each.item_upstream) for each in inside for parent in each.upstream]
        upstream = tuple(dict.fromkeys(parent for parent, _ in links if parent != name))
        joined = {parent for parent, is_per_item in links if not is_per_item}
        step = replace(inside[0], upstream=upstream, item_upstream=tuple(set(upstream) - joined))
        if not box:
            return step
        traits = (FOR_EACH_ITEM,) if step.for_each_box == box else ()
        ids = tuple(each.id for each in inside)
        return replace(step, id=name, kind=counted(len(ids), "task"), traits=traits, group=box[:-1], members=ids)

    return upstream_first({name: merged(name) for name in members})


def forwards(steps: Sequence[Step]) -> list[Step]:
    """With the links that lead back turned round, since columns can be found only where there is no cycle."""
    place = {step.id: number for number, step in enumerate(steps)}
    upstream: dict[str, dict[str, None]] = {step.id: {} for step in steps}
    for step in steps:
        for parent in step.upstream:
            first, last = sorted((parent, step.id), key=place.__getitem__)
            if first != last:
                upstream[last][first] = None
    return [replace(step, upstream=tuple(upstream[step.id])) for step in steps]
