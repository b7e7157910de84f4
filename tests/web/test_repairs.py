"""Clear, mark and cancel, through the commands and the API of `kubedag dev`."""

from datetime import datetime

import pytest

from tests.e2e.support.waiting import wait_until
from tests.local.harness import dag


def bash(task_id, script, *upstream, **fields):
    return {"id": task_id, "bash": script, "upstream": list(upstream), **fields}


def gate(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


def customers(name, fetch, items=("acme", "bolt", "cora"), **spec):
    tasks = [bash("fetch", fetch), bash("store", "echo {{ item }}", "fetch")]
    return dag(
        {"id": "each", "forEach": list(items), "tasks": tasks}, bash("report", "true", "each"), name=name, **spec
    )


def states(dev, name):
    return {task["task_id"]: task["state"] for task in dev.get(f"dags/{name}/runs/latest")["tasks"]}


def until_state(dev, name, task, state):
    wait_until(lambda: states(dev, name)[task] == state, f"{task} to be {state}", interval=0.05)


def tries(result, task):
    return [each["tries"] for each in result["tasks"][task]["instances"]]


BOLT_FAILS_ONCE = "test {{ item }} != bolt -o {{ ti.try_number }} -gt 1"


def test_one_item_of_a_group_is_shown_explained_and_cleared_by_itself(dev, cli):
    dev.write(customers("items", BOLT_FAILS_ONCE))
    (result,) = cli("trigger", "items", "--wait", "-o", "json", code=1).items
    assert result["tasks"]["each.store"]["xcom"] == {"return_value": ["acme", None, "cora"]}
    assert cli("xcom", "items", "each.store", "--key", "return_value").out == '["acme",null,"cora"]\n'
    assert ["each.fetch[1]", "bolt", "failed"] in [
        line.split()[:3] for line in cli("status", "items", "each.fetch").out.splitlines()
    ]
    assert cli("why", "items", "each.store", "--map-index", 1).out == (
        "Task each.store[1] (bolt) has the state upstream_failed: "
        "its upstream is each.fetch[1] (failed), and its rule is all_success.\n"
    )
    assert "failed" not in cli("why", "items", "each", "--map-index", 0).out.replace("has failed or", "")
    assert "each.fetch[1] (bolt)" in cli("why", "items", "latest").out

    for words in ["clear", "items", "fetch"], ["status", "items", "each"]:
        assert 'Did you mean "each.fetch"?' in cli(*words, code=2).err
    shown = cli("clear", "items", "each", "--map-index", 1, "--dry-run")
    assert shown.out.endswith("  each.fetch[1], each.store[1], report\n")
    assert "3 tasks (3 instances) of 1 run" in shown.err
    (result,) = cli("clear", "items", "each", "--map-index", 1, "--wait", "-o", "json").items
    assert (tries(result, "each.fetch"), tries(result, "each.store")) == ([1, 2, 1], [1, 1, 1])


@pytest.mark.parametrize("state", ["success", "skipped"])
def test_only_the_failed_instances_are_marked(dev, cli, state):
    name = f"marked-{state}"
    dev.write(dag(bash("each", "echo {{ item }}; exit {{ item }}", forEach=[0, 1, 99, 1]), name=name))
    run = dev.run(name)
    (preview,) = cli("mark", name, "each", state, "--failed", "--dry-run", "-o", "json").items
    assert [each["indexes"] for each in preview["marked"]] == [[1, 3]]
    assert dev.get(run)["state"] == "failed"
    assert "each[1,3]" in cli("mark", name, "each", state, "--failed").out
    (result,) = cli("status", name, "--wait", "-o", "json").items
    assert [each["state"] for each in result["tasks"]["each"]["instances"]] == ["success", state, "skipped", state]
    assert result["tasks"]["each"]["xcom"] == {"return_value": ["0", None, None, None]}


def test_why_tells_a_branch_an_allowed_failure_and_a_real_one_apart(dev, cli):
    tasks = [bash("lint", "exit 1", allowFailure=True), bash("test", "exit 2"), bash("ship", "true", "lint", "test")]
    tasks += [bash("pick", "echo left", branch=True), bash("left", "true", "pick"), bash("right", "true", "pick")]
    dev.write(dag(*tasks, name="reasons"))
    followed = cli("trigger", "reasons", "--wait", code=1).err
    assert "lint failed (allowed)" in followed
    assert followed.splitlines()[-1].split()[-3] == "test"
    assert "its upstream is test (failed), and" in cli("why", "reasons", "ship").out
    assert "the branch pick chose other tasks" in cli("why", "reasons", "right").out
    _, real, allowed = cli("why", "reasons", "latest").out.splitlines()
    assert real.startswith("Task test has the state failed:")
    assert allowed.startswith("Task lint has the state failed, which allowFailure allows")


def test_what_a_stop_skipped_runs_again_and_the_wait_is_no_part_of_the_duration(dev, cli, tmp_path):
    dev.write(dag(bash("extract", gate(tmp_path / "go")), bash("load", "true", "extract"), name="stopped"))
    cli("trigger", "stopped")
    until_state(dev, "stopped", "extract", "running")
    cli("cancel", "stopped")
    cli("status", "stopped", "--wait", code=1)
    assert "since its run was stopped" in cli("why", "stopped", "load").out
    before = dev.get("dags/stopped/runs/latest")
    (tmp_path / "go").touch()
    (result,) = cli("clear", "stopped", "--failed", "--wait", "-o", "json").items
    assert result["tasks"]["load"]["state"] == "success"

    after = dev.get("dags/stopped/runs/latest")
    whole = datetime.fromisoformat(after["ended_at"]) - datetime.fromisoformat(after["started_at"])
    assert (after["started_at"], after["idle"] > 0) == (before["started_at"], True)
    assert before["duration"] < after["duration"] == pytest.approx(whole.total_seconds() - after["idle"], abs=0.002)
    assert dev.get("dags/stopped/durations")["runs"][0]["duration"] == after["duration"]


def test_a_cleared_run_that_waits_for_its_turn_is_not_working(dev, cli):
    dev.write(dag({"id": "a", "wait": {"for": "1d"}}, name="turns", maxActiveRuns=1))
    run = f"dags/turns/runs/{cli('trigger', 'turns').out.strip()}"
    cli("cancel", "turns")
    before = dev.get(run)
    cli("trigger", "turns")
    cli("clear", before["name"])
    after = dev.get(run)
    assert (after["state"], after["duration"]) == ("queued", pytest.approx(before["duration"], abs=0.002))


def test_why_speaks_of_the_one_item_that_is_asked_about(dev, cli):
    tasks = [{"id": "nap", "wait": {"for": "1d"}}, {"id": "then", "empty": {}, "upstream": ["nap"]}]
    dev.write(dag({"id": "each", "forEach": list(range(20)), "tasks": tasks}, name="napping"))
    cli("trigger", "napping")
    wait_until(lambda: "deferred" in cli("why", "napping", "each.then").out, "the naps", interval=0.05)
    for index in 1, 15:
        (line,) = cli("why", "napping", "each.then", "--map-index", index).out.splitlines()
        assert line.startswith(f"Task each.then[{index}] waits for its upstream each.nap[{index}] (deferred)")


def test_a_mark_says_what_then_runs_and_leaves_the_duration_as_it_was(dev, cli):
    dev.write(dag(bash("a", "exit 1"), bash("b", "true", "a"), name="late-mark"))
    task = f"{dev.run('late-mark')}/tasks/a"
    before = dev.get(task)
    assert "1 task will then run: b." in cli("mark", "late-mark", "a", "success").err
    after = dev.get(task)
    assert (after["state"], after["cause"], after["duration"]) == ("success", "mark", before["duration"])


@pytest.mark.parametrize("stop", [["cancel"], ["mark", "failed"]], ids=["cancel", "mark"])
def test_a_stopped_run_goes_on_with_its_teardown_until_it_is_forced(dev, cli, tmp_path, stop):
    name, never = f"torn-{stop[0]}", gate(tmp_path / "never")
    tasks = bash("up", "true", role="setup"), bash("work", never, "up"), bash("down", never, "work", role="teardown")
    dev.write(dag(*tasks, name=name))
    cli("trigger", name)
    until_state(dev, name, "work", "running")
    assert "teardowns" in cli(stop[0], name, *stop[1:]).err
    until_state(dev, name, "down", "running")
    run = dev.get(f"dags/{name}/runs/latest")
    assert (run["state"], run["is_stopping"]) == ("running", True)
    (forced,) = cli(stop[0], name, *stop[1:], "--force", "-o", "json").items
    assert forced["state"] == "failed"
    cli("status", name, "--wait", code=1)
    assert states(dev, name) == {"up": "success", "work": "failed", "down": "failed"}


def test_a_task_whose_upstream_has_not_ended_is_marked_only_by_force(dev, cli, tmp_path):
    approve = {"id": "approve", "wait": {"for": "1d"}, "upstream": ["test"]}
    dev.write(dag(bash("test", gate(tmp_path / "never")), approve, bash("ship", "true", "approve"), name="early"))
    cli("trigger", "early")
    until_state(dev, "early", "test", "running")
    assert "--force" in cli("mark", "early", "approve", "success", code=2).err
    refused = dev.request("POST", "dags/early/runs/latest/mark", {"task": "approve", "state": "success"})
    assert (refused.status_code, refused.json()["reason"]) == (409, "UpstreamNotEnded")
    assert "Would mark approve" in cli("mark", "early", "approve", "success", "--force", "--dry-run").out
    assert states(dev, "early")["approve"] == "none"
    cli("mark", "early", "approve", "success", "--force")
    until_state(dev, "early", "ship", "success")
    assert dev.request("POST", "dags/early/runs/latest/cancel", headers={"Content-Type": "application/json"}).ok


def test_one_run_that_refuses_keeps_a_whole_range_from_being_cleared(dev, cli):
    write, read = bash("write", "touch $KUBEDAG_WORKSPACE/a"), "cat $KUBEDAG_WORKSPACE/a && test {{ ds }} = 2024-01-02"
    dev.write(dag(write, bash("read", read, "write"), name="ranged", workspace={}))
    runs = [dev.run("ranged", logical_date=f"2024-01-0{day}") for day in (1, 2, 3)]
    words = ["clear", "ranged", "-t", "read", "--from", "2024-01-01", "--to", "2024-01-03"]
    refusal = cli(*words, code=2).err
    assert ("1 of 3 runs" in refusal, runs[1].rpartition("/")[2] in refusal, "write" in refusal) == (True,) * 3
    assert [dev.get(f"{run}/tasks/read")["attempt"] for run in runs] == [1, 1, 1]
    assert [each["tasks"] for each in cli(*words, "--force", "--dry-run", "-o", "json").items] == [["read"]] * 3
    results = cli(*words, "--upstream", "--wait", "-o", "json", code=1).items
    assert [each["state"] for each in results] == ["failed", "success", "failed"]


def test_a_clear_that_would_run_nothing_says_so_and_does_not_pass_for_a_success(dev, cli):
    dev.write(dag(bash("a", "exit 1"), bash("b", "true", "a"), name="held"))
    ended_at = dev.get(run := dev.run("held"))["ended_at"]
    said = cli("clear", "held", "b", "--wait", code=1).err
    assert "held back by the tasks before them: b." in said
    assert "--upstream" in said
    assert dev.get(run)["ended_at"] == ended_at


def test_the_preview_of_a_move_to_the_latest_version_has_the_new_tasks_and_counts_instances(dev, cli):
    first = bash("a", "exit {{ ti.try_number }}", forEach=[1, 2])
    dev.write(dag(first, name="grown"))
    dev.run("grown")
    dev.write(dag(first | {"bash": "true"}, bash("added", "true"), name="grown"))
    (preview,) = cli("clear", "grown", "--failed", "--latest", "--dry-run", "-o", "json").items
    assert {each["task_id"]: each["instances"] for each in preview["will_run"]} == {"a": 2, "added": None}
    (result,) = cli("clear", "grown", "--failed", "--latest", "--wait", "-o", "json").items
    assert sorted(result["tasks"]) == sorted(preview["tasks"])


def test_a_slip_in_a_conf_is_refused_with_the_name_that_was_meant(dev, cli):
    dev.write(dag(bash("a", "true"), name="slipped", params={"target": "prod"}, schedule="@daily", paused=True))
    conf, dates = ["--conf", '{"tagret": "staging"}'], ["--from", "2024-01-01", "--to", "2024-01-02"]
    for words in ["trigger"], ["backfill", *dates], ["backfill", *dates, "--dry-run"]:
        assert '"target"' in cli(words[0], "slipped", *words[1:], *conf, code=2).err
    refused = dev.request("POST", "dags/slipped/runs", {"conf": {"tagret": "staging"}})
    assert (refused.status_code, refused.json()["reason"]) == (409, "InvalidSpec")
    assert (dev.get("dags/slipped/runs")["runs"], dev.get("backfills", dag="slipped")["backfills"]) == ([], [])
