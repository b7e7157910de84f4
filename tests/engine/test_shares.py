"""One namespace cannot take the whole controller, even with tasks that need no pod."""

import asyncio
import re

import pytest

from kubedag.engine.errors import Conflict
from kubedag.engine.state import load
from kubedag.resources.requests import BackfillSpec
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

EMPTY = {"id": "a", "empty": {}}
AGAIN = {"trigger": {"dag": "d"}}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(load, "START_BURST", 5)
    monkeypatch.setattr(load, "MAX_LOAD", 200)
    monkeypatch.setattr(load, "MAX_QUEUED", 20)


async def assert_a_neighbour_runs(world):
    world.apply(task("a"), namespace="other")
    run = await world.trigger(namespace="other")
    await asyncio.sleep(2)
    assert world.run_row(run).state == "success"


@pytest.mark.parametrize(
    ("tasks", "fields"),
    [
        ([{"id": "a", **AGAIN}, {"id": "b", **AGAIN}], {}),
        ([EMPTY | {"outlets": ["x"]}], {"assets": ["x"]}),
        ([EMPTY], {"schedule": "1s", "catchup": True, "startDate": "1900-01-01", "maxActiveRuns": 100_000}),
    ],
    ids=["trigger", "asset", "catchup"],
)
@scenario
async def test_a_dag_that_would_run_without_end_keeps_to_its_namespaces_pace(world, tasks, fields):
    world.apply(*tasks, **fields)
    await world.trigger()
    await assert_a_neighbour_runs(world)
    started = [row for row in world.rows("runs", namespace=NS) if row.started_at]
    assert 30 < len(started) < 50
    assert len(world.engine.parts.registry.runs) < 30


@scenario
async def test_a_backfill_keeps_to_the_pace_too(world):
    world.apply(EMPTY, schedule="1s", paused=True)
    world.backfill("b", BackfillSpec(dag="d", startDate="2020-01-01", endDate="2020-12-31", maxActiveRuns=1000))
    await assert_a_neighbour_runs(world)
    assert 30 < len(world.rows("runs", namespace=NS)) < 50


@scenario
async def test_runs_wait_for_room_say_so_and_all_end(world):
    await world.restart(max_pods=1000)
    wide = task("m", "sleep=10", forEach=list(range(70)))
    world.apply(wide, wide | {"id": "n", "upstream": ["m"]})
    runs = [await world.trigger() for _ in range(7)]
    await assert_a_neighbour_runs(world)
    assert len(world.cluster.ran("m")) <= 4 * 70
    for run in runs[-2:]:
        assert "limit of 200 tasks" in world.engine.explain(NS, "d", run)[0]
    await world.restart()
    await world.idle()
    assert [world.run_row(run).state for run in runs] == ["success"] * 7
    assert {(space.load, space.queued_load) for space in world.engine.parts.load.shares.values()} == {(0, 0)}


@pytest.mark.parametrize("items", [[0] * 200, ["x" * 100_000] * 2], ids=["many", "large"])
@scenario
async def test_a_for_each_that_would_make_its_run_too_large_fails(world, items):
    run = await world.run(task("m", forEach=items))
    assert "take the run past its limit" in world.task_row(run, "m").message


@scenario
async def test_hooks_count_towards_the_size_of_a_run(world):
    run = await world.run(EMPTY | {"forEach": [0] * 150, "onSuccess": {"bash": "ok"}})
    assert 0 < len(world.cluster.ran()) < 50
    assert "onSuccess was not run" in world.task_row(run, "a", 149).message


@scenario
async def test_a_namespace_queues_a_bounded_number_of_runs(world):
    world.apply(task("a", "sleep=100"), maxActiveRuns=1)
    runs = [await world.trigger() for _ in range(21)]
    with pytest.raises(Conflict, match="queued runs"):
        await world.trigger()
    await assert_a_neighbour_runs(world)
    await world.engine.cancel_run(runs[-1])
    await asyncio.sleep(1)
    await world.trigger()


@scenario
async def test_pokes_and_tries_with_no_pod_are_a_second_apart(world):
    sensor = task("s", "sleep=0 fail=1000", sensor={"interval": 0, "timeout": 5})
    run = await world.run(sensor, {"id": "t", "trigger": {"dag": "absent"}, "retries": 5, "retryDelay": 0})
    assert len(world.cluster.ran("s")) <= 6
    assert world.task_row(run, "t").ended_at - world.run_row(run).started_at >= 5


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"concat": [[0] * 20_000, [0]]}, "20,001 items"),
        ({"product": [[0] * 1000] * 5}, "over the limit of 20,000"),
        ({"product": [["x" * 100_000], [0] * 700]}, "over 64 MiB"),
    ],
    ids=["width", "product", "size"],
)
@scenario
async def test_a_for_each_past_its_own_limits_fails_alone(world, source, words):
    run = await world.run(task("m", forEach=source), task("other"))
    assert words in world.task_row(run, "m").message
    assert world.states(run) == {"m": "failed", "other": "success"}


@scenario
async def test_any_task_id_and_dag_name_give_valid_and_distinct_pod_names(world):
    ids = ["a", "A", "a_", "-", "한글", "글한", "x" * 250, "x" * 249 + "y", "a b.c"]
    await world.run(*(task(id, "fail=1", retries=1, forEach=[1, 2]) for id in ids), name="long." * 50 + "dag")
    names = [pod.name for pod in world.cluster.ran()]
    assert len(set(names)) == len(ids) * 4
    assert all(re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in names)


@scenario
async def test_runs_that_get_pods_are_paced_by_slots_alone(world):
    world.apply(task("a", "sleep=0.01"), schedule="@hourly", startDate="2024-01-01", catchup=True, maxActiveRuns=10)
    await asyncio.sleep(5)
    assert len(world.rows("runs", state="success")) == 9 * 24 + 12


@scenario
async def test_a_full_pool_holds_up_no_task_outside_it(world):
    await world.restart(max_pods=2)
    world.pool("db", 1)
    world.apply(task("pooled", "sleep=100", forEach=list(range(20)), pool="db", priority=9))
    await world.trigger()
    await asyncio.sleep(5)
    await world.run(task("free"), name="small")
    assert [pod.task_id for pod in world.cluster.ledger[:2]] == ["pooled", "free"]


@scenario
async def test_a_flood_of_reads_for_one_namespace_queues_behind_itself(world):
    ask, readers, order = world.store.ask, asyncio.Semaphore(4), []

    async def ask_with_few_readers(query):
        async with readers:
            return await ask(query)

    async def read(namespace):
        await world.engine.parts.variables.get(namespace, "key")
        order.append(namespace)

    world.store.ask = ask_with_few_readers
    await asyncio.gather(*map(read, [NS] * 100 + ["quiet"]))
    assert order.index("quiet") < 4
