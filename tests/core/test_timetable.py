from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from random import Random
from zoneinfo import ZoneInfo

import pendulum
import pytest

from kubedag.core.airflow_cron import AirflowCron
from kubedag.core.timetable import RunTimes, Timetable

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
CHANGES = [
    ("America/New_York", "2024-03-10T07:00Z"),
    ("America/New_York", "2024-11-03T06:00Z"),
    ("America/Santiago", "2024-09-08T04:00Z"),
    ("America/Santiago", "2024-04-07T03:00Z"),
    ("Australia/Lord_Howe", "2024-10-05T15:30Z"),
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]
CRONS = [
    "@hourly",
    "*/20 * * * *",
    "0 * * * 1-5",
    "@daily",
    "10 2 * * *",
    "30 1 * * *",
    "0 */2 * * *",
    "*/30 1-4 * * *",
    "10 2 * * *; @hourly",
]
SCHEDULES = [*CRONS, timedelta(minutes=90), DAY]
KINDS = ["interval", "trigger"]


def may(day, hour=0, minute=0):
    return datetime(2024, 5, day, hour, minute, tzinfo=UTC)


def table(schedule="@daily", kind="interval", **changes):
    return replace(Timetable(schedule, kind, "UTC", may(1), None, True, may(1)), **changes)


def near_a_change(rng, **changes):
    zone, change = rng.choice(CHANGES)
    start = datetime.fromisoformat(change) - timedelta(minutes=rng.randrange(-60, rng.choice([300, 4000])))
    changes["has_airflow_rules"] = rng.random() < 0.5
    return table(rng.choice(SCHEDULES), rng.choice(KINDS), timezone=zone, start=start, created=start, **changes)


def due(timetable, last, now):
    runs = []
    while (last := timetable.next_run(last, now)) and last.run_after <= now:
        runs.append(last)
    return runs


def test_runs_increase_and_intervals_join_across_clock_changes():
    for seed in range(400):
        timetable = near_a_change(Random(seed))
        for run, following in pairwise(timetable.plan(timetable.created, 20)):
            assert run.logical_date < following.logical_date, seed
            assert timetable.kind == "trigger" or run.data_interval_end == following.data_interval_start, seed


def test_waking_a_little_late_neither_drops_nor_moves_a_run():
    for seed in range(400):
        rng = Random(seed)
        timetable, last = near_a_change(rng, catchup=rng.random() < 0.3), None
        for run in timetable.plan(timetable.created, 12):
            now = max(run.run_after, timetable.created) + timedelta(seconds=rng.uniform(0, 50))
            assert timetable.next_run(last, now) == run, seed
            last = run


def test_no_edit_replays_a_date_or_leaves_a_gap():
    for seed in range(300):
        rng = Random(seed)
        timetable = near_a_change(rng)
        last = timetable.next_run(None, timetable.created)
        for _ in range(10):
            zone = rng.choice(CHANGES)[0]
            timetable = replace(timetable, schedule=rng.choice(SCHEDULES), kind=rng.choice(KINDS), timezone=zone)
            run = timetable.next_run(last, last.run_after)
            assert last.logical_date < run.logical_date <= run.run_after, seed
            if timetable.kind == "interval":
                assert last.data_interval_end == run.data_interval_start < run.data_interval_end, seed
            last = run


def test_several_crons_give_one_run_for_each_tick_of_any():
    runs = table("0 6 * * *; 0 */12 * * *; @daily", "trigger").plan(may(1), 4)
    assert [run.run_after for run in runs] == [may(1), may(1, 6), may(1, 12), may(2)]


def test_a_trigger_run_may_reach_back_without_moving_its_tick():
    timetable = table(kind="trigger", reach=2 * DAY, start=may(3), end=may(4))
    runs = timetable.plan(may(1), 5)
    assert runs == [RunTimes(may(1), may(1), may(3), may(3)), RunTimes(may(2), may(2), may(4), may(4))]
    assert list(timetable.between(may(1), may(2))) == runs
    assert timetable.manual(may(9)) == RunTimes(may(9), may(7), may(9), may(9))
    for reach in (timedelta(), DAY, 5 * DAY):
        assert replace(timetable, reach=reach, end=None).next_run(runs[1], may(4)).logical_date > may(2)


def test_an_edited_cron_is_bridged_by_one_short_interval():
    last = table().next_run(None, may(2))
    runs = due(table("0 6 * * *"), last, may(3, 7))
    assert [astuple(run)[1:3] for run in runs] == [(may(2), may(2, 6)), (may(2, 6), may(3, 6))]


