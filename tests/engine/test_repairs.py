import asyncio

import pytest

from kubedag.engine.errors import Conflict, NotFound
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


@scenario
async def test_marking_a_task_whose_upstream_has_not_ended_needs_force(world):
    approve = {"id": "approve", "upstream": ["evaluate"], "wait": {"for": "1d"}}
    world.apply(task("evaluate", "sleep=100 fail=1"), approve, task("deploy", upstream=["approve"]))
    run = await world.trigger()
    await asyncio.sleep(10)
    for task_id in "approve", "deploy":
        with pytest.raises(Conflict, match=r"has not ended: .*evaluate"):
            await world.engine.mark(run, task_id, "success")
    preview = await world.engine.mark(run, "approve", "success", force=True)
    assert [each.task_id for each in preview.runs] == ["deploy"]
    await world.idle()
    assert (world.states(run)["deploy"], world.run_row(run).state) == ("success", "failed")


@scenario
async def test_what_a_rule_skipped_gets_another_chance_when_its_upstream_runs_again(world):
    run = await world.run(task("a", "skip"), task("b", upstream=["a"]), task("other", "skip"))
    world.apply(task("a"), task("b", upstream=["a"]), task("other", "skip"))
    assert await world.would_clear(run, ["a"], latest=True) == ["a", "b"]
    await world.engine.clear(run, ["a"], latest=True)
    await world.idle()
    assert world.states(run) == {"a": "success", "b": "success", "other": "skipped"}


@scenario
async def test_a_task_that_is_about_to_run_waits_again_for_an_upstream_that_is_cleared(world):
    world.apply(task("a", "sleep=20"), task("b", "fail=1", ["a"], retries=1, retryDelay=15))
    run = await world.trigger()
    await asyncio.sleep(25)
    await world.engine.clear(run, ["a"])
    await world.idle()
    assert world.cluster.ran("a")[1].ended_at <= world.cluster.ran("b")[1].started_at


@scenario
async def test_a_preview_has_the_tasks_that_the_latest_version_adds_and_counts_instances(world):
    run = await world.run(task("a", "fail=1"), task("p", "return=[]", branch=True), task("q", upstream=["p"]))
    new = task("new", forEach=[1, 2, 3]), task("never", upstream=["q"])
    world.apply(task("a"), task("p", branch=True), task("q", upstream=["p"]), *new)
    world.cluster.ledger.clear()
    preview = await world.engine.clear(run, None, only_failed=True, latest=True)
    await world.idle()
    assert [(each.task_id, each.instances) for each in preview.runs] == [("a", None), ("new", 3)]
    assert [each.task_id for each in preview.held] == ["never"]
    assert sorted(pod.task_id for pod in world.cluster.ledger) == ["a", "new", "new", "new"]


@scenario
async def test_durations_leave_out_the_time_that_a_run_lay_ended(world):
    def seconds(row):
        return round(row.ended_at - row.started_at - row.idle)

    run = await world.run(task("a", "sleep=17", forEach=[1, 2]), task("b", "sleep=2 fail=1", ["a"]), runTimeout=30)
    await asyncio.sleep(420)
    await world.engine.mark(run, "b", "success")
    await world.idle()
    assert (seconds(world.run_row(run)), seconds(world.task_row(run, "b"))) == (19, 2)
    await asyncio.sleep(420)
    await world.engine.clear(run, ["a"], map_index=0)
    await world.idle()
    assert (seconds(world.run_row(run)), seconds(world.task_row(run, "a"))) == (36, 34)
    assert world.run_row(run).state == "success"


@scenario
async def test_a_mark_that_changes_nothing_for_the_run_sends_no_second_alert(world):
    run = await world.run(task("a", "fail=1"), task("b", "fail=1"), onFailure={"bash": "ok"})
    await world.engine.mark(run, "a", "success")
    await world.idle()
    assert (len(world.cluster.ledger), world.run_row(run).counts) == (3, {"total": 2, "failed": 1, "success": 1})
    assert world.run_row(run).message.startswith("1 task failed. b")


