"""The graph across a namespace's Dags, as data and as a picture."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from kubedag.core.dependencies import UNKNOWN, Dependencies, EdgeKind, Member, NodeKind, Reference, dependencies_of
from kubedag.core.states import RunState
from kubedag.resources.values import Json
from kubedag.store import reads, reads_origins
from kubedag.web.models.dependencies import DependencyGraph
from kubedag.web.request_context import CurrentRequest, Namespace, RequestContext
from kubedag.web.routes import NAMESPACE

router = APIRouter()

_PAST_RUNS = 10


class Around(BaseModel):
    dag: str | None = Field(None, max_length=253, description="Only what is upstream or downstream of this one.")
    depth: int | None = Field(None, ge=1, description="With `dag`: only this many Dags away.")


@router.get(NAMESPACE + "/dependencies", response_model=DependencyGraph)
async def get_dependencies(
    context: CurrentRequest, namespace: Namespace, around: Annotated[Around, Query()]
) -> Response:
    read_graph, sees_runs = await _prepare(context, namespace, around)

    def query(sql: Connection) -> Json:
        graph = read_graph(sql)
        names = [node.id for node in graph.nodes if node.kind == NodeKind.DAG]
        rows = {row["name"]: row for row in reads.present_dags(sql, [namespace], names)}
        running = reads.dags_with_open_run(sql, RunState.RUNNING)
        nodes = []
        for node in graph.nodes:
            row = rows.get(node.id, {})
            state = RunState.RUNNING if (namespace, node.id) in running else row.get("last_state")
            nodes.append(
                row | {"id": node.id, "kind": node.kind, "name": node.name, "state": state if sees_runs else None}
            )
        shape = hashlib.sha256(orjson.dumps([graph.nodes, graph.edges])).hexdigest()[:16]
        return {
            "namespace": namespace,
            "nodes": nodes,
            "edges": graph.edges,
            "unrelated": graph.unrelated,
            "shape": shape,
        }

    return await context.answer(DependencyGraph, query)


@router.get(
    NAMESPACE + "/dependencies.svg", response_class=Response, responses={200: {"content": {"image/svg+xml": {}}}}
)
async def draw_dependencies(
    context: CurrentRequest, namespace: Namespace, around: Annotated[Around, Query()]
) -> Response:
    read_graph, _ = await _prepare(context, namespace, around)
    return Response(await context.read(lambda sql: _drawn(read_graph(sql), namespace)), media_type="image/svg+xml")


async def _prepare(
    context: RequestContext, namespace: str, around: Around
) -> tuple[Callable[[Connection], Dependencies], bool]:
    """What gives the graph on a reader's thread, and whether the viewer may see runs."""
    await context.need("list", "dags", namespace)
    sees_runs = await context.may("list", "dagruns", namespace)
    centre = await context.dag(namespace, around.dag, "list", "dags") if around.dag else None
    dags = [context.engine.get_dag(*key) for key in context.engine.dag_names() if key[0] == namespace]
    versions = {dag.name: (dag.dag_id, dag.current) for dag in dags}

    def read_graph(sql: Connection) -> Dependencies:
        members = {
            name: Member(id_, version.references if version else ()) for name, (id_, version) in versions.items()
        }
        if sees_runs:
            _add_past_triggers(sql, namespace, members)
        return dependencies_of(members, centre.name if centre else None, around.depth)

    return read_graph, sees_runs


def _add_past_triggers(sql: Connection, namespace: str, members: dict[str, Member]) -> None:
    open_ended = {
        (name, each.task)
        for name, member in members.items()
        for each in member.references
        if (each.kind, each.name) == (EdgeKind.TRIGGER, UNKNOWN)
    }
    recent = reads.recent_runs(sql, namespace, {name for name, _ in open_ended}, _PAST_RUNS) if open_ended else {}
    for dag, task, child in reads_origins.triggered_dags(sql, [run["id"] for runs in recent.values() for run in runs]):
        if (dag, task) in open_ended:
            past = Reference(EdgeKind.PAST_TRIGGER, child, task)
            members[dag] = members[dag]._replace(references=[*members[dag].references, past])


@lru_cache(maxsize=8)
def _drawn(graph: Dependencies, namespace: str) -> str:
    from kubedag.drawing.dependencies import steps_across
    from kubedag.drawing.layout import lay_out
    from kubedag.drawing.svg import render_svg

    return render_svg(lay_out(steps_across(graph)), namespace)
