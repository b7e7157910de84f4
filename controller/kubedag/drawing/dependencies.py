"""Turns the dependencies between Dags into steps, so that they are drawn as a Dag's tasks are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubedag.core.dependencies import Dependencies, Edge, EdgeKind, Node, NodeKind
from kubedag.drawing.shape import Look, Step, Tie, some, upstream_first

_NODES: dict[NodeKind, tuple[str, Look]] = {
    NodeKind.DAG: ("Dag", "box"),
    NodeKind.ASSET: ("asset", "round"),
    NodeKind.MISSING: ("no such Dag", "dashed"),
    NodeKind.UNKNOWN: ("named at run time", "dashed"),
}
# As it reads along the arrow, and as it reads from the arrow's end.
_EDGES = {
    EdgeKind.TRIGGER: ("triggers", "triggered by"),
    EdgeKind.PAST_TRIGGER: ("has triggered", "has been triggered by"),
    EdgeKind.WAIT: ("awaited by", "waits for"),
    EdgeKind.OUTLET: ("updates", "updated by"),
    EdgeKind.SCHEDULE: ("starts", "started by"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeStep(Step):
    node: Node
    edges: tuple[Edge, ...]  # those that end at it
    sources: tuple[str, ...]  # the names of their other ends

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def note(self) -> str:
        return self.kind if self.look == "dashed" else ", ".join(self.traits)

    @property
    def look(self) -> Look:
        return _NODES[self.node.kind][1]

    @property
    def ties(self) -> dict[str, Tie]:
        by_source = defaultdict(list)
        for edge in self.edges:
            by_source[edge.source].append(edge)
        return {source: _tie(edges) for source, edges in by_source.items()}

    def follows(self, has_rails: bool) -> str:
        """Always in words too, since a rail tells neither its kind nor a way back."""
        by_kind = defaultdict(list)
        for edge, source in zip(self.edges, self.sources, strict=True):
            by_kind[edge.kind].append("itself" if edge.source == self.id else source)
        return "".join(f"; {_EDGES[kind][1]} {some(names)}" for kind, names in by_kind.items())


def steps_across(graph: Dependencies, traits: Mapping[str, tuple[str, ...]] | None = None) -> list[Step]:
    """What belongs together comes together. `traits` are by node."""
    nodes = {node.id: node for node in graph.nodes}
    ending, neighbours = defaultdict(list), defaultdict(list)
    for edge in graph.edges:
        ending[edge.target].append(edge)
        neighbours[edge.source].append(edge.target)
        neighbours[edge.target].append(edge.source)

    def step(node: Node) -> Step:
        edges = tuple(ending[node.id])
        upstream, own = tuple(dict.fromkeys(edge.source for edge in edges)), (traits or {}).get(node.id, ())
        sources = tuple(nodes[edge.source].name for edge in edges)
        kind = _NODES[node.kind][0]
        return NodeStep(node.id, upstream, kind, own, (), None, (), (), node=node, edges=edges, sources=sources)

    steps: dict[str, Step] = {}
    stack = list(reversed(nodes))
    while stack:
        if (name := stack.pop()) not in steps:
            steps[name] = step(nodes[name])
            stack += reversed(neighbours[name])
    return upstream_first(steps)


def _tie(edges: Sequence[Edge]) -> Tie:
    words = [_EDGES[edge.kind][0] for edge in edges]
    details = [f"{word}: {some(edge.tasks)}" if edge.tasks else word for word, edge in zip(words, edges, strict=True)]
    return Tie(", ".join(words), "; ".join(details), all(edge.kind == EdgeKind.WAIT for edge in edges))
