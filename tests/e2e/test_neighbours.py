"""What the next tenant of a name, and any other pod of the cluster, can learn from the installed chart."""

import json

import pytest
import requests
import yaml

from kubedag.cli.remote.kubeconfig import load_context
from kubedag.cli.remote.transport import ThroughCluster

from .support.controller import scrape
from .support.dags import Tenant, core, dag, dag_run, daily
from .support.environment import CHART, CONTROLLER_NAMESPACE
from .support.kube import condition
from .support.solo import solo_installed
from .support.tools import helm
from .support.users import account, kubeconfig
from .support.waiting import wait_until


def recreate(kube, name):
    kube.delete("Namespace", name)
    wait_until(lambda: not kube.get("Namespace", name), "the namespace to go", 400)
    uid = kube.create(core("Namespace", name))["metadata"]["uid"]
    wait_until(lambda: kube.get("ServiceAccount", "default", name), "the default account")
    return uid


def editor_of(kube, url, namespace):
    """Calls the API below the namespace, and gives the status and the text."""
    session = requests.Session()
    session.trust_env = False
    session.headers["Authorization"] = f"Bearer {account(kube, namespace, 'editor')}"

    def call(path, body=None):
        method = "GET" if body is None else "PATCH"
        answer = session.request(method, f"{url}/api/v1/namespaces/{namespace}/{path}", json=body, timeout=60)
        return answer.status_code, answer.text

    def once_served():
        try:
            return call("dags")[0] in (200, 409)
        except requests.ConnectionError:
            return False

    wait_until(once_served, "the API")
    return call


def leave_a_history(user, call):
    user.apply(daily("sales"), dag("manual"), dag_run("once", "manual"))
    user.finished("once")
    user.until("Dag", "sales", lastRunState="success")
    assert call("entries/task-variables", {"entries": {"key": {"value": "private"}}})[0] == 204
    return user.made_run("sales")


def test_a_namespace_that_is_created_again_sees_nothing_of_the_last(kube, controller, namespace):
    user = Tenant(kube, namespace)
    old_run = leave_a_history(user, editor_of(kube, controller.url(), namespace))
    recreate(kube, namespace)

    call = editor_of(kube, controller.url(), namespace)
    assert [call(path)[0] for path in ("dags/sales", f"dags/sales/runs/{old_run}", "dags/manual/runs")] == [404] * 3
    assert "private" not in call("entries/task-variables")[1]
    user.apply(daily("sales"))
    assert user.made_run("sales") != old_run
    assert len(json.loads(call("dags/sales/runs")[1])["runs"]) == 1


@pytest.mark.slow
def test_a_namespace_restored_while_the_controller_is_down_waits_and_then_repeats_nothing(kube):
    def upgrade(**values):
        values = json.dumps({"watchNamespaces": [solo.namespace, name], **values})
        helm("upgrade", "kubedag", CHART, "-n", solo.namespace, "--reuse-values", "--wait", "-f", "-", input=values)

    def start(**values):
        upgrade(replicas=1, **values)
        return editor_of(kube, f"http://{solo.get('Service', 'kubedag')['spec']['clusterIP']}:8080", name)

    with kube.fresh_namespace("solo") as name, solo_installed(kube) as solo:
        user = Tenant(kube, name)
        old_run = leave_a_history(user, start())
        marker = core("ConfigMap", "kubedag-history", data=user.get("ConfigMap", "kubedag-history")["data"])
        upgrade(replicas=0)
        wait_until(lambda: not solo.pods(), "the controller to stop")
        uid = recreate(kube, name)
        user.apply(marker, daily("sales"), dag("manual"), dag_run("once", "manual"))

        call = start()
        assert f"namespaceHistory.inherit.{name}={uid}" in user.condition("Dag", "sales", "Stalled")["message"]
        user.until("DagRun", "once", reason="NamespaceRestored")
        assert call("entries/task-variables")[0] == 409 and user.made_runs("sales") == []

        call = start(namespaceHistory={"inherit": {name: uid}})
        assert user.finished("once")["state"] == "success"
        assert not condition({"status": user.until("Dag", "sales", lastRun=old_run)}, "Stalled")
        assert [len(json.loads(call(f"dags/{each}/runs")[1])["runs"]) for each in ("sales", "manual")] == [1, 1]
        assert "private" in call("entries/task-variables")[1]


def test_the_metrics_are_closed_to_a_tenant_and_open_to_the_reader_role(kube, controller, namespace):
    url = controller.url("metrics")
    assert "kubedag_leader 1" in controller.metrics()
    assert [scrape(url, token).status_code for token in (None, account(kube, namespace, "editor"))] == [401, 403]
    assert scrape(controller.url("probes")).status_code == 404


def test_a_users_token_reaches_the_controller_over_tls(kube, namespace, tmp_path):
    context = load_context(kubeconfig(kube, tmp_path, namespace, "viewer", "token"), None)
    transport = ThroughCluster(context, f"{CONTROLLER_NAMESPACE}/kubedag")
    assert transport.send("GET", "/api/v1/session").status == 200
    assert "/https:kubedag:https/" in transport.prefix


def test_the_service_monitor_has_all_that_it_takes_to_scrape(kube, namespace):
    """It plays the Prometheus operator, and the controller that fills token Secrets. The test cluster has neither."""
    text = helm("template", "kubedag", CHART, "-n", namespace, "--set", "monitoring.enabled=true").stdout
    documents = [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
    [endpoint] = next(each["spec"]["endpoints"] for each in documents if each["kind"] == "ServiceMonitor")
    own = [each for each in documents if "metrics" in each["metadata"]["name"]]
    try:
        Tenant(kube, namespace).apply(*own)
        source = endpoint["authorization"]["credentials"]
        secret = kube.get("Secret", source["name"], namespace)
        assert (secret["type"], source["key"]) == ("kubernetes.io/service-account-token", "token")
        token = kube.token(secret["metadata"]["annotations"]["kubernetes.io/service-account.name"], namespace)

        service = kube.get("Service", "kubedag", CONTROLLER_NAMESPACE)["spec"]
        [port] = [each["port"] for each in service["ports"] if each["name"] == endpoint["port"]]
        url = f"{endpoint['scheme']}://{service['clusterIP']}:{port}"
        assert endpoint["tlsConfig"] == {"insecureSkipVerify": True}
        assert wait_until(lambda: "kubedag_leader 1" in scrape(url, token).text, "the metrics")
    finally:
        for each in own:
            kube.delete(each["kind"], each["metadata"]["name"], namespace)
