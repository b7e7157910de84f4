"""Settings that reach across tasks and runs. What Airflow does with each is recorded in tests/differential/."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from kubedag.core.states import AutoPause
from kubedag.resources.requests import BackfillSpec
from tests.engine.conftest import scenario
from tests.engine.virtual_time import now
from tests.engine.world import NS, task

HOUR = 3600
DAILY = {"schedule": "@daily", "startDate": "2024-01-05", "catchup": True}
THREE_DAYS = DAILY | {"endDate": "2024-01-07"}
BOTH_RULES = pytest.mark.parametrize("rules", ["kubedag", "airflow"])


def run_states(world):
    return [row.state for row in world.rows("runs")]


@scenario
async def test_wait_for_downstream_awaits_only_the_tasks_that_directly_follow(world):
    chain = task("a", waitForDownstream=True), task("b", "sleep=50", "a"), task("c", "sleep=500", "b")
    world.apply(*chain, **THREE_DAYS)
    await asyncio.sleep(20)
    assert "waitForDownstream: b has not succeeded in the previous run" in world.engine.explain(NS, "d", 2)[0]
    await world.restart()
    await world.idle()
    a, b, c = (world.cluster.ran(name) for name in "abc")
    assert all(b[day].ended_at <= a[day + 1].started_at < c[day].ended_at for day in (0, 1))


@scenario
async def test_wait_for_downstream_holds_at_a_failure_there_until_it_is_repaired(world):
    world.apply(task("a", waitForDownstream=True), task("b", "fail_on=2024-01-05", "a"), **THREE_DAYS)
    await asyncio.sleep(HOUR)
    assert run_states(world) == ["failed", "running", "running"]
    await world.engine.mark(1, "b", "skipped")
    await world.idle()
    assert run_states(world) == ["success"] * 3


@pytest.mark.parametrize(("catchup", "second"), [(False, "running"), (True, "success")])
@scenario
async def test_under_airflows_rules_a_manual_run_is_the_past_unless_there_is_catchup(world, catchup, second):
    world.apply(task("a", "fail_on=2024-01-05", dependsOnPast=True), rules="airflow", catchup=catchup)
    for date in ("2024-01-05", "2024-01-06"):
        await world.trigger(logical_date=date)
        await asyncio.sleep(HOUR)
    assert run_states(world) == ["failed", second]


@BOTH_RULES
@scenario
async def test_a_task_runs_only_within_its_own_dates(world, rules):
    late, early = task("late", upstream="a", startDate="2024-01-06"), task("early", forEach=[1], endDate="2024-01-06")
    world.apply(task("a"), late, early, rules=rules, **THREE_DAYS)
    await world.idle()
    assert run_states(world) == ["success"] * 3
    assert [[world.states(run)[name] for run in (1, 2, 3)] for name in ("late", "early")] == [
        ["skipped", "success", "success"],
        ["success", "success", "skipped"],
    ]
    assert "before the task's startDate" in world.task_row(1, "late").message
    await world.engine.clear(1, None)
    await world.idle()
    assert (world.states(1)["late"], len(world.cluster.ran("late"))) == ("skipped", 2)


@pytest.mark.parametrize(("rules", "ending"), [("kubedag", "Succeeded"), ("airflow", "Deadlocked")])
@scenario
async def test_what_follows_a_task_outside_its_dates_cannot_start_in_airflow(world, rules, ending):
    either = task("either", upstream=["old", "new"], triggerRule="one_success")
    both = task("both", upstream=["old", "new"], triggerRule="none_failed")
    world.apply(task("old", endDate="2020-01-01"), task("new", "sleep=60"), either, both, rules=rules)
    run = await world.trigger()
    await asyncio.sleep(10)
    await world.restart()
    await world.idle()
    assert (world.run_row(run).reason, world.states(run)["either"]) == (ending, "success")
    assert bool(world.cluster.ran("both")) == (rules == "kubedag")
    if rules == "airflow":
        assert "both cannot start, since the run is outside the dates of old" in world.run_row(run).message
        await world.engine.mark(run, "old", "success")
        await world.idle()
        assert (world.run_row(run).state, world.states(run)["both"]) == ("success", "success")


@BOTH_RULES
@scenario
async def test_fail_fast_ends_the_other_work_and_runs_the_teardowns(world, rules):
    run = await world.run(
        task("up", role="setup"),
        task("bad", "sleep=10 fail=2", ["up"], retries=1, retryDelay=1),
        task("slow", "sleep=900", ["up"]),
        task("later", upstream=["slow"]),
        task("down", upstream=["up", "bad", "later"], role="teardown"),
        failFast=True,
        rules=rules,
    )
    assert world.states(run) == {
        "up": "success",
        "bad": "failed",
        "slow": "failed",
        "later": "skipped",
        "down": "success",
    }
    assert (world.run_row(run).state, len(world.cluster.ran("bad"))) == ("failed", 2)
    (slow,), (down,) = world.cluster.ran("slow"), world.cluster.ran("down")
    assert slow.ended_at <= down.started_at < slow.started_at + 60
    assert "task bad failed" in world.task_row(run, "later").message


@BOTH_RULES
@scenario
async def test_fail_fast_passes_over_a_failure_that_is_allowed(world, rules):
    run = await world.run(task("a", "fail=1", allowFailure=True), task("b", "sleep=60"), failFast=True, rules=rules)
    assert world.states(run) == {"a": "failed", "b": "success"}


@pytest.mark.parametrize(("rules", "other_item"), [("kubedag", "failed"), ("airflow", "success")])
@scenario
async def test_in_airflow_fail_fast_spares_the_failed_tasks_other_items(world, rules, other_item):
    retrying = task("retrying", "sleep=0 fail=1", retries=1)
    run = await world.run(task("a", "fail_on=1 slow_on=2", forEach=[1, 2]), retrying, failFast=True, rules=rules)
    assert world.task_row(run, "a", 1).state == other_item
    assert len(world.cluster.ran("retrying")) == 1


@pytest.mark.parametrize("crashes", [False, True])
@scenario
async def test_failures_in_a_row_pause_a_dag_before_its_next_run(world, crashes):
    world.apply(task("a", "fail=1"), maxActiveRuns=1, maxConsecutiveFailedRuns=2, **DAILY)
    while crashes and run_states(world) != ["failed"] * 2:
        await asyncio.sleep(0.001)
    if crashes:
        await world.restart()
    await asyncio.sleep(HOUR)
    await world.restart()
    await asyncio.sleep(HOUR)
    assert run_states(world) == ["failed"] * 2
    assert (world.seen.dags["d"].is_paused, world.seen.dags["d"].auto_pause) == (True, AutoPause.ASKED)
    for switch, runs in ((False, 2), (True, 2), (False, 3)):  # a switch that was off all along changes nothing
        assert "its latest runs failed" in world.engine.explain(NS, "d")[0]
        world.engine.apply_dag(NS, "d", world.specs[NS, "d"], switch)
        await asyncio.sleep(HOUR)
        assert run_states(world) == ["failed"] * runs


@scenario
async def test_failures_pause_a_dag_whose_next_run_has_always_begun_by_then(world):
    world.apply(task("a", "sleep=4000 fail=1"), maxConsecutiveFailedRuns=2, schedule="@hourly")
    await asyncio.sleep(8 * HOUR)
    assert run_states(world) == ["failed"] * 3


@scenario
async def test_a_success_or_a_cancel_does_not_pause_a_dag(world):
    world.apply(task("a", "fail_on=2024-01-05"), maxConsecutiveFailedRuns=2)
    for date in ("2024-01-05", "2024-01-06", "2024-01-05"):
        await world.trigger(logical_date=date)
        await world.idle()
    await world.engine.cancel_run(await world.trigger())
    await world.idle()
    assert run_states(world) == ["failed", "success", "failed", "failed"]
    assert (world.seen.dags["d"].is_paused, world.rows("dags")[0].auto_pause) == (False, None)


@pytest.mark.parametrize(("rules", "runs"), [("kubedag", 3), ("airflow", 1)])
@scenario
async def test_in_airflow_a_manual_run_takes_its_date_from_the_schedule_and_from_backfills(world, rules, runs):
    world.apply(task("a"), rules=rules, paused=True, **THREE_DAYS)
    for date in ("2024-01-01", "2024-01-06"):
        await world.trigger(logical_date=date)
    await world.restart()
    world.apply(task("a"), rules=rules, **THREE_DAYS)
    world.backfill("b", BackfillSpec.model_validate({"dag": "d", "startDate": "2024-01-01", "endDate": "2024-01-01"}))
    await asyncio.sleep(HOUR)
    assert sum(date in ("01-01 00:00", "01-06 00:00") for date in world.dates()) == runs + 1


@pytest.mark.parametrize("crashes", [False, True])
@scenario
async def test_in_airflow_a_pause_holds_all_that_has_not_begun(world, crashes):
    tasks = task("a", "sleep=50"), task("b", "sleep=50"), task("each", upstream=["a", "b"], forEach=[1, 2])
    world.apply(*tasks, rules="airflow", maxActiveTasks=1)
    begun = await world.trigger()
    await asyncio.sleep(10)
    world.apply(*tasks, rules="airflow", maxActiveTasks=1, paused=True)
    asked = await world.trigger()
    await asyncio.sleep(HOUR)
    if crashes:
        await world.restart()
        await asyncio.sleep(HOUR)
    assert (run_states(world), len(world.cluster.ran())) == (["running", "queued"], 1)
    for run in (begun, asked):
        assert "kubedag unpause d" in world.run_row(run).message
        assert "kubedag unpause d" in world.engine.explain(NS, "d", run)[0]
    world.apply(*tasks, rules="airflow", maxActiveTasks=1, maxActiveRuns=1)
    await asyncio.sleep(10)
    assert [row.message for row in world.rows("runs")] == ["", ""]
    await world.idle()
    assert (run_states(world), len(world.cluster.ran())) == (["success"] * 2, 8)


@pytest.mark.parametrize(("way_out", "state"), [("cancel", "failed"), ("delete", "success")])
@scenario
async def test_a_pause_holds_no_teardown_after_a_stop_and_no_run_of_a_deleted_dag(world, way_out, state):
    tasks = task("a", "sleep=50"), task("b", upstream=["a"]), task("tidy", upstream=["b"], role="teardown")
    world.apply(*tasks, rules="airflow")
    run = await world.trigger()
    await asyncio.sleep(10)
    world.apply(*tasks, rules="airflow", paused=True)
    await asyncio.sleep(HOUR)
    assert not world.cluster.ran("b")
    if way_out == "cancel":
        await world.engine.cancel_run(run)
    else:
        world.engine.remove_dag(NS, "d")
    await world.idle()
    assert (run_states(world), world.states(run)["tidy"]) == ([state], "success")


@BOTH_RULES
@scenario
async def test_in_airflow_a_manual_run_outside_the_dags_dates_has_no_tasks(world, rules):
    group = {"id": "g", "forEach": [1, 2], "tasks": [task("first"), task("second", upstream=["first"])]}
    tasks = task("a", endDate="2024-01-06"), task("tidy", upstream=["a"], role="teardown"), group
    world.apply(*tasks, rules=rules, startDate="2024-01-05", endDate="2024-01-07")
    for date, side in (("2024-01-04", "before"), ("2024-01-08", "after")):
        run = await world.trigger(logical_date=date)
        await world.idle()
        assert world.run_row(run).state == "success"
        assert world.run_row(run).reason == ("OutsideDates" if rules == "airflow" else "Succeeded")
        assert (f"no task ran: the run is for a date {side} the Dag's" in world.run_row(run).message) == (
            rules == "airflow"
        )
    assert bool(world.cluster.ran()) == (rules == "kubedag")


@pytest.mark.parametrize("rule", ["midnight-2d", "now-2d"])
@scenario
async def test_a_moving_start_counts_from_when_each_run_was_asked_for(world, rule):
    world.apply(task("a"), rules="airflow", movingStart=rule)
    date = datetime.fromtimestamp(now(), UTC) - timedelta(days=1)
    in_time = await world.trigger(logical_date=date.isoformat())
    await asyncio.sleep(72 * HOUR)
    too_late = await world.trigger(logical_date=(date + timedelta(minutes=1)).isoformat())
    present = await world.trigger()
    await world.engine.clear(in_time, ["a"])
    await world.idle()
    assert [world.states(run)["a"] for run in (in_time, too_late, present)] == ["success", "skipped", "success"]


@pytest.mark.parametrize(("rule", "days_back"), [("midnight-3d", [3, 2, 1]), ("now-3d", [2, 1]), ("midnight", [1])])
@scenario
async def test_catchup_passes_over_what_a_moving_start_has_left_behind(world, rule, days_back):
    daily = {"schedule": "@daily", "timetable": "interval", "catchup": True, "startDaysAgo": 3}
    world.apply(task("a"), rules="airflow", movingStart=rule, **daily)
    await world.idle()
    before = len(world.rows("runs"))
    await world.restart(after=10 * 24 * HOUR - now() % (24 * HOUR) + 6 * HOUR)
    await world.idle()
    today = datetime.fromtimestamp(now(), UTC).date()
    assert [(today - run.logical_date.date()).days for run in world.rows("runs")[before:]] == days_back


@pytest.mark.parametrize("refuses", [False, True])
@scenario
async def test_a_dag_may_refuse_a_trigger_for_a_date_before_its_start(world, refuses):
    world.apply(task("a"), name="child", rules="airflow", startDate="2024-01-05", refusesEarlyTriggers=refuses)
    world.apply({"id": "go", "trigger": {"dag": "child"}})
    run = await world.trigger(logical_date="2024-01-04")
    await world.idle()
    assert world.states(run) == {"go": "failed" if refuses else "success"}
    assert len(world.rows("runs")) == (1 if refuses else 2)


@scenario
async def test_a_backfill_that_redoes_a_run_outside_the_dags_dates_runs_its_tasks(world):
    world.apply(task("a"), rules="airflow", **THREE_DAYS)
    run = await world.trigger(logical_date="2024-01-01")
    await world.idle()
    assert world.states(run) == {"a": "skipped"}
    dates = {"startDate": "2024-01-01", "endDate": "2024-01-01"}
    world.backfill("b", BackfillSpec.model_validate({"dag": "d", "redo": "all", **dates}))
    await asyncio.sleep(HOUR)
    assert (world.states(run), world.run_row(run).message) == ({"a": "success"}, "")
    await world.engine.clear(run, ["a"])
    await world.idle()
    assert world.states(run) == {"a": "success"}


def events_of(world, run):
    """The tasks that made the events of an asset's run."""
    after, until = world.run_row(run).extra["asset_events"]
    rows = [row for row in world.rows("asset_events") if (after or 0) < row.id <= until]
    return [(row.task_id, row.map_index) for row in sorted(rows, key=lambda row: row.id)]


