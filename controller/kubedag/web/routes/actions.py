"""What people and webhooks do to Dags: trigger and pause."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Request, Response

from kubedag.engine.ports.observer import RunView
from kubedag.engine.ports.runtime import RunRef
from kubedag.engine.runs.creation import RunRequest
from kubedag.engine.state.records import Dag
from kubedag.resources.access import Refusal
from kubedag.web.bodies import Key, Pause, Trigger
from kubedag.web.models.runs import Delivered, Triggered
from kubedag.web.request_context import CurrentRequest, DagName, Namespace, RequestContext
from kubedag.web.routes import DAG
from kubedag.web.routes.audit import record

router = APIRouter()


IdempotencyKey = Annotated[Key | None, Header(description="The same key gives the same run, and the status 200.")]


@router.post(DAG + "/runs", status_code=201, responses={200: {"model": Triggered, "description": "The key has a run"}})
async def trigger(
    context: CurrentRequest,
    namespace: Namespace,
    dag: DagName,
    body: Trigger,
    request: Request,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Triggered:
    found = await context.dag(namespace, dag, "create", "dagruns", fresh=True)
    view, is_new = await _start(context, found, body, as_utf8(idempotency_key) or body.key, request)
    response.status_code = 201 if is_new else 200
    return Triggered.model_validate({**(await context.run_of(found, f"~{view.ref.id}"))._mapping, "is_new": is_new})


@router.post(DAG + "/events", status_code=201, responses={200: {"model": Delivered, "description": "A repeat"}})
async def deliver_event(
    context: CurrentRequest,
    namespace: Namespace,
    dag: DagName,
    event: Annotated[Any, Body(description="The sender's own JSON.")],
    request: Request,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Delivered:
    """Starts a run whose conf has the body under `event`, so that a sender can set no other param."""
    found = await context.dag(namespace, dag, "create", "dags/events", fresh=True)
    # With a key of its own kind, a sender cannot take one that `trigger` will use.
    key = idempotency_key and f"\n{idempotency_key}"
    view, is_new = await _start(context, found, Trigger(conf={"event": event}), key, request)
    response.status_code = 201 if is_new else 200
    return Delivered(run=view.ref.name, is_new=is_new)


async def _start(
    context: RequestContext, dag: Dag, body: Trigger, key: str | None, request: Request
) -> tuple[RunView, bool]:
    """The run, and whether it is new. None is made for a client that has hung up."""

    def on_stored(run: RunRef) -> None:
        record(context, "trigger", dag.namespace, dag.name, run.id, run=run.name)

    asked = RunRequest(
        dag.namespace, dag.name, body.conf, body.logical_date, no_cache=body.no_cache, on_stored=on_stored
    )
    triggering = asyncio.create_task(context.engine.request_run(asked, key))
    hanging_up = asyncio.ensure_future(request.receive())  # the body has been read, so nothing else can come
    try:
        await asyncio.wait([triggering, hanging_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hanging_up.cancel()
        is_given_up = triggering.cancel()
    if is_given_up:
        raise Refusal(408, "GivenUp", "the client has hung up")
    return triggering.result()


def as_utf8(header: str | None) -> str | None:
    """The server reads headers as Latin-1, and a key must equal the same one in a body."""
    return header and header.encode("latin-1").decode(errors="backslashreplace")


@router.put(DAG + "/paused", status_code=204)
async def pause(context: CurrentRequest, namespace: Namespace, dag: DagName, body: Pause) -> None:
    found = await context.dag(namespace, dag, "patch", "dags")
    await context.host.pause(namespace, found.name, body.is_paused)
    record(context, "pause" if body.is_paused else "unpause", namespace, dag=found.name)
