"""A run that a task triggers: its dates, its results, and its fate when the parent retries or stops."""

import asyncio

import pytest

from tests.engine.conftest import scenario
from tests.engine.test_groups import pull_as
from tests.engine.world import task

SUB = {"id": "sub", "trigger": {"dag": "child", "wait": True}}
YESTERDAY = {"schedule": "@daily", "startDate": "2024-01-09", "endDate": "2024-01-09"}


def children(world):
    return [(row.state, row.reason) for row in world.rows("runs", dag="child")]


@pytest.mark.parametrize(("retries", "ending"), [(9, ("success", "Succeeded")), (1, ("failed", "Cancelled"))])
@scenario
async def test_a_retry_rejoins_its_child_and_the_last_try_stops_it(world, retries, ending):
    world.apply(task("work", "sleep=25"), name="child")
    world.apply(SUB | {"timeout": 3, "retries": retries, "retryDelay": 1})
    run = await world.trigger()
    await asyncio.sleep(3.5)
    await world.restart()
    await world.idle()
    assert (children(world), world.run_row(run).state) == ([ending], ending[0])


@scenario
async def test_a_retry_after_the_child_has_failed_starts_another(world):
    world.apply(task("work", "sleep=5 fail=9"), name="child")
    await world.run(SUB | {"timeout": 3, "retries": 1, "retryDelay": 10})
    assert children(world) == [("failed", "TaskFailed"), ("failed", "Cancelled")]


@pytest.mark.parametrize("repair", ["cancel", "mark", "clear"])
@scenario
async def test_stopping_a_parent_stops_the_runs_that_it_waits_for_at_any_depth(world, repair):
    for name in "grandchild", "detached":
        world.apply(task("work", "sleep=100"), name=name)
    world.apply({"id": "sub", "trigger": {"dag": "grandchild", "wait": True}}, name="child")
    world.apply(SUB, {"id": "fire", "trigger": {"dag": "detached"}})
    run = await world.trigger()
    await asyncio.sleep(10)
    engine = world.engine
    await {
        "cancel": lambda: engine.cancel_run(run),
        "mark": lambda: engine.mark(run, "sub", "failed"),
        "clear": lambda: engine.clear(run, ["sub"]),
    }[repair]()
    await world.idle()
    again = ["Succeeded"] * (repair == "clear")
    assert [row.reason for row in world.rows("runs", dag="grandchild")] == ["Cancelled", *again]
    assert [row.state for row in world.rows("runs", dag="detached")] == ["success"]


@pytest.mark.parametrize("rules", ["kubedag", "airflow"])
@scenario
async def test_a_child_has_its_parents_dates_except_under_airflows_rules(world, rules):
    world.apply(task("work"), name="child")
    world.apply(SUB, rules=rules, **YESTERDAY)
    await world.idle()
    parent, child = ((row.logical_date, row.data_interval_start, row.data_interval_end) for row in world.rows("runs"))
    assert (child == parent) == (rules == "kubedag")


@scenario
async def test_a_childs_result_is_pulled_by_what_trigger_returns_and_a_wrong_name_is_an_error(world):
    world.apply(task("load"), name="child", history={"runs": 1})
    world.apply(SUB | {"forEach": [1, 2]}, task("sum", "sleep=100", ["sub"]))
    await world.trigger()
    await asyncio.sleep(60)
    names = await pull_as(world, "sum", -1, task_ids="sub")
    values = [await pull_as(world, "sum", -1, task_ids="load", dag_id="child", run_id=name) for name in names]
    assert values == [pod.name for name in names for pod in world.cluster.ran("load") if pod.run.name == name]
    for wrong, words in (
        ({"dag_id": "chlid"}, "no Dag"),
        ({"run_id": "other"}, 'no run "other"'),
        ({"task_ids": "laod"}, 'Did you mean "load"'),
        ({"run_id": None}, "several runs"),
    ):
        with pytest.raises(LookupError, match=words):
            await pull_as(world, "sum", -1, **{"task_ids": "load", "dag_id": "child", "run_id": names[0]} | wrong)


@scenario
async def test_a_pull_with_no_run_id_means_the_child_of_the_latest_try(world):
    world.apply(task("load"), name="child")
    world.apply(SUB, task("sum", "sleep=100", ["sub"]))
    run = await world.trigger()
    await asyncio.sleep(10)
    await world.engine.clear(run, None)
    await asyncio.sleep(10)
    assert await pull_as(world, "sum", -1, task_ids="load", dag_id="child") == world.cluster.ran("load")[1].name
