"""The commands on the cluster, as users who have nothing but a kubeconfig and one namespace's role."""

import base64
import contextlib
import json
import os
import re
import subprocess
import sys
from functools import partial

import requests

from tests.local.harness import dag

from .support import tools, users


def commands(path):
    return partial(tools.kubedag, "--kubeconfig", path)


def items(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def pipeline(script):
    return dag({"id": "load", "bash": script}, {"id": "last", "empty": {}, "upstream": ["load"]}, name="sales")


def test_a_failed_run_is_read_after_its_pod_has_gone_then_fixed_and_cleared(kube, namespace, tmp_path):
    kubedag = commands(users.kubeconfig(kube, tmp_path, namespace, "editor", "token"))
    kube.apply(pipeline("echo disk full; exit 3"), namespace)
    failed = kubedag("trigger", "sales", "--wait", "-o", "json", check=False)
    assert failed.returncode == 1, failed.stderr
    assert [task["state"] for task in items(failed)[0]["tasks"].values()] == ["upstream_failed", "failed"]
    kube.wait_until(lambda: not kube.list("Pod", namespace), "the pod to go")
    assert kubedag("logs", "sales", "load").stdout == "disk full\n"

    kube.apply(pipeline("echo loaded"), namespace)
    (result,) = items(kubedag("clear", "sales", "load", "--downstream", "--latest", "--wait", "-o", "json"))
    assert result["state"] == "success"
    assert result["tasks"]["load"] == {"state": "success", "tries": 2, "xcom": {"return_value": "loaded"}}
    assert kubedag("logs", "sales", "load", "--attempt", 1).stdout == "disk full\n"
    (run,) = items(kubedag("runs", "-o", "json"))
    kube.wait_for_condition("DagRun", run["name"], namespace, "Succeeded")


def test_an_exec_plugin_gets_exactly_its_rights(kube, namespace, tmp_path):
    viewer = commands(users.kubeconfig(kube, tmp_path, namespace, "viewer", "exec"))
    assert "No Dags" in viewer("list").stderr
    assert "viewer may not create dagruns" in viewer("trigger", "demo", check=False).stderr


def test_a_client_certificate_gets_exactly_its_rights(kube, namespace, tmp_path):
    kind = "certificate"
    editor, viewer = (
        commands(users.kubeconfig(kube, tmp_path, namespace, role, kind)) for role in ("editor", "viewer")
    )
    kube.apply(dag({"id": "a", "empty": {}}, schedule="@daily", paused=True), namespace)
    assert items(editor("trigger", "demo", "--wait", "-o", "json"))[0]["state"] == "success"
    assert "1 succeeded" in editor("backfill", "demo", "--from", "2024-01-01", "--to", "2024-01-01", "--wait").stdout
    editor("pause", "demo")
    assert kube.get("Dag", "demo", namespace)["metadata"]["annotations"]["kubedag.dev/paused"] == "true"
    editor("variables", "set", "region", "kr", "--description", "Where")
    editor("connections", "set", "db", "--description", "Sales", input="postgres://u:hunter2@db\n")
    assert base64.b64decode(kube.get("Secret", "kubedag-connections", namespace)["data"]["db"]).endswith(b"2@db")
    assert editor("connections", "list").stdout.split()[3:] == ["db", "postgres", "Sales"]

    assert [(each["namespace"], each["name"]) for each in items(viewer("list", "-A", "-o", "json"))] == [
        (namespace, "demo")
    ]
    assert viewer("variables", "list").stdout.split()[4:] == ["region", "plain", "kr", "Where"]
    for words in (
        ["trigger", "demo"],
        ["connections", "list"],
        ["variables", "set", "a", "b"],
        ["runs", "-n", "default"],
    ):
        refused = viewer(*words, check=False)
        assert refused.returncode == 2 and re.search("may not|is forbidden", refused.stderr), refused.stderr


def test_a_log_is_followed_while_the_pod_runs_and_until_it_is_cancelled(kube, namespace, tmp_path):
    config = users.kubeconfig(kube, tmp_path, namespace, "editor", "token")
    kube.apply(dag({"id": "slow", "bash": "echo begun; sleep 600"}), namespace)
    commands(config)("trigger", "demo")
    with _started("logs", "demo", "slow", "-f", "--kubeconfig", config) as process:
        assert process.stdout.readline() == "begun\n"
        commands(config)("cancel", "demo")
        assert process.wait(timeout=120) == 0


def test_ui_serves_only_the_browser_that_used_its_link(kube, namespace, tmp_path):
    config = users.kubeconfig(kube, tmp_path, namespace, "editor", "certificate")
    http = requests.Session()
    http.trust_env = False
    with _started("ui", "--no-browser", "--port", "0", "--kubeconfig", config) as process:
        address, code = process.stdout.readline().strip().split("/#code=")
        page = http.get(address)
        assert http.get(address + re.search(r'href="(/static/[^"]+)"', page.text)[1]).ok
        assert "/proxy" not in page.text
        api, entries = f"{address}/api/v1", f"{address}/api/v1/namespaces/{namespace}/entries/connections"
        assert [http.get(url).status_code for url in (f"{api}/dags", entries)] == [401, 401]
        key = http.post(f"{api}/session", json={"secret": code}).json()["token"]
        assert http.post(f"{api}/session", json={"secret": code}).status_code == 401

        http.headers["Authorization"] = f"Bearer {key}"
        assert http.get(f"{api}/session").json()["user"] == "editor"
        assert http.get(f"{api}/session", headers={"Host": "rebound.example"}).status_code == 403
        assert http.get(f"{address}/static/%2e%2e%2fapi/v1/session").status_code == 404
        assert http.patch(entries, json={"entries": {"db": {"value": "mysql://u:hunter2@db"}}}).status_code == 204
        listed = http.get(entries)
        assert (listed.json()["entries"][0]["conn_type"], "hunter2" in listed.text) == ("mysql", False)

        plain, secret = (entries.replace("connections", store) for store in ("variables", "secret-variables"))
        assert http.patch(plain, json={"entries": {"api_token": {"value": "hunter2"}}}).status_code == 422
        both = {"entries": {"pin": {"value": "1"}}}
        assert [http.patch(url, json=both).status_code for url in (plain, secret)] == [204, 409]
        commands(config)("variables", "set", "pin", "2", "--secret")
        assert not kube.get("ConfigMap", "kubedag-variables", namespace).get("data")


@contextlib.contextmanager
def _started(*words):
    command = [sys.executable, "-m", "kubedag", *map(os.fspath, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
