"""The recipes of docs/events.md, and that for a late run, on the cluster."""

import json
import re

import yaml

from tests.web.test_events import EXPORT, ON_ORDERS, ON_UPLOAD, ORDERS_ROLE, PAGE

from .support.dags import Tenant, connections, dag_run, manifest, status
from .support.environment import ROOT
from .support.tools import run

SCRIPTS = [each for each in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL) if "TOKEN" in each]


def answers(controller, namespace, *scripts):
    """The lines of JSON that they print."""
    prelude = 'kubectl() { command kubectl -n "$NAMESPACE" "$@"; }'
    env = {"NAMESPACE": namespace, "KUBEDAG": controller.url(), "no_proxy": "*"}
    said = run("bash", "-ec", "\necho\n".join([prelude, *scripts]), env=env).stdout
    return [json.loads(line) for line in said.splitlines() if line.startswith("{")]


def test_a_webhooks_token_starts_its_dag_once_and_no_other(kube, controller, namespace):
    tenant = Tenant(kube, namespace)
    tenant.apply(ON_UPLOAD, EXPORT)
    grant, post, _ = SCRIPTS
    other = post.replace("on-upload", "export").replace("-fsS", "-sS")
    first, again, refused = answers(controller, namespace, grant, post, post, other)
    assert (first["is_new"], again, refused["reason"]) == (True, first | {"is_new": False}, "Forbidden")
    tenant.until("DagRun", first["run"], state="success")


def test_a_webhooks_token_updates_its_asset_once_and_no_other(kube, controller, namespace, cli):
    tenant = Tenant(kube, namespace)
    tenant.apply(ON_ORDERS, ORDERS_ROLE)
    tenant.condition("Dag", "on-orders", "Ready")
    post = SCRIPTS[2][SCRIPTS[2].index("curl") :]
    other = post.replace("shop/orders", "shop/rates").replace("-fsS", "-sS")
    first, again, refused = answers(controller, namespace, SCRIPTS[2], post, other)
    assert (first["dags"], again["is_new"], refused["reason"]) == (["on-orders"], False, "Forbidden")
    assert cli.log("on-orders", "load") == "loading b.csv\n"


def test_a_late_run_sends_its_mail(kube, namespace, smtp):
    (late,) = re.findall(r"## Late runs\n.*?```yaml\n(.*?)```", (ROOT / "docs/alerts.md").read_text(), re.DOTALL)
    sooner = yaml.safe_load(late.replace("deadline: 2h", "deadline: 2s"))
    Tenant(kube, namespace).apply(
        connections(mail=f"smtp://{smtp.host}:{smtp.port}"), sooner, dag_run("today", "daily-sales")
    )
    mail = smtp.wait_for("daily-sales: late")
    assert (mail["To"], "has not ended 2s after it was due" in mail.get_body().get_content()) == (
        "oncall@example.com",
        True,
    )


def test_a_dagrun_that_breaks_the_schema_says_why(kube, controller, namespace):
    tenant = Tenant(kube, namespace)
    tenant.apply(EXPORT, manifest("DagRun", "wrong", dag="export", conf={"region": "us"}))
    kube.wait_for(
        "DagRun", "wrong", namespace, lambda found: 'region: "us" is not one of' in status(found).get("message", "")
    )
    assert status(tenant.get("DagRun", "wrong"))["state"] == "failed"
