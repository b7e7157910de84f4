"""Serves an application on the running loop. It is imported and built only when the first client knocks."""

import asyncio
import contextlib
import gc
import socket
import ssl
import sys
from collections.abc import Callable
from typing import Any


async def serve(
    listener: socket.socket, build: Callable[[], Any], is_lazy: bool = False, tls: ssl.SSLContext | None = None
) -> None:
    """Runs until it is cancelled, and then closes the socket."""
    # asyncio sets TCP_NODELAY on the connections of a socket that names its protocol, also on those that wait already.
    # Without that, a small answer waits 40 ms for the client to acknowledge its head.
    with listener, socket.fromfd(listener.fileno(), listener.family, listener.type, socket.IPPROTO_TCP) as named:
        if is_lazy:
            await _knock(listener)
        server = await asyncio.to_thread(_server, build)
        server.config.ssl = tls
        try:
            await server.serve([named])
        finally:
            for each in getattr(server, "servers", ()):
                each.close()
            for connection in list(server.server_state.connections):
                connection.transport.close()
            for task in server.server_state.tasks:
                task.cancel()


async def _knock(listener: socket.socket) -> None:
    loop, knocked = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, knocked.set)
    try:
        await knocked.wait()
    finally:
        loop.remove_reader(listener)


def _server(build: Callable[[], Any]) -> Any:
    import uvicorn

    config = uvicorn.Config(
        _quiet_when_cancelled(build()),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=1000,
        timeout_keep_alive=120,  # longer than the proxies in front keep theirs
    )
    config.load()
    # Large answers set off full collections, which stop the scheduler for as long as they walk what is here now.
    gc.freeze()
    # After each system call the scheduler has to win the GIL back from a reader, which by default takes 5 ms.
    sys.setswitchinterval(0.0005)
    server = uvicorn.Server(config)
    server.capture_signals = contextlib.nullcontext  # type: ignore[assignment, method-assign]
    return server


def _quiet_when_cancelled(app: Any) -> Any:
    """uvicorn would log a traceback for each request that still waits when we stop."""

    async def call(scope: Any, receive: Any, send: Any) -> None:
        with contextlib.suppress(asyncio.CancelledError):
            await app(scope, receive, send)

    return call
