"""DagSources on the real cluster. Each sync is a pod, so these tests ask for syncs and do not wait for intervals."""

import json
import uuid

import pytest

from kubedag.kube.pods.security import USER, Ids, secure
from tests.e2e.support.dags import Tenant, core, dag, dag_run, manifest, status
from tests.e2e.support.environment import BUSYBOX_IMAGE, CONTROLLER_NAMESPACE, HOST_IP, free_port
from tests.e2e.support.repository import Repository

AIRFLOW_FILE = """
import os

from airflow.sdk import DAG, Variable, task
from words import WORD

with DAG("from_git", tags=[Variable.get("region")]):

    @task
    def check():
        assert (WORD, os.environ["STAGE"]) == ("first", "test")

    check()
"""


@pytest.fixture
def tenant(kube, namespace):
    return Tenant(kube, namespace)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")


def sync_now(tenant):
    patch = {"metadata": {"annotations": {"kubedag.dev/sync": uuid.uuid4().hex}}}
    tenant.kube.patch("DagSource", "team", tenant.namespace, patch)


def names(tenant, kind, labels=None):
    return sorted(each["metadata"]["name"] for each in tenant.kube.list(kind, tenant.namespace, labels))


def test_a_commit_appears_as_a_dag_that_outlives_a_broken_file_and_a_failed_fetch(tenant, repository):
    commit = repository.commit(
        {
            "dags/flow.py": AIRFLOW_FILE,
            "dags/words.py": "WORD = 'first'",
            "dags/edited.json": dag("edited"),
            "dags/removed.json": dag("removed"),
            "dags/taken.json": dag("taken", description="the source's"),
        }
    )
    tenant.apply(dag("taken", description="mine"), core("ConfigMap", "kubedag-variables", data={"region": "eu"}))
    with repository.served(HOST_IP, free_port()) as url:
        env = [{"name": "STAGE", "value": "test"}]
        tenant.apply(manifest("DagSource", "team", git={"url": url, "path": "dags"}, interval="1h", env=env))
        found = tenant.until("DagSource", "team", revision=commit)
        assert (found["dags"], [each["file"] for each in found["errors"]]) == (3, ["taken.json"])
        assert tenant.get("Dag", "from-git")["spec"]["tags"] == ["eu"]
        tenant.annotate("edited", paused="true")

        changes = {
            "dags/words.py": "WORD = (",
            "dags/edited.json": dag("edited", description="new"),
            "dags/removed.json": None,
            "dags/taken.json": None,
        }
        commit = repository.commit(changes)
        sync_now(tenant)
        [error] = tenant.until("DagSource", "team", revision=commit)["errors"]
        assert error["file"] == "flow.py" and "SyntaxError" in error["message"]
    edited = tenant.get("Dag", "edited")
    assert (edited["spec"]["description"], edited["metadata"]["annotations"]["kubedag.dev/paused"]) == ("new", "true")
    assert edited["metadata"]["annotations"]["kubedag.dev/commit"] == commit
    assert tenant.get("Dag", "from-git")["metadata"]["annotations"]["kubedag.dev/commit"] == found["revision"]

    sync_now(tenant)
    tenant.apply(dag_run("last-good", "from-git"))
    tenant.kube.wait_for("DagSource", "team", tenant.namespace, lambda it: "SyncFailed" in json.dumps(status(it)))
    assert tenant.finished("last-good")["state"] == "success"
    assert names(tenant, "Dag") == ["edited", "from-git", "taken"]
    assert names(tenant, "DagRun") == ["last-good"]

    tenant.delete("DagSource", "team")
    left = lambda: names(tenant, "Dag") + names(tenant, "ConfigMap", "kubedag.dev/source")  # noqa: E731
    tenant.kube.wait_until(lambda: left() == ["taken"], "what the source owned to go")
    assert tenant.get("Dag", "taken")["spec"]["description"] == "mine"


def write_to_volume(tenant, word):
    script = 'mkdir -p /v/flows && cd /v/flows && printf %s "$0" >dag.json && printf %s "$1" >word'
    flow = dag("on-volume", {"id": "check", "bash": 'test "$(cat word)" = second'})
    container = {
        "name": "main",
        "image": BUSYBOX_IMAGE,
        "command": ["sh", "-c", script, json.dumps(flow).replace("$", "$$"), word],
        "volumeMounts": [{"name": "v", "mountPath": "/v"}],
    }
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "dags"}}]
    spec = {"containers": [container], "initContainers": [], "volumes": volumes, "restartPolicy": "Never"}
    secure({"annotations": {}}, spec, Ids(), (BUSYBOX_IMAGE,))
    spec["securityContext"]["fsGroup"] = USER
    tenant.apply(core("Pod", word, spec=spec))
    tenant.until("Pod", word, phase="Succeeded")


def test_a_volume_is_read_each_interval_and_its_old_code_is_dropped(tenant):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    tenant.apply(core("PersistentVolumeClaim", "dags", spec=claim))
    write_to_volume(tenant, "first")
    tenant.apply(manifest("DagSource", "team", volume={"claim": "dags", "path": "flows"}, interval="3s"))
    tenant.condition("DagSource", "team", "Ready")
    [old] = names(tenant, "ConfigMap", "kubedag.dev/source")

    write_to_volume(tenant, "second")
    tenant.kube.wait_until(lambda: not tenant.get("ConfigMap", old), "the old code to go")
    tenant.apply(dag_run("once", "on-volume"))
    assert tenant.finished("once")["state"] == "success"


@pytest.mark.slow
def test_a_new_source_takes_back_the_dags_that_its_namesake_left(tenant, repository):
    labelled = dag("kept")
    labelled["metadata"]["labels"] = {"team": "data"}
    repository.commit({"kept.json": labelled, "pool.json": manifest("Pool", "database", slots=1)})
    with repository.served(HOST_IP, free_port()) as url:
        source = manifest("DagSource", "team", git={"url": url}, interval="3s")
        tenant.apply(source)
        tenant.condition("DagSource", "team", "Ready")
        before = tenant.get("Dag", "kept")["metadata"]
        assert before["labels"]["team"] == "data" and names(tenant, "Pool") == ["database"]
        path = tenant.kube.path("DagSource", "team", tenant.namespace)
        tenant.kube.request("DELETE", path, {"propagationPolicy": "Orphan"})
        tenant.kube.wait_until(lambda: not tenant.get("DagSource", "team"), "the source to go")

        commit = repository.commit({"kept.json": dag("kept"), "pool.json": None})
        tenant.apply(source)
        tenant.until("DagSource", "team", revision=commit)
        after = tenant.get("Dag", "kept")["metadata"]
        assert after["uid"] == before["uid"] and after["ownerReferences"] and "team" not in after["labels"]
        assert names(tenant, "Pool") == []

        tenant.delete("Dag", "kept")
        tenant.kube.wait_until(lambda: tenant.get("Dag", "kept"), "the Dag to be put back")


def test_a_source_is_refused_in_the_controllers_namespace(kube):
    own, name = Tenant(kube, CONTROLLER_NAMESPACE), f"refused-{uuid.uuid4().hex[:6]}"
    own.apply(manifest("DagSource", name, volume={"claim": "absent"}))
    try:
        assert own.condition("DagSource", name, "Stalled")["reason"] == "ControllerNamespace"
    finally:
        own.delete("DagSource", name)
