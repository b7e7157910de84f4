import asyncio

import pytest

from kubedag.engine.errors import Conflict
from kubedag.store import reads
from tests.engine.conftest import scenario
from tests.engine.world import NS


def start(world, script="ok"):
    return world.engine.syncs.start(NS, "repo", {}, {"script": script})


@scenario
async def test_a_sync_runs_in_a_pod_that_users_neither_list_nor_start(world):
    run = start(world, "return=7")
    assert world.engine.open_runs() == []
    await world.idle()
    assert [pod.job["kind"] for pod in world.cluster.ledger] == ["sync"]
    assert await world.engine.syncs.result(run) == b"7"
    assert not (world.seen.dags or world.seen.runs or world.engine.dag_names())
    assert world.query(lambda sql: reads.present_dags(sql, [NS]) + reads.page_of_runs(sql, NS, None, 10)[0]) == []
    with pytest.raises(Conflict):
        await world.trigger(run.dag)


@scenario
async def test_a_restart_stops_a_sync_and_the_next_one_runs(world):
    first = start(world, "sleep=500")
    await asyncio.sleep(5)
    await world.restart()
    second = start(world, "fail=1")
    await world.idle(within=60)
    assert world.run_row(first.id).reason == "Cancelled" and not world.cluster.pods
    assert await world.engine.syncs.failure(second) == "exit code 1"


@scenario
async def test_syncs_leave_a_bounded_history(world):
    for _ in range(12):
        start(world)
        await world.idle()
    await asyncio.sleep(60)
    assert len(world.rows("runs")) == 5
