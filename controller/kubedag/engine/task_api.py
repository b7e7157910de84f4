"""Serves running tasks over plain TCP: a line that says who calls, a line with the call, and a line in answer.

It is not HTTP so that a task's start pays for no more than `socket` and `json`.
"""

import asyncio
import contextlib
import logging
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from kubedag.engine.task_calls import encode_result

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

logger = logging.getLogger(__name__)

MAX_GREETING = 16 << 10
MAX_REQUEST = 4 << 20
MAX_UPLOAD = 48 << 20
_GREETING_SECONDS = 10
_TRANSFER_SECONDS = 300
_CALLS_AT_ONCE = 4  # for one attempt


async def serve_tasks(engine: "Engine", host: str | None, port: int) -> asyncio.Server:
    return await asyncio.start_server(partial(_serve, engine), host, port, limit=1 << 20, backlog=1024)


async def _serve(engine: "Engine", reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
        try:
            answer = await _answer(engine, reader)
        except LookupError as error:
            answer = orjson.dumps({"error": str(error).encode(errors="replace").decode()})
        except (OSError, asyncio.IncompleteReadError):
            raise
        except Exception as error:
            logger.exception("A task's call failed")
            answer = orjson.dumps({"error": f"the controller failed to answer: {type(error).__name__}"})
        async with asyncio.timeout(_TRANSFER_SECONDS):
            writer.write(answer + b"\n")
            await writer.drain()


async def _answer(engine: "Engine", reader: asyncio.StreamReader) -> bytes:
    async with asyncio.timeout(_GREETING_SECONDS):
        greeting = await _read_object(reader, MAX_GREETING)
    if not engine.started.is_set():
        return orjson.dumps({"error": "the controller is starting", "retry": True})
    name, token = greeting.get("attempt"), greeting.get("token")
    attempt = engine.attempts.live.get(name) if isinstance(name, str) else None
    is_known = attempt and isinstance(token, str) and await engine.services.runtime.authenticate(attempt, token)
    if attempt is None or not is_known or attempt.verdict:
        raise LookupError("this token does not belong to a running attempt")
    if attempt.calls >= _CALLS_AT_ONCE:
        return orjson.dumps({"error": "too many calls at once", "retry": True})
    attempt.calls += 1
    try:
        async with asyncio.timeout(_TRANSFER_SECONDS):
            request = await _read_object(reader, MAX_UPLOAD if attempt.task.kind in ("git", "sync") else MAX_REQUEST)
        method, arguments = str(request.get("method")), request.get("params") or {}
        if not isinstance(arguments, dict):
            raise LookupError("params must be a mapping")
        if method == "job":
            result = (await attempt.launch()).job
        else:
            result = await engine.calls.call(attempt.task, method, arguments)
    finally:
        attempt.calls -= 1
    return b'{"result":' + encode_result(result) + b"}"


async def _read_object(reader: asyncio.StreamReader, limit: int) -> dict[str, Any]:
    line = bytearray()
    while not line.endswith(b"\n") and len(line) <= limit:
        try:
            line += await reader.readuntil(b"\n")
        except asyncio.LimitOverrunError as error:
            line += await reader.readexactly(error.consumed)
    if len(line) > limit:
        raise LookupError(f"a request is limited to {limit >> 10:,} KiB")
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise LookupError(f"a request must be a line of JSON: {error}") from error
    if not isinstance(value, dict):
        raise LookupError("a request must be a JSON object")
    return value
