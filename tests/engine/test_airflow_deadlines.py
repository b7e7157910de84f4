"""Hooks with a deadline of their own fire when Airflow's deadline alerts and SLAs do."""

import asyncio
import math
from datetime import UTC, datetime

import pytest

from tests.engine.conftest import scenario
from tests.engine.virtual_time import now
from tests.engine.world import NS, task


def late(*deadlines):
    own = {"file": "f.py", "dagId": "d", "callback": "late"}
    return {"rules": "airflow", "onLate": [{"airflow": own | {"deadline": each}} for each in deadlines]}


QUEUED = late({"since": "queued", "after": 100})


def alerts(world):
    return [pod for pod in world.cluster.ran() if pod.task_id.startswith(":onLate")]


def delays(world):
    return [round(pod.started_at - world.run_row(pod.run.id).created_at) for pod in alerts(world)]


@pytest.mark.parametrize("restart_at", [5, 50, 99.999, 100.001, 150])
@pytest.mark.parametrize(("script", "states"), [("sleep=10", []), ("sleep=300", ["running"]), ("fail=1", ["failed"])])
@scenario
async def test_only_a_success_in_time_spares_the_alert(world, restart_at, script, states):
    world.apply(task("a", script), **QUEUED)
    run = await world.trigger()
    await asyncio.sleep(restart_at)
    await world.restart()
    await asyncio.sleep(1000)
    await world.restart()
    await asyncio.sleep(1000)
    assert [pod.job["context"]["run_state"] for pod in alerts(world)] == states
    row = world.run_row(run)
    assert (delays(world), row.is_open, row.late_at) == ([100] * len(states), False, None)


@scenario
async def test_each_alert_has_its_own_moment(world):
    def iso(offset):
        return datetime.fromtimestamp(round(now()) + offset, UTC).isoformat()

    deadlines = {"at": iso(-9999)}, {"since": "logicalDate", "after": 100}, {"at": iso(200)}, {"at": iso(400)}
    world.apply(task("a", "sleep=300"), **late(*deadlines))
    await world.trigger(logical_date=iso(-40))
    await asyncio.sleep(1000)
    assert delays(world) == [0, 60, 200]


@pytest.mark.parametrize(("script", "fired"), [("fail=1", []), ("fail=2", [150])])
@scenario
async def test_a_failed_run_closes_and_a_clear_counts_from_when_it_is_queued_again(world, script, fired):
    world.apply(task("a", script), **QUEUED)
    run = await world.trigger()
    await asyncio.sleep(50)
    assert not world.run_row(run).is_open
    await world.engine.clear(run, ["a"])
    await asyncio.sleep(1000)
    await world.engine.clear(run, ["a"])
    await asyncio.sleep(1000)
    assert delays(world) == fired


@scenario
async def test_a_deleted_dag_alerts_nobody(world):
    await world.run(task("a", "fail=1"), **QUEUED)
    world.engine.remove_dag(NS, "d")
    await asyncio.sleep(1000)
    assert alerts(world) == []


@pytest.mark.parametrize(
    ("tasks", "script", "count"), [(["a"], "", 0), (["a"], "skip", 0), (["a"], "fail=1", 1), ([], "", 1)]
)
@scenario
async def test_an_sla_is_for_its_tasks_from_the_end_of_a_scheduled_interval(world, tasks, script, count):
    sla = late({"since": "intervalEnd", "after": 100, "tasks": tasks})
    world.apply(task("a", script), task("b", "sleep=300"), schedule="1d", **sla)
    await world.trigger()
    await asyncio.sleep(86400 + 1000)
    ends = [datetime.fromisoformat(pod.job["context"]["data_interval_end"]).timestamp() for pod in alerts(world)]
    assert [round(pod.started_at - end) for pod, end in zip(alerts(world), ends, strict=True)] == [100] * count
    assert all(pod.job["context"]["run_type"] == "scheduled" for pod in alerts(world))


