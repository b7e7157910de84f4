"""Updates of assets from outside."""

import asyncio
import json

import pytest

from kubedag.engine.commands import asset_room, asset_updates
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
    monkeypatch.setattr(asset_room, "BUDGET", 10_500)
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
    monkeypatch.setattr(asset_room, "BUDGET", 10_500)
    world.apply(task("a"), assets=["x"])
    for number in range(15):
        if number == 10:
            world.apply(task("a"), assets=["x", "seldom"], name="new")
        await world.engine.update_asset(NS, "x", number)
        await world.idle()
    assert len(world.rows("runs", dag="d")) == 15


@pytest.mark.parametrize("address", ["s3://shop/orders", "s3://shop/orders/"])
@scenario
async def test_an_update_by_uri_reaches_each_dag_once_but_an_outlet_of_that_name_is_another_asset(world, address):
    named = {"assets": ["orders"], "assetUris": {"orders": "s3://shop/orders"}, "rules": "airflow"}
    world.apply(task("a", "sleep=100"), **named)
    world.apply(task("a"), name="twin", **named)
    world.apply(task("a"), name="plain", assets=[address])
    assert (await world.engine.update_asset(NS, address, 1, "k")).dags == ["d", "plain", "twin"]
    assert not (await world.engine.update_asset(NS, address, 2, "k")).is_new
    await asyncio.sleep(50)
    assert [(each["asset"], each["data"]) for each in await events_of(world, "a")] == [("orders", 1)]
    world.apply(task("make", outlets=[address]), name="maker")
    await world.trigger("maker")
    await world.idle()
    assert sorted(run.dag for run in world.rows("runs")) == ["d", "maker", "plain", "plain", "twin"]


@scenario
async def test_a_pause_under_airflows_rules_starts_no_run_but_the_next_run_gets_the_update(world):
    world.apply(task("a", "sleep=100"), assets=["x"], rules="airflow", paused=True)
    update = await world.engine.update_asset(NS, "x", 1)
    assert (update.dags, update.paused_dags) == ([], ["d"])
    assert "Updates during the pause start no run" in " ".join(world.engine.explain(NS, "d"))
    world.apply(task("a", "sleep=100"), assets=["x"], rules="airflow")
    await world.idle()
    await world.engine.update_asset(NS, "x", 2)
    await asyncio.sleep(50)
    assert [each["data"] for each in await events_of(world, "a")] == [1, 2]


@scenario
async def test_why_names_the_updates_that_wait_for_a_run(world):
    world.apply(task("a"), assets=["x", "y"], assetsRule="any", paused=True)
    await world.engine.update_asset(NS, "y")
    assert world.engine.explain(NS, "d")[1:] == ["Updates of y wait for a run, which starts once the Dag is unpaused."]
    world.apply(task("a", "sleep=100"), assets=["x", "y"], assetsRule="any", maxActiveRuns=1)
    await asyncio.sleep(10)
    await world.engine.update_asset(NS, "x")
    assert "Updates of x wait for a run, but the Dag has reached maxActiveRuns" in world.engine.explain(NS, "d")[0]


@scenario
async def test_many_assets_share_their_namespaces_budget_and_a_quiet_one_keeps_its_keys(world, monkeypatch):
    monkeypatch.setattr(asset_room, "NAMESPACE_BUDGET", 20_500)
    busy = list("wxyz")
    world.apply(task("a"), assets=[*busy, "quiet"], assetsRule="any")
    for asset in ["quiet", *busy * 10]:
        await world.engine.update_asset(NS, asset, key="k" if asset == "quiet" else None)
        await world.idle()
    assert len(world.rows("asset_events")) <= 20
    assert not (await world.engine.update_asset(NS, "quiet", key="k")).is_new

    world.apply(task("a"), assets=[*busy, "quiet"], assetsRule="any", paused=True)
    with pytest.raises(Conflict, match=r'updates in namespace \w+ have reached .* Dag "d"'):
        for asset in busy * 10:
            await world.engine.update_asset(NS, asset)
    assert len(world.rows("asset_events")) == 20
    world.apply(task("a"), assets=["x"], namespace="other")
    assert (await world.engine.update_asset("other", "x")).is_new
