"""Holds back the deletion of finished pods while many are starting: both load the API server and the kubelets."""

import asyncio
from collections.abc import Callable

from kubedag.engine.runtime import Attempt

STARTING_PODS = 4  # this many at once begin a rush, which lasts until none is left
MAX_HELD = 500
PATIENCE = 30  # seconds that a deletion waits at most, and that a pod counts as starting
_CHECK_EVERY = 0.5


class Rush:
    def __init__(self) -> None:
        self._starting: dict[str, tuple[Attempt, float]] = {}  # by name, each with when it began
        self._held = 0
        self._was_on = False

    def join(self, attempt: Attempt) -> None:
        self._starting[attempt.name] = attempt, _now()

    def leave(self, attempt: Attempt) -> None:
        self._starting.pop(attempt.name, None)

    async def wait_out(self, is_room_needed: Callable[[], bool]) -> None:
        """`is_room_needed`: another task waits for what the pod holds, such as its part of a quota."""
        if self._held >= MAX_HELD:
            return
        deadline = _now() + PATIENCE
        self._was_on &= self._held > 0  # nobody has looked since
        self._held += 1
        try:
            while self._is_on() and _now() < deadline and not is_room_needed():
                await asyncio.sleep(_CHECK_EVERY)
        finally:
            self._held -= 1

    def _is_on(self) -> bool:
        oldest, over, count = _now() - PATIENCE, [], 0
        for attempt, began in self._starting.values():
            if attempt.has_started or began < oldest:
                over.append(attempt)
            elif (count := count + 1) == STARTING_PODS:
                break
        for attempt in over:
            self.leave(attempt)
        self._was_on = count >= (1 if self._was_on else STARTING_PODS)
        return self._was_on


def _now() -> float:
    return asyncio.get_running_loop().time()