@pytest.mark.parametrize("restart_at", [None, 500, 1099.999, 1150, 2500])
@pytest.mark.parametrize("catchup", [False, True])
@scenario
async def test_intervals_that_a_slow_run_holds_back_miss_their_sla_on_time_and_once(world, catchup, restart_at):
    first = math.ceil(now() / 1000) * 1000
    schedule = {"schedule": "1000s", "timetable": "interval", "catchup": catchup, "maxActiveRuns": 1}
    schedule["startDate"] = datetime.fromtimestamp(first, UTC).isoformat()
    sla = late({"since": "intervalEnd", "after": 100, "tasks": ["a"]})
    world.apply(task("a"), task("b", "sleep=3500"), **schedule, **sla)
    await asyncio.sleep(first + 1000 + (restart_at or 0) - now())
    if restart_at:
        await world.restart()
    await asyncio.sleep(first + 5500 - now())
    ends = [datetime.fromisoformat(pod.job["context"]["data_interval_end"]).timestamp() for pod in alerts(world)]
    seen = [(end - first, round(pod.started_at - end)) for pod, end in zip(alerts(world), ends, strict=True)]
    again = [(2000, 2500)] if catchup and restart_at and restart_at > 1100 else []  # which the restart has forgotten
    assert seen == [(2000, 100), (3000, 100), (4000, 100), *again, (5000, 100)]


@scenario
async def test_a_held_interval_is_not_reported_again_when_the_run_that_reported_it_ends(world):
    schedule = {"schedule": "1000s", "timetable": "interval", "catchup": True, "maxActiveRuns": 2}
    schedule["startDate"] = datetime.fromtimestamp(math.ceil(now()), UTC).isoformat()
    sla = late({"since": "intervalEnd", "after": 100, "tasks": ["a"]})
    world.apply(task("a"), task("b", "sleep=3500"), **schedule, **sla)
    await asyncio.sleep(9500)
    ends = [pod.job["context"]["data_interval_end"] for pod in alerts(world)]
    assert len(ends) == len(set(ends)) == 7


@pytest.mark.parametrize("history", [{"runs": 1}, {"maxAge": 10}])
@scenario
async def test_a_failed_run_stays_in_the_history_until_its_alert(world, history):
    world.apply(task("a", "fail_on=2023-05-01"), history=history, **late({"since": "queued", "after": 5000}))
    failed = await world.trigger(logical_date="2023-05-01")
    await world.trigger()
    await asyncio.sleep(10_000)
    assert ([pod.run.id for pod in alerts(world)], world.rows("runs", id=failed)) == ([failed], [])


@scenario
async def test_a_deadline_that_passed_while_the_dag_was_deleted_stays_silent(world):
    await world.run(task("a", "fail=1"), **QUEUED)
    world.engine.remove_dag(NS, "d")
    await asyncio.sleep(1000)
    world.apply(task("a"), **QUEUED)
    await world.restart()
    await asyncio.sleep(1000)
    assert alerts(world) == []


@scenario
async def test_a_clear_of_a_run_in_progress_counts_anew_too(world):
    world.apply(task("a", "sleep=300"), **QUEUED)
    run = await world.trigger()
    await asyncio.sleep(50)
    await world.engine.clear(run, ["a"])
    await world.idle()
    assert delays(world) == [150]


@pytest.mark.parametrize("keep", [50, 500])
@scenario
async def test_an_alert_does_not_keep_a_failed_runs_workspace_for_longer(world, keep):
    await world.run(task("a", "fail=1"), workspace={"size": "1Gi", "keep": keep}, **QUEUED)
    await asyncio.sleep(max(keep, 100) + 20)
    assert (len(alerts(world)), world.cluster.workspaces) == (1, set())


@scenario
async def test_a_failed_history_is_opened_a_few_runs_at_a_time_and_holds_up_no_other_dag(world, monkeypatch):
    def moment(offset):
        return {"at": datetime.fromtimestamp(round(now()) + offset, UTC).isoformat()}

    world.apply(task("a", "fail=1"), **late(moment(1000)))
    world.apply(task("a", "fail=1"), name="other", **late(moment(1000)))
    for name in ["d"] * 40 + ["other"]:
        await world.trigger(name)
        await asyncio.sleep(10)
    registry, opened = world.engine.parts.registry, []
    add_run = registry.add_run
    monkeypatch.setattr(registry, "add_run", lambda run: (add_run(run), opened.append((run.dag, len(registry.runs)))))
    await asyncio.sleep(2000)
    assert len({pod.run.id for pod in alerts(world)}) == len(alerts(world)) == 41
    assert max(count for _, count in opened) <= 9
    assert "other" in [dag for dag, _ in opened[:9]]
