"""Who the viewer is, what they may do, and whether anything has changed."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request

from kubedag.web.bodies import SignIn
from kubedag.web.changes import NAMESPACES, Scope
from kubedag.web.models.session import Change, Rights, Session, SignedIn
from kubedag.web.request_context import CurrentRequest, Namespace
from kubedag.web.routes import NAMESPACE

router = APIRouter()


@router.get("/session")
async def get_session(context: CurrentRequest) -> Session:
    who, namespaces = context.who, await context.namespaces()
    return Session(
        user=who.user, groups=list(who.groups), is_sso=who.is_sso, mode=context.host.mode, namespaces=namespaces
    )


@router.post("/session")
async def sign_in(request: Request, body: SignIn) -> SignedIn:
    """Checks a token. For a token, the server keeps no session and sets no cookie."""
    host = request.app.state.site.host
    await host.identify(body.secret.strip())
    return SignedIn(token=body.secret.strip(), may_remember=host.mode == "dev")


@router.get(NAMESPACE + "/rights")
async def get_rights(context: CurrentRequest, namespace: Namespace) -> Rights:
    await context.need("list", "dags", namespace)
    asked = {
        "trigger": ("create", "dagruns"),
        "pause": ("patch", "dags"),
        "repair": ("patch", "dagruns"),
        "backfill": ("create", "backfills"),
        "pools": ("patch", "pools"),
        "assets": ("create", "assets/events"),
    }
    answers = await asyncio.gather(*(context.may(verb, resource, namespace) for verb, resource in asked.values()))
    return Rights(**dict(zip(asked, answers, strict=True)))


@router.get("/changes")
async def wait_for_change(
    context: CurrentRequest,
    since: str | None = None,
    namespace: Annotated[str, Query(max_length=63)] = "",
    dag: Annotated[str, Query(max_length=253)] = "",
    wait: Annotated[float, Query(ge=0, le=25)] = 25,
) -> Change:
    """Answers when the revision is no longer `since`, or after `wait` seconds."""
    scopes: list[Scope]
    if namespace and dag:
        await context.need("get", "dagruns", namespace)
        known = context.engine.find_dag(namespace, dag)
        scopes = [(namespace, known.name if known else dag), (namespace, "")]
    elif namespace:
        await context.need("list", "dags", namespace)
        scopes = [(namespace, None)]
    else:
        scopes = [NAMESPACES, *((each, None) for each in await context.namespaces())]
    return Change(revision=await context.site.changes.after(since, scopes, wait))
