"""How the Dags of a namespace depend on each other: through triggers, waits and assets."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from kubedag.resources.dag import DagSpec
from kubedag.resources.task import Task
from kubedag.resources.templated import is_template

UNKNOWN = ""  # in place of a Dag that is named only when the task runs
# Of an `airflow` task, where the compiler lists what the operator names.
TRIGGERS_OPTION, WAITS_OPTION, OTHER_NAMES_OPTION = "triggers", "waitsFor", "otherAssetNames"


class NodeKind(StrEnum):
    DAG = "dag"
    ASSET = "asset"
    MISSING = "missing"
    UNKNOWN = "unknown"


class EdgeKind(StrEnum):
    TRIGGER = "trigger"
    PAST_TRIGGER = "past_trigger"
    WAIT = "wait"
    OUTLET = "outlet"
    SCHEDULE = "schedule"


# By the end of an operator's class: the kind, the argument that names the Dag, and the option that the compiler sets.
OPERATORS = {
    "TriggerDagRunOperator": (EdgeKind.TRIGGER, "trigger_dag_id", TRIGGERS_OPTION),
    "ExternalTaskSensor": (EdgeKind.WAIT, "external_dag_id", WAITS_OPTION),
}


class Reference(NamedTuple):
    """A Dag or an asset, as a spec names it."""

    kind: EdgeKind
    name: str
    task: str | None = None
    is_other_name: bool = False  # of an Airflow asset, whose first name is an outlet too


class Member(NamedTuple):
    """A Dag of the namespace."""

    dag_id: str
    references: Collection[Reference]


@dataclass(frozen=True, slots=True)
class Node:
    id: str  # a Dag's name. The others begin with their kind and a colon, which no name has
    kind: NodeKind
    name: str


@dataclass(frozen=True, slots=True)
class Edge:
    """From what comes first to what follows, so a wait leads to the Dag that waits."""

    source: str
    target: str
    kind: EdgeKind
    tasks: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Dependencies:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    unrelated: int  # how many Dags have no edge, and are left out


def references_of(spec: DagSpec) -> list[Reference]:
    scheduled = [Reference(EdgeKind.SCHEDULE, asset) for asset in spec.assets]
    return scheduled + [reference for task in spec.resolved_tasks for reference in _of_task(task)]


def dependencies_of(members: Mapping[str, Member], dag: str | None = None, depth: int | None = None) -> Dependencies:
    """`members` go by name. With `dag`, it is what lies up to `depth` Dags upstream or downstream of that one."""
    nodes = {name: Node(name, NodeKind.DAG, member.dag_id) for name, member in members.items()}
    tasks = _tasks_by_edge(members, nodes)
    linked = {end for source, target, _ in tasks for end in (source, target)}
    shown = linked
    if dag is not None:
        if dag not in members:  # a deleted one, which others may still name
            dag = _added(nodes, Node(f"missing:{dag}", NodeKind.MISSING, dag))
        pairs = [(source, target) for source, target, _ in tasks]
        shown = _reached(nodes, pairs, dag, depth) | _reached(nodes, [pair[::-1] for pair in pairs], dag, depth)
    return Dependencies(
        tuple(nodes[name] for name in sorted(shown)),
        tuple(Edge(*key, tuple(tasks[key])) for key in sorted(tasks) if key[0] in shown and key[1] in shown),
        len(members.keys() - linked),
    )


def _of_task(task: Task) -> Iterator[Reference]:
    if task.trigger:
        yield Reference(EdgeKind.TRIGGER, _if_fixed(task.trigger.dag), task.id)
    if task.wait and task.wait.dag:
        yield Reference(EdgeKind.WAIT, task.wait.dag, task.id)
    for class_name, (kind, argument, option) in OPERATORS.items():
        if task.operator and task.operator.class_.endswith(class_name):
            yield Reference(kind, _if_fixed(task.operator.args.get(argument)), task.id)
        yield from (Reference(kind, name, task.id) for name in _listed(task, option))
    other_names = _listed(task, OTHER_NAMES_OPTION)
    yield from (Reference(EdgeKind.OUTLET, asset, task.id, asset in other_names) for asset in task.outlets)


def _if_fixed(name: object) -> str:
    return name if isinstance(name, str) and not is_template(name) else UNKNOWN


def _listed(task: Task, option: str) -> list[str]:
    """Options are not checked, and a manifest may be written by hand."""
    names = task.airflow.options.get(option) if task.airflow else None
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _tasks_by_edge(
    members: Mapping[str, Member], nodes: dict[str, Node]
) -> dict[tuple[str, str, EdgeKind], dict[str, None]]:
    """Adds the nodes that are no Dags."""
    # As for the engine, a name comes before another Dag's id.
    names = {member.dag_id: name for name, member in members.items()} | {name: name for name in members}
    awaited = {each.name for member in members.values() for each in member.references if each.kind == EdgeKind.SCHEDULE}

    def other_end(dag: str, reference: Reference) -> str:
        if reference.kind in (EdgeKind.OUTLET, EdgeKind.SCHEDULE):
            node = Node(f"asset:{reference.name}", NodeKind.ASSET, reference.name)
        elif reference.name == UNKNOWN:
            node = Node(f"unknown:{dag}:{reference.task}", NodeKind.UNKNOWN, f"? ({reference.task})")
        elif reference.name in names:
            return names[reference.name]
        else:
            node = Node(f"missing:{reference.name}", NodeKind.MISSING, reference.name)
        return _added(nodes, node)

    tasks: defaultdict[tuple[str, str, EdgeKind], dict[str, None]] = defaultdict(dict)
    for dag, member in members.items():
        for each in member.references:
            if not each.is_other_name or each.name in awaited:
                other, comes_first = other_end(dag, each), each.kind in (EdgeKind.WAIT, EdgeKind.SCHEDULE)
                key = (other, dag, each.kind) if comes_first else (dag, other, each.kind)
                tasks[key] |= {each.task: None} if each.task else {}
    return tasks


def _added(nodes: dict[str, Node], node: Node) -> str:
    return nodes.setdefault(node.id, node).id


def _reached(nodes: Mapping[str, Node], pairs: list[tuple[str, str]], start: str, depth: int | None) -> set[str]:
    """An asset between two Dags is no step of its own."""
    onward = defaultdict(set)
    for source, target in pairs:
        onward[source].add(target)
    reached, front, steps = {start}, {start}, 0
    while front and steps != depth:
        near = {name for each in front for name in onward[each]}
        near |= {name for each in near if nodes[each].kind == NodeKind.ASSET for name in onward[each]}
        front = {name for name in near - reached if nodes[name].kind != NodeKind.ASSET}
        reached |= near
        steps += 1
    return reached
