"""Faults that the model's promises brought to light, each in its smallest form."""

import asyncio

import pytest

from kubedag.engine.errors import Conflict
from tests.engine.conftest import scenario
from tests.engine.world import task


@pytest.mark.parametrize("restarts", [False, True])
@scenario
async def test_a_retry_waits_for_an_upstream_task_that_was_cleared_during_the_try_before(world, restarts):
    world.apply(task("extract", "sleep=20"), task("load", "sleep=5 fail=1", ["extract"], retries=1, retryDelay=1))
    run = await world.trigger()
    await asyncio.sleep(22)
    await world.engine.clear(run, ["extract"])
    if restarts:
        await world.restart()
    await world.idle()
    assert world.cluster.ran("load")[1].started_at >= world.cluster.ran("extract")[1].ended_at
    assert (world.run_row(run).state, world.task_row(run, "load").tries) == ("success", 2)


@pytest.mark.parametrize("moment", [3, 10], ids=["while it runs", "while it waits to retry"])
@pytest.mark.parametrize(("mark", "result"), [("failed", "upstream_failed"), ("skipped", "skipped")])
@scenario
async def test_a_task_gets_no_further_pod_once_a_mark_has_broken_its_rule(world, moment, mark, result):
    world.apply(task("check"), task("deploy", "sleep=5 fail=1", ["check"], retries=1, retryDelay=60))
    run = await world.trigger()
    await asyncio.sleep(moment)
    await world.engine.mark(run, "check", mark)
    await world.idle()
    assert (world.states(run)["deploy"], len(world.cluster.ran("deploy"))) == (result, 1)


@scenario
async def test_a_clear_is_refused_if_a_failure_handler_could_run_on_a_lost_workspace(world):
    handler = task("roll-back", upstream=["back-up", "migrate"], triggerRule="one_failed")
    run = await world.run(task("back-up"), task("migrate"), handler, workspace={})
    with pytest.raises(Conflict, match="back-up") as refusal:
        await world.engine.clear(run, ["migrate"])
    assert refusal.value.reason == "WorkspaceGone"
