"""A run that is stopped removes what it set up, and is never green later with work undone."""

import asyncio

import pytest

from kubedag.engine.errors import Conflict
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

UP = task("up", role="setup")
DOWN = task("down", "sleep=5", ["work"], role="teardown")
STOPS = {
    "cancel": lambda world, run: world.engine.cancel_run(run),
    "mark": lambda world, run: world.engine.mark(run, None, "failed"),
    "timeout": lambda world, run: asyncio.sleep(51),
}


async def stopped(world, how, *tasks, **fields):
    world.apply(*tasks, runTimeout=60, **fields)
    run = await world.trigger()
    await asyncio.sleep(10)
    await STOPS[how](world, run)
    return run


def ran(world):
    return [pod.task_id for pod in world.cluster.ledger]


@pytest.mark.parametrize("how", STOPS)
@pytest.mark.parametrize("request_", [{"task_ids": None, "only_failed": True}, {"task_ids": ["extract"]}])
@scenario
async def test_a_clear_runs_what_a_stop_skipped(world, how, request_):
    tasks = task("extract", "slow=1"), task("load", upstream=["extract"])
    run = await stopped(world, how, *tasks, onSuccess={"bash": "ok"})
    await world.idle()
    assert await world.would_clear(run, **request_) == ["extract", "load"]
    await world.engine.clear(run, **request_)
    await world.idle()
    assert (world.run_row(run).state, ran(world)) == ("success", ["extract", "extract", "load", ":onSuccess:1"])


@scenario
async def test_a_for_each_that_was_stopped_midway_is_no_success_and_a_clear_does_the_rest(world):
    run = await stopped(world, "cancel", task("each", "sleep=4", forEach=list(range(5))), maxActiveTasks=1)
    await world.idle()
    assert await world.would_clear(run, None, only_failed=True) == ["each[2]", "each[3]", "each[4]"]
    await world.engine.mark(run, "each", "success", 2)
    await world.idle()
    assert (world.states(run), world.run_row(run).state) == ({"each": "skipped"}, "failed")
    assert "left 2 tasks undone: each[3], each[4]" in world.run_row(run).message
    await world.engine.clear(run, None, only_failed=True)
    await world.idle()
    assert ([pod.map_index for pod in world.cluster.ledger], world.run_row(run).state) == ([0, 1, 2, 3, 4], "success")


@scenario
async def test_marking_a_stopped_task_runs_what_follows_it_and_nothing_else_that_was_stopped(world):
    chains = [task("a", "slow=1"), task("b", upstream=["a"]), task("x", "slow=1"), task("y", upstream=["x"])]
    run = await stopped(world, "cancel", *chains, task("end", upstream=["b", "y"], triggerRule="all_done"))
    await world.idle()
    await world.engine.mark(run, "a", "success")
    await world.idle()
    assert (ran(world), world.run_row(run).state) == (["a", "x", "b"], "failed")
    await world.engine.mark(run, "x", "success")
    await world.idle()
    assert (ran(world)[3:], world.run_row(run).state) == (["y", "end"], "success")


@pytest.mark.parametrize("how", STOPS)
@pytest.mark.parametrize("upstream", [["work"], ["up", "work"]])
@scenario
async def test_a_stopped_run_ends_after_its_teardown_which_waits_for_the_stopped_pod(world, how, upstream):
    tasks = UP, task("work", "slow=1", ["up"]), DOWN | {"upstream": upstream}, task("later", upstream=["down"])
    run = await stopped(world, how, *tasks, onFailure={"bash": "ok"})
    assert world.run_row(run).state == "running" and "teardowns" in world.run_row(run).message
    assert "is stopping" in world.engine.explain(NS, "d", run)[0]
    await world.restart()
    await world.idle()
    _, work, down, *hooks = world.cluster.ledger
    assert work.ended_at <= down.started_at < down.ended_at <= world.run_row(run).ended_at
    assert {"up": "success", "work": "failed", "down": "success", "later": "skipped"}.items() <= world.states(
        run
    ).items()
    assert (world.run_row(run).state, len(hooks)) == ("failed", how == "timeout")


