"""Reading runs."""

from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection

from kubedag.core.states import Cause, Role, RunState
from kubedag.resources.task import Task
from kubedag.resources.templated import is_template
from kubedag.resources.values import Json
from kubedag.store import reads, reads_origins, reads_tasks
from kubedag.web.explanations import explain
from kubedag.web.large_answers import answer_with_xcoms
from kubedag.web.models.base import Why
from kubedag.web.models.origins import Children
from kubedag.web.models.results import Result
from kubedag.web.models.runs import Runs
from kubedag.web.models.tasks import RunDetail, Timeline
from kubedag.web.origins import origins_of
from kubedag.web.request_context import CurrentRequest, DagName, Namespace, RequestContext, RunName
from kubedag.web.routes import DAG, NAMESPACE, RUN
from kubedag.web.routes.dags import Before

router = APIRouter()

MAX_ATTEMPTS = 10_000
MapIndex = Annotated[int, Query(ge=-1, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get(NAMESPACE + "/runs", response_model=Runs)
async def list_runs(
    context: CurrentRequest,
    namespace: Namespace,
    state: RunState | None = None,
    limit: Limit = 25,
    before: Before = None,
    name: str | None = None,
) -> Response:
    await context.need("list", "dagruns", namespace)
    return await _page(context, namespace, None, limit, before, state, name)


@router.get(DAG + "/runs", response_model=Runs)
async def list_runs_of_dag(
    context: CurrentRequest,
    namespace: Namespace,
    dag: DagName,
    state: RunState | None = None,
    limit: Limit = 25,
    before: Before = None,
) -> Response:
    found = await context.dag(namespace, dag, "list", "dagruns")
    return await _page(context, namespace, found.name, limit, before, state)


@router.get(RUN, response_model=RunDetail)
async def get_run(
    context: CurrentRequest, namespace: Namespace, dag: DagName, run: RunName, usage: bool = False
) -> Response:
    found = await context.run(namespace, dag, run)
    latest = context.engine.get_dag(namespace, found.dag).version

    def query(sql: Connection) -> Json:
        rows = reads_tasks.whole_tasks(sql, found.id)
        by_id = {row["task_id"]: row for row in rows}
        shown = context.version(sql, found)
        specs = (shown.version.tasks[each["id"]] for each in shown.outline)
        tasks = [(by_id.get(spec.id) or unstarted(spec.id)) | traits(spec) for spec in specs]
        tasks += [row for row in rows if row["role"] != Role.TASK]
        used = {
            row["task_id"]: row | {"requests": requests_of(shown.version.tasks.get(row["task_id"]))}
            for row in (reads_tasks.most_used(sql, found.id) if usage else ())
        }
        (own,) = reads.with_live_counts(sql, [found._asdict()])
        own |= origins_of(sql, found, shown.version.spec)
        return own | {"tasks": tasks, "usage": used, "is_latest_version": found.version == latest}

    return await context.answer(RunDetail, query)


@router.get(RUN + "/children", response_model=Children)
async def list_children(
    context: CurrentRequest,
    namespace: Namespace,
    dag: DagName,
    run: RunName,
    task: str | None = None,
    map_index: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    limit: Limit = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    """The runs that its tasks triggered, or that `task` did."""
    found = await context.run(namespace, dag, run)
    asked = found.id, limit, offset, task, map_index
    return await context.answer(Children, lambda sql: reads_origins.children_of(sql, *asked))


@router.get(RUN + "/timeline", response_model=Timeline)
async def get_timeline(context: CurrentRequest, namespace: Namespace, dag: DagName, run: RunName) -> Response:
    found = await context.run(namespace, dag, run)

    def query(sql: Connection) -> Json:
        attempts = reads_tasks.attempts_of_run(sql, found.id, MAX_ATTEMPTS + 1)
        return {"attempts": attempts[:MAX_ATTEMPTS], "is_truncated": len(attempts) > MAX_ATTEMPTS}

    return await context.answer(Timeline, query)


@router.get(RUN + "/result", response_model=Result)
async def get_result(context: CurrentRequest, namespace: Namespace, dag: DagName, run: RunName) -> Response:
    """Every task's state and XComs: the line that `kubedag run -o json` prints."""
    found = await context.run(namespace, dag, run)

    def query(sql: Connection) -> bytes:
        keeps_positions = not context.version(sql, found).version.spec.has_airflow_rules
        return orjson.dumps(reads_tasks.result(sql, found.id, found.dag, found.state, keeps_positions))

    size = await context.read(lambda sql: reads_tasks.xcom_size(sql, found.id))
    return await answer_with_xcoms(context, namespace, size or 0, query)


@router.get(RUN + "/why")
async def explain_run(
    context: CurrentRequest,
    namespace: Namespace,
    dag: DagName,
    run: RunName,
    task: str | None = None,
    map_index: MapIndex = -1,
) -> Why:
    return Why(lines=await explain(context, await context.run(namespace, dag, run), task, map_index))


def unstarted(task_id: str) -> dict[str, Any]:
    """A task has no row until its run starts."""
    empty = dict.fromkeys(("width", "ready_at", "started_at", "ended_at"))
    zero = {"map_index": -1, "state": "none", "reason": "", "message": "", "tries": 0, "attempt": 0}
    return {"task_id": task_id, "role": Role.TASK, "cause": Cause.OWN, **zero, **empty}


def requests_of(spec: Task | None) -> Json:
    """Kubernetes takes a limit for the request, where there is none. A template may give each attempt another."""
    amounts = spec.resources.limits | spec.resources.requests if spec and spec.resources else {}
    return {name: amount for name, amount in amounts.items() if not is_template(str(amount))}


def traits(spec: Task | None) -> Json:
    """The fields of a Task that come from its spec."""
    return {"allow_failure": spec.allow_failure, "is_teardown": spec.role == "teardown"} if spec else {}


async def _page(
    context: RequestContext,
    namespace: str,
    dag: str | None,
    limit: int,
    before: int | None,
    state: RunState | None,
    name: str | None = None,
) -> Response:
    def query(sql: Connection) -> Json:
        runs, next_before = reads.page_of_runs(sql, namespace, dag, limit, before, state, name)
        return {"runs": runs, "next_before": next_before}

    return await context.answer(Runs, query)
