"""The instants at which a cron fires in a time zone. croniter sees wall-clock time only: it is wrong across changes.

No tick is dropped. One that the clocks skip moves forward by the gap, and ticks that then coincide count once. One that
the clocks repeat fires the second time, or both times if the cron fires every hour.
"""

import math
from copy import copy
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    from croniter import croniter

# Here an instant is whole seconds since the epoch, and a wall time is an instant plus its UTC offset.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = 86400


class Cron:
    def __init__(self, expression: str, timezone: str) -> None:
        self._expression = expression
        self._zone = ZoneInfo(timezone)
        self._hourly = _parsed(expression).expanded[1] == ["*"]

    def after(self, moment: datetime) -> datetime:
        """The first tick later than `moment`."""
        return moment_of(self._after(math.floor(moment.timestamp())))

    def before(self, moment: datetime) -> datetime:
        """The last tick earlier than `moment`."""
        return moment_of(self._before(math.ceil(moment.timestamp())))

    def _after(self, instant: int) -> int:
        return self._nearest(instant, 1)

    def _before(self, instant: int) -> int:
        return self._nearest(instant, -1)

    def _nearest(self, instant: int, direction: int) -> int:
        """Near a change, wall times are out of order, so this reads on until none can give a nearer tick."""
        first, last = (min, max) if direction > 0 else (max, min)
        wall = instant + first(self._offsets_around(instant))
        found: list[int] = []
        while not found or direction * (wall - last(self._offsets_around(found[0])) - found[0]) < 0:
            wall = wall_tick(self._expression, wall, direction)
            found += (tick for tick in self._ticks_at(wall) if direction * (tick - instant) > 0)
        return first(found)

    def _ticks_at(self, wall: int) -> tuple[int, ...]:
        # Of the two offsets around a change, the smaller gives a fold's second pass and the far side of a gap.
        reading = moment_of(wall).replace(tzinfo=self._zone)
        one, other = int(reading.timestamp()), int(reading.replace(fold=1).timestamp())
        return (one, other) if self._hourly and one < other else (max(one, other),)

    def _offsets_around(self, instant: int) -> tuple[int, int]:
        """No change has moved the clocks by more than a day."""
        return self._offset(instant - DAY), self._offset(instant + DAY)

    def _offset(self, instant: int) -> int:
        return int((datetime.fromtimestamp(instant, self._zone).utcoffset() or timedelta()).total_seconds())


def moment_of(instant: int) -> datetime:
    return _EPOCH + timedelta(seconds=instant)


def wall_tick(expression: str, wall: int, direction: int) -> int:
    """The nearest matching wall time strictly beyond `wall`. Rounding to the minute lets callers share answers."""
    return _search(expression, wall // 60 if direction > 0 else -(-wall // 60), direction)


@lru_cache(maxsize=16384)
def _search(expression: str, minute: int, direction: int) -> int:
    cron = copy(_parsed(expression))  # a croniter keeps its position, and callers may be on several threads
    cron.set_current(minute * 60.0)
    return int(cron.get_next(float) if direction > 0 else cron.get_prev(float))


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> "croniter":
    from croniter import croniter

    return croniter(expression, 0.0)
