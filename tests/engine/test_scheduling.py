import asyncio
from datetime import UTC, datetime

import pytest

from kubedag.engine.errors import Conflict
from kubedag.engine.ports.observer import Mirror
from kubedag.resources.requests import BackfillSpec, DagRunSpec
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

HOUR = 3600
DAILY = {"schedule": "@daily", "startDate": "2024-01-05", "catchup": True}


def backfill(**fields):
    return BackfillSpec.model_validate({"dag": "d", "startDate": "2024-01-01", "endDate": "2024-01-04"} | fields)


@pytest.mark.parametrize(("catchup", "hours"), [(True, [12, 13, 14, 15, 16]), (False, [12, 15, 16])])
@scenario
async def test_ticks_missed_in_downtime_run_once_with_catchup_and_only_the_latest_without(world, catchup, hours):
    world.apply(task("a"), schedule="@hourly", catchup=catchup)
    await asyncio.sleep(1.5 * HOUR)
    await world.restart(after=3 * HOUR)
    await asyncio.sleep(HOUR)
    assert world.dates() == [f"01-10 {hour}:00" for hour in hours]


@scenario
async def test_years_of_catchup_are_created_as_slots_free_up(world):
    world.apply(task("a", "sleep=100"), schedule="@hourly", startDate="2019-01-01", catchup=True, maxActiveRuns=3)
    await asyncio.sleep(250)
    assert [row.state for row in world.rows("runs")] == ["success"] * 6 + ["running"] * 3
    assert "maxActiveRuns" in world.engine.explain(NS, "d")[0]


@scenario
async def test_a_dag_deleted_and_applied_again_replays_nothing(world):
    world.apply(task("a"), **DAILY)
    await world.idle()
    world.engine.remove_dag(NS, "d")
    world.apply(task("a", "edited"), **DAILY)
    await world.idle()
    assert world.dates() == [f"01-0{day} 00:00" for day in range(5, 10)]


@scenario
async def test_a_paused_dag_runs_only_by_hand_and_manual_runs_leave_the_cursor(world):
    world.apply(task("a"), paused=True, **DAILY)
    await world.trigger(logical_date="2024-01-07")
    await world.idle()
    assert world.dates() == ["01-07 00:00"]
    world.engine.apply_dag(NS, "d", world.specs[NS, "d"], paused=False)
    await world.idle()
    assert len(world.dates(run_type="scheduled")) == 5


@scenario
async def test_an_invalid_edit_stops_new_runs_and_leaves_those_in_progress(world):
    world.apply(task("a", "sleep=10"), task("b", upstream="a"))
    run = await world.trigger()
    world.apply(task("a", upstream="b"), task("b", upstream="a"))
    await world.idle()
    assert world.run_row(run).state == "success"
    assert "cycle" in world.seen.dags["d"].problem
    with pytest.raises(Conflict, match="not ready"):
        await world.trigger()


@pytest.mark.parametrize("reason", ["StoreChanged", "StoreRestored"])
@scenario
async def test_a_lost_or_restored_store_stalls_the_dag_until_told_and_then_replays_nothing(world, reason):
    mirror = Mirror(world.store.id if reason == "StoreRestored" else "old", datetime(2024, 1, 7, tzinfo=UTC))
    spec = {"tasks": [task("a")], **DAILY}
    world.engine.apply_dag(NS, "d", spec, mirror=mirror)
    await world.idle()
    assert (world.seen.dags["d"].problem_reason, world.seen.dags["d"].mirror, world.dates()) == (reason, mirror, [])
    world.engine.apply_dag(NS, "d", spec, mirror=mirror, accept_store=True)
    await world.idle()
    assert world.dates() == ["01-08 00:00", "01-09 00:00"]


@scenario
async def test_a_dag_run_is_executed_once_however_often_it_is_submitted(world):
    world.apply(task("a"))
    for _ in range(2):
        await asyncio.gather(*(world.engine.submit_run(NS, "r", "uid-1", DagRunSpec(dag="d")) for _ in range(3)))
        await world.idle()
    assert len(world.cluster.ledger) == 1
    await world.engine.submit_run(NS, "r", "uid-2", DagRunSpec(dag="d"))
    await world.idle()
    assert len(world.cluster.ledger) == 2


@scenario
async def test_depends_on_past_holds_at_a_failure_until_it_is_repaired(world):
    world.apply(task("a", "fail_on=2024-01-06", dependsOnPast=True), maxActiveRuns=1, **DAILY)
    await asyncio.sleep(HOUR)
    assert [row.state for row in world.rows("runs")] == ["success", "failed", "running"]
    assert "dependsOnPast" in world.engine.explain(NS, "d", 3)[0]
    world.apply(task("a", dependsOnPast=True), maxActiveRuns=1, **DAILY)
    await world.engine.clear(2, None, latest=True)
    await world.idle()
    assert [row.state for row in world.rows("runs")] == ["success"] * 5


@scenario
async def test_a_manual_run_neither_waits_for_the_past_nor_counts_as_it(world):
    days = {"schedule": "@daily", "startDate": "2024-01-05", "catchup": True}
    world.apply(task("a", "fail_on=2024-01-05", dependsOnPast=True), endDate="2024-01-05", **days)
    await world.trigger(logical_date="2024-01-06")
    await world.idle(within=HOUR)
    world.apply(task("a", dependsOnPast=True), endDate="2024-01-06", **days)
    await world.trigger(logical_date="2024-01-05T12:00")
    await asyncio.sleep(HOUR)
    assert [(row.run_type, row.state) for row in world.rows("runs")] == [
        ("scheduled", "failed"),
        ("manual", "success"),
        ("scheduled", "running"),
        ("manual", "success"),
    ]