@scenario
async def test_a_teardown_is_not_owed_for_a_setup_that_has_not_succeeded(world):
    run = await stopped(world, "cancel", UP | {"bash": "slow=1"}, task("work", upstream=["up"]), DOWN)
    assert (world.states(run)["down"], world.run_row(run).state) == ("skipped", "failed")


@scenario
async def test_force_stops_a_teardown_and_a_later_clear_runs_it_after_a_new_setup(world):
    run = await stopped(world, "cancel", UP, task("work", "slow=1", ["up"]), DOWN | {"bash": "slow=1"})
    await asyncio.sleep(10)
    await world.engine.cancel_run(run, force=True)
    assert (world.states(run)["down"], world.run_row(run).state) == ("failed", "failed")
    await world.engine.clear(run, None, only_failed=True)
    await world.idle()
    assert (ran(world), world.run_row(run).state) == (["up", "work", "down"] * 2, "success")


@pytest.mark.parametrize("how", ["cancel", "mark"])
@scenario
async def test_a_teardown_that_force_cuts_short_fails_even_in_a_run_marked_as_a_success(world, how):
    run = await stopped(world, "cancel", UP, task("work", "slow=1", ["up"]), DOWN | {"bash": "slow=1"})
    await world.engine.mark(run, None, "success")
    await asyncio.sleep(10)
    assert world.states(run)["down"] == "running"
    engine = world.engine
    await (engine.cancel_run(run, force=True) if how == "cancel" else engine.mark(run, None, "success", force=True))
    await world.idle()
    assert (world.states(run)["down"], world.run_row(run).state) == ("failed", "success")


@scenario
async def test_a_stop_names_the_teardown_that_then_failed(world):
    run = await stopped(world, "cancel", UP, task("work", "slow=1", ["up"]), DOWN | {"bash": "fail=9"})
    await world.idle()
    assert (world.run_row(run).reason, "down: Error" in world.run_row(run).message) == ("Cancelled", True)


@pytest.mark.parametrize(("rules", "state"), [("kubedag", "failed"), ("airflow", "success")])
@scenario
async def test_a_teardown_runs_by_default_after_a_failure_and_its_own_failure_counts(world, rules, state):
    run = await world.run(
        UP, task("work", "fail=1", ["up"]), DOWN, rules=rules, defaults={"triggerRule": "none_failed"}
    )
    assert (world.states(run)["down"], world.run_row(run).state) == ("success", "failed")
    run = await world.run(UP, task("work", upstream=["up"]), DOWN | {"bash": "fail=1"}, rules=rules)
    assert world.run_row(run).state == state


@pytest.mark.parametrize("upstream", [["work"], ["up", "work"]])
@scenario
async def test_work_that_runs_again_gets_its_setup_and_its_teardown(world, upstream):
    first = task("first", "fail=1", ["up"])
    run = await world.run(UP, first, task("work", upstream=["first"]), DOWN | {"upstream": upstream})
    await world.engine.mark(run, "first", "success")
    await world.idle()
    assert await world.would_clear(run, ["work"]) == ["up", "work", "down"]
    await world.engine.clear(run, ["work"])
    await world.idle()
    assert ran(world) == ["up", "first", "down", *["up", "work", "down"] * 2]


@scenario
async def test_a_setup_is_not_repeated_or_taken_back_while_its_teardown_is_still_to_come(world):
    world.apply(UP, task("work", "slow=1", ["up"]), DOWN)
    run = await world.trigger()
    await asyncio.sleep(10)
    for repair in world.engine.clear(run, None), world.engine.mark(run, "up", "failed"):
        with pytest.raises(Conflict, match="teardown has not run"):
            await repair
    await world.engine.clear(run, ["work"])
    await world.idle()
    assert ran(world) == ["up", "work", "work", "down"]


