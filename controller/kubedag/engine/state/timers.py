"""Wakes the engine at wall-clock times, from one heap and one loop timer."""

import asyncio
import heapq
import itertools
from collections.abc import Callable
from datetime import UTC, datetime

# The loop's clock stands still in a suspended machine and ignores corrections, so the wall clock is read again.
_LONGEST_SLEEP = 30


class Timer:
    __slots__ = ("callback",)

    def __init__(self, callback: Callable[[], object]) -> None:
        self.callback: Callable[[], object] | None = callback

    def cancel(self) -> None:
        self.callback = None


class Timers:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.now = clock
        self._heap: list[tuple[float, int, Timer]] = []
        self._sequence = itertools.count()
        self._alarm: asyncio.TimerHandle | None = None
        self._compact_at = 1024

    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.now(), UTC)

    def at(self, when: float, callback: Callable[[], object]) -> Timer:
        if len(self._heap) >= self._compact_at:  # most timeouts are cancelled long before they are due
            self._heap = sorted(entry for entry in self._heap if entry[2].callback)
            self._compact_at = max(1024, 2 * len(self._heap))
        timer = Timer(callback)
        heapq.heappush(self._heap, (when, next(self._sequence), timer))
        if self._heap[0][2] is timer:
            self._set_alarm()
        return timer

    async def sleep_until(self, when: float) -> None:
        rung = asyncio.Event()
        timer = self.at(when, rung.set)
        try:
            await rung.wait()
        finally:
            timer.cancel()

    def close(self) -> None:
        self._heap.clear()
        self._set_alarm()

    def _set_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if self._heap:
            delay = min(self._heap[0][0] - self.now(), _LONGEST_SLEEP)
            self._alarm = asyncio.get_running_loop().call_later(max(delay, 0.001), self._ring)

    def _ring(self) -> None:
        now = self.now()
        try:
            while self._heap and self._heap[0][0] <= now:
                if callback := heapq.heappop(self._heap)[2].callback:
                    callback()
        finally:
            self._set_alarm()
