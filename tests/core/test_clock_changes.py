"""Under kubedag's rules no tick is dropped. The oracle reads the clock every five minutes."""

from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from random import Random
from zoneinfo import ZoneInfo

import pytest

from kubedag.core.spec import timetable_of
from kubedag.core.timetable import RunTimes, Timetable
from kubedag.resources.checks import check_dag

STEP, DAY = timedelta(minutes=5), timedelta(days=1)
# Changes at midnight and before it, of half an hour, of two hours and of a whole day.
YEARS = {
    "America/New_York": 2024,
    "Europe/Berlin": 2024,
    "America/Santiago": 2024,
    "Africa/Cairo": 2024,
    "America/Havana": 2024,
    "America/Nuuk": 2024,
    "Asia/Beirut": 2024,
    "Africa/Casablanca": 2024,
    "Australia/Lord_Howe": 2024,
    "Pacific/Chatham": 2024,
    "Antarctica/Troll": 2024,
    "America/Sao_Paulo": 2018,
    "Asia/Pyongyang": 2018,
    "Pacific/Apia": 2011,
}


def changes(zone):
    days = [datetime(YEARS[zone], 1, 1, tzinfo=UTC) + number * DAY for number in range(367)]
    offsets = {day: day.astimezone(ZoneInfo(zone)).utcoffset() for day in days}
    return [day for day, following in pairwise(days) if offsets[day] != offsets[following]]


@cache
def readings(zone, day):
    """(instant, wall time, whether that time comes again). Skipped times are read off a clock that was not changed."""
    instants = [day + number * STEP for number in range(-9 * 288, 9 * 288)]
    walls = [instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for instant in instants]
    last = dict(zip(walls, instants, strict=True))
    found = [(instant, wall, last[wall] != instant) for instant, wall in zip(instants, walls, strict=True)]
    for instant, (wall, following) in zip(instants, pairwise(walls), strict=False):
        found += [(instant + n * STEP, wall + n * STEP, False) for n in range(1, (following - wall) // STEP)]
    return found


def random_cron(rng, zone, day):
    minutes = rng.sample(range(0, 60, 5), rng.randint(1, 3)) if rng.random() < 0.7 else [0]
    hours = rng.sample([22, 23, 0, 1, 2, 3, 4, 12], rng.randint(1, 4)) if rng.random() < 0.7 else []
    weekdays = rng.sample(range(7), rng.randint(5, 6)) if rng.random() < 0.4 else []
    ticks = {
        instant
        for instant, wall, comes_again in readings(zone, day)
        if wall.minute in minutes
        and (not hours or (wall.hour in hours and not comes_again))
        and (not weekdays or wall.isoweekday() % 7 in weekdays)
    }
    minute, hour, weekday = (",".join(map(str, sorted(each))) or "*" for each in (minutes, hours, weekdays))
    return f"{minute} {hour} * * {weekday}", ticks


@pytest.mark.parametrize("zone", YEARS)
def test_every_tick_around_a_change_gets_one_run(zone):
    for seed in range(25):
        rng = Random(f"{zone}{seed}")
        day, kind = rng.choice(changes(zone)), rng.choice(["interval", "trigger"])
        crons = [random_cron(rng, zone, day) for _ in range(rng.choice([1, 1, 2]))]
        ticks = sorted(set().union(*(each for _, each in crons)))
        spans = pairwise(ticks) if kind == "interval" else zip(ticks, ticks, strict=True)
        runs = [RunTimes(begin, begin, end, end) for begin, end in spans]
        near = [tick for tick in ticks if day - DAY <= tick <= day + 2 * DAY]
        moments = [day + rng.randrange(-288, 576) * STEP for _ in range(3)] + rng.sample(near, min(3, len(near)))
        start, now, end = sorted(rng.sample(moments, 3))
        schedule = "; ".join(text for text, _ in crons)
        table = Timetable(schedule, kind, zone, start, end, True, now)

        wanted = [run for run in runs if start <= run.logical_date <= end]
        assert table.plan(now, 1000) == wanted, table
        assert list(table.between(start, end)) == wanted, table
        assert list(table.between(start, end, reverse=True)) == wanted[::-1], table

        latest = [run for run in runs if run.run_after <= now][-1]
        since = [run for run in wanted if run.logical_date >= latest.logical_date]
        assert Timetable(schedule, kind, zone, start, end, False, now).plan(now, 1000) == since, table
        assert Timetable(schedule, kind, zone, None, None, False, start).next_run(runs[0], now) == latest, table
        first = Timetable(schedule, kind, zone, None, None, False, now).next_run(None, now)
        assert first == runs[runs.index(latest) + 1], table
        if kind == "interval":
            assert table.manual(now) == RunTimes(now, latest.data_interval_start, latest.run_after, now), table


def local_dates(zone, limit, **fields):
    spec, _ = check_dag({"timezone": zone, "catchup": True, "tasks": [{"id": "a", "empty": {}}], **fields})
    now = datetime(2025, 1, 1, tzinfo=UTC)
    runs = timetable_of(spec, now).plan(now, limit)
    return [f"{run.logical_date.astimezone(ZoneInfo(zone)):%d %H:%M}" for run in runs]


@pytest.mark.parametrize("rules", ["kubedag", "airflow"])
@pytest.mark.parametrize("timetable", ["interval", "trigger"])
def test_the_day_before_a_missing_midnight_runs(rules, timetable):
    daily = {"schedule": "@daily", "rules": rules, "timetable": timetable}
    assert local_dates("America/Santiago", 3, startDate="2024-09-07", **daily) == ["07 00:00", "08 01:00", "09 00:00"]
    assert local_dates("Africa/Cairo", 3, startDate="2024-04-25", **daily) == ["25 00:00", "26 01:00", "27 00:00"]


def test_an_end_date_whose_midnight_comes_twice_runs():
    dates = local_dates("America/Havana", 5, schedule="@daily", startDate="2024-11-02", endDate="2024-11-03")
    assert dates == ["02 00:00", "03 00:00"]


@pytest.mark.parametrize(
    ("schedule", "start", "ours", "airflows"),
    [
        ("10,40 2 * * *", "2024-03-09T12:00", ["10 03:10", "10 03:40"], ["10 03:10", "11 02:10"]),
        ("0 * * * 1-5", "2024-03-08T23:00", ["08 23:00", "11 00:00"], ["08 23:00", "11 01:00"]),
    ],
)
def test_only_airflows_rules_drop_a_tick(schedule, start, ours, airflows):
    assert local_dates("America/New_York", 2, schedule=schedule, startDate=start) == ours
    assert local_dates("America/New_York", 2, schedule=schedule, startDate=start, rules="airflow") == airflows
