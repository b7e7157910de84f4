"""Which runs a schedule calls for: Airflow's interval and trigger timetables, continued from a cursor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal

from kubedag.core.airflow_cron import AirflowCron
from kubedag.core.cron import Cron
from kubedag.resources.schedule import BETWEEN_CRONS, ONCE, PRESETS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class RunTimes:
    logical_date: datetime
    data_interval_start: datetime
    data_interval_end: datetime
    run_after: datetime


@dataclass(frozen=True, slots=True)
class _Grid:
    """The ticks of a fixed interval. It is elapsed time, so clock changes do not touch it."""

    anchor: datetime
    step: timedelta

    def after(self, moment: datetime) -> datetime:
        return moment - (moment - self.anchor) % self.step + self.step

    def before(self, moment: datetime) -> datetime:
        return moment + (self.anchor - moment) % self.step - self.step

    following = after


class Crons:
    """The ticks of one or more crons. One that they share counts once, and none of Airflow's detours applies."""

    def __init__(self, crons: Sequence[Cron]) -> None:
        self._crons = crons

    def after(self, moment: datetime) -> datetime:
        return min(cron.after(moment) for cron in self._crons)

    def before(self, moment: datetime) -> datetime:
        return max(cron.before(moment) for cron in self._crons)

    def accepts(self, moment: datetime) -> bool:
        return True

    following = wall_after = after
    wall_before = before


def cron_of(schedule: str, timezone: str, as_airflow: bool = False) -> AirflowCron | Crons:
    """For a checked schedule: a preset, a cron, or several of them."""
    parts = [PRESETS.get(part, part) for part in schedule.split(BETWEEN_CRONS)]
    if as_airflow and len(parts) == 1:
        return AirflowCron(parts[0], timezone)
    return Crons([(AirflowCron if as_airflow else Cron)(part, timezone) for part in parts])


_Ticks = AirflowCron | Crons | _Grid


