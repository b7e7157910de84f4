"""Gets a task's log into the store: as its sidecar sends it, or else from the node."""

import asyncio
import re
import time
import zlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import IO, TypeVar

from kubedag.engine.ports.runtime import Log
from kubedag.kube.client import ApiError, Client, backoff
from kubedag.kube.pods import names
from kubedag.kube.pods.log_reading import SILENCE, first_stamp
from kubedag.kube.pods.node_log import NodeLog
from kubedag.kube.pods.sent_log import SentLog, gap
from kubedag.protocol.result import MAX_LOG_BYTES
from kubedag.resources.values import Json

T = TypeVar("T")

_REVIEW_PATIENCE = 30
_KUBELET_RESTART = 60
_ASK_EARLY_AFTER = 1.5  # a node that is not busy has reported the start by then
_REST_AFTER_ASKING = 0.2


class LogCopy:
    def __init__(
        self,
        client: Client,
        path: str,
        log: Log,
        events: Callable[[], Awaitable[list[Json]]],
        is_on_the_node: bool = True,
    ) -> None:
        """In a shared pod, the node's log mixes all attempts, and is of no use."""
        self.sent = SentLog(log)
        self.is_being_called = False  # its sidecar has connected, and the review of its token may be slow
        self.node = NodeLog(client, path, "" if self.sent.is_in_use else log.cursor, events)
        self._client = client
        self._path = path
        self._log = log
        self._events = events
        self._is_on_the_node = is_on_the_node
        self._timer: asyncio.TimerHandle | None = None
        self._follower: asyncio.Task[None] | None = None
        self._asker: asyncio.Task[None] | None = None
        self._was_followed_to_the_end = False
        self._has_ended = asyncio.Event()

    @property
    def received(self) -> tuple[int, bool]:
        """How much the pod has sent, and whether we want no more."""
        return self.sent.size, self.sent.is_complete or not self.sent.is_in_use

    def expect_sending(self) -> None:
        """Once a line has been taken from the node, the rest must come from there too."""
        if not (self.node.lines.cursor or self.sent.is_in_use):
            self.sent.is_in_use = True
            if self._follower:
                self._follower.cancel()
                self._follower = None

    async def take_sent(self, start: int, data: bytes, is_last: bool) -> None:
        if self.sent.is_in_use:
            await self.sent.take(start, data, is_last)

    def follow_early(self, turns: asyncio.Semaphore) -> None:
        """A busy kubelet serves a log minutes before its report of the container's start reaches the API server."""
        if self._asker is None and self._follower is None and self._is_to_be_followed():
            self._asker = asyncio.create_task(self._ask_until_open(turns))

    def _follow_after(self, seconds: float) -> None:
        if self._timer is None and self._is_to_be_followed():
            self._timer = asyncio.get_running_loop().call_later(seconds, self.follow)

    def follow_unless_sent(self, seconds: float) -> None:
        def check() -> None:
            self._timer = None
            self._follow_after(_REVIEW_PATIENCE if self.is_being_called else 0)

        if self._timer is None and self._is_to_be_followed():
            self._timer = asyncio.get_running_loop().call_later(seconds, check)

    def follow(self) -> None:
        if self._follower is None and self._is_to_be_followed():
            self._follower = asyncio.create_task(self._keep_following())
            self._follower.add_done_callback(lambda _: self.node.close())
            if self._asker:
                self._asker.cancel()

    async def follow_before_deletion(self) -> None:
        """A pod that is deleted while it runs loses its log moments after its end."""
        self.follow()
        if self._follower:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.node.is_connected.wait(), 3)

    def task_ended(self) -> None:
        self._has_ended.set()
        for each in self._timer, self._asker:
            if each:
                each.cancel()

    def cancel(self) -> None:
        self.task_ended()
        if self._follower:
            self._follower.cancel()

    async def finish(self, reads: asyncio.Semaphore, is_readable: bool, has_run: bool) -> None:
        self.task_ended()
        if self.sent.is_complete:
            return
        self.node.is_head_settled |= self.sent.size > 0
        self.sent.is_complete = True  # whatever the pod still sends would come twice
        await self._let_follower_end(30 if is_readable else 3)
        problem = None if self._was_followed_to_the_end or not has_run else "its pod has gone"
        if is_readable and self._is_on_the_node:
            try:  # Also after following, which ends in the same way whether it is complete or was cut.
                await _patiently(self._client, lambda: self._read_in_turn(reads), _KUBELET_RESTART)
                problem = None
            except ApiError as error:
                node = _removed_node(error, self._path)
                why = f"its node {node} has been removed" if node else str(error)
                problem = None if self._was_followed_to_the_end else why
        rest = self.node.finish()
        if rest := rest + (gap(f"The rest of the log could not be read: {problem}") if problem else b""):
            await self._log.write(rest, self.node.lines.cursor)

    def _is_to_be_followed(self) -> bool:
        return self._is_on_the_node and not (self.sent.is_in_use or self._has_ended.is_set())

    async def _let_follower_end(self, silence: float) -> None:
        cursor = None
        while self._follower and not self._follower.done():
            if cursor == (cursor := self.node.lines.cursor):
                self._follower.cancel()
            await asyncio.wait([self._follower], timeout=silence)

    async def _ask_until_open(self, turns: asyncio.Semaphore) -> None:
        since = time.monotonic()
        await asyncio.sleep(_ASK_EARLY_AFTER)
        while True:
            async with turns:
                with suppress(ApiError, TimeoutError):
                    async with asyncio.timeout(10):
                        await self.node.open(follow=True)
                    break
                await asyncio.sleep(_REST_AFTER_ASKING)
            await asyncio.sleep(min((time.monotonic() - since) / 60, 5) + _REST_AFTER_ASKING)  # a pull can take long
        self.follow()

    async def _keep_following(self) -> None:
        pauses = backoff(0.5, 5)
        while not self._has_ended.is_set():
            cursor, had_ended = self.node.lines.cursor, self._was_followed_to_the_end
            self._was_followed_to_the_end = False
            try:
                await self._copy(follow=True)
                self._was_followed_to_the_end = True
            except ApiError as error:
                # A busy node removes a deleted pod's log long before the pod's status shows its end.
                is_removed = error.status == 404 and not _removed_node(error, self._path)
                self._was_followed_to_the_end = had_ended and is_removed and cursor == self.node.lines.cursor
            if cursor != self.node.lines.cursor:
                pauses = backoff(0.5, 5)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_ended.wait(), next(pauses))

    async def _read_in_turn(self, reads: asyncio.Semaphore) -> None:
        async with reads:
            if self.sent.size and not self.node.lines.cursor and await self._copy_what_was_not_sent():
                return
            await self._copy(follow=False)

    async def _copy(self, *, follow: bool) -> None:
        async with aclosing(self.node.read(follow)) as pieces:
            async for data in pieces:
                await self._log.write(data, self.node.lines.cursor)

    async def _copy_what_was_not_sent(self) -> bool:
        """False unless the node's log begins with just what was sent."""
        node, left, checksum = NodeLog(self._client, self._path, "", self._events), self.sent.size, 0
        node.is_head_settled = True
        async with aclosing(_read_whole(node)) as pieces:
            async for piece in pieces:
                checksum, left, piece = zlib.crc32(piece[:left], checksum), max(0, left - len(piece)), piece[left:]
                if not left and checksum != self.sent.checksum:
                    break
                if piece:
                    self.node = node
                    await self._log.write(piece, node.lines.cursor)
        if left or checksum != self.sent.checksum:
            self.sent.size = 0
            why = "The pod could not send the rest. What its node has kept follows: lines may be missing, or come twice"
            await self._log.write(gap(why))
        return bool(self.sent.size)


