"""What people do to Dags and runs: trigger, pause, clear, mark and cancel."""

import logging
from datetime import datetime

from fastapi import APIRouter, Response

from kubedag.core.states import ENDED
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.state.records import Dag
from kubedag.resources.access import Refusal
from kubedag.resources.values import Json, parse_moment
from kubedag.store import reads
from kubedag.web.bodies import Clear, Mark, Pause, Trigger
from kubedag.web.models import Cleared, Run
from kubedag.web.request_context import CurrentRequest, DagName, Namespace, RequestContext, RunName
from kubedag.web.routes import DAG, RUN

log = logging.getLogger(__name__)
router = APIRouter()

MAX_CLEARED_RUNS = 1000


@router.post(DAG + "/runs", status_code=201)
async def trigger(context: CurrentRequest, namespace: Namespace, dag: DagName, body: Trigger) -> Run:
    found = await context.dag(namespace, dag, "create", "dagruns", fresh=True)
    view = await context.engine.trigger(namespace, found.name, body.conf, body.logical_date)
    record(context, "trigger", namespace, dag=found.name, run=view.ref.name)
    return Run.model_validate(await context.run_of(found, f"~{view.ref.id}"))


@router.put(DAG + "/paused", status_code=204)
async def pause(context: CurrentRequest, namespace: Namespace, dag: DagName, body: Pause) -> None:
    found = await context.dag(namespace, dag, "patch", "dags")
    await context.host.pause(namespace, found.name, body.is_paused)
    record(context, "pause" if body.is_paused else "unpause", namespace, dag=found.name)


@router.post(DAG + "/clear", response_model=Cleared)
async def clear(context: CurrentRequest, namespace: Namespace, dag: DagName, body: Clear) -> Response:
    """Makes tasks run again. Their earlier attempts and logs stay."""
    found = await context.dag(namespace, dag, "patch", "dagruns", fresh=body.latest)
    runs = await _chosen_runs(context, found, body)
    # Over a range, a run whose version lacks the task is passed over.
    cleared, missing = [], []
    for run in runs:
        try:
            options = body.model_dump(include={"downstream", "only_failed", "latest", "dry_run", "map_index"})
            tasks = [each.task_id for each in (await context.engine.clear(run["id"], body.tasks, **options)).runs]
        except NotFound as error:
            missing.append(error)
            continue
        if tasks:
            cleared.append({"run": run, "tasks": tasks})
            if not body.dry_run:
                record(context, "clear", namespace, dag=found.name, run=run["name"], tasks=len(tasks))
    if missing and len(missing) == len(runs):
        raise missing[0]
    return await context.answer(Cleared, lambda _: {"runs": cleared})


@router.post(RUN + "/mark", status_code=204)
async def mark(context: CurrentRequest, namespace: Namespace, dag: DagName, run: RunName, body: Mark) -> None:
    found = await context.run(namespace, dag, run, "patch")
    await context.engine.mark(found.id, body.task, body.state, body.map_index)
    record(context, "mark", namespace, dag=found.dag, run=found.name, task=body.task, state=body.state)


@router.post(RUN + "/cancel", status_code=204)
async def cancel(context: CurrentRequest, namespace: Namespace, dag: DagName, run: RunName) -> None:
    found = await context.run(namespace, dag, run, "patch")
    if found.state in ENDED:
        raise Conflict("AlreadyEnded", f"run {found.name} has already ended, as {found.state}")
    await context.engine.cancel_run(found.id, message=f"the run was cancelled by {context.who.user}")
    record(context, "cancel", namespace, dag=found.dag, run=found.name)


def record(context: RequestContext, action: str, namespace: str, **details: object) -> None:
    """Kubernetes' audit log names only the controller for these."""
    log.info("action", extra={"user": context.who.user, "action": action, "namespace": namespace, **details})


async def _chosen_runs(context: RequestContext, dag: Dag, body: Clear) -> list[Json]:
    if bool(body.run) == bool(body.start_date or body.end_date):
        raise Refusal(422, "Invalid", "give either a run or a range of dates")
    if body.run:
        return [(await context.run_of(dag, body.run))._asdict()]
    timezone = dag.summary.get("timezone", "UTC")
    first = parse_moment(body.start_date, timezone) if body.start_date else None
    last = _end_of(body.end_date, timezone) if body.end_date else None
    if first and last and first > last:
        raise Refusal(422, "Invalid", "the start date is after the end date")
    runs = await context.read(
        lambda sql: reads.runs_between(sql, dag.namespace, dag.name, first, last, MAX_CLEARED_RUNS + 1)
    )
    if len(runs) > MAX_CLEARED_RUNS:
        raise Refusal(422, "TooManyRuns", f"that range has over {MAX_CLEARED_RUNS:,} runs. Clear it in parts")
    return runs


def _end_of(text: str, timezone: str) -> datetime:
    if len(text) > len("2024-01-31"):
        return parse_moment(text, timezone)
    return parse_moment(f"{datetime.fromisoformat(text).date()}T23:59:59.999999", timezone)
