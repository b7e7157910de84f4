"""Kubernetes events. They are a courtesy: past a rate they are dropped, since status and the store hold the facts."""

import asyncio
import logging
import time

from kubedag.kube.client import CORE, ApiError, Client, api_path
from kubedag.kube.operator.conditions import shorten, timestamp
from kubedag.kube.operator.queue import Budget
from kubedag.resources.values import API_VERSION, Json

log = logging.getLogger(__name__)


class Events:
    def __init__(self, client: Client, instance: str) -> None:
        self.dropped = 0
        self._client = client
        self._instance = instance
        # Apart, so that a flood of successes cannot crowd out a failure.
        self._budgets = {"Normal": Budget(rate=0.2, burst=15), "Warning": Budget(rate=0.5, burst=25)}
        self._queue: asyncio.Queue[Json] = asyncio.Queue(100)

    def record(self, kind: str, body: Json, reason: str, message: str, is_warning: bool = False) -> None:
        level = "Warning" if is_warning else "Normal"
        if self._queue.full() or not self._budgets[level].take():
            self.dropped += 1
            return
        subject = {field: body["metadata"][field] for field in ("namespace", "name", "uid")}
        now = timestamp(time.time())
        self._queue.put_nowait(
            {
                "metadata": {"name": f"{subject['name'][:200].rstrip('.-')}.{time.time_ns():x}"},
                "involvedObject": {"apiVersion": API_VERSION, "kind": kind, **subject},
                "type": level,
                "reason": reason,
                "message": shorten(message),
                "source": {"component": "kubedag"},
                "reportingComponent": "kubedag",
                "reportingInstance": self._instance,
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                path = api_path(CORE, "events", event["involvedObject"]["namespace"])
                await self._client.create(path, event, patience=10)
            except ApiError as error:
                self.dropped += 1
                log.debug("cannot record an event", extra={"error": str(error)})
