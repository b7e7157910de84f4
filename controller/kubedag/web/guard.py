"""What holds for every request, whatever its route: none from other sites, a bounded size, and plain errors."""

import logging
import re
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import urlsplit

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubedag.engine.errors import Conflict, NotFound, Unavailable
from kubedag.resources.access import Refusal
from kubedag.resources.parsing import PATTERNS_IN_WORDS
from kubedag.resources.values import Json
from kubedag.web.peers import is_stranger

log = logging.getLogger(__name__)

MAX_BODY = 2 << 20
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; "
    "form-action 'self'; object-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def protect(app: FastAPI, on_loopback: bool) -> None:
    app.add_middleware(_Guard, on_loopback=on_loopback)
    for kind in (Refusal, NotFound, Conflict, RequestValidationError, HTTPException, OperationalError, Exception):
        app.add_exception_handler(kind, _failed)


def check_own_page(headers: Mapping[str, str], origin: str) -> None:
    """For requests that a cookie vouches for. A sibling host or port gets that cookie sent along too.

    Over plain http a browser does not say where a GET comes from. But it lets another site add a header only if we
    agree, and we never do.
    """
    if "x-kubedag-page" not in headers or headers.get("origin", origin) != origin:
        raise Refusal(403, "CrossSite", f"a session works only in the pages at {origin}. Elsewhere, send a token")


class _Guard:
    def __init__(self, app: ASGIApp, on_loopback: bool) -> None:
        self._app = app
        self._on_loopback = on_loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        refusal = self._foreign(scope, headers) or _bad_body(scope["method"], headers)
        await (_answer(refusal) if refusal else self._app)(scope, receive, send_with_headers)

    def _foreign(self, scope: Scope, headers: Mapping[str, str]) -> Refusal | None:
        host = headers.get("host", "")
        if self._on_loopback:
            if not scope.get("client") or is_stranger(scope["client"], scope["server"]):
                return Refusal(403, "OtherUser", "kubedag dev serves only the user who started it")
            # Any other name that leads here belongs to a site that has pointed its DNS at this machine.
            if _hostname(host) not in _LOOPBACK:
                return Refusal(403, "ForeignHost", "open this as 127.0.0.1 or localhost")
            if headers.get("origin", f"http://{host}") != f"http://{host}":
                return Refusal(403, "CrossSite", "requests from other sites are refused")
        is_link = scope["method"] == "GET" and not scope["path"].startswith("/api/")
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link:
            return Refusal(403, "CrossSite", "requests from other sites are refused")
        return None


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _bad_body(method: str, headers: Mapping[str, str]) -> Refusal | None:
    if "transfer-encoding" in headers:
        return Refusal(411, "LengthRequired", "send the request with a Content-Length")
    if int(headers.get("content-length", "0")) > MAX_BODY:
        return Refusal(413, "TooLarge", f"a request may have {MAX_BODY >> 20} MiB")
    # A browser sends this type to another site only if that site agrees, and we never do.
    is_json = re.fullmatch(r"application/([-.\w]+\+)?json", headers.get("content-type", "").partition(";")[0].strip())
    if method in ("POST", "PUT", "PATCH") and not is_json:
        return Refusal(415, "NotJson", "send JSON, with Content-Type: application/json")
    return None


async def _failed(_: Request, error: Exception) -> JSONResponse:
    return _answer(_refusal_for(error))


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case NotFound():
            return Refusal(404, "NotFound", str(error))
        case Unavailable():
            return Refusal(503, error.reason, str(error))
        case Conflict():
            return Refusal(409, error.reason, str(error))
        case HTTPException():
            return Refusal(error.status_code, HTTPStatus(error.status_code).phrase.replace(" ", ""), error.detail)
        case RequestValidationError() if (first := error.errors()[0])["type"] == "json_invalid":
            return Refusal(422, "Invalid", f"the body is not JSON, at character {first['loc'][-1]}")
        case RequestValidationError():
            return Refusal(422, "Invalid", "; ".join(map(_in_words, error.errors()[:5])))
        case OperationalError():
            log.warning("the API cannot read the database", extra={"error": str(error.orig)})
            return Refusal(503, "StoreUnavailable", "the database is unavailable")
    return Refusal(500, "InternalError", "kubedag failed to answer. Its log says why")


def _in_words(error: Json) -> str:
    """Without the input, which may be a secret."""
    place = ".".join(map(str, error["loc"][1:]))[:200] or "body"
    if words := PATTERNS_IN_WORDS.get(error.get("ctx", {}).get("pattern")):
        return f"{place}: that {words}"
    return f"{place}: {error['msg'].removeprefix('Value error, ')}"


def _answer(refusal: Refusal) -> JSONResponse:
    body = {"reason": refusal.reason, "message": str(refusal).encode(errors="replace").decode()}
    return JSONResponse(body, refusal.status, _ADVICE.get(refusal.status))
