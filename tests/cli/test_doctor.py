"""The faults that the shared test cluster cannot be given. tests/e2e/test_doctor.py causes the others."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

from kubedag.cli.doctor import api_checks
from kubedag.cli.doctor.cluster import Cluster
from kubedag.cli.doctor.cluster_checks import OLDEST_KUBERNETES
from kubedag.cli.doctor.examination import CHECKS, examine
from kubedag.cli.doctor.probes import try_tasks
from kubedag.cli.remote.api import connect
from kubedag.cli.remote.transport import Refused
from kubedag.resources import crd
from kubedag.resources.catalog import RESOURCES

KINDS = "/apis/kubedag.dev/v1alpha1"
PROXY = "/api/v1/namespaces/kubedag/services/https:kubedag:https/proxy/api/v1"


@pytest.fixture
def answers():
    schemas = {
        f"dev.kubedag.v1alpha1.{kind}": crd.definition(each)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        for kind, each in RESOURCES.items()
    }
    return {
        "/api": {},
        "/version": {"gitVersion": "v1.33.1-gke.100"},
        KINDS: {"resources": [{"kind": kind} for kind in RESOURCES]},
        f"/openapi/v3{KINDS}": {"components": {"schemas": json.loads(json.dumps(schemas))}},
        f"{PROXY}/session": {"user": "ann", "mode": "cluster"},
    }


def findings(tmp_path, port):
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
    }
    if port:
        (tmp_path / "config").write_text(json.dumps(config))
    found = {each.check: each for each in examine(lambda: connect(kubeconfig=tmp_path / "config"), None)}
    assert found.keys() == set(CHECKS)
    return found


@contextlib.contextmanager
def api_server(answers, otherwise=403):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = answers.get(self.path, otherwise)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"message": "no"} if isinstance(answer, int) else answer).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def test_with_no_cluster_to_ask_one_check_fails_and_none_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(api_checks, "PATIENCE", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent, api_server({}, 401) as refusing:
        for port, said in (0, "no kubeconfig"), (silent.getsockname()[1], "timed out"), (refusing, "does not accept"):
            found = findings(tmp_path, port)
            first = found.pop("kubeconfig")
            assert first.state == "failed" and said in first.message
            assert {each.state for each in found.values()} == {"not_checked"}


def test_what_is_refused_is_not_checked(tmp_path, answers):
    with api_server(answers) as port:
        passed = {name for name, each in findings(tmp_path, port).items() if each.state != "not_checked"}
    assert passed == {"kubeconfig", "kubernetes", "crds", "api"}


def test_an_old_cluster_a_missing_crd_and_another_controller_are_named(tmp_path, answers):
    answers["/version"]["gitVersion"] = "v1.9.30"
    answers[KINDS]["resources"].remove({"kind": "TaskGroup"})
    answers[f"{PROXY}/namespaces/default/health"] = {"version": "99.0.0", "findings": []}
    with api_server(answers) as port:
        found = findings(tmp_path, port)
    assert (found["kubernetes"].state, found["crds"].state, found["version"].state) == ("failed", "failed", "warning")
    assert found["crds"].message.endswith("no CRD for TaskGroup") and "99.0.0" in found["version"].message


def test_older_crds_and_a_controller_from_before_doctor_are_warnings(tmp_path, answers):
    dag = answers[f"/openapi/v3{KINDS}"]["components"]["schemas"]["dev.kubedag.v1alpha1.Dag"]
    del dag["properties"]["spec"]["properties"]["tasks"]["items"]["properties"]["cache"]
    answers[f"{PROXY}/namespaces/default/health"] = 404
    with api_server(answers) as port:
        found = findings(tmp_path, port)
    assert (found["crds"].state, found["version"].state) == ("warning", "warning")
    assert found["crds"].message.endswith("lack Dag.spec.tasks.cache")


@pytest.fixture
def ctrl_c():
    """Tests that run in the background inherit an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interruption_while_a_dag_is_being_created_leaves_no_dag(ctrl_c):
    created, deleted = [], threading.Event()

    def ask(method, path, body=None):
        if method == "POST" and body["kind"] == "Dag":
            signal.raise_signal(signal.SIGINT)
            created.append(f"{path}/{body['metadata']['name']}")
        elif method == "DELETE" and "/dags/" in path:
            created.remove(path)
            deleted.set()
        return {"metadata": {"uid": "1"}, "items": []}

    cluster = Cluster(Mock(ask_kubernetes=ask), "team")
    cluster.lacking = lambda rights: []
    with pytest.raises(KeyboardInterrupt):
        list(try_tasks(cluster, Mock(), 60, True))
    assert deleted.is_set() and not created


@pytest.mark.parametrize("status", [403, 404, 422, 500])
def test_a_dag_that_the_cluster_refuses_in_spite_of_the_users_rights_is_a_failure(status):
    def ask(method, path, body=None):
        if method == "POST":
            raise Refused(status, "", "a policy says no")
        return {"items": []}

    cluster = Cluster(Mock(ask_kubernetes=ask), "team")
    cluster.lacking = lambda rights: []
    first, *others = try_tasks(cluster, Mock(), 60, True)
    assert first.state == "failed" and "a policy says no" in first.message
    assert [each.state for each in others] == ["not_checked"] * 2


def test_a_closed_terminal_lets_it_clean_up():
    script = """
import signal
from kubedag.cli.doctor import examination
from kubedag.cli.main import main

def examine(*_):
    try:
        signal.raise_signal(signal.SIGHUP)
    finally:
        print("cleaned up")

examination.examine = examine
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "doctor"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (129, "cleaned up\n")


def test_a_controller_that_fails_to_tell_its_health_is_a_failure(tmp_path, answers):
    answers[f"{PROXY}/namespaces/default/health"] = 500
    with api_server(answers) as port:
        assert findings(tmp_path, port)["version"].state == "failed"


def test_a_class_that_is_the_default_by_the_beta_annotation_counts(tmp_path, answers):
    notes = {"storageclass.beta.kubernetes.io/is-default-class": "true"}
    answers["/apis/storage.k8s.io/v1/storageclasses"] = {"items": [{"metadata": {"name": "old", "annotations": notes}}]}
    spec = {"replicas": 0, "template": {"spec": {"serviceAccountName": "kubedag", "containers": [{}]}}}
    answers["/apis/apps/v1/namespaces/kubedag/deployments/kubedag"] = {"spec": spec}
    with api_server(answers) as port:
        assert findings(tmp_path, port)["storage-class"].state == "ok"


def test_it_wants_the_kubernetes_that_the_chart_wants():
    chart = yaml.safe_load((Path(__file__).parents[2] / "helm/kubedag/Chart.yaml").read_text())
    assert chart["kubeVersion"] == ">={}.{}.0-0".format(*OLDEST_KUBERNETES)


@pytest.mark.parametrize(("reason", "state"), [("StoreChanged", "failed"), ("Invalid", "warning")])
def test_a_stalled_dag_is_named(tmp_path, answers, reason, state):
    stalled = {"type": "Stalled", "status": "True", "reason": reason, "message": "it says why"}
    dags = [{"metadata": {"name": "new"}}, {"metadata": {"name": "sales"}, "status": {"conditions": [stalled]}}]
    answers[f"{KINDS}/namespaces/default/dags"] = {"items": dags}
    with api_server(answers) as port:
        found = findings(tmp_path, port)["dags"]
    assert found.state == state and "1 Dag" in found.message and "sales" in found.message