async def _read_whole(node: NodeLog) -> AsyncGenerator[bytes, None]:
    async with aclosing(node.read(follow=False)) as pieces:
        async for piece in pieces:
            yield piece
    yield node.finish()


async def read_sidecar_log(client: Client, path: str, limit: int) -> bytes:
    """Empty if it cannot be had."""
    params = {"container": names.SIDECAR, "limitBytes": str(limit)}

    async def read() -> bytes:
        async with client.stream(path, params, silence=60) as stream:
            return await stream.read()

    try:
        return await _patiently(client, read, 120)
    except ApiError:
        return b""


async def follow_sidecar_log(client: Client, path: str, file: IO[bytes]) -> None:
    """Into a file, since it cannot wait for memory, and a drained node ends many pods at once."""
    params = {"container": names.SIDECAR, "follow": "true", "limitBytes": str(MAX_LOG_BYTES)}

    async def follow() -> None:
        async with client.stream(path, params, silence=SILENCE) as stream:
            file.seek(0)
            async for chunk in stream.iter_any():
                file.write(chunk)

    with suppress(ApiError):
        await _patiently(client, follow, 120)


async def is_log_gone(client: Client, path: str) -> bool | None:
    """The kubelet keeps the log of a pod that was deleted after it had finished, and of no other.

    None if the node does not answer, or has been removed.
    """
    try:
        await _patiently(client, lambda: first_stamp(client, path), 30)
    except ApiError as error:
        return None if error.is_transient or _removed_node(error, path) else True
    return False


def _removed_node(error: ApiError, path: str) -> str | None:
    """Its name, which the API server gives as that of a missing pod."""
    missing = re.fullmatch(r'\w+ "(.+)" not found', str(error)) if error.status == 404 else None
    return missing[1] if missing and not path.endswith(f"/{missing[1]}/log") else None


async def _patiently(client: Client, read: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Outlasts any outage of the API server, but gives a node that does not answer only so many seconds."""
    deadline = time.monotonic() + seconds
    pauses = backoff(0.25)
    did_api_answer = False
    while True:
        try:
            return await read()
        except ApiError as error:
            if not (error.is_transient or error.lacks_rights):
                raise
            # A read that timed out was the node's fault only if the API server answered before and after it.
            is_doubtful = error.reason == "Unreachable" and not did_api_answer
            did_api_answer = error.status not in (401, 429) and await _api_answers(client)
            if is_doubtful or not did_api_answer:
                deadline = time.monotonic() + seconds
            elif time.monotonic() > deadline:
                raise
        await asyncio.sleep(next(pauses))


async def _api_answers(client: Client) -> bool:
    """A balancer with no API server behind it answers 5xx, just as the API server does for a silent node."""
    try:
        await client.request("GET", "/version", patience=0, timeout=10)
    except ApiError as error:
        return not error.is_transient
    return True
