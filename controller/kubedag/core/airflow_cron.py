"""A cron as Airflow follows it through a clock change, for `rules: airflow`. It drops some ticks.

One that fires every hour does not fire in a gap. Of any other, the first tick in a gap moves forward by the gap, and
stands for all that it passes.
"""

import math
from bisect import bisect_left
from datetime import datetime

from kubedag.core.cron import DAY, Cron, moment_of, wall_tick

_REACH = 3 * 3600  # further than a clock change moves a tick


class AirflowCron(Cron):
    def following(self, tick: datetime) -> datetime:
        """The tick that is scheduled after `tick`.

        Airflow measures the wait of an hourly cron on the wall clock. When the clocks go forward on a day that the
        cron leaves out, it therefore wakes an hour into the next day that the cron includes.
        """
        instant = math.floor(tick.timestamp())
        if self._hourly and self._is_tick(by_wall := self._by_wall(instant, 1)):
            return moment_of(by_wall)
        return moment_of(self._after(instant))

    def wall_after(self, moment: datetime) -> datetime:
        """As Airflow finds the next tick from a moment that is not one. It differs from `after` only near a change."""
        return moment_of(self._by_wall(math.floor(moment.timestamp()), 1))

    def wall_before(self, moment: datetime) -> datetime:
        """The same backwards. Near a change, the answer may lie ahead of `moment`."""
        return moment_of(self._by_wall(math.ceil(moment.timestamp()), -1))

    def accepts(self, moment: datetime) -> bool:
        """Whether an answer found by the wall clock can be used: those of an hourly cron may miss its ticks."""
        return not self._hourly or self._is_tick(math.floor(moment.timestamp()))

    def _by_wall(self, instant: int, direction: int) -> int:
        offset = self._offset(instant)
        wall = wall_tick(self._expression, instant + offset, direction)
        return wall - offset if self._hourly else self._place(wall)

    def _after(self, instant: int) -> int:
        if self._hourly:
            return self._hourly_tick(instant, 1)
        tick = instant - 2 * _REACH if self._near_change(instant) else instant
        while tick <= instant:
            tick = self._by_wall(tick, 1)
        return tick

    def _before(self, instant: int) -> int:
        if self._hourly:
            return self._hourly_tick(instant, -1)
        wall = instant + self._offset(instant) + (_REACH if self._near_change(instant) else 0)
        while True:
            wall = wall_tick(self._expression, wall, -1)
            tick = self._place(wall)
            if tick < instant and self._is_tick(tick):
                return tick

    def _is_tick(self, instant: int) -> bool:
        return self._after(instant - 1) == instant

    def _hourly_tick(self, instant: int, direction: int) -> int:
        """Searches one stretch of constant UTC offset at a time."""
        while True:
            offset = self._offset(instant + direction)
            tick = wall_tick(self._expression, instant + offset, direction) - offset
            ahead = range(instant + direction, tick + direction, direction)
            if self._offset(ahead[:DAY][-1]) != offset:
                ahead = ahead[:DAY]
            elif self._offset(tick) == offset:
                return tick
            instant = self._first_change(ahead, offset) - direction

    def _first_change(self, instants: range, offset: int) -> int:
        return instants[bisect_left(instants, True, key=lambda instant: self._offset(instant) != offset)]

    def _place(self, wall: int) -> int:
        return self._ticks_at(wall)[-1]

    def _near_change(self, instant: int) -> bool:
        return self._offset(instant - _REACH) != self._offset(instant + _REACH)
