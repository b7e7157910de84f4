"""Limits how often each of many callers may do something."""

from collections.abc import Hashable

_MAX_CALLERS = 10_000


class RateLimit:
    def __init__(self, per_second: float, burst: int) -> None:
        self._interval = 1 / per_second
        self._allowance = burst / per_second
        self._paid_until: dict[Hashable, float] = {}

    def admits(self, caller: Hashable, now: float) -> bool:
        paid_until = max(self._paid_until.get(caller, now), now) + self._interval
        if paid_until > now + self._allowance:
            return False
        self._paid_until.pop(caller, None)
        self._paid_until[caller] = paid_until
        if len(self._paid_until) > _MAX_CALLERS:
            del self._paid_until[next(iter(self._paid_until))]
        return True
