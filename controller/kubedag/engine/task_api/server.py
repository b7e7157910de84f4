"""Serves running tasks over plain TCP: a line that says who calls, a line with the call, and a line in answer.

It is not HTTP so that a task's start pays for no more than `socket` and `json`.
"""

import asyncio
import contextlib
import logging
from collections import Counter, defaultdict
from typing import Any

import orjson

from kubedag.engine.attempts.dispatch import Dispatcher
from kubedag.engine.attempts.live import LiveAttempt
from kubedag.engine.ports.runtime import Runtime
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.registry import Registry
from kubedag.engine.task_api.methods import TaskMethods
from kubedag.protocol.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES

logger = logging.getLogger(__name__)

MAX_GREETING = 16 << 10
MAX_STRANGERS = 64  # connections from one address that have not said who they are
_GREETING_SECONDS = 10
_TRANSFER_SECONDS = 300
_CALLS_AT_ONCE = 4  # for one attempt, and in hand for one namespace
_NOT_RUNNING = "this token does not belong to a running attempt"


class _Later(Exception):
    """The caller should try again."""


class TaskServer:
    def __init__(
        self, runtime: Runtime, registry: Registry, dirty: Dirty, dispatcher: Dispatcher, methods: TaskMethods
    ) -> None:
        self._runtime = runtime
        self._registry = registry
        self._dirty = dirty
        self._dispatcher = dispatcher
        self._methods = methods
        self._strangers: Counter[str] = Counter()
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_CALLS_AT_ONCE))

    async def listen(self, host: str | None, port: int) -> asyncio.Server:
        return await asyncio.start_server(self._serve, host, port, limit=64 << 10, backlog=1024)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            # Held until the answer has left, since that is what takes the memory.
            async with contextlib.AsyncExitStack() as held:
                writer.write(await self._answer(reader, (writer.get_extra_info("peername") or [""])[0], held))
                try:
                    await asyncio.wait_for(writer.drain(), _TRANSFER_SECONDS)
                except TimeoutError:
                    writer.transport.abort()

    async def _answer(self, reader: asyncio.StreamReader, address: str, held: contextlib.AsyncExitStack) -> bytes:
        attempt = None
        try:
            attempt = await self._identify(reader, address)
            await self._take_turn(attempt, held)
            result = await self._call(attempt, reader)
            return b'{"result":%b}\n' % (result if isinstance(result, bytes) else orjson.dumps(result))
        except _Later as reason:
            refusal: dict[str, object] = {"error": str(reason), "retry": True}
        except LookupError as error:
            refusal = {"error": str(error)[:2000].encode(errors="replace").decode()}
        except (OSError, asyncio.IncompleteReadError):
            raise
        except Exception as error:
            if attempt:
                self._dirty.error(attempt.task.parent, error)
            else:  # a caller that is not known has no run to fail, and must not be able to end the process
                logger.exception("Checking a task's token failed")
            refusal = {"error": f"the controller failed to answer: {type(error).__name__}"}
        return orjson.dumps(refusal) + b"\n"

    async def _identify(self, reader: asyncio.StreamReader, address: str) -> LiveAttempt:
        if self._strangers[address] >= MAX_STRANGERS:
            raise _Later("too many connections from this address")
        self._strangers[address] += 1
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                greeting = await _read_object(reader, MAX_GREETING)
            if not self._registry.is_started:
                raise _Later("the controller is starting")
            name, token = greeting.get("attempt"), greeting.get("token")
            attempt = self._dispatcher.live.get(name) if isinstance(name, str) else None
            if (
                attempt
                and not attempt.verdict
                and isinstance(token, str)
                and await self._runtime.authenticate(attempt, token)
            ):
                return attempt
            raise LookupError(_NOT_RUNNING)
        finally:
            self._strangers[address] -= 1
            if not self._strangers[address]:
                del self._strangers[address]

    async def _take_turn(self, attempt: LiveAttempt, held: contextlib.AsyncExitStack) -> None:
        if attempt.calls >= _CALLS_AT_ONCE:
            raise _Later("too many calls at once")
        attempt.calls += 1
        held.callback(lambda: setattr(attempt, "calls", attempt.calls - 1))
        await held.enter_async_context(self._turns[attempt.run.namespace])

    async def _call(self, attempt: LiveAttempt, reader: asyncio.StreamReader) -> Any:
        limit = MAX_UPLOAD_BYTES if attempt.task.spec.traits.stores_code else MAX_REQUEST_BYTES
        async with asyncio.timeout(_TRANSFER_SECONDS):
            request = await _read_object(reader, limit)
        if attempt.verdict:  # it has ended since the greeting
            raise LookupError(_NOT_RUNNING)
        method, arguments = request.get("method"), request.get("params") or {}
        if not isinstance(method, str) or not isinstance(arguments, dict):
            raise LookupError("method must be text, and params a mapping")
        return await self._methods.call(attempt, method, arguments)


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
