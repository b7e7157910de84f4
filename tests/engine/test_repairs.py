import asyncio

import pytest

from kubedag.engine.errors import NotFound
from tests.engine.conftest import scenario
from tests.engine.world import task


@scenario
async def test_clearing_the_failed_tasks_runs_only_those_and_keeps_earlier_logs(world):
    run = await world.run(task("a"), task("b", "fail=1", upstream="a"), task("c", upstream="b"))
    assert await world.would_clear(run, None, only_failed=True) == ["b", "c"]
    assert await world.would_clear(run, ["a"], downstream=True, only_failed=True) == ["b", "c"]
    assert world.run_row(run).state == "failed"
    await world.engine.clear(run, None, only_failed=True)
    await world.idle()
    assert [pod.task_id for pod in world.cluster.ledger] == ["a", "b", "b", "c"]
    assert (world.run_row(run).state, world.task_row(run, "b").tries) == ("success", 2)
    assert len(world.rows("log_chunks")) == 4
    assert world.xcom(run, "b", "partial") is None


@pytest.mark.parametrize(
    ("latest", "states"),
    [(False, {"a": "failed", "old": "upstream_failed"}), (True, {"a": "success", "new": "success"})],
)
@scenario
async def test_a_clear_runs_the_runs_own_version_unless_asked(world, latest, states):
    run = await world.run(task("a", "fail=9"), task("old", upstream="a"))
    world.apply(task("a"), task("new", upstream="a"))
    await world.engine.clear(run, ["a"], downstream=True, latest=latest)
    await world.restart()
    await world.idle()
    assert world.states(run) == states


@scenario
async def test_a_cleared_running_task_starts_again_only_after_its_pod_has_ended(world):
    world.apply(task("a", "sleep=100"))
    run = await world.trigger()
    await asyncio.sleep(10)
    await world.engine.clear(run, ["a"])
    await world.idle()
    first, second = world.cluster.ledger
    assert first.ended_at <= second.started_at
    assert world.xcom(run, "a") == second.name


@scenario
async def test_a_cleared_task_that_a_branch_skipped_is_skipped_again(world):
    run = await world.run(task("p", 'return="a"', branch=True), task("a", upstream="p"), task("b", upstream="p"))
    await world.engine.clear(run, ["b"])
    await world.idle()
    assert world.states(run)["b"] == "skipped"


@scenario
async def test_clearing_failures_of_a_for_each_keeps_the_instances_that_succeeded(world):
    run = await world.run(task("a", "fail_on=2", forEach=[1, 2, 3]), task("b", upstream="a"))
    world.apply(task("a", forEach=[1, 2, 3]), task("b", upstream="a"))
    await world.engine.clear(run, None, only_failed=True, latest=True)
    await world.idle()
    assert [pod.map_index for pod in world.cluster.ran("a")] == [0, 1, 2, 1]
    assert (world.xcom(run, "a"), world.run_row(run).state) == ([1, 2, 3], "success")


@scenario
async def test_a_for_each_cleared_whole_expands_again_under_new_pod_names(world):
    run = await world.run(task("a", forEach=[1, 2, 3]))
    world.apply(task("a", forEach=[7, 8]))
    await world.engine.clear(run, None, latest=True)
    await world.idle()
    assert world.xcom(run, "a") == [7, 8]
    assert len({pod.name for pod in world.cluster.ledger}) == 5


@scenario
async def test_marking_a_failure_as_a_success_lets_the_run_go_on(world):
    run = await world.run(task("a", "fail=9"), task("b", upstream="a"))
    await world.engine.mark(run, "a", "success")
    await world.idle()
    assert (world.states(run), world.run_row(run).state) == ({"a": "success", "b": "success"}, "success")
    with pytest.raises(NotFound, match='no task "c"'):
        await world.engine.mark(run, "c", "success")


@scenario
async def test_a_cancelled_run_stops_its_pods_and_sends_no_alert(world):
    world.apply(task("a", "sleep=999", retries=3), task("b", upstream="a"), onFailure={"bash": "ok"})
    run = await world.trigger()
    await asyncio.sleep(10)
    await world.engine.cancel_run(run)
    await world.restart()
    await world.idle(within=60)
    assert (world.states(run), world.run_row(run).reason) == ({"a": "failed", "b": "skipped"}, "Cancelled")
    assert (len(world.cluster.ledger), world.cluster.pods) == (1, {})
