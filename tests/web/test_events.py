"""The recipes of docs/events.md, under `kubedag dev` and `kubedag run`."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from kubedag import testing
from tests.e2e.support.waiting import wait_until
from tests.local.harness import dag

PAGE = (Path(__file__).parents[2] / "docs/events.md").read_text()
RELEASE, ON_UPLOAD, ON_ORDERS, ORDERS_ROLE, EXPORT = yaml.safe_load_all(
    "---\n".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
)


def test_an_approval(dev, cli):
    dev.write(RELEASE)
    for command in re.findall(r"^kubedag (.* release.*)$", PAGE, re.MULTILINE):
        cli(*shlex.split(command))
    wait_until(lambda: dev.get("dags/release/runs/latest")["state"] == "success", "the run")
    assert cli("logs", "release", "ship").out == "shipping to kr\n"


def test_a_signal_goes_to_no_run_by_a_guess(dev, cli):
    dev.write(dag({"id": "ask", "wait": {"signal": "go"}}, name="twice"))
    older, _ = (cli("trigger", "twice", "--logical-date", f"2024-01-0{day}").out.strip() for day in (1, 2))
    wait_until(lambda: dev.get("waiting", dag="twice")["total"] == 2, "both to wait")
    assert older in cli("signal", "twice", "go", code=2).err
    assert cli("signal", "twice", older, "go", "--reject").out == f'Rejected "go" in {older}.\n'
    wait_until(lambda: dev.get(f"dags/twice/runs/{older}")["state"] == "failed", "the rejection")
    cli("signal", "twice", "go")
    wait_until(lambda: dev.get("dags/twice/runs/latest")["state"] == "success", "the approval")


@pytest.mark.parametrize(("signals", "ending"), [({"approve": {"region": "jp"}}, "success"), ({}, "failed")])
def test_a_local_run_takes_its_answers_and_does_not_hang_without(tmp_path, capsys, signals, ending):
    (file := tmp_path / "release.yaml").write_text(yaml.safe_dump(RELEASE))
    assert testing.run(file, signals=signals)["state"] == ending
    assert (
        "shipping to jp" if ending == "success" else 'the signal "approve", which nobody'
    ) in capsys.readouterr().err


def test_a_local_run_refuses_an_answer_for_no_wait(tmp_path):
    (file := tmp_path / "release.yaml").write_text(yaml.safe_dump(RELEASE))
    with pytest.raises(testing.InvalidInput, match='Did you mean "approve"'):
        testing.run(file, signals={"aprove": 1})


def test_a_webhook_that_is_delivered_twice_runs_once(dev, cli):
    dev.write(ON_UPLOAD)
    send = lambda body, **headers: dev.request("POST", "dags/on-upload/events", body, headers)  # noqa: E731
    first, again = (send({"file": "a.csv; exit 1"}, **{"Idempotency-Key": "17"}) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()["run"]) == (201, 200, first.json()["run"])
    wait_until(lambda: dev.get("dags/on-upload/runs/latest")["state"] == "success", "the run")
    assert cli("logs", "on-upload", "load").out == "loading a.csv; exit 1\n"
    listed = send([1, 2], **{"Content-Type": "application/cloudevents+json"}).json()["run"]
    assert dev.get(f"dags/on-upload/runs/{listed}")["conf"] == {"event": [1, 2]}


def test_a_key_is_the_same_in_a_command_and_in_a_header(dev, cli):
    dev.write(dag({"id": "a", "empty": {}}, name="keyed"))
    first, again = (cli("trigger", "keyed", "--key", "주문 17") for _ in range(2))
    answer = dev.request("POST", "dags/keyed/runs", {}, {"Idempotency-Key": "주문 17".encode()})
    assert (answer.status_code, answer.json()["name"], again.out) == (200, first.out.strip(), first.out)
    assert "nothing was started" in again.err


def test_params_that_break_the_schema(dev, cli):
    dev.write(EXPORT)
    command, said = re.search(r"^\$ kubedag (trigger export .*)\n(.*)", PAGE, re.MULTILINE).groups()
    assert cli(*shlex.split(command), code=2).err.strip() == said
    (result,) = cli("trigger", "export", "--conf", '{"region": "jp"}', "--wait", "-o", "json").items
    assert result["tasks"]["export"]["xcom"] == {"return_value": "7 days of jp"}


def test_an_asset_is_updated_by_hand_and_by_a_webhook(dev, cli):
    def loaded(runs):
        wait_until(lambda: [run["state"] for run in dev.get("dags/on-orders/runs")["runs"]] == ["success"] * runs)
        return cli("logs", "on-orders", "load").out

    def deliver():
        return dev.request("POST", "assets/events", {"file": "가.csv"}, {"Idempotency-Key": "1"}, asset=asset)

    dev.write(ON_ORDERS)
    (command,) = re.findall(r"^kubedag (update-asset .*)$", PAGE, re.MULTILINE)
    (asset,) = ON_ORDERS["spec"]["assets"]
    assert cli(*shlex.split(command)).out == f'Updated "{asset}" for on-orders.\n'
    assert loaded(1) == "loading b.csv\n"
    assert [deliver().status_code, deliver().status_code] == [201, 200]
    assert loaded(2) == "loading 가.csv\n"
    assert "nothing was done" in cli("update-asset", asset, "--key", "1").out
    assert f'Did you mean "{asset}"' in cli("update-asset", "s3://shop/order", code=2).err
    assert [each["action"] for each in cli("audit", "-o", "json").items[:2]] == ["update asset"] * 2
    cli("update-asset", asset)
    assert loaded(3) == "loading everything\n"


def test_an_update_says_what_a_pause_does_and_is_in_the_audit_of_the_dags_that_wait_for_it(dev, cli):
    named = {"assets": ["환율"], "assetUris": {"환율": "s3://rates"}, "rules": "airflow"}
    dev.write(dag({"id": "a", "empty": {}}, name="resting", paused=True, **named))
    dev.write(dag({"id": "a", "empty": {}}, name="awake", assets=["s3://rates", "unrelated"]))
    paused = "It starts no run of resting (paused), whose next run gets it too.\n"
    assert cli("update-asset", "환율").out == f'Updated "환율". {paused}'
    assert cli("update-asset", "s3://rates").out == f'Updated "s3://rates" for awake. {paused}'
    cli("update-asset", "unrelated")
    assert [each["details"]["asset"] for each in cli("audit", "resting", "-o", "json").items] == ["s3://rates", "환율"]


def test_a_cached_function_runs_again_for_other_events(dev, cli):
    source = "def main(dag_run):\n    return [event['data'] for event in dag_run.get_asset_events()]"
    dev.write(dag({"id": "read", "cache": True, "python": {"source": source}}, name="reader", assets=["fresh"]))
    for count in (1, 2):
        cli("update-asset", "fresh", "--data", count)
        wait_until(lambda: [run["state"] for run in dev.get("dags/reader/runs")["runs"]] == ["success"] * count)  # noqa: B023
        assert cli("xcom", "reader", "read").out.endswith(f" [{count}]\n")


def test_an_assets_webhook_takes_the_longest_key_whatever_its_bytes(dev):
    dev.write(dag({"id": "a", "empty": {}}, name="keyed", assets=["keyed"]))
    key = {"Idempotency-Key": b"\xff" * 1000}
    assert [dev.request("POST", "assets/events", {}, key, asset="keyed").status_code for _ in range(2)] == [201, 200]
