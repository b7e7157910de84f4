"""How Dags depend on each other."""

from kubedag.core.dependencies import EdgeKind, NodeKind
from kubedag.core.states import RunState
from kubedag.web.models.base import Answer


class DependencyNode(Answer):
    id: str
    """For a Dag, its name."""
    kind: NodeKind
    """`missing` is a Dag that does not exist, and `unknown` one that a task names only when it runs."""
    name: str
    """For a Dag, its dagId."""
    state: RunState | None = None
    """`running` while any of its runs is, and else that of its latest. Null for those who may not list runs."""
    is_paused: bool = False
    problem: str | None = None


class DependencyEdge(Answer):
    source: str
    """What comes first, so a wait leads to the Dag that waits."""
    target: str
    kind: EdgeKind
    """`past_trigger` is what a task with an unknown target has triggered in its Dag's latest runs."""
    tasks: list[str]


class DependencyGraph(Answer):
    namespace: str
    nodes: list[DependencyNode]
    edges: list[DependencyEdge]
    unrelated: int
    """How many of the namespace's Dags have no edge."""
    shape: str
    """Changes when the picture does."""
