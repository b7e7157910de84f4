"""Pods and claims get past models of OpenShift, Autopilot and a cluster with no default StorageClass."""

import asyncio
from unittest.mock import AsyncMock

import pytest

from kubedag.agent.layout import Use
from kubedag.kube.client import ApiError
from kubedag.kube.config import Config
from kubedag.kube.pods.launcher import Launcher
from kubedag.kube.pods.start_failures import Blocked
from kubedag.kube.pods.workspaces import Workspaces
from kubedag.resources.dag import Workspace

from .attempts import bash, container

FIRST_ID = 1000680000
PROTECTION = "cluster-autoscaler.kubernetes.io/safe-to-evict"
RESIZED = "autopilot.gke.io/resource-adjustment"


class Cluster:
    """`admit` raises a refusal, or returns the annotations that it adds."""

    def __init__(self, admit):
        self.admit, self.pods = admit, []
        self.launcher = Launcher(self, Config(image="own"), "api:1", AsyncMock(return_value=None), lambda: True)

    async def get(self, path, **options):
        return {"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": f"{FIRST_ID}/10000"}}}

    async def create(self, path, pod, params, **options):
        added = await self.admit(pod) or {}
        if "dryRun" not in params:
            self.pods.append(pod)
        return {"metadata": {"uid": "admitted", "annotations": pod["metadata"]["annotations"] | added}}

    async def start(self, attempt):
        await self.launcher.create(attempt, attempt.what, Use.LATE)
        return self.pods[-1]

    def pod_of(self, attempt):
        return asyncio.run(self.start(attempt))


def users_of(pod):
    spec = pod["spec"]
    contexts = (spec["securityContext"] | it["securityContext"] for it in spec["containers"] + spec["initContainers"])
    return {each.get("runAsUser") for each in contexts}


def openshift(has_anyuid):
    """restricted-v2 takes only the namespace's users. anyuid takes any user, but no seccomp profile."""

    async def admit(pod):
        if users_of(pod) <= {None, FIRST_ID} or (has_anyuid and "seccompProfile" not in pod["spec"]["securityContext"]):
            return
        anyuid = "seccomp may not be set" if has_anyuid else "not usable by user or serviceaccount"
        raise ApiError(
            403, "Forbidden", f"unable to validate against any security context constraint: [Forbidden: {anyuid}]"
        )

    return Cluster(admit)


def as_root():
    return container(image="mine", pod_template={"spec": {"securityContext": {"runAsUser": 0}}})


def with_outputs(template):
    attempt = container(image="mine", pod_template=template)
    attempt.what.job["outputs"] = {"report": "/tmp/report"}
    return attempt


def test_openshift_lets_a_task_be_root_where_an_administrator_has_granted_anyuid():
    cluster = openshift(has_anyuid=True)
    assert users_of(cluster.pod_of(as_root())) == {0}
    assert cluster.pod_of(bash())["spec"]["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}


def test_openshifts_refusal_of_root_is_passed_on():
    with pytest.raises(ApiError, match="not usable"):
        openshift(has_anyuid=False).pod_of(as_root())


def test_on_openshift_a_task_with_outputs_does_without_its_images_user():
    attempt = with_outputs({"metadata": {"annotations": {"kubedag.dev/image-user": "true"}}})
    assert users_of(openshift(has_anyuid=False).pod_of(attempt)) == {FIRST_ID}


def test_a_null_does_not_make_the_sidecar_root():
    attempt = with_outputs({"spec": {"securityContext": {"runAsNonRoot": None}}})
    assert users_of(Cluster(AsyncMock(return_value=None)).pod_of(attempt)) == {65532}


def test_autopilot_shows_on_a_pod_that_it_does_not_resize():
    cluster = Cluster(AsyncMock(return_value={"autopilot.gke.io/warden-version": "2.9.37"}))
    assert PROTECTION not in cluster.pod_of(bash())["metadata"]["annotations"]


def test_an_annotation_copied_from_autopilot_does_not_take_other_tasks_protection():
    cluster = Cluster(AsyncMock(return_value=None))
    cluster.pod_of(bash(pod_template={"metadata": {"annotations": {RESIZED: "{}"}}}))
    assert cluster.pod_of(bash())["metadata"]["annotations"][PROTECTION] == "false"


def test_a_namespace_whose_webhook_hangs_does_not_hold_up_the_others():
    calls = []

    async def admit(pod):
        if pod["metadata"]["namespace"] == "stuck":
            calls.append(pod)
            await (asyncio.sleep(0) if len(calls) == 1 else asyncio.Event().wait())
            raise ApiError(500, "InternalError", "failed calling webhook")

    async def scenario():
        cluster = Cluster(admit)
        stuck = asyncio.gather(*(cluster.start(bash(namespace="stuck")) for _ in range(3)), return_exceptions=True)
        pod = await asyncio.wait_for(asyncio.create_task(cluster.start(bash())), 5)
        stuck.cancel()
        await asyncio.wait([stuck])
        stuck.exception()
        return pod

    assert asyncio.run(scenario())["metadata"]["namespace"] == "team"


class Claims:
    claim = None

    async def find(self, path, **options):
        return self.claim

    async def create(self, path, claim, **options):
        spec = {field: value for field, value in claim["spec"].items() if value is not None}
        self.claim = {"metadata": claim["metadata"] | {"uid": "made"}, "spec": spec}
        return self.claim

    async def delete(self, path, uid, **options):
        self.claim = None


def test_a_run_that_failed_for_want_of_a_class_gets_the_one_that_is_named_later():
    claims, run = Claims(), bash().run
    with pytest.raises(Blocked, match="no default StorageClass"):
        asyncio.run(Workspaces(claims, "").claim(run, Workspace(), None))
    workspaces = Workspaces(claims, "gp3")
    with pytest.raises(Blocked, match="has not gone yet"):
        asyncio.run(workspaces.claim(run, Workspace(), None))
    asyncio.run(workspaces.claim(run, Workspace(), None))
    assert claims.claim["spec"]["storageClassName"] == "gp3"