@pytest.mark.parametrize(("old", "new"), [KINDS, KINDS[::-1]])
@pytest.mark.parametrize("schedule", ["@daily", DAY])
def test_changing_the_timetable_runs_each_date_once(schedule, old, new):
    runs = due(table(schedule, old), None, may(3))
    runs += due(table(schedule, new), runs[-1], may(7))
    assert [run.logical_date for run in runs][:6] == [may(day) for day in range(1, 7)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("schedule", ["@daily", DAY])
def test_after_downtime_catchup_runs_each_missed_tick_and_otherwise_the_latest(schedule, kind):
    timetable = table(schedule, kind)
    last = due(timetable, None, may(3))[-1]
    missed = due(timetable, last, may(7, 5))
    assert [run.run_after for run in missed] == [may(4), may(5), may(6), may(7)]
    assert due(replace(timetable, catchup=False), last, may(7, 5)) == missed[-1:]
    assert due(replace(timetable, catchup=False), None, may(7, 5)) == missed[-1:]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("schedule", ["@hourly", HOUR])
@pytest.mark.parametrize("catchup", [True, False])
def test_with_no_start_the_first_run_is_at_the_first_tick_after_creation(schedule, kind, catchup):
    timetable = table(schedule, kind, start=None, created=may(1, 9, 20), catchup=catchup)
    for now in (may(1, 9, 20), may(1, 10, 1)):
        assert timetable.next_run(None, now).run_after == may(1, 10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_start_moved_forward_is_honoured(kind):
    last = table(kind=kind).next_run(None, may(2))
    assert table(kind=kind, start=may(9, 12)).next_run(last, may(20)).logical_date == may(10)


def test_once_runs_once_and_no_schedule_never():
    assert table("@once", start=None).plan(may(4), 5) == [RunTimes(*[may(4)] * 4)]
    assert table(None).plan(may(4), 5) == list(table(None).between(may(1), may(4))) == []
    assert table(None).manual(may(4)) == RunTimes(*[may(4)] * 4)


def test_a_backfill_is_the_same_forwards_backwards_and_resumed():
    for seed in range(300):
        rng = Random(seed)
        timetable = near_a_change(rng)
        first, last = timetable.start - DAY, timetable.start + 2 * DAY
        runs = list(timetable.between(first, last))
        assert list(timetable.between(first, last, reverse=True)) == runs[::-1], seed
        if runs:
            cut = rng.randrange(len(runs))
            after = runs[cut].logical_date
            assert list(timetable.between(first, last, after=after)) == runs[cut + 1 :], seed
            assert list(timetable.between(first, last, reverse=True, after=after)) == runs[:cut][::-1], seed


def test_a_backfill_includes_its_bounds_and_keeps_in_step_before_the_start():
    timetable = table(DAY, start=may(20, 7), end=may(21))
    assert [run.logical_date for run in timetable.between(may(1, 7), may(2, 7))] == [may(1, 7), may(2, 7)]
    cursor = RunTimes(may(8, 3), may(8, 3), may(9, 3), may(9, 3))
    assert [run.logical_date for run in timetable.between(may(1), may(2), cursor=cursor)] == [may(1, 3)]


def test_a_backfill_of_centuries_is_lazy():
    runs = table("* * * * *").between(may(1) - 100_000 * DAY, may(1), reverse=True)
    assert [run.logical_date for run in islice(runs, 2)] == [may(1), may(1) - timedelta(minutes=1)]


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_airflows_hourly_cron_fires_whenever_the_clock_matches(zone, change):
    minutes = [datetime.fromisoformat(change) + timedelta(minutes=step) for step in range(-300, 300, 5)]
    ticks = [moment for moment in minutes if moment.astimezone(ZoneInfo(zone)).minute in (10, 45)]
    cron = AirflowCron("10,45 * * * *", zone)
    for moment in minutes[24:-24]:
        assert cron.after(moment) == min(tick for tick in ticks if tick > moment)
        assert cron.before(moment) == max(tick for tick in ticks if tick < moment)


def test_dates_of_any_zone_or_class_come_out_as_plain_utc():
    start = pendulum.datetime(2024, 3, 9, 12, tz="America/New_York")
    for run in table(DAY, start=start).plan(start, 3):
        assert all((type(at), at.tzinfo, at.hour) == (datetime, UTC, 17) for at in astuple(run))
