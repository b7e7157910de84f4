"""The engine's Runtime for Kubernetes. A task costs three writes: its pod's creation, deletion and release."""

import asyncio
import hmac
import logging
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kubedag.core.rates import RateLimit
from kubedag.engine.ports.runtime import Attempt, Outcome, RunRef, Verdict
from kubedag.kube.client import ApiError, Client
from kubedag.kube.config import Config
from kubedag.kube.pods.cleanup import remove_pod
from kubedag.kube.pods.cleanup_throttle import LOG_PATIENCE, PATIENCE, CleanupThrottle
from kubedag.kube.pods.configmaps import ConfigMaps
from kubedag.kube.pods.identity import pod_uid_of
from kubedag.kube.pods.launcher import Launcher, OwnerOf
from kubedag.kube.pods.monitor import PodMonitor
from kubedag.kube.pods.tracker import Tracked, Tracker
from kubedag.kube.pods.view import PodView
from kubedag.resources.dag import Code, Workspace

log = logging.getLogger(__name__)

_STRAY_CHECK = 60  # seconds


@dataclass(slots=True)
class _Open:
    """An attempt that has not been discarded."""

    monitor: PodMonitor | None = None
    token: bytes = b""
    has_succeeded: bool = False
    is_launched: asyncio.Event = field(default_factory=asyncio.Event)


