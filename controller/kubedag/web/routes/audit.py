"""Who did what."""

import contextlib
import logging
from typing import Annotated

from fastapi import APIRouter, Query

from kubedag.engine.errors import Unavailable
from kubedag.resources.entries import EntryStore
from kubedag.store import actions
from kubedag.web.models.audit import Action, Actions
from kubedag.web.request_context import CurrentRequest, Namespace, RequestContext
from kubedag.web.routes import NAMESPACE

log = logging.getLogger(__name__)
router = APIRouter()

Number = Annotated[int | None, Query(ge=0, lt=2**63)]


def record(
    context: RequestContext,
    action: str,
    namespace: str,
    dag: str | None = None,
    run_number: int | None = None,
    **details: object,
) -> None:
    """Kubernetes' audit log names only the controller for these. `details` must hold no value of a user's."""
    details = {key: value for key, value in details.items() if value is not None and value is not False}
    context.engine.audit.record(namespace, context.who.user, action, dag, run_number, details)
    log.info("action", extra={"user": context.who.user, "action": action, "namespace": namespace, "dag": dag} | details)


@router.get(NAMESPACE + "/audit")
async def list_actions(
    context: CurrentRequest,
    namespace: Namespace,
    dag: Annotated[str | None, Query(max_length=253)] = None,
    run: Number = None,
    before: Number = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Actions:
    """`run` is a run's `id`. The keys of Variables and Connections are left out for those who may not list them."""
    await context.need("list", "dagruns", namespace)
    known = context.engine.find_dag(namespace, dag) if dag else None
    assets = {address for address, _ in known.current.spec.asset_addresses} if known and known.current else ()
    with contextlib.suppress(Unavailable):  # a reader gets what there is
        await context.engine.unless_unavailable(context.engine.settled())
    rows = await context.read(
        lambda sql: actions.latest(sql, namespace, known.name if known else dag, run, before, limit, assets)
    )
    if dag and not (known or rows or before):
        await context.dag(namespace, dag, "list", "dagruns")  # which says that there is none
    hidden = {
        f"edit {store}"
        for store in EntryStore
        if any(row.action == f"edit {store}" for row in rows)
        and not await context.host.allows(context.who, store.right("get", namespace))
    }
    return Actions(
        actions=[Action.of(row, shows_details=row.action not in hidden) for row in rows],
        next_before=rows[-1].id if len(rows) == limit else None,
    )
