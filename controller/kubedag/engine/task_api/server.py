"""Serves running tasks over plain TCP: a line that says who calls, a line with the call, and a line in answer.

A pod's sidecar keeps its connection, which goes to the runtime after the first line.

It is not HTTP so that a task's start pays for no more than `socket` and `json`.
"""

import asyncio
import contextlib
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import orjson

from kubedag.engine.attempts.calls import checked_call
from kubedag.engine.attempts.dispatch import Dispatcher
from kubedag.engine.attempts.live import LiveAttempt
from kubedag.engine.ports.runtime import Channel, Refused, Runtime
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.registry import Registry
from kubedag.engine.task_api.methods import TaskMethods
from kubedag.engine.task_api.requests import Line
from kubedag.engine.task_api.transfers import METHODS, Stream, Transfers, answer_for
from kubedag.memory.budget import Budget
from kubedag.memory.streams import STALL_SECONDS, TRANSFER_SECONDS, write_between
from kubedag.protocol.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES
from kubedag.resources.values import Json

logger = logging.getLogger(__name__)

MAX_GREETING = 16 << 10
MAX_STRANGERS = 64  # connections from one address that have not said who they are
_GREETING_SECONDS = 10
_HEARTBEAT_SECONDS = 20  # a task hangs up after a minute of silence
_CALLS_AT_ONCE = 4  # for one attempt, and in hand for one namespace
_NOT_RUNNING = "this token does not belong to a running attempt"


class _Later(Exception):
    """The caller should try again."""


class TaskServer:
    def __init__(
        self,
        runtime: Runtime,
        registry: Registry,
        dirty: Dirty,
        dispatcher: Dispatcher,
        budget: Budget,
        methods: TaskMethods,
        transfers: Transfers,
        is_leading: Callable[[], bool],
    ) -> None:
        self._runtime = runtime
        self._registry = registry
        self._dirty = dirty
        self._dispatcher = dispatcher
        self._budget = budget
        self._methods = methods
        self._transfers = transfers
        self._is_leading = is_leading
        self._strangers: Counter[str] = Counter()
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_CALLS_AT_ONCE))

    async def listen(self, host: str | None, port: int) -> asyncio.Server:
        return await asyncio.start_server(self._serve, host, port, limit=64 << 10, backlog=1024)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            # Held until the answer has left, since that is what takes the memory.
            async with contextlib.AsyncExitStack() as held:
                try:
                    await write_between(writer, *await self._answer(reader, writer, held))
                    await asyncio.wait_for(writer.drain(), STALL_SECONDS)
                except TimeoutError:
                    writer.transport.abort()

    async def _answer(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, held: contextlib.AsyncExitStack
    ) -> tuple[bytes, bytes, bytes]:
        """In three pieces, since joining them would copy a large result."""
        attempt = None
        try:
            caller = await self._identify(reader, (writer.get_extra_info("peername") or [""])[0])
            if not isinstance(caller, LiveAttempt):
                await caller(reader, writer)
                return b"", b"", b""
            attempt = caller
            self._count_call(attempt, held)
            result = await self._call(attempt, reader, writer, held)
            if isinstance(result, Stream):
                await self._transfers.carry(attempt.run.namespace, result, writer, _heartbeat(writer))
                return b"", b"", b""
            return b'{"result":', result, b"}\n"
        except Refused as error:
            refusal = answer_for(error)
        except _Later as reason:
            refusal = {"error": str(reason), "retry": True}
        except LookupError as error:
            refusal = {"error": str(error)[:2000].encode(errors="replace").decode()}
        except (OSError, asyncio.IncompleteReadError):
            raise
        except Exception as error:
            if not attempt:  # a caller that is not known has no run to fail, and must not be able to end the process
                logger.exception("Checking a task's token failed")
            elif self._registry.is_started:
                self._dirty.error(attempt.task.parent, error)
            refusal = {"error": f"the controller failed to answer: {type(error).__name__}"}
        if attempt and not self._registry.is_started:  # what the call needed may have closed under it
            refusal = {"error": "the controller is stopping", "retry": True}
        elif not self._is_leading():  # one that wakes from a freeze knows nothing of what its successor has started
            refusal = {"error": "the controller may no longer lead", "retry": True}
        return b"", orjson.dumps(refusal), b"\n"

    async def _identify(self, reader: asyncio.StreamReader, address: str) -> LiveAttempt | Channel:
        if self._strangers[address] >= MAX_STRANGERS:
            raise _Later("too many connections from this address")
        self._strangers[address] += 1
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                greeting = (await Line().read(reader, MAX_GREETING)).parse()
            if not self._registry.is_started:
                raise _Later("the controller is starting")
            name, token = greeting.get("attempt"), greeting.get("token")
            if isinstance(pod := greeting.get("pod"), str) and isinstance(token, str):
                if channel := await self._runtime.channel_of(pod, token):
                    return channel
                raise LookupError(_NOT_RUNNING)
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

    def _count_call(self, attempt: LiveAttempt, held: contextlib.AsyncExitStack) -> None:
        if attempt.calls >= _CALLS_AT_ONCE:
            raise _Later("too many calls at once")
        attempt.calls += 1
        held.callback(lambda: setattr(attempt, "calls", attempt.calls - 1))

    async def _call(
        self,
        attempt: LiveAttempt,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        held: contextlib.AsyncExitStack,
    ) -> bytes | Stream:
        limit = MAX_UPLOAD_BYTES if attempt.task.spec.traits.stores_code else MAX_REQUEST_BYTES
        namespace = attempt.run.namespace
        with Line() as line:
            async with asyncio.timeout(TRANSFER_SECONDS):
                await line.read(reader, limit)
            with _heartbeat(writer):
                work = partial(self._work, attempt, line)
                result, hold = await self._budget.run(namespace, attempt.task, work, self._turns[namespace])
                held.enter_context(hold)
                return result if isinstance(result, bytes) else await self._transfer(attempt, *result)

    async def _transfer(self, attempt: LiveAttempt, method: str, arguments: Json) -> bytes | Stream:
        """Outside the namespace's turn, since it may wait for a disk or an object store."""
        try:
            result = await checked_call(self._transfers, method, attempt, arguments)
        except LookupError as error:
            raise error.__cause__ if isinstance(error.__cause__, Refused) else error from None
        return result if isinstance(result, Stream) else orjson.dumps(result)

    async def _work(self, attempt: LiveAttempt, line: Line) -> bytes | tuple[str, Json]:
        if attempt.verdict:  # it has ended since the greeting
            raise LookupError(_NOT_RUNNING)
        request = line.parse()
        method, arguments = request.get("method"), request.get("params") or {}
        if not isinstance(method, str) or not isinstance(arguments, dict):
            raise LookupError("method must be text, and params a mapping")
        if method in METHODS:
            return method, arguments
        result = await self._methods.call(attempt, method, arguments)
        return result if isinstance(result, bytes) else orjson.dumps(result)


@contextlib.contextmanager
def _heartbeat(writer: asyncio.StreamWriter) -> Iterator[None]:
    """Spaces before the answer, which JSON allows, let a task keep its place however long it waits."""
    timer: asyncio.TimerHandle

    def beat() -> None:
        nonlocal timer
        if not writer.is_closing():
            writer.write(b" ")
            timer = loop.call_later(_HEARTBEAT_SECONDS, beat)

    loop = asyncio.get_running_loop()
    timer = loop.call_later(_HEARTBEAT_SECONDS, beat)
    try:
        yield
    finally:
        timer.cancel()
