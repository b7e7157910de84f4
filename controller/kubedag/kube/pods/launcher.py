"""Gets an attempt its one pod: by creating it, or by finding the one that an earlier try created."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from kubedag.agent.layout import Use
from kubedag.engine.ports.runtime import Attempt, Launch, Outcome, PodOwner, RunRef, Verdict
from kubedag.kube.client import CORE, ApiError, Client, api_path, backoff
from kubedag.kube.config import Config
from kubedag.kube.pods import names
from kubedag.kube.pods.builder import build_pod, container_named
from kubedag.kube.pods.cleanup import remove_pod
from kubedag.kube.pods.policy import needs_of
from kubedag.kube.pods.queues import Queues
from kubedag.kube.pods.spare_rules import can_be_shared, make_early
from kubedag.kube.pods.start_failures import Blocked, Patience, StartFailure, start_failure_in_refusal
from kubedag.kube.pods.view import PodView
from kubedag.kube.pods.workspaces import Workspaces
from kubedag.protocol.kinds import KINDS, OWN_IMAGE
from kubedag.resources.values import Json, ordinary_resources

OwnerOf = Callable[[RunRef], Awaitable[Json | None]]

_MAX_CREATES = 32
_STOPPED = Outcome(Verdict.FAILED, "Terminated", "The task was stopped before it had a pod")
_NOT_LEADING = StartFailure("NotLeader", "The controller is renewing its lease", Patience.LONG)
_LIMIT_RANGE = re.compile("usage per Container|ratio per Container")
_QUOTA_WANTS_AMOUNTS = re.compile("failed quota: .* must specify")
_OWN_RESOURCES = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "500m", "memory": "512Mi"}}


class Launcher:
    def __init__(
        self, client: Client, config: Config, api: str, owner_of: OwnerOf, may_create: Callable[[], bool]
    ) -> None:
        self.queues = Queues()
        self.workspaces = Workspaces(client)
        self._client = client
        self._config = config
        self._api = api
        self._owner_of = owner_of
        self._may_create = may_create
        self._creates = asyncio.Semaphore(_MAX_CREATES)

    @property
    def is_busy(self) -> bool:
        """Pods wait for their turn to be created."""
        return self._creates.locked()

    async def launch(self, attempt: Attempt, wake: asyncio.Event) -> str | Outcome:
        """The pod's UID, or why there will be none. `wake` is set when a stop is requested. Raises Refused."""
        if attempt.is_resumed and (found := await self._adopt(attempt)):
            return found
        if attempt.stop_requested.is_set():
            return _STOPPED
        try:
            return await self._keep_trying(attempt, wake)
        finally:
            self.queues.leave(attempt.run.namespace, wake)

    async def _keep_trying(self, attempt: Attempt, wake: asyncio.Event) -> str | Outcome:
        namespace = attempt.run.namespace
        may_exist = attempt.is_resumed  # A deposed leader's create may still be on its way.
        since: dict[Patience, float] = {}
        pauses = backoff(0.25, 20)
        while True:
            try:
                uid = await self.create(attempt, await attempt.launch(), Use.LATE)
                assert uid
                if Patience.QUEUE in since:
                    self.queues.moved(namespace)
                return uid
            except Blocked as blocked:
                start_failure = blocked.start_failure
                pause = next(pauses)
            except ApiError as error:
                if error.reason == "AlreadyExists" and not (
                    may_exist or await self._was_unused(await self._find(attempt))
                ):
                    return _name_taken(attempt)
                may_exist |= error.is_transient and error.status != 429
                start_failure = start_failure_in_refusal(error)
                pause = max(next(pauses), error.retry_after)
            # A create whose answer was lost may have worked, and quota is refused even for a pod that exists.
            if may_exist:
                attempt.waiting(start_failure.message)
                if found := await self._adopt(attempt):
                    return found
            began = since.setdefault(start_failure.patience, time.monotonic())
            if start_failure.patience is Patience.QUEUE:
                began = max(began, self.queues.moved_at(namespace))
                self.queues.join(namespace, wake)
            left = began + start_failure.patience.seconds(self._config) - time.monotonic()
            if left <= 0:
                return start_failure.outcome(self._config)
            attempt.waiting(start_failure.message)
            with suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), min(pause, left))
                wake.clear()
                pauses = backoff(0.25, 20)  # The quota's count lags a little behind a pod's deletion.
            if attempt.stop_requested.is_set():
                return (may_exist and await self._adopt(attempt)) or _STOPPED

    async def create(self, attempt: PodOwner, launch: Launch, use: Use) -> str | None:
        """One try. None for a pod that is not fit for that use. Raises ApiError, Blocked and Refused."""
        run = attempt.run
        try:
            owner = await self._owner_of(run)
        except ApiError as error:
            raise Blocked(start_failure_in_refusal(error, "DagRun")) from error
        claim = await self.workspaces.claim(run, launch.workspace, owner) if launch.workspace else None
        pod = build_pod(attempt, launch, self._config, self._api, owner, claim, use)
        if use is Use.EARLY and not make_early(pod, launch, self._config):
            return None
        if use is Use.SHARED and not can_be_shared(pod):
            return None
        await self._follow_account(pod)
        try:
            return await self._post_within_limit_range(pod)
        except ApiError as error:
            is_ours = KINDS[launch.job["kind"]].image == OWN_IMAGE
            if is_ours and not launch.resources and _QUOTA_WANTS_AMOUNTS.search(str(error)):
                return await self.create(attempt, replace(launch, resources=_OWN_RESOURCES), use)
            raise

    async def _post_within_limit_range(self, pod: Json) -> str:
        try:
            return await self._post(pod)
        except ApiError as error:
            main = container_named(pod["spec"], names.MAIN)
            added = [each for name in (names.SIDECAR, names.INPUTS) if (each := container_named(pod["spec"], name))]
            if not (added and main and _LIMIT_RANGE.search(str(error))):
                raise
            # What suits the LimitRange for the task suits it for our containers too, which need no GPU.
            for each in added:
                each["resources"] = ordinary_resources(main.get("resources") or {})
            return await self._post(pod)

    async def _post(self, pod: Json) -> str:
        path = api_path(CORE, "pods", pod["metadata"]["namespace"])
        async with self._creates:
            if not self._may_create():
                raise Blocked(_NOT_LEADING)
            options = {"params": {"fieldValidation": "Strict"}, "accept": names.METADATA_ONLY, "patience": 0}
            return str((await self._client.create(path, pod, **options))["metadata"]["uid"])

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

    async def _find(self, attempt: Attempt) -> Json | None:
        return await self._client.find(api_path(CORE, "pods", attempt.run.namespace, attempt.name))

    async def _was_unused(self, pod: Json | None) -> bool:
        """Clears away an early pod of an attempt that has none yet, and so has given it no job."""
        if pod and PodView(pod).waits_for_job:
            await remove_pod(self._client, pod, grace=0)
        return pod is None or PodView(pod).waits_for_job

    async def _adopt(self, attempt: Attempt) -> str | Outcome | None:
        pod = await self._find(attempt)
        if pod is None or await self._was_unused(pod):
            return None
        owner = await self._owner_of(attempt.run)
        owners = pod["metadata"].get("ownerReferences", [])
        names_the_run = any((each["kind"], each["name"]) == ("DagRun", attempt.run.name) for each in owners)
        if any(each["uid"] == owner["uid"] for each in owners) if owner else (names_the_run or not owners):
            return str(pod["metadata"]["uid"])
        if names_the_run:  # It may be ours and have run, so this is no free repeat.
            return Outcome(Verdict.FAILED, "PodLost", f"The pod {attempt.name} belongs to an earlier DagRun")
        return _name_taken(attempt)


def _name_taken(attempt: Attempt) -> Outcome:
    return Outcome(Verdict.NOT_STARTED, "NameTaken", f"A pod that is not this attempt's has the name {attempt.name}")