class PodRuntime:
    def __init__(
        self,
        client: Client,
        config: Config,
        task_api: tuple[str, int],
        owner_of: OwnerOf,
        may_create: Callable[[], bool],
    ) -> None:
        """`owner_of` gives a run's ownerReference, or None once its DagRun has gone. `may_create` checks the lease."""
        host, port = task_api
        self._client = client
        self._config = config
        self._may_create = may_create
        self._launcher = Launcher(client, config, f"{host}:{port}", owner_of, may_create)
        self._tracker = Tracker(client, config, self._remove_if_stray, self._launcher.queues.freed)
        self._config_maps = ConfigMaps(client, min(15, config.image_pull_timeout))
        self._open: dict[str, _Open] = {}
        self._reviews = RateLimit(per_second=1, burst=10)  # by attempt: a wrong token costs a call to the API server
        self._throttle = CleanupThrottle()
        self._has_swept = False
        self._tasks: set[asyncio.Task[None]] = set()
        # Each kind of work has its own bound, so that none of them holds up a launch.
        self._results = asyncio.Semaphore(4)
        self._log_reads = asyncio.Semaphore(8)
        self._removals = asyncio.Semaphore(8)

    async def start(self) -> None:
        for watch in self._tracker.watches:
            self._spawn(watch.run())
        for watch in self._tracker.watches:
            await watch.listed.wait()

    async def close(self) -> None:
        """Pods go on, for the next leader to adopt."""
        for entry in self._open.values():
            if entry.monitor:
                entry.monitor.log.cancel()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def execute(self, attempt: Attempt) -> Outcome:
        entry = self._open.setdefault(attempt.name, _Open())
        wake = asyncio.Event()
        alarm = asyncio.create_task(_pass_on_stop(attempt, entry, wake))
        self._throttle.join(attempt)
        try:
            try:
                uid = attempt.handle or await self._launcher.launch(attempt, wake)
            finally:
                entry.is_launched.set()
            if isinstance(uid, Outcome):
                return uid
            if attempt.handle is None:
                attempt.created(uid)
            entry.monitor = self._start_monitor(attempt, uid)
            outcome = await entry.monitor.run()
            entry.has_succeeded = outcome.verdict is Verdict.SUCCESS
            return outcome
        finally:
            alarm.cancel()
            self._throttle.leave(attempt)

    async def release(self, attempt: Attempt) -> None:
        if monitor := await self._monitor_of(attempt):
            await monitor.catch_up()
            if self._open[attempt.name].has_succeeded:  # a failure's log is wanted at once, also by its alerts
                await self._throttle_cleanup(attempt, monitor, LOG_PATIENCE)
            pod = None if monitor.tracked.is_gone else monitor.tracked.pod
            await monitor.log.finish(self._log_reads, is_readable=pod is not None and PodView(pod).may_have_a_log)

    async def discard(self, attempt: Attempt) -> None:
        try:
            if monitor := await self._monitor_of(attempt):
                monitor.log.cancel()
                await self._throttle_cleanup(attempt, monitor, PATIENCE)
                await self._remove(monitor.tracked)
        finally:
            self._open.pop(attempt.name, None)

    async def sweep(self, keep: Collection[str]) -> None:
        for name in keep:
            self._open.setdefault(name, _Open())
        self._has_swept = True
        self._spawn(self._keep_sweeping())

    async def close_run(self, run: RunRef, workspace: Workspace | None, succeeded: bool) -> None:
        if workspace:
            await self._launcher.workspaces.close(run, workspace, succeeded)

    async def has_workspace(self, run: RunRef) -> bool:
        return await self._launcher.workspaces.exists(run)

    async def drop_workspace(self, run: RunRef) -> bool:
        return await self._launcher.workspaces.drop(run)

    async def read_code(self, run: RunRef, code: Code | None) -> bytes | str | None:
        if code and code.config_map:
            return await self._config_maps.read_code(run.namespace, code.config_map)
        return code.path if code else None

    async def read_variable(self, namespace: str, key: str) -> str | None:
        return await self._config_maps.read_variable(namespace, key)

    async def authenticate(self, attempt: Attempt, token: str) -> bool:
        entry = self._open.get(attempt.name)
        if entry is None:
            return False
        given = token.encode(errors="replace")
        if entry.token and hmac.compare_digest(entry.token, given):
            return True
        if not self._reviews.admits(attempt.name, time.monotonic()):
            raise ConnectionRefusedError("too many tokens")  # The task API hangs up, and a real task calls again.
        uid = await pod_uid_of(self._client, attempt, token)
        if uid and attempt.handle is None:  # The pod can be quicker than our learning of its UID.
            with suppress(TimeoutError):
                await asyncio.wait_for(entry.is_launched.wait(), 60)
        if uid is None or uid != attempt.handle:
            return False
        entry.token = given
        return True

    def take_result(self, attempt: Attempt, line: str) -> None:
        if (entry := self._open.get(attempt.name)) and entry.monitor:
            entry.monitor.take_result(line)

    def _start_monitor(self, attempt: Attempt, uid: str) -> PodMonitor:
        tracked = self._tracker.track(uid)
        return PodMonitor(self._client, self._config, self._launcher.queues, self._results, attempt, tracked)

    async def _throttle_cleanup(self, attempt: Attempt, monitor: PodMonitor, patience: float) -> None:
        pod = monitor.tracked.pod
        if pod and PodView(pod).is_idle:  # whatever still runs in a pod is stopped at once
            await self._throttle.wait_out(patience, partial(self._launcher.queues.has_waiting, attempt.run.namespace))

    async def _monitor_of(self, attempt: Attempt) -> PodMonitor | None:
        """After a restart, an attempt that had ended is released without being executed."""
        entry = self._open.setdefault(attempt.name, _Open())
        if entry.monitor is None and attempt.handle:
            entry.monitor = self._start_monitor(attempt, attempt.handle)
        if (monitor := entry.monitor) and not (monitor.tracked.is_watched or monitor.tracked.is_gone):
            await monitor.tracked.refresh(self._client, monitor.path)
        return monitor

    async def _keep_sweeping(self) -> None:
        """Also comes back to pods whose removal was refused."""
        while True:
            for tracked in list(self._tracker.pods.values()):
                self._remove_if_stray(tracked)
            await asyncio.sleep(_STRAY_CHECK)

    def _remove_if_stray(self, tracked: Tracked) -> None:
        if (
            not self._has_swept
            or tracked.is_removed
            or not tracked.pod
            or tracked.pod["metadata"]["name"] in self._open
        ):
            return
        # To a deposed leader, every pod of its successor looks like a stray.
        if self._may_create():
            tracked.is_removed = True
            self._spawn(self._remove(tracked))

    async def _remove(self, tracked: Tracked) -> None:
        tracked.is_removed = True
        try:
            if tracked.pod and not tracked.is_gone:
                async with self._removals:
                    await remove_pod(self._client, tracked.pod)
        except ApiError as error:
            log.warning("cannot remove a pod: uid=%s error=%s", tracked.uid, error)
            asyncio.get_running_loop().call_later(_STRAY_CHECK, setattr, tracked, "is_removed", False)
        self._tracker.let_go(tracked)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _pass_on_stop(attempt: Attempt, entry: _Open, wake: asyncio.Event) -> None:
    await attempt.stop_requested.wait()
    wake.set()
    if entry.monitor:
        entry.monitor.tracked.changed.set()
