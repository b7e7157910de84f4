"""A run that has not ended in time says so once."""

import asyncio
import hashlib

import pytest

from kubedag.protocol.client import Client
from kubedag.protocol.context import RunContext
from kubedag.protocol.limits import MAX_ARCHIVE_BYTES
from tests.engine.conftest import scenario
from tests.engine.virtual_time import now
from tests.engine.world import NS, task

LATE = {"deadline": 100, "onLate": {"bash": "alert"}}


def ran(world):
    return world.cluster.ran(":onLate:1") + world.cluster.ran(":onLate:2")


def alerts(world):
    """Each one's run, and the whole seconds from when that was made."""
    return [(pod.run.id, round(pod.started_at - world.run_row(pod.run.id).created_at)) for pod in ran(world)]


@pytest.mark.parametrize("restart_at", [50, 99.999, 100.001, 100.5, 150])
@scenario
async def test_a_slow_run_alerts_once_across_a_restart_and_goes_on(world, restart_at):
    world.apply(task("a", "sleep=300"), maxActiveTasks=1, **LATE)
    run = await world.trigger()
    await asyncio.sleep(restart_at)
    await world.restart()
    await world.idle()
    assert (alerts(world), world.run_row(run).state) == ([(run, 100)], "success")
    context = world.cluster.ran(":onLate:1")[0].job["context"]
    assert (context["state"], context["exception"]) == ("late", "the run has not ended 1m40s after it was due")


@pytest.mark.parametrize("restart_at", [100.001, 100.5, 200])
@pytest.mark.parametrize("code", [None, {"configMap": "code"}, {"git": {"url": "https://git.example/dags"}}])
@scenario
async def test_a_run_that_has_not_started_is_late_too_and_its_hook_has_the_code(world, code, restart_at):
    world.cluster.code = b"files"
    world.apply(task("a", "sleep=300"), maxActiveRuns=1, maxActiveTasks=1, code=code, **LATE)
    first, queued = await world.trigger(), await world.trigger()
    await asyncio.sleep(restart_at)
    await world.restart()
    await asyncio.sleep(10)
    assert ([run for run, _ in alerts(world)], world.run_row(queued).state) == ([first, queued], "queued")
    of_task = world.cluster.ran("a")[0].job["code"]
    assert ([pod.job["code"] for pod in world.cluster.ran(":onLate:1")], bool(of_task)) == ([of_task] * 2, bool(code))
    await world.idle()
    assert (len(alerts(world)), world.run_row(queued).state) == (2, "success")


@pytest.mark.parametrize("ends_at", [99.9, 100.5, 101.5, 300])
@scenario
async def test_a_late_run_takes_its_own_code_when_it_starts(world, ends_at):
    world.apply(task("a", f"sleep={ends_at - 1}"), maxActiveRuns=1, code={"git": {"url": "https://a.example"}}, **LATE)
    await world.trigger()
    queued = await world.trigger()
    await asyncio.sleep(100.2)
    world.cluster.code = b"new"
    world.apply(task("a"), maxActiveRuns=1, code={"configMap": "code"}, **LATE)
    await world.idle()
    archive = hashlib.sha256(b"new").hexdigest() if ends_at > 100.2 else "abc"
    assert world.cluster.ran("a")[1].job["code"] == {"archive": archive}
    assert queued in [run for run, _ in alerts(world)]


@scenario
async def test_code_that_a_late_hook_cannot_get_fails_no_run(world):
    world.cluster.code = b"files"
    world.apply(task("a", "sleep=300"), maxActiveRuns=1, code={"configMap": "code"}, **LATE)
    await world.trigger()
    queued = await world.trigger()
    await asyncio.sleep(50)
    world.cluster.code = bytes(MAX_ARCHIVE_BYTES + 1)
    await asyncio.sleep(100)
    world.cluster.code = b"files"
    await world.idle()
    assert (world.cluster.ran(":onLate:1")[1].job["code"], world.run_row(queued).state) == (None, "success")


@scenario
async def test_a_run_that_is_slow_to_stop_after_its_timeout_is_late(world):
    setup, teardown = (
        task("up") | {"role": "setup"},
        task("down", "sleep=500") | {"role": "teardown", "upstream": ["up", "a"]},
    )
    run = await world.run(setup, task("a", "sleep=500") | {"upstream": ["up"]}, teardown, runTimeout=50, **LATE)
    assert alerts(world) == [(run, 100)]


@pytest.mark.parametrize("before", [LATE, {}])
@scenario
async def test_a_run_that_ended_in_time_is_not_late_after_a_repair(world, before):
    run = await world.run(task("a", "sleep=60"), **before)
    world.apply(task("a", "sleep=60"), **LATE)
    await world.engine.clear(run, None, latest=True)
    await world.idle()
    assert (alerts(world), len(world.cluster.ran("a"))) == ([], 2)


@scenario
async def test_a_tick_counts_from_its_time_unless_it_is_from_before_the_dag(world):
    world.apply(task("a"), schedule="@daily", startDate="2024-01-05", catchup=True, **LATE)
    await asyncio.sleep(1000)
    old = len(world.rows("runs"))
    assert (old > 1, alerts(world)) == (True, [])
    next_tick = world.engine.get_dag(NS, "d").next_run_at
    await world.restart(after=next_tick + 101 - world.engine.parts.timers.now())
    await asyncio.sleep(10)
    assert alerts(world) == [(old + 1, 0)]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("catchup", [False, True])
@scenario
async def test_a_tick_that_is_held_back_is_late_on_time_and_no_runs_pile_up(world, catchup, restarts):
    start = world.engine.parts.timers.moment().isoformat()
    world.apply(task("a", "sleep=20000"), schedule="@hourly", startDate=start, catchup=catchup, maxActiveRuns=1, **LATE)
    while not world.rows("runs"):
        await asyncio.sleep(10)
    await asyncio.sleep(world.rows("runs")[0].run_after.timestamp() - now() + 3650)
    if restarts:
        await world.restart()
    await asyncio.sleep(3 * 3600)
    first, held = world.rows("runs")
    late = [(pod.run.id, round(pod.started_at - world.run_row(pod.run.id).run_after.timestamp())) for pod in ran(world)]
    assert (late, held.state) == ([(first.id, 100), (held.id, 100)], "queued")
    await asyncio.sleep(2 * 3600)
    assert [run.state for run in world.rows("runs")] == ["success", "running", "queued"]
    assert len(alerts(world)) == 3


@scenario
async def test_a_dags_last_success_outlasts_a_restart_and_a_failure(world):
    world.apply(task("a"))
    assert world.engine.last_successes() == [(NS, "d", 0)]
    good = await world.run(task("a"))
    await world.run(task("a", "fail=9"))
    await world.restart()
    assert world.engine.last_successes() == [(NS, "d", world.run_row(good).ended_at)]


@scenario
async def test_the_hook_of_a_queued_run_is_told_that_it_is_queued(world):
    world.apply(task("a", "sleep=300"), maxActiveRuns=1, **LATE)
    first, second = await world.trigger(), await world.trigger()
    await world.idle()
    told = {pod.run.id: RunContext(pod.job["context"], Client(), {}).get("dag_run").state for pod in ran(world)}
    assert told == {first: "running", second: "queued"}


@scenario
async def test_why_promises_no_start_while_the_dag_is_full(world):
    world.apply(task("a", "sleep=100000"), schedule="@daily", maxActiveRuns=1)
    await world.trigger()
    await asyncio.sleep(10)
    line = world.engine.explain(NS, "d")[0]
    assert " is due in " in line and "but the Dag has reached maxActiveRuns" in line
