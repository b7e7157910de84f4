"""Puts the API and the pages together as one application."""

from importlib.metadata import version

from fastapi import FastAPI

from kubedag.engine.engine import Engine
from kubedag.resources.oidc import OidcSettings
from kubedag.web.changes import Changes
from kubedag.web.guard import protect
from kubedag.web.host import Host
from kubedag.web.models.base import Failure
from kubedag.web.pages import add_pages
from kubedag.web.request_context import Site
from kubedag.web.routes import (
    actions,
    assets,
    audit,
    backfills,
    dags,
    dependencies,
    entries,
    files,
    health,
    logs,
    pools,
    repairs,
    runs,
    session,
    signals,
    tasks,
)

API = "/api/v1"


def build_app(engine: Engine, host: Host, changes: Changes, oidc: OidcSettings | None = None) -> FastAPI:
    app = FastAPI(
        title="kubedag",
        version=version("kubedag"),
        openapi_url=f"{API}/openapi.json",
        docs_url=None,  # these two would load from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Failure, "description": "Refused"}},
    )
    sign_on = None
    if oidc:
        from kubedag.web.sso.sign_on import SignOn

        sign_on = SignOn(oidc, engine)
        app.include_router(sign_on.router(), prefix=API)
    app.state.site = Site(engine, host, changes, sign_on)
    protect(app, on_loopback=host.mode == "dev")
    for module in (
        session,
        dags,
        dependencies,
        runs,
        tasks,
        logs,
        files,
        actions,
        signals,
        assets,
        audit,
        repairs,
        backfills,
        pools,
        entries,
        health,
    ):
        app.include_router(module.router, prefix=API, tags=[module.__name__.rpartition(".")[2]])
    add_pages(app, oidc.origin if oidc else "")
    return app
