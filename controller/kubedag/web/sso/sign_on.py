"""Takes a browser from the provider to a session, tells whose cookie a request has, and signs out."""

import asyncio
import importlib
import logging
import time
from typing import TYPE_CHECKING, Annotated, Any
from weakref import WeakValueDictionary

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from kubedag.core.rates import RateLimit
from kubedag.engine.engine import Engine
from kubedag.resources.access import Identity, Refusal, is_same_secret, too_many_sign_ins
from kubedag.resources.oidc import OidcSettings
from kubedag.web.bodies import Body
from kubedag.web.guard import check_own_page
from kubedag.web.sso.sealing import Seal
from kubedag.web.sso.sessions import Flow, Grant, Sessions

if TYPE_CHECKING:
    from kubedag.web.sso.provider import Provider

log = logging.getLogger(__name__)

_FLOW_SECONDS = 1800


class Start(Body):
    asks_again: bool = False
    """The provider is to ask who it is, even if it remembers."""


class Finish(Body):
    flow: str = Field(max_length=2000)
    """As the start gave it."""
    answer: dict[str, Annotated[str, Field(max_length=8192)]] = Field(max_length=50)
    """The query with which the provider sent the browser back."""


class SignOn:
    def __init__(self, settings: OidcSettings, engine: Engine) -> None:
        self._settings = settings
        self._sessions = Sessions(settings, engine)
        self._flows = Seal(settings, "flow")
        self._codes = RateLimit(20, burst=200)  # anyone can make one up, and each costs a call to the provider
        self._loaded: Provider | None = None
        self._renewals: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        is_secure = settings.origin.startswith("https:")
        # With that prefix, a browser lets no other host of the domain set the cookie.
        self._cookie = "__Host-kubedag-session" if is_secure else "kubedag-session"
        self._cookie_rules: dict[str, Any] = {"httponly": True, "samesite": "strict", "secure": is_secure}

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/sso", dependencies=[Depends(self._check_page)], include_in_schema=False)
        router.post("/start")(self._start)
        router.post("/finish", status_code=204)(self._finish)
        router.delete("/session", status_code=204)(self._sign_out)
        return router

    async def identify(self, request: Request) -> Identity:
        if not (cookie := request.cookies.get(self._cookie)):
            raise Refusal(401, "Unauthorized", "you are not signed in")
        await self._check_page(request)
        grant = await self._sessions.find(cookie)
        if grant and grant.is_due:
            grant = await self._renew(cookie)
        if grant is None:
            raise Refusal(401, "SessionEnded", "your session has ended. Sign in again")
        return grant.identity()

    async def _check_page(self, request: Request) -> None:
        check_own_page(request.headers, self._settings.origin)

    async def _start(self, body: Start) -> dict[str, str]:
        url, flow = await (await self._provider()).begin(body.asks_again)
        return {"url": url, "flow": self._flows.close(flow).decode()}

    async def _finish(self, body: Finish, request: Request, response: Response) -> None:
        flow, answer = self._flows.open(Flow, body.flow.encode(), _FLOW_SECONDS), body.answer
        if flow is None or not is_same_secret(answer.get("state", ""), flow.state):
            raise Refusal(401, "WrongState", "that sign-in did not start in this tab, or took too long. Sign in again")
        if "code" not in answer:
            why = answer.get("error_description") or answer.get("error", "it sent no code")
            raise Refusal(401, "SignInFailed", f"the provider did not sign you in: {why:.300}")
        if not self._codes.admits(None, time.monotonic()):
            raise too_many_sign_ins()
        grant = await (await self._provider()).redeem(flow, answer["code"])
        await self._end_session(request)
        response.set_cookie(self._cookie, await self._sessions.start(grant), **self._cookie_rules)
        log.info("signed in", extra={"user": grant.user})

    async def _sign_out(self, request: Request, response: Response) -> None:
        await self._end_session(request)
        response.delete_cookie(self._cookie, **self._cookie_rules)

    async def _end_session(self, request: Request) -> None:
        if cookie := request.cookies.get(self._cookie):
            await self._sessions.end(cookie)

    async def _renew(self, cookie: str) -> Grant | None:
        # A page sends several requests at once, and a refresh token may work only once.
        async with self._renewals.setdefault(cookie, asyncio.Lock()):
            grant = await self._sessions.find(cookie)
            if not (grant and grant.is_due):
                return grant
            try:
                grant = await (await self._provider()).renew(grant)
            except Refusal as refusal:
                log.info("a session was not renewed", extra={"user": grant.user, "error": str(refusal)})
                await self._sessions.end(cookie)
                return None
            await self._sessions.change(cookie, grant)
            return grant

    async def _provider(self) -> "Provider":
        if self._loaded is None:
            # On a thread, since the scheduler shares this loop.
            module = await asyncio.to_thread(importlib.import_module, "kubedag.web.sso.provider")
            self._loaded = await asyncio.to_thread(module.Provider, self._settings)
        return self._loaded
