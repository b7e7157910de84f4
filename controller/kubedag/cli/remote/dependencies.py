"""`kubedag dependencies`: how a namespace's Dags depend on each other, and how each is doing."""

from kubedag.cli.common import print_json
from kubedag.cli.pictures import DepthOption, Picture, PictureOption, print_dependencies
from kubedag.cli.remote.api import Api, remote
from kubedag.cli.remote.naming import DagFilterArgument
from kubedag.messages import CliError


@remote
def dependencies(
    api: Api, dag: DagFilterArgument = None, depth: DepthOption = None, output: PictureOption = Picture.TEXT
) -> None:
    """Draw how Dags depend on each other through triggers, waits and assets."""
    if depth and dag is None:
        raise CliError("--depth needs a Dag")
    found = api.get(api.path("dependencies"), dag=dag, depth=depth)
    if output is Picture.JSON:
        return print_json(found)
    from kubedag.core.dependencies import Dependencies, Edge, EdgeKind, Node, NodeKind

    nodes = tuple(Node(each["id"], NodeKind(each["kind"]), each["name"]) for each in found["nodes"])
    edges = tuple(Edge(it["source"], it["target"], EdgeKind(it["kind"]), tuple(it["tasks"])) for it in found["edges"])
    traits = {
        each["id"]: tuple(filter(None, (each["state"], each["is_paused"] and "paused", each["problem"] and "stalled")))
        for each in found["nodes"]
    }
    return print_dependencies(Dependencies(nodes, edges, found["unrelated"]), api.namespace, dag, output, traits)