@dataclass(frozen=True)
class Timetable:
    """Takes datetimes in any time zone, and gives them in UTC."""

    schedule: str | timedelta | None
    kind: Literal["interval", "trigger"]
    timezone: str
    start: datetime | None
    end: datetime | None
    catchup: bool
    created: datetime
    reach: timedelta = timedelta()  # under `trigger`, how far before its tick a run's data interval begins
    has_airflow_rules: bool = False
    moving_start: Callable[[datetime], datetime] | None = None  # at a time, the date before which nothing is caught up

    def next_run(self, last: RunTimes | None, now: datetime) -> RunTimes | None:
        """The run after `last`, which may have come from another schedule. It is due once `run_after` <= `now`."""
        now = _utc(now)
        if self.schedule is None or (self.schedule == ONCE and last):
            return None
        if last and self.reach:
            # After an edit, it also waits until the logical date is past the last one.
            reached = max(last.data_interval_end, last.logical_date + self.reach)
            last = _span(reached, reached)
        run = self._continue(last) if last else self._first
        if self.schedule != ONCE and run.run_after < now:
            if not self.catchup and (last or now > self.created):
                run = self._latest_due(run, now)
            elif self.catchup and self.moving_start and run.logical_date < (start := self.moving_start(now)):
                # The latest still runs, or a start that passes each interval before its end would stop the schedule.
                first = self._beginning(self._ticks(start), self._align(start))
                run = min(first, self._latest_due(run, now), key=lambda each: each.logical_date)
        return None if self.end and run.logical_date > self.end else self._reaching(run)

    def _latest_due(self, due: RunTimes, now: datetime) -> RunTimes:
        ticks = self._ticks(due.run_after)
        return self._ending(ticks, ticks.before(now + _INSTANT)) if ticks.following(due.run_after) <= now else due

    def plan(self, now: datetime, limit: int) -> list[RunTimes]:
        """The first runs of a Dag created at `now`: those that are due, then those to come."""
        fresh = replace(self, created=now)
        runs: list[RunTimes] = []
        while len(runs) < limit and (run := fresh.next_run(runs[-1] if runs else None, now)):
            runs.append(run)
        return runs

    def manual(self, logical_date: datetime) -> RunTimes:
        """A run that was asked for. Under the interval timetable it covers the last whole interval."""
        start = end = moment = _utc(logical_date)
        if self.kind == "interval" and isinstance(self.schedule, timedelta):
            start = moment - self.schedule
        elif self.kind == "interval" and self.schedule not in (None, ONCE):
            cron = self._cron
            end = _wall_floor(cron, moment)
            start = cron.wall_before(end)
            if not (cron.accepts(start) and cron.accepts(end)):
                end = cron.before(moment + _INSTANT)
                start = cron.before(end)
        return RunTimes(moment, start - self.reach, end, moment)

    def between(
        self,
        first: datetime,
        last: datetime,
        reverse: bool = False,
        after: datetime | None = None,
        cursor: RunTimes | None = None,
    ) -> Iterator[RunTimes]:
        """A backfill: the runs with logical dates from `first` to `last`, strictly past `after` if given.

        A fixed interval keeps in step with the scheduled runs: with `cursor`, or else with the Dag's first run.
        """
        low, high = _utc(first) - _INSTANT, _utc(last) + _INSTANT
        if after:
            low, high = (low, min(high, _utc(after))) if reverse else (max(low, _utc(after)), high)
        low, high = low + self.reach, high + self.reach
        if self.schedule == ONCE and low < self._first.logical_date < high:
            yield self._first
        if self.schedule in (None, ONCE):
            return
        ticks = self._ticks((cursor or self._first).data_interval_end)
        step, tick = (ticks.before, high) if reverse else (ticks.after, low)
        while low < (tick := step(tick)) < high:
            yield self._reaching(_span(tick, ticks.after(tick) if self.kind == "interval" else tick))

    def _reaching(self, run: RunTimes) -> RunTimes:
        return _span(run.logical_date - self.reach, run.run_after) if self.reach else run

    @cached_property
    def _cron(self) -> AirflowCron | Crons:
        return cron_of(str(self.schedule), self.timezone, self.has_airflow_rules)

    def _ticks(self, anchor: datetime) -> _Ticks:
        return _Grid(anchor, self.schedule) if isinstance(self.schedule, timedelta) else self._cron

    @cached_property
    def _first(self) -> RunTimes:
        """The first run as seen at creation, so that asking again later, when it is due, does not move it."""
        created = _utc(self.created)
        if self.schedule == ONCE:
            moment = _utc(self.start or created)
            return _span(moment, moment)
        if self.start is None:
            ticks = self._ticks(_EPOCH)
            return self._ending(ticks, ticks.after(created))
        logical_date = self._align(_utc(self.start))
        if not self.catchup:
            logical_date = max(logical_date, self._latest_at(created))
        return self._beginning(self._ticks(logical_date), logical_date)

    def _align(self, start: datetime) -> datetime:
        if isinstance(self.schedule, timedelta):
            return start
        cron = self._cron
        if (first := cron.after(start - _INSTANT)) == start:
            return start
        tick = cron.wall_after(start)
        tick = start if cron.wall_before(tick) == start else tick
        return tick if cron.accepts(tick) else first

    def _latest_at(self, now: datetime) -> datetime:
        """The logical date at which a new Dag with no catchup begins."""
        if isinstance(self.schedule, timedelta):
            return now if self.kind == "trigger" else now - (now - _EPOCH) % self.schedule - self.schedule
        cron = self._cron
        tick = _wall_floor(cron, now)
        if self.kind == "interval":
            tick = cron.wall_before(tick)
        return tick if cron.accepts(tick) else self._ending(cron, cron.before(now + _INSTANT)).logical_date

    def _continue(self, last: RunTimes) -> RunTimes:
        reached = _utc(last.data_interval_end)
        ticks = self._ticks(reached)
        # A trigger run has used the date at which it ends; an interval run has not.
        if reached <= last.logical_date:
            logical_date = ticks.following(reached)
        else:
            logical_date = reached if self.kind == "interval" else ticks.after(reached - _INSTANT)
        if self.start and self.start > logical_date:
            logical_date = self._align(_utc(self.start))
            return self._beginning(self._ticks(logical_date), logical_date)
        if self.kind == "trigger":
            return _span(logical_date, logical_date)
        # Whatever was edited, the interval begins where the last one ended: no data is missed or read twice.
        end = ticks.following(logical_date)
        return RunTimes(logical_date, reached, end, end)

    def _beginning(self, ticks: _Ticks, tick: datetime) -> RunTimes:
        return _span(tick, ticks.following(tick) if self.kind == "interval" else tick)

    def _ending(self, ticks: _Ticks, tick: datetime) -> RunTimes:
        return _span(ticks.before(tick) if self.kind == "interval" else tick, tick)


def _wall_floor(cron: AirflowCron | Crons, moment: datetime) -> datetime:
    tick = cron.wall_before(moment)
    return moment if cron.wall_after(tick) == moment else tick


def _span(start: datetime, end: datetime) -> RunTimes:
    return RunTimes(start, start, end, end)


def _utc(moment: datetime) -> datetime:
    # Also sheds subclasses such as pendulum's, whose arithmetic differs.
    utc = moment.astimezone(UTC)
    return datetime.combine(utc.date(), utc.time(), UTC)
