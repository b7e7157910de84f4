"""Serves /healthz, /readyz and /metrics, from the loop that does the work, so that they fall silent if it hangs."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest


@asynccontextmanager
async def serve_probes(
    port: int, readiness: Callable[[], tuple[bool, str]], registry: CollectorRegistry
) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        # Any part that dies ends the process. A restart would not mend an outage of the API or the database.
        return web.Response(text="alive\n")

    async def ready(_: web.Request) -> web.Response:
        is_ready, why = readiness()
        return web.Response(text=f"{why}\n", status=200 if is_ready else 503)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", ready), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, port=port).start()
        yield
    finally:
        await runner.cleanup()
