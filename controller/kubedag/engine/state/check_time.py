"""Users' schemas are checked on the loop that schedules for everybody, so a namespace gets only a part of its time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubedag.engine.errors import Conflict

_SHARE_OF_CHECKS, _CHECKS_BURST = 0.1, 10


class CheckTime:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._paid_at: dict[str, float] = {}  # by namespace

    def refuse_if_spent(self, namespace: str, reason: str) -> None:
        if self._paid_at.get(namespace, 0) > self._now() + _CHECKS_BURST:
            raise Conflict(reason, "checking this namespace's params has taken its share of CPU. Try again soon")

    @contextmanager
    def charging(self, namespace: str) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            owed = (time.thread_time() - began) / _SHARE_OF_CHECKS
            self._paid_at[namespace] = max(self._paid_at.get(namespace, 0), self._now()) + owed
