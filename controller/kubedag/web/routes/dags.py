"""Reading Dags: the list, and one Dag's outline, grid, graph and source."""

from itertools import groupby
from operator import itemgetter
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from kubedag.core.states import RunState
from kubedag.engine.errors import NotFound
from kubedag.engine.state.records import Dag
from kubedag.resources.values import Json
from kubedag.store import reads
from kubedag.web.models.base import Why
from kubedag.web.models.dags import DagDetail, Dags, Durations, Grid, Source
from kubedag.web.request_context import CurrentRequest, DagName, Namespace, RequestContext
from kubedag.web.routes import DAG, NAMESPACE
from kubedag.web.source_view import source_of
from kubedag.web.versions import Shown

router = APIRouter()

MAX_CELLS = 100_000
_UNDER_WAY = (RunState.QUEUED, RunState.RUNNING)
Before = Annotated[int | None, Query(ge=0, lt=2**63)]


class Listing(BaseModel):
    search: str = Field("", max_length=250, description="Words of the name, namespace, description, owner or a tag.")
    tag: list[str] = Field([], max_length=64)
    owner: str | None = None
    paused: bool | None = None
    state: RunState | None = Field(None, description="Of the last run. For running and queued, of any run.")
    limit: int = Field(100, ge=1, le=5000)
    offset: int = Field(0, ge=0)
    recent: int = Field(10, ge=0, le=25, description="How many runs to give with each.")

    def matches(self, dag: Json, in_state: set[tuple[str, str]], spans_namespaces: bool) -> bool:
        summary = dag["summary"]
        tags = summary.get("tags", [])
        if self.search:
            texts = [dag["name"], dag["dag_id"], summary.get("description"), summary.get("owner"), *tags]
            # Where all share one namespace, a part of its name would match them all.
            text = " ".join(filter(None, [*texts, dag["namespace"] * spans_namespaces])).casefold()
            words = self.search.casefold().replace("/", " ").split()
            if not all(word in text or word == dag["namespace"] for word in words):
                return False
        return (
            all(tag in tags for tag in self.tag)
            and self.owner in (None, summary.get("owner"))
            and self.paused in (None, dag["is_paused"])
            and (self.state in (None, dag["last_state"]) or (dag["namespace"], dag["name"]) in in_state)
        )


@router.get("/dags", response_model=Dags)
async def list_all_dags(context: CurrentRequest, listing: Annotated[Listing, Query()]) -> Response:
    """Of every namespace in which the viewer may list Dags."""
    return await _list(context, await context.namespaces(), listing)


@router.get(NAMESPACE + "/dags", response_model=Dags)
async def list_dags(context: CurrentRequest, namespace: Namespace, listing: Annotated[Listing, Query()]) -> Response:
    await context.need("list", "dags", namespace)
    return await _list(context, [namespace], listing)


@router.get(DAG, response_model=DagDetail)
async def get_dag(context: CurrentRequest, namespace: Namespace, dag: DagName) -> Response:
    name = (await context.dag(namespace, dag, "get", "dags")).name
    count = 10 * await context.may("list", "dagruns", namespace)

    def query(sql: Connection) -> Json:
        if (row := reads.one_dag(sql, namespace, name)) is None:
            raise NotFound(f'Dag "{name}" is being loaded')
        detail: Json = _described(row, reads.recent_runs(sql, namespace, [name], count)) | {"params": {}, "tasks": []}
        if row["version"]:
            shown = context.site.versions.get(sql, namespace, name, row["version"])
            spec = shown.version.spec
            groups = [entry.id for entry in spec.outline.entries if entry.is_group]
            detail |= {"params": spec.params, "tasks": shown.outline, "groups": groups}
            detail["params_schema"] = spec.params_schema
        return detail

    return await context.answer(DagDetail, query)


@router.get(DAG + "/grid", response_model=Grid)
async def get_grid(
    context: CurrentRequest,
    namespace: Namespace,
    dag: DagName,
    limit: Annotated[int, Query(ge=1, le=200)] = 25,
    before: Before = None,
) -> Response:
    """A large Dag gets fewer runs than `limit`."""
    found = await context.dag(namespace, dag, "list", "dagruns")

    def query(sql: Connection) -> Json:
        runs, next_before = reads.page_of_runs(sql, namespace, found.name, _fitting(found, limit), before)
        tasks = _outline(context, sql, found, runs)
        states = reads.states_by_run(sql, [run["id"] for run in runs])
        rows = [list(map(states[run["id"]].get, tasks)) for run in runs]
        hits = reads.hits_by_run(sql, [run["id"] for run in runs])
        columns = {task_id: column for column, task_id in enumerate(tasks)}
        cached = [sorted(columns[each] for each in hits[run["id"]] if each in columns) for run in runs]
        return {
            "tasks": list(tasks.values()),
            "runs": runs,
            "states": rows,
            "cached": cached,
            "next_before": next_before,
        }

    return await context.answer(Grid, query)