@pytest.mark.parametrize(("rules", "indexes"), [("kubedag", [-1]), ("airflow", [0, 2])])
@scenario
async def test_in_airflow_each_item_updates_an_asset(world, rules, indexes):
    await world.run(task("a", "skip_on=y", forEach=list("xyz"), outlets=["x"]), rules=rules)
    assert sorted(row.map_index for row in world.rows("asset_events")) == indexes


@scenario
async def test_each_event_goes_to_one_run_whenever_the_controller_stops(world):
    world.apply(task("use", "sleep=7"), name="consumer", assets=["x"], rules="airflow", dialect=2, maxActiveRuns=1)
    world.apply(*(task(f"t{each}", f"sleep={each}", outlets=["x"]) for each in range(1, 30, 2)), rules="airflow")
    await world.trigger()
    for _ in range(12):
        await asyncio.sleep(2.013)
        await world.restart()
    await world.idle()
    given = [events_of(world, row.id) for row in world.rows("runs", dag="consumer")]
    assert all(given) and sorted(event for each in given for event in each) == sorted(
        (f"t{each}", -1) for each in range(1, 30, 2)
    )


@pytest.mark.parametrize(("dialect", "events"), [(2, 3), (3, 2)])
@scenario
async def test_the_first_run_of_assets_is_as_in_that_version_of_airflow(world, dialect, events):
    world.apply(task("a", outlets=["x"]), schedule="@daily", paused=True)
    for day, is_paused in ((3, None), (5, True), (7, False)):
        if is_paused is not None:
            world.apply(task("use"), name="consumer", assets=["x"], rules="airflow", dialect=dialect, paused=is_paused)
        await world.trigger(logical_date=f"2024-01-0{day}")
        await world.idle()
    (run,) = world.rows("runs", dag="consumer")
    assert len(events_of(world, run.id)) == events
    assert now() - HOUR < run.logical_date.timestamp() <= now()
    if dialect == 2:
        assert (run.data_interval_start.day, run.data_interval_end.day) == (2, 7)
        assert run.run_id == f"dataset_triggered__{run.logical_date.isoformat()}"


@scenario
async def test_events_go_with_the_run_that_made_them(world):
    for _ in range(3):
        run = await world.run(task("a", outlets=["x"]), history={"runs": 1})
    await asyncio.sleep(HOUR)
    assert [row.run for row in world.rows("asset_events")] == [run]
