"""A stand-in for the kubelet, which finishes pods without running them, so that only control is measured."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from kubedag.agent import result
from kubedag.resources.values import Json

from .bed import Bed
from .shapes import Shape
from .sides import BARE_SIDECAR, endings

# No scheduler has this name, so no real kubelet sees these pods.
OFF_THE_NODES = {"schedulerName": "stand-in"}


class StandInKubelet:
    def __init__(self, bed: Bed, shape: Shape, delay: float = 0) -> None:
        # By pod, in order, when the watch first showed it so.
        self.created_at: dict[str, float] = {}
        self.finished_at: dict[str, float] = {}
        self._bed, self._shape, self._delay = bed, shape, delay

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
        statuses = [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": False,
                "restartCount": 0,
                "state": {"terminated": ending | {"message": self._message(pod, container["name"])}},
            }
            for container in pod["spec"]["containers"]
        ]
        status = {"phase": "Succeeded", "startTime": now, "containerStatuses": statuses}
        await self._bed.client.patch(f"{self._bed.pods.path}/{pod['metadata']['name']}/status", {"status": status})

    def _message(self, pod: Json, container: str) -> str:
        """What that container would have left as its termination message."""
        labels = pod["metadata"]["labels"]
        if container == BARE_SIDECAR:
            return ""
        if "task" in labels:
            return str(self._shape.results[labels["task"]])
        if container == "main":
            return ""
        value = b'"%d"' % self._shape.results[labels["kubedag.dev/task"]]
        return result.encode(result.Result(result.EXITED, xcoms={"return_value": value})).decode()
