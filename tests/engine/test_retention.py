import asyncio

import pytest

from kubedag.resources.requests import BackfillSpec
from kubedag.store import expiry
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

HOUR, DAY = 3600, 86400
OF_RUNS = ("tasks", "attempts", "xcoms", "log_chunks")
DAYS = {"schedule": "@daily", "startDate": "2024-01-01", "endDate": "2024-01-05", "catchup": True}


def delete(world, name="d"):
    world.engine.remove_dag(NS, name)
    del world.specs[NS, name]


@scenario
async def test_retention_keeps_the_latest_runs_and_drops_all_of_the_rest(world):
    for version in range(6):
        await world.run(task("a", f"v{version}"), history={"runs": 2})
    await asyncio.sleep(60)
    assert [row.id for row in world.rows("runs")] == [5, 6]
    for table in OF_RUNS:
        assert {row.run for row in world.rows(table)} == {5, 6}
    assert {row.hash for row in world.rows("versions")} == {row.version for row in world.rows("runs")}


@scenario
async def test_retention_drops_runs_past_their_age_with_nothing_else_going_on(world):
    await world.run(task("a"), history={"maxAge": "1d"})
    await asyncio.sleep(20 * HOUR)
    assert world.rows("runs")
    await asyncio.sleep(6 * HOUR)
    assert not world.rows("runs")


@scenario
async def test_a_batch_is_small_even_if_its_runs_are_wide(world, monkeypatch):
    monkeypatch.setattr(expiry, "BATCH_ROWS", 25)
    for _ in range(6):
        await world.run(task("a", forEach=list(range(9))))
    commit, sizes = world.store.commit, [60]

    async def measure(writes):
        await commit(writes)
        sizes.append(len(world.rows("tasks")))

    world.store.commit = measure
    world.apply(task("a"), history={"runs": 1})
    await asyncio.sleep(60)
    assert list(dict.fromkeys(sizes)) == [60, 40, 20, 10]


@scenario
async def test_a_deleted_dags_history_goes_after_a_month_and_still_nothing_replays(world):
    world.cluster.code = b"archive"
    world.apply(task("a"), code={"configMap": "code"}, **DAYS)
    await world.run(task("a"), name="manual")
    world.engine.syncs.start(NS, "source", {}, {"path": "."})
    await world.idle()
    delete(world)
    delete(world, "manual")
    await world.engine.settled()
    await world.restart(after=29 * DAY)
    await asyncio.sleep(2 * HOUR)
    assert len(world.rows("runs")) == 7 and world.rows("archives")
    await world.restart(after=DAY)
    await asyncio.sleep(2 * HOUR)
    assert not any(map(world.rows, ("runs", *OF_RUNS, "versions", "archives")))
    assert [row.name for row in world.rows("dags")] == [name for _, name in world.engine.parts.registry.dags] == ["d"]

    await world.restart()
    world.apply(task("a"), **DAYS | {"endDate": "2024-01-06"})
    await world.idle()
    await world.restart()
    assert world.dates() == ["01-06 00:00"] and len(world.rows("versions")) == 1


@pytest.mark.parametrize("is_deleted", [False, True])
@scenario
async def test_dates_that_a_paused_dag_had_backfilled_are_not_run_again(world, is_deleted):
    fields = DAYS | {"history": {"maxAge": "1h"}}
    world.apply(task("a"), paused=True, **fields)
    dates = {"startDate": "2024-01-02", "endDate": "2024-01-04"}
    world.engine.apply_backfill(NS, "fill", "uid", BackfillSpec.model_validate({"dag": "d", **dates}))
    await world.idle()
    if is_deleted:
        delete(world)
    await asyncio.sleep(3 * HOUR)
    assert any(map(world.rows, OF_RUNS)) != is_deleted
    world.apply(task("a"), **fields)
    await asyncio.sleep(60)
    assert sorted(pod.job["context"]["logical_date"][8:10] for pod in world.cluster.ledger) == list(
        map("0{}".format, "12345")
    )


@scenario
async def test_a_dag_keeps_its_history_while_a_run_goes_on_and_once_it_is_back(world):
    for name, seconds in ("long", 5 * HOUR), ("back", 1):
        world.apply(task("a", f"sleep={seconds}"), name=name, history={"maxAge": "1h"})
        await world.trigger(name)
        delete(world, name)
    world.apply(task("a"), name="back")
    await asyncio.sleep(4 * HOUR)
    await world.restart()
    await asyncio.sleep(5 * HOUR)
    assert [(run.ref.dag, run.state) for run in world.seen.runs.values()] == [("long", "success"), ("back", "success")]
    assert [row.dag for row in world.rows("runs")] == ["back"]


@scenario
async def test_a_backfill_of_old_dates_does_not_push_newer_runs_out(world):
    world.apply(task("a"), schedule="@daily", startDate="2024-01-07", catchup=True, history={"runs": 4})
    await world.idle()
    world.backfill("june", BackfillSpec(dag="d", startDate="2023-06-01", endDate="2023-06-05"))
    await asyncio.sleep(600)
    assert sorted(world.dates()) == ["01-07 00:00", "01-08 00:00", "01-09 00:00", "06-05 00:00"]


@scenario
async def test_an_old_date_that_failed_stays_to_be_seen_and_to_hold_back_those_that_depend_on_it(world):
    fields = {"schedule": "@daily", "startDate": "2024-01-07", "catchup": True, "history": {"runs": 2}}
    world.apply(task("a", "fail_on=2023-06-01", dependsOnPast=True), **fields)
    await world.idle()
    world.backfill("june", BackfillSpec(dag="d", startDate="2023-06-01", endDate="2023-06-02"))
    await asyncio.sleep(600)
    assert world.dates(state="failed") == ["06-01 00:00"]
    await asyncio.sleep(10 * 86400)
    assert (world.dates(state="failed"), world.dates(state="running")) == (["06-01 00:00"], ["06-02 00:00"])
