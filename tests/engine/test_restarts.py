"""What happens between a new leader's reading of the store and its start, and before a commit has landed."""

import asyncio

from kubedag.engine.engine import Engine
from tests.engine.conftest import scenario
from tests.engine.world import task


@scenario
async def test_a_run_that_is_cancelled_before_the_engine_starts_is_closed(world, monkeypatch):
    world.apply({"id": "a", "wait": {"for": "1d"}})
    run = await world.trigger()
    await asyncio.sleep(5)
    start = Engine.start

    async def start_late(engine):
        await engine.cancel_run(run)
        await asyncio.sleep(5)
        await start(engine)

    monkeypatch.setattr(Engine, "start", start_late)
    await world.restart()
    await world.idle(within=60)
    assert (world.run_row(run).reason, world.run_row(run).is_open) == ("Cancelled", False)


@scenario
async def test_a_run_that_ended_in_time_while_the_controller_was_down_has_not_timed_out(world):
    world.apply(task("a", "sleep=10"), runTimeout=60)
    run = await world.trigger()
    await asyncio.sleep(5)
    execute = world.cluster.execute

    async def adopt_slowly(attempt):
        await asyncio.sleep(1)
        return await execute(attempt)

    world.cluster.execute = adopt_slowly
    await world.restart(after=300)
    await world.idle()
    assert world.run_row(run).state == "success"


async def test_templates_that_need_no_pod_see_the_xcom_of_the_task_just_before(world):
    """On the real clock, since templates are rendered by another process."""
    await world.start()
    commit = world.store.commit

    async def commit_slowly(writes):
        await asyncio.sleep(0.2)
        await commit(writes)

    world.store.commit = commit_slowly
    pull = "{{ ti.xcom_pull('a') }}"
    world.apply({"id": "a", "empty": {}}, name="child")
    run = await world.run(
        task("a", "sleep=0 return=[7] {{ 'the worker is warm' }}"),
        task("m", "sleep=0", upstream="a", forEach=pull),
        {"id": "t", "upstream": ["a"], "trigger": {"dag": "child", "conf": {"value": pull}}},
    )
    await world.engine.close()
    assert (world.xcom(run, "m"), world.rows("runs", dag="child")[0].conf) == ([7], {"value": [7]})
