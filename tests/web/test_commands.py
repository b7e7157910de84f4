"""The cluster commands, against `kubedag dev`, which they find with no flag."""

import json
import os
import subprocess
import sys

import pytest

from tests.e2e.support.waiting import wait_until
from tests.local.harness import dag


def pipeline(name, script):
    first, last = {"id": "first", "bash": "echo {{ params.size }}"}, {"id": "last", "empty": {}, "upstream": ["load"]}
    return dag(first, {"id": "load", "bash": script, "upstream": ["first"]}, last, name=name, params={"size": 0})


def test_waiting_for_a_run_that_has_no_task_does_not_end_in_success(dev, cli):
    dev.write(dag({"id": "a", "empty": {}}, name="ended", rules="airflow", endDate="2024-01-07"))
    (result,) = cli("trigger", "ended", "--wait", "-o", "json", code=1).items
    assert (result["state"], "after the Dag's endDate" in result["message"]) == ("skipped", True)
    assert ": skipped in" in cli("status", "ended", "--wait", code=1).out


def test_a_failed_run_is_read_fixed_and_cleared(dev, cli):
    dev.write(pipeline("mended", "echo disk full; exit 3"))
    (result,) = cli("trigger", "mended", "--conf", '{"size": 7}', "--wait", "-o", "json", code=1).items
    assert result["tasks"]["first"] == {"state": "success", "tries": 1, "xcom": {"return_value": "7"}}
    assert cli("logs", "mended", "load").out == "disk full\n"
    assert "load (failed)" in cli("why", "mended", "last").out

    dev.write(pipeline("mended", "echo loaded"))
    (preview,) = cli("clear", "mended", "--failed", "--dry-run", "-o", "json").items
    run = preview["run"]["name"]
    assert (preview["tasks"], cli("status", run, "-o", "json").items[0]["state"]) == (["load", "last"], "failed")
    (result,) = cli("clear", "mended", run, "load", "--downstream", "--latest", "--wait", "-o", "json").items
    assert (result["state"], result["tasks"]["first"]["tries"], result["tasks"]["load"]["tries"]) == ("success", 1, 2)
    assert cli("logs", run, "load", "--attempt", 1).out == "disk full\n"
    assert cli("logs", run).out == "7\nloaded\n"
    assert cli("xcom", "mended", "load", "--key", "return_value").out == '"loaded"\n'
    assert cli("xcom", "mended", "-o", "json").items[0]["first"] == {"return_value": "7"}
    assert "success" in cli("runs", "mended").out.splitlines()[1]
    assert "ATTEMPT" in cli("status", "mended", "load").out


def test_the_result_of_a_run_has_each_instance(dev, cli):
    each = {"id": "each", "forEach": ["a", "b"], "bash": "test {{ item }} = b && echo {{ item }}"}
    dev.write(dag(each, {"id": "none", "forEach": [], "empty": {}}, name="itemised"))
    (result,) = cli("trigger", "itemised", "--wait", "-o", "json", code=1).items
    assert result["tasks"]["each"]["instances"] == [
        {"index": 0, "state": "failed", "tries": 1, "xcom": {}},
        {"index": 1, "state": "success", "tries": 1, "xcom": {"return_value": "b"}},
    ]
    assert result["tasks"]["none"]["instances"] == []