@scenario
async def test_what_a_stop_skipped_releases_neither_a_later_run_nor_a_wait(world):
    schedule = {"schedule": "@hourly", "startDate": "2024-01-10T11:00", "catchup": True}
    world.apply(task("a", "slow=1"), task("b", upstream=["a"], dependsOnPast=True), **schedule)
    world.apply({"id": "w", "wait": {"dag": "d", "task": "b"}}, name="waiter", **schedule, endDate="2024-01-10T11:00")
    await asyncio.sleep(10)
    await world.engine.cancel_run(1)
    await asyncio.sleep(3 * 3600)
    assert (world.cluster.ran("b"), world.states(2)) == ([], {"w": "deferred"})
    await world.engine.clear(1, None)
    await asyncio.sleep(60)
    assert (len(world.cluster.ran("b")), world.states(2)) == (3, {"w": "success"})


@scenario
async def test_each_group_tears_down_its_own_setup_only(world):
    inside = [UP, task("work", "slow=1", ["up"]), DOWN]
    run = await stopped(world, "cancel", {"id": "a", "tasks": inside}, {"id": "b", "tasks": inside, "upstream": ["a"]})
    await world.idle()
    assert ran(world) == ["a.up", "a.work", "a.down"]
    await world.engine.mark(run, "a.work", "success")
    await world.engine.mark(run, "b.work", "success", force=True)
    await world.idle()
    assert await world.would_clear(run, ["b.work"]) == ["b.up", "b.work", "b.down"]


@scenario
async def test_work_does_not_run_after_a_setup_that_was_allowed_to_fail(world):
    run = await world.run(UP | {"bash": "fail=1"}, task("work", upstream=["up"]), DOWN, defaults={"allowFailure": True})
    assert world.states(run) == {"up": "failed", "work": "skipped", "down": "skipped"}


@scenario
async def test_cancelling_a_run_that_is_stopping_changes_nothing(world):
    run = await stopped(world, "cancel", UP, task("work", "slow=1", ["up"]), DOWN)
    told = world.seen.runs.pop(run)
    await world.engine.cancel_run(run, message="again")
    assert told.state == "running" and not world.seen.runs


@scenario
async def test_a_stop_releases_a_teardown_that_waits_for_the_past(world):
    schedule = {"schedule": "@hourly", "startDate": "2024-01-10T10:00", "endDate": "2024-01-10T11:00", "catchup": True}
    world.apply(
        UP, task("work", upstream=["up"]), DOWN | {"bash": "fail_on=2024-01-10", "dependsOnPast": True}, **schedule
    )
    await asyncio.sleep(60)
    await world.engine.cancel_run(2)
    await world.idle(within=60)
    assert len(world.cluster.ran("down")) == 2


@pytest.mark.parametrize("force", [False, True])
@scenario
async def test_a_parents_teardown_waits_for_its_stopped_child_and_force_reaches_that(world, force):
    world.apply(UP, task("work", "slow=1", ["up"]), DOWN | {"bash": "sleep=50"}, name="child")
    sub = {"id": "work", "upstream": ["up"], "trigger": {"dag": "child", "wait": True}}
    run = await stopped(world, "cancel", UP, sub, DOWN)
    await world.restart(after=5)
    await asyncio.sleep(5)
    await world.engine.cancel_run(run, force=force)
    await world.idle()
    childs, *parents = world.cluster.ran("down")
    assert [row.state for row in world.rows("tasks", task_id="down")] == (
        ["skipped", "failed"] if force else ["success"] * 2
    )
    assert [childs.ended_at <= pod.started_at for pod in parents] == [True] * (not force)


@scenario
async def test_a_move_to_a_version_without_a_pending_teardown_is_refused(world):
    world.apply(UP, task("work", "slow=1", ["up"]), DOWN)
    run = await world.trigger()
    await asyncio.sleep(10)
    world.apply(task("work"))
    with pytest.raises(Conflict, match="teardown has not run"):
        await world.engine.clear(run, ["work"], latest=True)


@scenario
async def test_a_dag_with_too_many_setups_around_its_tasks_is_refused(world):
    world.apply(*(task(f"t{n}", upstream=[f"t{n - 1}"] * bool(n), role="setup") for n in range(2000)))
    await world.engine.settled()
    assert world.seen.dags["d"].problem_reason == "TooLarge"
