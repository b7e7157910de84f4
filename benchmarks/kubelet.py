"""A stand-in for the kubelet, which finishes pods without running them, so that only control is measured."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from kubedag.resources.values import Json

from .sides import Side, endings

# No scheduler has this name, so no real kubelet sees these pods.
OFF_THE_NODES = {"schedulerName": "stand-in"}


class StandInKubelet:
    def __init__(self, side: Side, delay: float = 0) -> None:
        # By pod, in order, when the watch first showed it so.
        self.created_at: dict[str, float] = {}
        self.finished_at: dict[str, float] = {}
        self._bed, self._side, self._delay = side.bed, side, delay

    @contextlib.contextmanager
    def serving(self, expected_pods: int) -> Iterator[None]:
        self._bed.pods.listeners.append(self._seen)
        try:
            yield
        finally:
            self._bed.pods.listeners.remove(self._seen)
        if len(self.created_at) != expected_pods:
            raise RuntimeError(f"{len(self.created_at)} pods were made for {expected_pods} tasks")

    def _seen(self, pod: Json) -> None:
        name = pod["metadata"]["name"]
        if name not in self.created_at:
            self.created_at[name] = time.perf_counter()
            self._bed.spawn(self._finish(pod))
        elif endings(pod):
            self.finished_at.setdefault(name, time.perf_counter())

    async def _finish(self, pod: Json) -> None:
        await asyncio.sleep(self._delay)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        ending = {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}

        def ended(container: Json, message: str) -> Json:
            state = {"terminated": ending | {"message": message}}
            unchanging = {"imageID": "", "ready": False, "restartCount": 0}
            return {"name": container["name"], "image": container["image"], "state": state, **unchanging}

        status = {
            "phase": "Succeeded",
            "startTime": now,
            "initContainerStatuses": [ended(each, "") for each in pod["spec"].get("initContainers", [])],
            "containerStatuses": [ended(each, self._side.message(pod, each)) for each in pod["spec"]["containers"]],
        }
        await self._bed.client.patch(f"{self._bed.pods.path}/{pod['metadata']['name']}/status", {"status": status})
