"""Updates of assets from outside."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response

from kubedag.engine.errors import NotFound
from kubedag.resources.hints import closest, did_you_mean
from kubedag.web.bodies import AssetUpdate
from kubedag.web.models.assets import AssetUpdated
from kubedag.web.request_context import CurrentRequest, Namespace, RequestContext
from kubedag.web.routes import NAMESPACE
from kubedag.web.routes.actions import IdempotencyKey, as_utf8
from kubedag.web.routes.audit import record

router = APIRouter()

_REPEAT: dict[int | str, dict[str, Any]] = {200: {"model": AssetUpdated, "description": "A repeat"}}


@router.post(NAMESPACE + "/assets/events", status_code=201, responses=_REPEAT)
async def deliver_asset_event(
    context: CurrentRequest,
    namespace: Namespace,
    # In a path, proxies would rewrite the slashes of a name such as s3://bucket/key.
    asset: Annotated[str, Query(min_length=1, max_length=250)],
    event: Annotated[Any, Body(description="The sender's own JSON.")],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> AssetUpdated:
    # Its parts have been checked, and a key that is no UTF-8 has grown since.
    asked = AssetUpdate.model_construct(asset=asset, data=event, key=as_utf8(idempotency_key))
    return await _update(context, namespace, asked, response)


@router.post(NAMESPACE + "/assets/updates", status_code=201, responses=_REPEAT)
async def update_asset(
    context: CurrentRequest, namespace: Namespace, body: AssetUpdate, response: Response
) -> AssetUpdated:
    """The same, for a sender that can shape the body."""
    return await _update(context, namespace, body, response)


async def _update(context: RequestContext, namespace: str, asked: AssetUpdate, response: Response) -> AssetUpdated:
    await context.need("create", "assets/events", namespace, asked.asset)
    if asked.asset not in context.engine.awaited_assets(namespace):
        await context.host.catch_up(namespace, "")  # its Dag may have been saved just now
    try:
        update = await context.engine.update_asset(namespace, asked.asset, asked.data, asked.key)
    except NotFound as error:
        known = context.engine.awaited_assets(namespace) if await context.may("list", "dags", namespace) else []
        raise NotFound(f"{error}{did_you_mean(closest(asked.asset, known))}") from None
    if update.is_new:
        record(context, "update asset", namespace, asset=asked.asset)
    response.status_code = 201 if update.is_new else 200
    return AssetUpdated(asset=asked.asset, is_new=update.is_new, dags=update.dags, paused_dags=update.paused_dags)
