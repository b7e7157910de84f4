"""Real Argo CD installs the chart and keeps a folder of Dags applied, set up as docs/gitops.md says."""

import shutil

import pytest

from .support.argocd import argocd_running, documented
from .support.dags import DATE, GATE, Tenant, dag, dag_run, daily, manifest, status
from .support.environment import CHART, IMAGE, free_port
from .support.repository import Repository
from .support.waiting import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]


class Argo(Tenant):
    def add(self, name, url, **source):
        application = documented("Application")
        application["metadata"] = {"name": name, "finalizers": ["resources-finalizer.argocd.argoproj.io"]}
        application["spec"]["source"] = {"repoURL": url, "targetRevision": "main", "path": name, **source}
        application["spec"]["destination"] = {"server": self.kube.server, "namespace": self.namespace}
        self.kube.create(application, self.namespace)

    def compared(self, name):
        """Its status, from a comparison with Git that began after this call."""
        key = "argocd.argoproj.io/refresh"
        self.kube.patch("Application", name, self.namespace, {"metadata": {"annotations": {key: "normal"}}})
        is_done = lambda it: key not in it["metadata"].get("annotations", {})  # noqa: E731
        return status(self.kube.wait_for("Application", name, self.namespace, is_done, timeout=400))

    def synced(self, name, commit, health):
        """Waits until the resources that `health` names have that health."""

        def holds(application):
            found = status(application)
            seen = {each["name"]: each.get("health", {}).get("status") for each in found.get("resources", ())}
            is_synced = {"status": "Synced", "revision": commit}.items() <= found.get("sync", {}).items()
            is_over = found.get("operationState", {}).get("phase") == "Succeeded"
            is_healthy = (
                health.items() <= seen.items() if health else found.get("health", {}).get("status") == "Healthy"
            )
            return is_synced and is_over and is_healthy

        return status(self.kube.wait_for("Application", name, self.namespace, holds, timeout=400))


@pytest.fixture
def argo(kube, tmp_path):
    with kube.fresh_namespace("solo-argocd") as namespace:
        try:
            with argocd_running(kube, namespace, tmp_path) as knowing:
                yield Argo(knowing, namespace)
        finally:
            for kind in ("ClusterRoleBinding", "ClusterRole"):
                for name in (each["metadata"]["name"] for each in kube.list(kind)):
                    if namespace in name:
                        kube.delete(kind, name)


def test_argo_cd_syncs_shows_health_sees_no_drift_and_prunes_only_its_own(argo, tmp_path):
    kube, namespace, git = argo.kube, argo.namespace, Repository(tmp_path / "git")
    shutil.copytree(CHART, git.path / "kubedag")
    resources = [
        daily("sales", {"id": "load", "bash": "true", "pool": "database"}, {"id": "checks", "uses": "checks"}),
        daily("retired"),
        dag("broken", {"id": "a", "empty": {}, "upstream": ["missing"]}),
        dag("held", GATE),
        dag("failing", {"id": "a", "bash": "false"}),
        dag_run("waits", "held"),
        dag_run("fails", "failing"),
        manifest("Pool", "database", slots=1),
        manifest("TaskGroup", "checks", tasks=[{"id": "a", "empty": {}}]),
        manifest("Backfill", "march", dag="sales", startDate=DATE, endDate=DATE),
    ]
    commit = git.commit({f"dags/{each['metadata']['name']}.json": each for each in resources})
    values = {
        "image": dict(zip(("repository", "tag"), IMAGE.rsplit(":", 1), strict=True)),
        "watchNamespaces": [namespace],
        "crds": {"install": False},  # they are the shared install's
        "rbac": {"userRoles": False},
        "resources": {"requests": {"cpu": "10m"}},
    }
    with git.served("127.0.0.1", free_port()) as url:
        argo.add("dags", url)
        argo.synced("dags", commit, {"sales": "Progressing"})  # no controller has seen it
        argo.add("kubedag", url, helm={"valuesObject": values})
        argo.synced("kubedag", commit, {})
        health = dict.fromkeys(["sales", "failing", "database", "checks", "march"], "Healthy")
        health |= {"broken": "Degraded", "fails": "Degraded", "waits": "Progressing"}
        [broken] = [each for each in argo.synced("dags", commit, health)["resources"] if each["name"] == "broken"]
        assert "missing" in broken["health"]["message"]

        argo.open_gate()
        argo.annotate("sales", paused="true")
        argo.synced("dags", commit, {"waits": "Healthy"})
        ours = [argo.made_run("sales"), argo.made_run("retired")]
        assert [argo.finished(name)["state"] for name in ours] == ["success", "success"]
        for name in ("kubedag", "dags"):
            found = argo.compared(name)
            assert found["sync"]["status"] == "Synced"
            assert found["operationState"]["operation"]["sync"].get("autoHealAttemptsCount", 0) == 0
            assert not {each["name"] for each in found["resources"]} & set(ours)

        commit = git.commit({"dags/retired.json": None})
        argo.compared("dags")
        results = argo.synced("dags", commit, {"sales": "Healthy"})["operationState"]["syncResult"]["resources"]
        assert [each["name"] for each in results if each["status"] == "Pruned"] == ["retired"]
        assert argo.get("Dag", "retired") is None and all(argo.get("DagRun", name) for name in ours)
        assert argo.get("Dag", "sales")["metadata"]["annotations"]["kubedag.dev/paused"] == "true"

        argo.delete("Application", "kubedag")
        wait_until(lambda: not argo.get("Application", "kubedag"), "the uninstall and its hook", timeout=400)
        assert not argo.get("Deployment", "kubedag") and kube.list("Dag", namespace)
        assert "deletionTimestamp" not in argo.get("PersistentVolumeClaim", "kubedag")["metadata"]
