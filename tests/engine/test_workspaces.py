"""No task runs on a workspace that has lost the files of the tasks before it."""

import asyncio

import pytest

from kubedag.engine.errors import Conflict
from tests.engine.conftest import scenario
from tests.engine.world import task

DAY = 86400


@scenario
async def test_a_failed_runs_workspace_lasts_its_time_whatever_later_runs_do(world):
    fields = {"workspace": {}, "history": {"runs": 1}}
    failed = await world.run(task("extract"), task("load", "fail=9", ["extract"]), **fields)
    for _ in range(3):
        await world.run(task("extract"), **fields)
    await world.restart(after=3 * DAY - 3600)
    assert await world.would_clear(failed, ["load"]) == ["load"]
    await asyncio.sleep(7200)
    assert (world.cluster.workspaces, len(world.rows("runs"))) == (set(), 1)


@scenario
async def test_a_repair_on_a_lost_workspace_is_refused_and_names_what_to_clear_too(world):
    tasks = task("extract"), task("check", "fail=1", ["extract"]), task("load", upstream=["check"])
    run = await world.run(*tasks, workspace={"keep": "1h"})
    await asyncio.sleep(7200)
    for repair in world.engine.clear(run, ["check"]), world.engine.mark(run, "check", "success"):
        with pytest.raises(Conflict, match=r"Clear these too.*: extract\."):
            await repair
    assert await world.would_clear(run, ["check"], force=True) == ["check", "load"]
    await world.engine.clear(run, ["check"], upstream=True)
    await world.idle()
    with pytest.raises(Conflict, match=r": check, extract\."):
        await world.engine.clear(run, ["load"])


@scenario
async def test_a_new_workspace_does_not_pass_for_the_one_that_is_gone(world):
    run = await world.run(task("a"), task("b"), task("z", upstream=["a", "b"]), workspace={})
    await world.engine.clear(run, ["a"])
    with pytest.raises(Conflict, match=r": b\."):
        await world.engine.clear(run, ["z"])


@scenario
async def test_upstream_brings_back_all_the_files_that_the_tasks_downstream_need(world):
    run = await world.run(task("a"), task("b"), task("z", upstream=["a", "b"]), workspace={})
    assert await world.would_clear(run, ["a"], downstream=True, upstream=True) == ["a", "b", "z"]


@scenario
async def test_a_claim_that_runs_share_is_never_lost(world):
    run = await world.run(task("a"), task("z", upstream=["a"]), workspace={"claim": "data"})
    assert await world.would_clear(run, ["z"]) == ["z"]
