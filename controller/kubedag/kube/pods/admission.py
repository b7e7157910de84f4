"""Gets a pod past a namespace's admission, by changing kubedag's own defaults where they are refused."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from kubedag.agent.layout import Use
from kubedag.engine.ports.runtime import Launch
from kubedag.kube.client import CORE, ApiError, Client, api_path
from kubedag.kube.config import Config
from kubedag.kube.pods import names
from kubedag.kube.pods.builder import Platform, container_named
from kubedag.kube.pods.policy import needs_of
from kubedag.kube.pods.security import Ids, keeps_image_user
from kubedag.kube.pods.spare_rules import can_be_shared, make_early
from kubedag.kube.pods.start_failures import Blocked, Patience, StartFailure
from kubedag.protocol.kinds import KINDS, OWN_IMAGE
from kubedag.resources.merge import merge
from kubedag.resources.values import IMAGE_USER, Json, ordinary_resources

_MAX_CREATES = 32
_NOT_LEADING = StartFailure("NotLeader", "The controller is renewing its lease", Patience.LONG)
_LIMIT_RANGE = re.compile("usage per Container|ratio per Container")
_QUOTA_WANTS_AMOUNTS = re.compile("failed quota: .* must specify")
_OPENSHIFT_REFUSES = "unable to validate against any security context constraint"
_LEVEL_REFUSES = "violates PodSecurity"
_ANYUID_REFUSES = "seccomp may not be set"
_AUTOPILOT_MARKS = {"autopilot.gke.io/resource-adjustment", "autopilot.gke.io/warden-version"}
_OWN_RESOURCES = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "500m", "memory": "512Mi"}}
_WITH_OUR_USER = {"metadata": {"annotations": {IMAGE_USER: "false"}}}


class Build(Protocol):
    def __call__(self, launch: Launch, *, platform: Platform) -> Json: ...


class Admission:
    def __init__(self, client: Client, config: Config, may_create: Callable[[], bool]) -> None:
        self._client = client
        self._config = config
        self._may_create = may_create
        self._creates = asyncio.Semaphore(_MAX_CREATES)
        self._ids: dict[str, Ids] = {}  # of the namespaces that have refused the usual ones
        self._is_autopilot: bool | None = None
        self._first_trial: asyncio.Event | None = None

    @property
    def is_busy(self) -> bool:
        return self._creates.locked()

    async def create(self, namespace: str, launch: Launch, use: Use, build: Build) -> str | None:
        """The pod's UID, or None for a pod that is not fit for that use. Raises ApiError, Blocked and Refused."""
        # Autopilot has the same API groups as any GKE. It shows only by what it does to a pod.
        if self._first_trial is None:
            self._first_trial = asyncio.Event()
            try:
                await self._fit(namespace, launch, use, build, is_trial=True)
            finally:
                self._first_trial.set()
        await self._first_trial.wait()
        if self._is_autopilot is None:  # Later trials take no turns, or one namespace's refusals would hold up all.
            await self._fit(namespace, launch, use, build, is_trial=True)
        return await self._fit(namespace, launch, use, build, is_trial=False)

    async def _fit(
        self, namespace: str, launch: Launch, use: Use, build: Build, is_trial: bool, has_seccomp: bool = True
    ) -> str | None:
        ids = self._ids.get(namespace, Ids())
        pod = build(launch, platform=Platform(ids, self._is_autopilot is not False, has_seccomp))
        if use is Use.EARLY and not make_early(pod, launch, self._config):
            return None
        if use is Use.SHARED and not can_be_shared(pod):
            return None
        await self._follow_account(pod)
        try:
            metadata = await self._post_within_limit_range(pod, is_trial)
        except ApiError as error:
            is_ours = KINDS[launch.job["kind"]].image == OWN_IMAGE
            is_openshift = _OPENSHIFT_REFUSES in str(error)
            if is_ours and not launch.resources and _QUOTA_WANTS_AMOUNTS.search(str(error)):
                launch = replace(launch, resources=_OWN_RESOURCES)
            elif is_openshift and await self._read_ids(namespace) != ids:
                pass  # The next try has the namespace's.
            elif is_openshift and has_seccomp and _ANYUID_REFUSES in str(error):
                has_seccomp = False
            elif (is_openshift or _LEVEL_REFUSES in str(error)) and keeps_image_user(pod["metadata"]):
                launch = replace(launch, pod_template=merge(launch.pod_template, _WITH_OUR_USER))
            else:
                raise
            return await self._fit(namespace, launch, use, build, is_trial, has_seccomp)
        added = metadata.get("annotations", {}).keys() - pod["metadata"]["annotations"].keys()
        self._is_autopilot = self._is_autopilot or bool(added & _AUTOPILOT_MARKS)
        return str(metadata["uid"])

    async def _read_ids(self, namespace: str) -> Ids:
        found = await self._client.get(api_path(CORE, "namespaces", name=namespace), patience=0)
        self._ids[namespace] = Ids.of_namespace(found)
        return self._ids[namespace]

    async def _post_within_limit_range(self, pod: Json, is_trial: bool) -> Json:
        try:
            return await self._post(pod, is_trial)
        except ApiError as error:
            main = container_named(pod["spec"], names.MAIN)
            added = [each for name in (names.SIDECAR, names.INPUTS) if (each := container_named(pod["spec"], name))]
            if not (added and main and _LIMIT_RANGE.search(str(error))):
                raise
            # What suits the LimitRange for the task suits it for our containers too, which need no GPU.
            for each in added:
                each["resources"] = ordinary_resources(main.get("resources") or {})
            return await self._post(pod, is_trial)

    async def _post(self, pod: Json, is_trial: bool) -> Json:
        path = api_path(CORE, "pods", pod["metadata"]["namespace"])
        params = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if is_trial else {})
        async with self._creates:
            if not self._may_create():
                raise Blocked(_NOT_LEADING)
            created = await self._client.create(path, pod, params=params, accept=names.METADATA_ONLY, patience=0)
        metadata: Json = created["metadata"]
        return metadata

    async def _follow_account(self, pod: Json) -> None:
        """Checks what it allows, and adds its pull secrets, which Kubernetes gives only to a pod that has none."""
        needs, own = needs_of(pod), pod["spec"].get("imagePullSecrets")
        if not (needs.uses or own):
            return
        path = api_path(CORE, "serviceaccounts", pod["metadata"]["namespace"], needs.account)
        account = await self._client.find(path, patience=0) or {"metadata": {}}
        needs.check(account["metadata"].get("annotations", {}))
        if isinstance(own, list):
            pod["spec"]["imagePullSecrets"] = own + [it for it in account.get("imagePullSecrets", ()) if it not in own]