@pytest.mark.parametrize("follows", [[], [{"id": "b", "upstream": ["a"], "empty": {}}]])
@scenario
async def test_hundreds_of_runs_that_were_marked_behind_a_long_one_all_end(world, follows):
    world.apply(task("a", "sleep=0 fail=1"), *follows, maxActiveRuns=1)
    runs = await asyncio.gather(*(world.trigger() for _ in range(250)))
    await world.idle()
    world.apply(task("a", "sleep=1000"), *follows, maxActiveRuns=1)
    await world.trigger()
    for run in runs:
        await world.engine.mark(run, "a", "success")
    await world.idle()
    assert {row.state for row in world.rows("runs")} == {"success"}


@scenario
async def test_a_task_that_replaces_the_failed_one_runs(world):
    run = await world.run(task("a"), task("b", "fail=9", ["a"]))
    world.apply(task("a"), task("b2", upstream=["a"]))
    await world.engine.clear(run, None, only_failed=True, latest=True)
    await world.idle()
    assert (world.states(run), world.run_row(run).state) == ({"a": "success", "b2": "success"}, "success")


@scenario
async def test_a_for_each_whose_list_was_edited_does_not_run_again_on_the_old_items(world):
    run = await world.run(task("a", "fail_on=b", forEach=["a", "b"]))
    world.apply(task("a", "fail_on=b", forEach=["a", "B", "c"]))
    await world.engine.clear(run, None, only_failed=True, latest=True)
    await world.idle()
    assert world.xcom(run, "a") == ["a", "B", "c"]


@scenario
async def test_marking_a_for_each_updates_no_asset(world):
    world.apply(task("use"), name="consumer", assets=["x"])
    world.apply(task("a", "slow_on=2", forEach=[1, 2], outlets=["x"]))
    run = await world.trigger()
    await asyncio.sleep(10)
    await world.engine.mark(run, "a", "success")
    await world.idle()
    assert (world.run_row(run).state, world.rows("runs", dag="consumer")) == ("success", [])


@scenario
async def test_no_task_runs_ahead_of_one_that_the_latest_version_puts_before_it(world):
    run = await world.run(task("a"), task("load", upstream=["a"]), task("z", "fail=1", ["load"]))
    world.apply(task("a"), task("new", upstream=["a"]), task("load", upstream=["new"]), task("z", upstream=["load"]))
    await world.engine.clear(run, None, only_failed=True, latest=True)
    await world.idle()
    assert [pod.task_id for pod in world.cluster.ledger[3:]] == ["new", "load", "z"]


async def test_a_for_each_whose_params_were_edited_does_not_run_again_on_the_old_items(world):
    """On the real clock, since templates are rendered by another process."""
    await world.start()
    each = task("a", "sleep=0 fail_on=jp", forEach="{{ params.regions }}")
    run = await world.run(each, params={"regions": ["kr", "jp"]})
    world.apply(each, params={"regions": ["kr", "japan", "de"]})
    await world.engine.clear(run, None, only_failed=True, latest=True)
    await world.idle()
    await world.engine.close()
    assert world.xcom(run, "a") == ["kr", "japan", "de"]


@scenario
async def test_a_preview_names_the_work_that_a_clear_leaves_as_it_is(world):
    work = task("stage", upstream=["up"]), task("export", upstream=["stage"]), task("tell", upstream=["export"])
    run = await world.run(task("up", role="setup"), *work, task("down", upstream=["export"], role="teardown"))
    earlier, later = (await world.engine.clear(run, ["export"], dry_run=True)).notes
    assert "but stage will not" in earlier and later.startswith("tell will not run again")
    assert (await world.engine.clear(run, ["export"], upstream=True, downstream=True, dry_run=True)).notes == []
