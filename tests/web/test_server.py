import asyncio
import socket
from unittest.mock import Mock

from fastapi import FastAPI

from kubedag.web import server


async def test_a_client_that_connects_before_the_server_runs_gets_its_answers_without_delay(monkeypatch):
    made, make = [], server._server
    monkeypatch.setattr(server, "_server", lambda build: made.append(make(build)) or made[0])
    for name in "gc", "sys":  # it would tune the whole process
        monkeypatch.setattr(server, name, Mock())
    listener = socket.create_server(("127.0.0.1", 0))
    reader, writer = await asyncio.open_connection(*listener.getsockname())
    serving = asyncio.create_task(server.serve(listener, FastAPI))
    writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    await reader.readline()
    (connection,) = made[0].server_state.connections
    has_no_delay = connection.transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    writer.close()
    serving.cancel()
    await asyncio.wait([serving])
    assert has_no_delay