@router.get(DAG + "/durations", response_model=Durations)
async def get_durations(
    context: CurrentRequest, namespace: Namespace, dag: DagName, limit: Annotated[int, Query(ge=1, le=500)] = 50
) -> Response:
    found = await context.dag(namespace, dag, "list", "dagruns")

    def query(sql: Connection) -> Json:
        runs, _ = reads.page_of_runs(sql, namespace, found.name, _fitting(found, limit))
        tasks = list(_outline(context, sql, found, runs))
        seconds = reads.seconds_by_run(sql, [run["id"] for run in runs])
        rows = [[each and round(each, 3) for each in map(seconds[run["id"]].get, tasks)] for run in runs]
        return {"tasks": tasks, "runs": runs, "seconds": rows}

    return await context.answer(Durations, query)


@router.get(DAG + "/graph", response_class=Response, responses={200: {"content": {"image/svg+xml": {}}}})
async def get_graph(
    context: CurrentRequest,
    namespace: Namespace,
    dag: DagName,
    run: str | None = None,
    fold: Annotated[list[str] | None, Query(description="Groups to draw as one box. With `*`, all but these.")] = None,
) -> Response:
    """Of the latest version, or of the one that `run` has."""
    shown, _ = await _version(context, await context.dag(namespace, dag, "get", "dags"), run)
    named = set(fold or ())
    svg = await context.read(
        lambda _: shown.draw(lambda path: (path in named) != ("*" in named)) if named else shown.svg
    )
    return Response(svg, media_type="image/svg+xml")


@router.get(DAG + "/source")
async def get_source(context: CurrentRequest, namespace: Namespace, dag: DagName, run: str | None = None) -> Source:
    """Of the latest version, or of the one that `run` has."""
    return await source_of(
        context, namespace, *await _version(context, await context.dag(namespace, dag, "get", "dags"), run)
    )


@router.get(DAG + "/why")
async def explain_dag(context: CurrentRequest, namespace: Namespace, dag: DagName) -> Why:
    found = await context.dag(namespace, dag, "get", "dagruns", fresh=True)
    return Why(lines=context.engine.explain(namespace, found.name))


async def _list(context: RequestContext, namespaces: list[str], listing: Listing) -> Response:
    problems = context.host.problems(namespaces)
    sees_all_runs = await context.may("list", "dagruns", "")
    with_runs = {each for each in namespaces if sees_all_runs or await context.may("list", "dagruns", each)}

    def query(sql: Connection) -> Json:
        present = reads.present_dags(sql, namespaces)
        in_state = reads.dags_with_open_run(sql, listing.state) if listing.state in _UNDER_WAY else set()
        matching = [row for row in present if listing.matches(row, in_state, len(namespaces) > 1)]
        dags = []
        for namespace, group in groupby(matching[listing.offset :][: listing.limit], itemgetter("namespace")):
            rows = list(group)
            count = listing.recent * (namespace in with_runs)
            recent = reads.recent_runs(sql, namespace, [row["name"] for row in rows], count)
            dags += [_described(row, recent) for row in rows]
        tags = sorted({tag for row in present for tag in row["summary"].get("tags", ())})
        owners = sorted({row["summary"].get("owner") for row in present} - {None})
        return {"dags": dags, "total": len(matching), "tags": tags, "owners": owners, "problems": problems}

    return await context.answer(Dags, query)


def _described(row: Json, recent: dict[str, list[Json]]) -> Json:
    summary: Json = row["summary"]
    return summary | row | {"task_count": summary.get("tasks", 0), "recent_runs": recent.get(row["name"], [])}


def _fitting(dag: Dag, runs: int) -> int:
    return min(runs, MAX_CELLS // int(dag.summary.get("tasks", 1)))


def _outline(context: RequestContext, sql: Connection, dag: Dag, runs: list[Json]) -> dict[str, Json]:
    """The latest version's tasks, then those that only these runs have."""
    tasks: dict[str, Json] = {}
    latest = (reads.one_dag(sql, dag.namespace, dag.name) or {}).get("version")
    for version in dict.fromkeys(filter(None, [latest, *(run["version"] for run in runs)])):
        for task in context.site.versions.get(sql, dag.namespace, dag.name, version).outline:
            tasks.setdefault(task["id"], task)
    return tasks


async def _version(context: RequestContext, dag: Dag, reference: str | None) -> tuple[Shown, Json | None]:
    """And the code that the run is pinned to."""
    run = await context.run(dag.namespace, dag.name, reference) if reference else None
    if (version := run.version if run else dag.version) is None:
        raise NotFound(f'Dag "{dag.name}" has never been valid: {dag.problem}')
    await context.engine.settled()
    shown = await context.read(lambda sql: context.site.versions.get(sql, dag.namespace, dag.name, version))
    return shown, run.code if run else None
