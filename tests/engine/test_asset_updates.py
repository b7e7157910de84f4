"""Updates of assets from outside."""

import asyncio
import json

import pytest

from kubedag.engine.commands import asset_updates
from kubedag.engine.errors import Conflict, NotFound
from tests.engine.conftest import scenario
from tests.engine.virtual_time import now
from tests.engine.world import NS, task


async def events_of(world, task_id):
    """What that task of the one open run is told."""
    (run,) = world.engine.parts.registry.runs.values()
    return json.loads(await world.engine.parts.lookups.answer(run.tasks[task_id], "triggering_events", {}))


@scenario
async def test_a_key_updates_an_asset_once_at_the_same_time_and_across_a_restart(world):
    world.apply(task("a"), assets=["x", "y"], assetsRule="any")
    answers = await asyncio.gather(*(world.engine.update_asset(NS, "x", n, "k") for n in range(3)))
    assert [(each.is_new, each.dags) for each in answers] == [(True, ["d"]), (False, []), (False, [])]
    await world.restart()
    assert not (await world.engine.update_asset(NS, "x", 4, "k")).is_new
    await world.idle()
    assert (await world.engine.update_asset(NS, "y", 5, "k")).is_new
    await world.idle()
    assert [run.state for run in world.rows("runs")] == ["success"] * 2


@scenario
async def test_each_run_gets_the_updates_since_the_one_before(world):
    world.apply(task("a", "sleep=100"), assets=["x"], maxActiveRuns=1)
    for data in ({"n": 1}, [2], None):
        await world.engine.update_asset(NS, "x", data)
    await world.restart(after=10)
    assert [(each["data"], each["run_id"]) for each in await events_of(world, "a")] == [({"n": 1}, None)]
    await asyncio.sleep(120)
    assert [each["data"] for each in await events_of(world, "a")] == [[2], None]


@pytest.mark.parametrize("restarts", [False, True])
@scenario
async def test_it_leaves_the_dates_of_a_run_that_updated_another_asset_alone(world, restarts):
    world.apply(task("a"), assets=["x", "y"])
    world.apply(task("make", outlets=["y"]), name="maker")
    await world.engine.update_asset(NS, "x")
    if restarts:
        await world.restart()
    made = await world.trigger("maker", logical_date="2023-05-01")
    await world.idle()
    (run,) = world.rows("runs", dag="d")
    assert (run.logical_date, run.data_interval_end) == (world.run_row(made).logical_date,) * 2


@scenario
async def test_in_airflow_2_its_time_is_part_of_the_interval(world):
    world.apply(task("a"), assets=["x", "y"], rules="airflow", dialect=2)
    began = now()
    await world.engine.update_asset(NS, "x")
    await asyncio.sleep(500)
    await world.engine.update_asset(NS, "y")
    await world.idle()
    (run,) = world.rows("runs")
    assert [round(each.timestamp() - began) for each in (run.data_interval_start, run.data_interval_end)] == [0, 500]


@scenario
async def test_what_cannot_be_taken_is_refused_and_leaves_nothing(world):
    world.apply(task("a"), assets=["x"])
    with pytest.raises(NotFound, match="no Dag in namespace other waits"):
        await world.engine.update_asset("other", "x")
    with pytest.raises(Conflict, match="over 256 KiB"):
        await world.engine.update_asset(NS, "x", "." * asset_updates.MAX_DATA)
    assert world.rows("asset_events") == []


@scenario
async def test_old_updates_give_way_but_none_that_a_run_has_yet_to_read(world, monkeypatch):
    monkeypatch.setattr(asset_updates, "BUDGET", 10_500)
    world.apply(task("a", "sleep=100"), assets=["x"], maxActiveRuns=1)
    for number in range(10):
        await world.engine.update_asset(NS, "x", number)
    with pytest.raises(Conflict, match='Dag "d" has yet to work through'):
        await world.engine.update_asset(NS, "x", 10)
    await asyncio.sleep(150)
    await world.engine.update_asset(NS, "x", 10)
    assert [each["data"] for each in await events_of(world, "a")] == list(range(1, 10))
    for number in range(11, 30):
        await world.idle()
        await world.engine.update_asset(NS, "x", number)
    assert 5 <= len(world.rows("asset_events")) <= 10


@scenario
async def test_a_new_dag_holds_none_of_the_updates_from_before_it(world, monkeypatch):
    monkeypatch.setattr(asset_updates, "BUDGET", 10_500)
    world.apply(task("a"), assets=["x"])
    for number in range(15):
        if number == 10:
            world.apply(task("a"), assets=["x", "seldom"], name="new")
        await world.engine.update_asset(NS, "x", number)
        await world.idle()
    assert len(world.rows("runs", dag="d")) == 15
