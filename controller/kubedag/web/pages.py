"""Serves the pages: one shell for every page's address, and the files in static/. Both are public and hold no data."""

from hashlib import sha256
from html import escape
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import HTMLResponse, Response
from fastapi.staticfiles import StaticFiles

from kubedag.web.sso import CALLBACK

_STATIC = Path(__file__).with_name("static")
_SECTIONS = ("dags", "runs", "dependencies", "waiting", "variables", "connections", "pools")
_PAGES = ("/", "/dags/{rest:path}", *(f"/{section}" for section in _SECTIONS))
_RELATIONS = {".css": "stylesheet", ".js": "modulepreload"}


class _ImmutableFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


def add_pages(app: FastAPI, sso_origin: str) -> None:
    files = sorted(path for path in _STATIC.rglob("*") if path.is_file())
    # The address changes with the content, so a browser never mixes the modules of two releases.
    root = "/static/" + sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
    links = "\n".join(
        f'<link rel="{_RELATIONS[path.suffix]}" href="{root}/{path.relative_to(_STATIC).as_posix()}">'
        for path in files
        if path.suffix in _RELATIONS
    )
    html = (_STATIC / "shell.html").read_text().format(root=root, links=links, sso=escape(sso_origin))

    async def shell() -> HTMLResponse:
        return HTMLResponse(html, headers={"Cache-Control": "no-cache"})

    async def callback() -> HTMLResponse:
        """Its address holds the provider's code."""
        return HTMLResponse(html, headers={"Referrer-Policy": "strict-origin"})

    for page in _PAGES:
        app.add_api_route(page, shell, include_in_schema=False)
    if sso_origin:
        app.add_api_route(CALLBACK, callback, include_in_schema=False)
    app.mount(root, _ImmutableFiles(directory=_STATIC))