def test_following_shows_a_line_while_the_task_runs_and_goes_on_through_a_retry(dev, cli, tmp_path):
    script = f"echo try {{{{ ti.try_number }}}}; until [ -e {tmp_path}/go ]; do sleep 0.05; done; exit 1"
    dev.write(dag({"id": "slow", "bash": script, "retries": 1, "retryDelay": 0}, name="followed"))
    cli("trigger", "followed")
    command = [sys.executable, "-m", "kubedag", "logs", "followed", "slow", "-f"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "try 1\n"
        (tmp_path / "go").touch()
        assert process.stdout.read() == "try 2\n"
    assert process.returncode == 0


def test_a_waiting_run_is_explained_marked_and_cancelled(dev, cli):
    dev.call("PUT", "pools/closed", {"slots": 0})
    dev.write(dag({"id": "held", "bash": "true", "pool": "closed"}, name="stuck"))
    cli("pause", "stuck")
    first, second = (cli("trigger", "stuck").out.strip() for _ in range(2))
    wait_until(lambda: "closed" in cli("why", "stuck", second, "held").out, "the reason", interval=0.05)
    assert "is paused" in cli("why", "stuck").out
    cli("mark", "stuck", first, "held", "success")
    assert "success" in cli("status", first, "--wait").out
    cli("cancel", "stuck")
    assert [run["state"] for run in cli("runs", "stuck", "-o", "json").items] == ["failed", "success"]
    assert "already ended" in cli("cancel", first, code=2).err


def test_backfill_and_clear_read_dates_in_the_dags_zone(dev, cli):
    schedule = {"schedule": "@daily", "timezone": "Asia/Seoul", "paused": True}
    dev.write(dag({"id": "a", "empty": {}}, name="daily", **schedule))
    dates = ["--from", "2024-01-01", "--to", "2024-01-03"]
    planned = cli("backfill", "daily", *dates, "--dry-run", "-o", "json").items
    assert (planned[0], len(planned)) == ({"logical_date": "2023-12-31T15:00:00Z", "action": "create"}, 3)
    assert cli("runs", "daily").out == ""
    assert "3 succeeded" in cli("backfill", "daily", *dates, "--wait").out
    cleared = cli("clear", "daily", "--from", "2024-01-02", "--to", "2024-01-02", "-o", "json").items
    assert [each["run"]["logical_date"] for each in cleared] == ["2024-01-01T15:00:00Z"]


def test_variables_keep_their_descriptions_and_secrets_are_never_shown(cli, tmp_path):
    export = tmp_path / "variables.json"
    export.write_text('{"zone": {"value": "kr", "description": "Where"}, "db_password": "hunter2", "sizes": [1]}')
    cli("variables", "import", export)
    cli("variables", "set", "zone", "jp")
    assert cli("variables", "get", "zone").out == "jp\n"
    cli("variables", "set", "zone", "hunter2", "--secret")
    cli("variables", "delete", "sizes")
    listed = cli("variables", "list", "-o", "json")
    assert [(each["key"], each["kind"], each["description"]) for each in listed.items] == [
        ("db_password", "secret-variables", None),
        ("zone", "secret-variables", "Where"),
    ]
    assert "hunter2" not in listed.out + cli("variables", "list").out + cli("variables", "get", "zone", code=2).out


@pytest.mark.parametrize(("group", "kind"), [("variables", "secret-variables"), ("connections", "connections")])
def test_changes_to_entries_are_printed_as_json_without_their_values(cli, tmp_path, group, kind):
    uri, changed = "postgres://u:hunter2@db", [{"key": "api_key", "kind": kind}]
    (export := tmp_path / "export.json").write_text(json.dumps({"api_key": uri}))
    for words in ("import", export), ("set", "api_key", uri), ("delete", "api_key"):
        assert cli(group, *words, "-o", "json").items == changed


def test_an_import_keeps_as_secret_whatever_is_named_like_one_or_holds_one(cli, tmp_path):
    secret = {"key_of_api_key_eu": "x", "service_account_a": "x", "shop_pwd": "x", "shop": {"password": "x"}}
    (export := tmp_path / "variables.json").write_text(json.dumps(secret | {"bypass_queue": "x"}))
    assert "named like a secret" in cli("variables", "import", export, "--plain", code=2).err
    kinds = {each["key"]: each["kind"] for each in cli("variables", "import", export, "-o", "json").items}
    assert kinds == dict.fromkeys(secret, "secret-variables") | {"bypass_queue": "variables"}
    cli("variables", "set", "shop", "open", "--plain")
    assert cli("variables", "get", "shop").out == "open\n"
    assert "would both be" in cli("variables", "set", "SHOP", "x", "--secret", code=2).err
    for key in kinds:
        cli("variables", "delete", key)


def test_an_import_with_one_bad_key_changes_nothing(cli, tmp_path):
    (export := tmp_path / "variables.json").write_text('{"some_token": "a", "two words": "b"}')
    assert "two words" in cli("variables", "import", export, code=2).err
    assert "some_token" not in cli("variables", "list").out


def test_a_wrong_name_is_told_with_the_closest(dev, cli):
    dev.write(dag({"id": "extract", "empty": {}}, name="misspelt", tags=["\x1b[2Jtag"]))
    assert 'Did you mean "misspelt"?' in cli("trigger", "mispelt", code=2).err
    assert "no runs yet" in cli("status", "misspelt", code=2).err
    cli("trigger", "misspelt")
    assert 'Did you mean "extract"?' in cli("logs", "misspelt", "latest", "extrct", code=2).err
    assert 'no run or task "extrct". Did you mean "extract"?' in cli("clear", "misspelt", "extrct", code=2).err
    assert "\x1b" not in cli("-n", "default", "list").out


def test_the_shell_completes_dag_names(dev):
    dev.write(dag({"id": "a", "empty": {}}, name="completed"))
    dev.get("dags/completed")
    env = {"_KUBEDAG_COMPLETE": "complete_bash", "COMP_WORDS": "kubedag trigger comple", "COMP_CWORD": "2"}
    program = os.path.join(os.path.dirname(sys.executable), "kubedag")
    assert subprocess.check_output([program], env=os.environ | dev.env | env, text=True).split() == ["completed"]
