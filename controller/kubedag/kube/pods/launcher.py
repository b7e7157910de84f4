"""Gets an attempt its one pod: by creating it, or by finding the one that an earlier try created."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from kubedag.agent.layout import Use
from kubedag.engine.ports.runtime import Attempt, Launch, Outcome, PodOwner, RunRef, Verdict
from kubedag.kube.client import CORE, ApiError, Client, api_path, backoff
from kubedag.kube.config import Config
from kubedag.kube.pods.admission import Admission
from kubedag.kube.pods.builder import build_pod
from kubedag.kube.pods.cleanup import remove_pod
from kubedag.kube.pods.queues import Queues
from kubedag.kube.pods.start_failures import Blocked, Patience, start_failure_in_refusal
from kubedag.kube.pods.view import PodView
from kubedag.kube.pods.workspaces import Workspaces
from kubedag.resources.values import Json

OwnerOf = Callable[[RunRef], Awaitable[Json | None]]

_STOPPED = Outcome(Verdict.FAILED, "Terminated", "The task was stopped before it had a pod")


class Launcher:
    def __init__(
        self, client: Client, config: Config, api: str, owner_of: OwnerOf, may_create: Callable[[], bool]
    ) -> None:
        self.queues = Queues()
        self.workspaces = Workspaces(client, config.storage_class)
        self._client = client
        self._config = config
        self._api = api
        self._owner_of = owner_of
        self._admission = Admission(client, config, may_create)

    @property
    def is_busy(self) -> bool:
        """Pods wait for their turn to be created."""
        return self._admission.is_busy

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
        build = partial(build_pod, attempt, config=self._config, api=self._api, owner=owner, claim=claim, use=use)
        return await self._admission.create(run.namespace, launch, use, build)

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
