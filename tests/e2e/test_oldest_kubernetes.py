"""The API server of the oldest Kubernetes that the chart allows, alone on the loopback."""

import contextlib
import json
import re

import pytest
import requests
import yaml

from kubedag.resources.catalog import RESOURCES

from .support.api_server import TOKEN, api_server
from .support.environment import CHART, ROOT
from .support.kube import ApiError, Kube
from .support.programs import for_x86
from .support.tools import helm, kubectl, run
from .support.waiting import wait_until
from .test_schema import (  # noqa: F401
    test_a_dag_too_large_for_the_rule_on_kinds_is_still_accepted,
    test_the_refusal_of_a_task_with_no_kind_names_it,
    test_what_a_run_asks_for_cannot_be_edited_even_deep_in_conf,
    test_what_validate_accepts_is_stored_with_nothing_pruned_or_added,
    test_what_validate_refuses_for_its_shape_is_refused,
)

pytestmark = pytest.mark.slow

OLDEST = re.search(r"\d+\.\d+", yaml.safe_load((CHART / "Chart.yaml").read_text())["kubeVersion"])[0]


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oldest")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=kubernetes"
    request += " -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-keyout", folder / "key", "-out", folder / "crt")
    with api_server(folder, for_x86(f"kubernetes-{OLDEST}", "kube-apiserver")) as url:
        config = {
            "current-context": "oldest",
            "clusters": [{"name": "oldest", "cluster": {"server": url, "certificate-authority": "crt"}}],
            "users": [{"name": "admin", "user": {"token": TOKEN}}],
            "contexts": [{"name": "oldest", "context": {"cluster": "oldest", "user": "admin"}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        wait_until(lambda: _is_ready(Kube(str(folder / "kubeconfig"))), "the API server")
        yield str(folder / "kubeconfig")


def _is_ready(kube):
    with contextlib.suppress(ApiError, requests.RequestException):
        return kube.request("GET", "/readyz").ok


@pytest.fixture(scope="module")
def kube(kubeconfig):
    """With the chart installed, and so its CRDs. No pod of it runs."""
    options = ["-n", "kubedag", "--create-namespace", "--set", "persistence.storageClass=any"]
    helm("install", "kubedag", CHART, *options, "--kubeconfig", kubeconfig)
    wait_until(lambda: RESOURCES.keys() <= Kube(kubeconfig)._kinds.keys(), "the CRDs")
    return Kube(kubeconfig)


@pytest.fixture
def namespace(kube):
    return kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "test-"}})["metadata"][
        "name"
    ]


def test_it_is_the_oldest_that_the_chart_allows(kube):
    assert kube.request("GET", "/version").json()["gitVersion"].startswith(f"v{OLDEST}.")


def test_it_stores_the_crds_as_written_so_no_tool_sees_drift(kube):
    for file in ROOT.glob("crds/*.yaml"):
        written = yaml.safe_load(file.read_text())
        stored = kube.get(written["kind"], written["metadata"]["name"])
        assert stored["spec"] == written["spec"] | {"conversion": {"strategy": "None"}}
        assert "Prune=false" in stored["metadata"]["annotations"]["argocd.argoproj.io/sync-options"]


def test_it_knows_every_field_of_the_chart(kube):
    values = "replicas=2,database.url=postgresql://db/kubedag,crds.install=false"
    rendered = helm("template", "kubedag", CHART, "-n", "kubedag", "--kube-version", OLDEST, "--set", values).stdout
    for manifest in filter(None, yaml.safe_load_all(rendered)):
        manifest["metadata"]["name"] += "-2"
        assert kube.create(manifest, "kubedag", dryRun="All", fieldValidation="Strict")["kind"] == manifest["kind"]


def test_it_takes_the_example_dags(kube, kubeconfig, namespace):
    kubectl("apply", "--kubeconfig", kubeconfig, "-n", namespace, "--server-side", "-f", ROOT / "dags")
    assert len(kube.list("Dag", namespace)) >= len(list(ROOT.glob("dags/*.yaml")))
