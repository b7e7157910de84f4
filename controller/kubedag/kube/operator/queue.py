"""A queue of keys to reconcile, and the budget that paces what can wait."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator
from typing import Generic, TypeVar

from kubedag.kube.client import ApiError, backoff

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)


class WorkQueue(Generic[K]):
    """Hands each key to one worker at a time, once however often it was added. A failure delays that key alone."""

    def __init__(self, name: str, handle: Callable[[K], Awaitable[None]], workers: int = 1) -> None:
        self.name = name
        self.failures = 0
        self._handle = handle
        self._workers = workers
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._active: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._pauses: dict[K, Iterator[float]] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: K, delay: float = 0) -> None:
        """Of several delays for one key, the one that ends first counts."""
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if delay > 0 and timer.when() <= loop.time() + delay:
                return
            self._timers.pop(key).cancel()
        if delay > 0:
            self._timers[key] = loop.call_later(delay, self.add, key)
        elif key not in self._wanted:
            self._wanted.add(key)
            if key not in self._active:
                self._ready.put_nowait(key)

    async def drained(self) -> None:
        """Returns when only delayed keys are left."""
        await self._ready.join()

    async def run(self) -> None:
        await asyncio.gather(*(self._work() for _ in range(self._workers)))

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.discard(key)
            self._active.add(key)
            try:
                await self._handle(key)
                self._pauses.pop(key, None)
            except Exception as error:
                self.failures += 1
                fields = {"queue": self.name, "key": key, "error": str(error)}
                log.warning("will try again", extra=fields, exc_info=not isinstance(error, ApiError))
                self.add(key, next(self._pauses.setdefault(key, backoff(0.25, 30))))
            self._active.discard(key)
            if key in self._wanted:
                self._ready.put_nowait(key)
            self._ready.task_done()


class Budget:
    """A token bucket: `burst` at once, then `rate` a second."""

    def __init__(self, rate: float, burst: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._burst = burst
        self._clock = clock
        self._tokens = burst
        self._counted_at = clock()

    def take(self) -> bool:
        now = self._clock()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._rate)
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    async def wait(self) -> None:
        while not self.take():
            await asyncio.sleep((1 - self._tokens) / self._rate)