@scenario
async def test_only_the_first_date_of_a_backfill_does_not_depend_on_the_past(world):
    world.apply(task("a", "fail_on=2024-01-05", dependsOnPast=True), **DAILY | {"endDate": "2024-01-05"})
    await world.idle()
    world.apply(task("a", "fail_on=2024-01-06", dependsOnPast=True), **DAILY | {"endDate": "2024-01-05"})
    world.backfill("b", BackfillSpec.model_validate({"dag": "d", "startDate": "2024-01-06", "endDate": "2024-01-07"}))
    await asyncio.sleep(HOUR)
    assert [row.state for row in world.rows("runs")] == ["failed", "failed", "running"]


@scenario
async def test_assets_start_a_dag_when_all_are_updated(world):
    world.apply(task("use"), name="consumer", assets=["x", "y"])
    await world.run(task("a", outlets=["x"]))
    await world.restart()
    assert not world.rows("runs", dag="consumer")
    await world.run(task("b", outlets=["y"]), name="second")
    assert [pod.job["context"]["triggering_assets"] for pod in world.cluster.ran("use")] == [["x", "y"]]


@scenario
async def test_any_one_set_of_assets_is_enough(world):
    world.apply(task("use"), name="consumer", assets=["x", "y", "z"], assetSets=[["x"], ["y", "z"]])
    for asset in "yzx":
        await world.run(task("a", outlets=[asset]), name=asset)
    assert [pod.job["context"]["triggering_assets"] for pod in world.cluster.ran("use")] == [["y", "z"], ["x"]]


@pytest.mark.parametrize(("reverse", "days"), [(False, [1, 2, 3, 4]), (True, [4, 3, 2, 1])])
@scenario
async def test_a_backfill_walks_its_dates_within_its_own_limit_across_a_restart(world, reverse, days):
    world.apply(task("a", "sleep=10"), schedule="@daily", paused=True, maxActiveRuns=1)
    world.backfill("b", backfill(maxActiveRuns=2, reverse=reverse))
    await asyncio.sleep(5)
    await world.restart()
    await asyncio.sleep(100)
    assert world.dates(run_type="backfill") == [f"01-0{day} 00:00" for day in days]
    assert world.cluster.peak() == 2
    assert (world.seen.backfills["b"].is_finished, world.seen.backfills["b"].succeeded) == (True, 4)


@pytest.mark.parametrize(("redo", "again", "kept"), [("none", 0, 4), ("failed", 1, 3), ("all", 4, 0)])
@scenario
async def test_a_backfill_redoes_only_what_it_is_asked_to(world, redo, again, kept):
    world.apply(task("a", "fail_on=2024-01-02"), schedule="@daily", paused=True)
    world.backfill("first", backfill())
    await asyncio.sleep(100)
    preview = await world.engine.preview_backfill(NS, backfill(redo=redo), 10)
    assert [action for _, action in preview].count("redo") == again
    world.backfill("second", backfill(redo=redo))
    await asyncio.sleep(100)
    assert (len(world.dates()), len(world.cluster.ledger), world.seen.backfills["second"].kept) == (4, 4 + again, kept)


@scenario
async def test_a_backfill_and_a_catchup_never_share_a_date(world):
    world.apply(task("a"), maxActiveRuns=1, **DAILY)
    world.backfill("b", backfill(endDate="2024-02-01", reverse=True, maxActiveRuns=1))
    await asyncio.sleep(100)
    assert sorted(world.dates()) == [f"01-0{day} 00:00" for day in range(1, 10)]


@scenario
async def test_max_active_tasks_holds_over_all_runs_and_priority_decides(world):
    world.apply(*(task(f"t{i}", priority=i) for i in range(4)), maxActiveTasks=2)
    await asyncio.gather(world.trigger(), world.trigger())
    await world.idle()
    assert world.cluster.peak() == 2
    assert [pod.task_id for pod in world.cluster.ledger[-2:]] == ["t0", "t0"]


@scenario
async def test_a_task_waits_for_a_missing_pool_and_says_so(world):
    world.apply(task("a", pool="db"), task("free"))
    run = await world.trigger()
    await asyncio.sleep(60)
    assert world.states(run) == {"a": "scheduled", "free": "success"}
    assert 'no Pool "db"' in world.engine.explain(NS, "d", run, "a")[0]
    assert world.seen.runs[run].message.startswith('a: there is no Pool "db"')
    world.pool("db", 1)
    await world.idle()
    assert world.run_row(run).state == "success"


@scenario
async def test_a_big_dag_starves_neither_another_dag_nor_another_namespace(world):
    await world.restart(max_pods=4)
    world.apply(task("wide", "sleep=10", forEach=list(range(200))))
    world.apply(task("neighbour"), name="small")
    world.apply(task("stranger"), namespace="other")
    await world.trigger()
    await asyncio.sleep(5)
    await world.trigger("small")
    await world.trigger(namespace="other")
    await world.idle()
    assert {"neighbour", "stranger"} <= {pod.task_id for pod in world.cluster.ledger[:8]}
    assert world.cluster.peak() == 4
