"""At most one timer for each run, which may be set again and again for the same moment at no cost."""

from collections.abc import Callable

from kubedag.engine.state.timers import Timers
from kubedag.engine.state.waiter import Cancellable


class Alarms:
    def __init__(self, timers: Timers) -> None:
        self._timers = timers
        self._alarms: dict[int, tuple[float, Cancellable]] = {}

    def set(self, run_id: int, at: float | None, call: Callable[[], object]) -> None:
        """None takes it away."""

        def ring() -> None:
            del self._alarms[run_id]
            call()

        if (alarm := self._alarms.get(run_id)) and alarm[0] != at:
            self._alarms.pop(run_id)[1].cancel()
        if at is not None and run_id not in self._alarms:
            self._alarms[run_id] = at, self._timers.at(at, ring)
