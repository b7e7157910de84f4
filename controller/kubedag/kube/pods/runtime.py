"""The engine's Runtime for Kubernetes. A pod costs three writes: its creation, deletion and release."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from kubedag.agent.layout import Use
from kubedag.engine.ports.runtime import (
    Attempt,
    Channel,
    Expected,
    Launch,
    Outcome,
    Refused,
    RunRef,
    Surroundings,
    Verdict,
)
from kubedag.kube.client import Client
from kubedag.kube.config import Config
from kubedag.kube.pods.builder import with_grace
from kubedag.kube.pods.cleanup_throttle import LOG_PATIENCE, PATIENCE, CleanupThrottle
from kubedag.kube.pods.configmaps import ConfigMaps
from kubedag.kube.pods.launcher import Launcher, OwnerOf
from kubedag.kube.pods.monitor import PodMonitor
from kubedag.kube.pods.references import config_maps_of, gets_secrets
from kubedag.kube.pods.spare_rules import split
from kubedag.kube.pods.spares import Spares
from kubedag.kube.pods.view import PodView
from kubedag.kube.pods.worker import Worker
from kubedag.kube.pods.workers import Workers
from kubedag.resources.dag import Code, Workspace
from kubedag.resources.values import Json


@dataclass(slots=True)
class _Open:
    """An attempt that has not been discarded."""

    worker: Worker | None = None
    monitor: PodMonitor | None = None
    has_succeeded: bool = False


class PodRuntime:
    prepares = True
    timeout_grace = 60.0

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
        self._launcher = Launcher(client, config, f"{host}:{port}", owner_of, may_create)
        self._workers = Workers(client, config, may_create, self._launcher.queues.freed)
        self._throttle = CleanupThrottle()
        self._spares = Spares(config, self._launcher, self._workers, self._throttle)
        self._launcher.queues.lacks_room = self._spares.make_room
        self._config_maps = ConfigMaps(client, min(15, config.image_pull_timeout))
        self._open: dict[str, _Open] = {}
        # Each kind of work has its own bound, so that none of them holds up a launch.
        self._results = asyncio.Semaphore(4)
        self._log_reads = asyncio.Semaphore(8)

    async def start(self) -> None:
        for watch in self._workers.tracker.watches:
            self._workers.spawn(watch.run())
        for watch in self._workers.tracker.watches:
            await watch.listed.wait()

    async def close(self) -> None:
        """Pods go on, for the next leader to adopt."""
        for entry in self._open.values():
            if entry.monitor:
                entry.monitor.log.cancel()
        self._spares.close()
        await self._workers.close()

    def expect(self, expected: Expected, launch: Launch) -> None:
        self._spares.expect(expected, launch)

    def forget(self, name: str) -> None:
        self._spares.forget(name)

    async def execute(self, attempt: Attempt) -> Outcome:
        entry, wake = self._open.setdefault(attempt.name, _Open()), asyncio.Event()
        alarm = asyncio.create_task(_pass_on_stop(attempt, entry, wake))
        self._throttle.join(attempt)
        try:
            monitor = await self._acquire(attempt, entry, wake)
            if isinstance(monitor, Outcome):
                return monitor
            outcome = await monitor.run()
            entry.has_succeeded = outcome.verdict is Verdict.SUCCESS
            await attempt.log.flush()  # what the pod has sent is committed with the outcome, and then acknowledged
            return outcome
        finally:
            alarm.cancel()
            self._throttle.leave(attempt)
            self._spares.forget(attempt.name)
            if entry.worker:
                self._spares.give_back(
                    entry.worker, can_go_on=bool(entry.monitor and entry.monitor.has_left_pod_usable)
                )

    async def release(self, attempt: Attempt) -> None:
        entry = self._open.setdefault(attempt.name, _Open())
        if entry.worker:
            entry.worker.let_go(attempt.name)
        monitor = await self._monitor_of(attempt, entry)
        if monitor is None or monitor.log.sent.is_complete:
            return
        if not attempt.pod:
            await monitor.catch_up()
        if entry.has_succeeded:  # a failure's log is wanted at once, also by its alerts
            await self._throttle_cleanup(attempt, monitor, LOG_PATIENCE)
        pod = None if monitor.tracked.is_gone else monitor.tracked.pod
        is_readable = pod is not None and PodView(pod).may_have_a_log
        await monitor.log.finish(self._log_reads, is_readable, attempt.has_started)

    async def discard(self, attempt: Attempt) -> None:
        entry = self._open.setdefault(attempt.name, _Open())
        try:
            if (monitor := await self._monitor_of(attempt, entry)) and not attempt.pod:
                monitor.log.cancel()
                await monitor.catch_up()
                await self._throttle_cleanup(attempt, monitor, PATIENCE)
        finally:
            del self._open[attempt.name]
        if entry.worker and (removal := self._workers.let_go(entry.worker, attempt.name)):
            await removal

    async def sweep(self, keep: Mapping[str, str]) -> None:
        for attempt, pod in keep.items():
            self._open[attempt] = _Open(self._workers.add(pod, attempt))
        self._workers.begin_sweeping()

    async def close_run(self, run: RunRef, workspace: Workspace | None, succeeded: bool) -> None:
        self._spares.close_run(run)
        self._workers.tracker.stranded.close_run(run)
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

    async def surroundings(self, run: RunRef, launch: Launch) -> Surroundings:
        defaults = self._config.pod_defaults
        facts: Json = {} if launch.image else {"the default image": self._config.task_image or self._config.image}
        facts |= {"the install's podDefaults": defaults} if defaults else {}
        maps = await self._config_maps.digests(run.namespace, config_maps_of(launch, defaults))
        return Surroundings(
            facts | maps, has_unseen_secrets=gets_secrets(launch, defaults), read_at_start="".join(maps.values())
        )

    async def read_variable(self, namespace: str, key: str) -> str | None:
        return await self._config_maps.read_variable(namespace, key)

    async def authenticate(self, attempt: Attempt, token: str) -> bool:
        entry = self._open.get(attempt.name)
        if not (entry and entry.worker):
            return False
        if attempt.pod:
            return entry.worker.has_attempt_token(token)
        return await self._workers.has_token(entry.worker, token)

    async def channel_of(self, pod: str, token: str) -> Channel | None:
        if (worker := self._workers.find(pod)) is None:
            return None
        self._workers.note_call(worker)
        if worker.monitor:
            worker.monitor.log.is_being_called = True
        return worker.serve if await self._workers.has_token(worker, token) and worker.holders else None

    async def _acquire(self, attempt: Attempt, entry: _Open, wake: asyncio.Event) -> PodMonitor | Outcome:
        if not attempt.is_resumed and (worker := await self._spares.take(attempt, wake)):
            assert worker.tracked
            entry.worker = self._workers.add(worker.name, attempt.name)
            attempt.created(worker.tracked.uid, worker.name if worker.use is Use.SHARED else None)
            monitor = self._attach(attempt, entry)
            await self._give_job(attempt, worker)
            return monitor
        worker = entry.worker = entry.worker or self._workers.add(attempt.name, attempt.name)
        worker.run, uid = attempt.run, None
        try:
            found = attempt.handle or await self._launcher.launch(attempt, wake)
            if isinstance(found, Outcome):
                return found
            uid = found
        finally:
            self._workers.settle(worker, uid)
        attempt.created(uid, attempt.pod)
        worker.on_ready = lambda: self._workers.spawn(self._give_job(attempt, worker))
        return self._attach(attempt, entry)

    def _attach(self, attempt: Attempt, entry: _Open) -> PodMonitor:
        assert entry.worker
        monitor = entry.monitor = entry.worker.monitor = self._start_monitor(attempt)
        monitor.may_call = not self._workers.is_cut_off(attempt.run)
        monitor.log.is_being_called = entry.worker.has_called
        return monitor

    async def _give_job(self, attempt: Attempt, worker: Worker) -> None:
        """Only once the attempt is committed with this pod, so that no other pod can get it."""
        await attempt.committed()
        if not (worker.monitor and worker.monitor.attempt is attempt):
            return
        try:
            launch = await attempt.launch()
        except Refused as refusal:
            order: Json = {"reason": refusal.reason, "message": str(refusal)}
        else:
            order = {"job": with_grace(launch, self._config).job | {"env": split(launch, self._config).env}}
        if worker.monitor and worker.monitor.attempt is attempt and not attempt.stop_requested.is_set():
            worker.hand_over(order, has_own_token=attempt.pod is not None)

    def _start_monitor(self, attempt: Attempt) -> PodMonitor:
        assert attempt.handle
        tracked = self._workers.tracker.track(attempt.handle)
        monitor = PodMonitor(self._client, self._config, self._launcher.queues, self._results, attempt, tracked)
        monitor.is_to_be_replaced = partial(self._workers.tracker.stranded.take_replacement, attempt)
        return monitor

    async def _throttle_cleanup(self, attempt: Attempt, monitor: PodMonitor, patience: float) -> None:
        pod = monitor.tracked.pod
        if pod and PodView(pod).is_idle:  # whatever still runs in a pod is stopped at once
            await self._throttle.wait_out(patience, partial(self._launcher.queues.has_waiting, attempt.run.namespace))

    async def _monitor_of(self, attempt: Attempt, entry: _Open) -> PodMonitor | None:
        """After a restart, an attempt that had ended is released without being executed."""
        if entry.monitor is None and attempt.handle:
            entry.monitor = self._start_monitor(attempt)
            entry.worker = entry.worker or self._workers.add(attempt.pod or attempt.name, attempt.name)
            entry.worker.tracked = entry.monitor.tracked
        if (monitor := entry.monitor) and not (monitor.tracked.is_watched or monitor.tracked.is_gone):
            await monitor.tracked.refresh(self._client, monitor.path)
        return monitor


async def _pass_on_stop(attempt: Attempt, entry: _Open, wake: asyncio.Event) -> None:
    await attempt.stop_requested.wait()
    wake.set()
    if entry.monitor:
        entry.monitor.tracked.changed.set()
