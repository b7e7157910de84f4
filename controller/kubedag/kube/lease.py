"""Chooses the leader with a compare-and-swap on a Lease.

No two clocks are compared. A standby takes over when it has seen the same record for DURATION. The leader counts from
before it sent its last renewal, and stops acting well before that.
"""

import asyncio
import contextlib
import logging
import math
import time
from datetime import UTC, datetime

from kubedag.kube.client import JSON_PATCH, ApiError, Client, api_path
from kubedag.resources.values import Json

log = logging.getLogger(__name__)

_API = "coordination.k8s.io/v1"


class LeaseLost(Exception):
    """Another replica leads now."""


def _now() -> float:
    """Linux's monotonic clock stands still while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Lease:
    def __init__(self, client: Client, namespace: str, name: str, identity: str, duration: int = 15) -> None:
        self._client = client
        self._collection = api_path(_API, "leases", namespace)
        self._path = api_path(_API, "leases", namespace, name)
        self._name = name
        self._identity = identity
        self._duration = duration
        self._once = {"patience": 0, "timeout": duration / 3}
        self._record: Json | None = None
        self._valid_until = 0.0
        self._read_at = -math.inf
        self._renewed = asyncio.Event()

    def is_followed(self) -> bool:
        """Whether a standby has seen it lately, and so could take over."""
        return _now() - self._read_at < self._duration

    def is_held(self) -> bool:
        return _now() < self._valid_until

    async def held(self) -> None:
        while not self.is_held():
            self._renewed.clear()
            await self._renewed.wait()

    async def acquire(self, is_alone: bool = False) -> None:
        """`is_alone`: the caller has proof that the last holder has ended, so there is nothing to wait out."""
        seen, seen_at = None, _now()
        while True:
            try:
                record = await self._client.find(self._path, **self._once)
                spec = record.get("spec", {}) if record else {}
                if spec != seen:
                    seen, seen_at = spec, _now()
                has_expired = _now() - seen_at > spec.get("leaseDurationSeconds", self._duration)
                # Our own name means an earlier container of this pod, or a write whose answer was lost.
                if is_alone or has_expired or spec.get("holderIdentity", "") in ("", self._identity):
                    await self._claim(record)
                    return
                self._read_at = _now()
            except ApiError as error:
                if error.status != 409:
                    log.warning("cannot reach the lease", extra={"error": str(error)})
            await asyncio.sleep(self._duration / 30)

    async def keep(self) -> None:
        """Renews for ever. An outage only suspends `is_held`: exiting would add a crash loop's back-off to it."""
        pause = self._duration / 4
        record = self._record
        while True:
            await asyncio.sleep(pause)
            try:
                record = record or await self._client.find(self._path, **self._once)
                holder = record["spec"].get("holderIdentity") if record else self._identity
                if holder != self._identity:
                    self._valid_until, self._record = 0, None
                    raise LeaseLost(f"the lease has passed to {holder or 'another replica'}")
                await self._claim(record)
                record, pause = self._record, self._duration / 4
            except ApiError as error:
                log.warning("cannot renew the lease", extra={"error": str(error)})
                record, pause = None, self._duration / 30

    async def release(self) -> None:
        """Lets a standby take over at once. If this fails, it takes over when the lease expires."""
        self._valid_until = 0
        if self._record:
            mine = {"op": "test", "path": "/spec/holderIdentity", "value": self._identity}
            free = {"op": "remove", "path": "/spec/holderIdentity"}
            with contextlib.suppress(ApiError):
                await self._client.patch(self._path, [mine, free], JSON_PATCH, **self._once)

    async def _claim(self, record: Json | None) -> None:
        sent_at, stamp = _now(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = dict(record.get("spec", {})) if record else {}
        if spec.get("holderIdentity") != self._identity:
            spec |= {"acquireTime": stamp, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self._identity, "leaseDurationSeconds": self._duration, "renewTime": stamp}
        if record:
            self._record = await self._client.replace(self._path, record | {"spec": spec}, **self._once)
        else:
            body = {"apiVersion": _API, "kind": "Lease", "metadata": {"name": self._name}, "spec": spec}
            self._record = await self._client.create(self._collection, body, **self._once)
        self._valid_until = sent_at + self._duration * 2 / 3
        self._renewed.set()
