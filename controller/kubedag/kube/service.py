"""The install's Service: where tasks find the controller, and the label that points it at the leader alone."""

import asyncio
import contextlib
import logging

from kubedag.kube.client import CORE, ApiError, Client, api_path
from kubedag.kube.config import Config
from kubedag.kube.lease import Lease

log = logging.getLogger(__name__)

LEADER_LABEL = "kubedag.dev/leader"
_CHECK_EVERY = 30


class Service:
    def __init__(self, client: Client, config: Config, host: str, selector: dict[str, str]) -> None:
        self.host = host
        self._client = client
        self._config = config
        self._selector = ",".join(f"{name}={value}" for name, value in (selector | {LEADER_LABEL: "true"}).items())

    @classmethod
    async def find(cls, client: Client, config: Config) -> "Service":
        """Tasks get its IP, so that they need no DNS."""
        spec = (await client.get(api_path(CORE, "services", config.namespace, config.service)))["spec"]
        return cls(client, config, spec["clusterIP"], spec.get("selector", {}))

    async def follow(self, lease: Lease) -> None:
        """Repeats, since a deposed leader's last patch may land late, and anyone may edit a label."""
        while True:
            await lease.held()
            try:
                pods = api_path(CORE, "pods", self._config.namespace)
                listed = await self._client.items(pods, {"labelSelector": self._selector}, patience=0)
                labelled = {pod["metadata"]["name"] for pod in listed}
                for pod in labelled ^ {self._config.pod_name}:
                    await self._label(pod, "true" if pod == self._config.pod_name else None)
            except ApiError as error:
                log.warning("cannot point the Service at the leader", extra={"error": str(error)})
                await asyncio.sleep(1)
            else:
                await asyncio.sleep(_CHECK_EVERY)

    async def step_down(self) -> None:
        """A pod keeps its labels when its container restarts. If this fails, the leader takes the label off."""
        with contextlib.suppress(ApiError):
            await self._label(self._config.pod_name, None)

    async def _label(self, pod: str, value: str | None) -> None:
        path = api_path(CORE, "pods", self._config.namespace, pod)
        try:
            await self._client.patch(path, {"metadata": {"labels": {LEADER_LABEL: value}}}, patience=0, timeout=3)
        except ApiError as error:
            if error.status != 404:
                raise
