"""Follows one pod from its creation to its attempt's outcome."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from kubedag.engine.ports.outcomes import outcome_of
from kubedag.engine.ports.runtime import Attempt, Outcome, ReadResult, Verdict
from kubedag.kube.client import CORE, ApiError, Client, api_path
from kubedag.kube.config import Config
from kubedag.kube.pods import judge
from kubedag.kube.pods.logs import LogCopy, follow_sidecar_log, is_log_gone, read_sidecar_log
from kubedag.kube.pods.queues import Queues
from kubedag.kube.pods.start_failures import (
    Patience,
    StartFailure,
    pull_failure_in_events,
    start_failure_in_events,
    start_failure_in_status,
)
from kubedag.kube.pods.tracker import Tracked
from kubedag.kube.pods.view import PodView
from kubedag.protocol.result import MAX_SENT_BYTES, Result, decode
from kubedag.resources.values import Json

# In seconds.
_POLL = 5  # for a pod that the watch does not show
_ASK_WHY_AFTER = 20
_SIDECAR_PATIENCE = 60
_STATUS_PATIENCE = 60
_BYSTANDER_GRACE = 5
_KUBELET_CLEANS_UP = 3
_SIDECAR_CALLS_WITHIN = 10  # then its log is followed on the node, where rotation and eviction destroy what is unread

_LOST = Outcome(Verdict.FAILED, "PodLost", "The pod vanished before its result could be collected")
_REPLACED = Outcome(Verdict.NOT_STARTED, "Unschedulable", "The workspace was in use on another node, and is free now")


class PodMonitor:
    def __init__(
        self, client: Client, config: Config, queues: Queues, results: asyncio.Semaphore, attempt: Attempt, pod: Tracked
    ) -> None:
        self.path = api_path(CORE, "pods", attempt.run.namespace, attempt.pod or attempt.name)
        self.tracked = pod
        self.attempt = attempt
        self.may_call = True  # its sidecar is expected on the task API
        self.has_left_pod_usable = False
        self.is_running = False  # by its sidecar's word
        self.is_to_be_replaced: Callable[[PodView], bool] = lambda pod: False
        self.log = LogCopy(client, f"{self.path}/log", attempt.log, self._events, is_on_the_node=not attempt.pod)
        self._client = client
        self._config = config
        self._queues = queues
        self._results = results
        self._since: dict[Hashable, float] = {}
        self._wake_at = math.inf
        self._has_started = attempt.has_started
        self._start_failure: StartFailure | None = None
        self._slowness: StartFailure | None = None
        self._ask_why_after = _ASK_WHY_AFTER
        self._given_up: Outcome | None = None
        self._has_deleted = self._was_replaced = False
        self._was_stopped_while_running = False
        self._was_left_alone = False
        self._sidecar_log: asyncio.Task[None] | None = None
        self._followed: IO[bytes] | None = None
        self._read_sent: ReadResult | None = None
        self._was_sent = self._can_go_on = False

    async def run(self) -> Outcome:
        tracked = self.tracked
        needs_live_read = tracked.pod is None and self.attempt.is_resumed
        try:
            while True:
                if needs_live_read:
                    await tracked.refresh(self._client, self.path)
                tracked.changed.clear()
                self._wake_at = math.inf if tracked.is_watched else time.monotonic() + _POLL
                if self._read_sent and (outcome := await self._judge_sent()):
                    return outcome
                if tracked.pod and (outcome := await self._step(PodView(tracked.pod))):
                    return outcome
                if tracked.is_gone:
                    return self._given_up or _LOST
                # A deadline is acted on only after a live read, since the watch may be behind.
                needs_live_read = not await self._sleep() or not tracked.is_watched
        finally:
            self._queues.note_unscheduled(self.attempt.name, False)
            self.log.task_ended()
            if self._sidecar_log and self._followed:
                self._sidecar_log.cancel()
                self._followed.close()

    def note_running(self) -> None:
        self.is_running = True
        self.log.expect_sending()
        self._note_start(None)
        self.attempt.started()  # even if the pod's status said so first: only now can the engine let its job go

    def take_result(self, read: ReadResult, can_go_on: bool) -> None:
        """The sidecar sends only a result that the pod's status could add nothing to."""
        self._read_sent, self._was_sent, self._can_go_on = read, True, can_go_on
        self.tracked.changed.set()

    async def catch_up(self) -> None:
        """Waits for the pod's status to show what its sidecar has told us, or an earlier leader."""
        tracked = self.tracked
        with suppress(TimeoutError):
            async with asyncio.timeout(_STATUS_PATIENCE):
                while tracked.pod and not tracked.is_gone and self._lags(PodView(tracked.pod)):
                    tracked.changed.clear()
                    self._wake_at = math.inf if tracked.is_watched else time.monotonic() + _POLL
                    if not await self._sleep() or not tracked.is_watched:
                        await tracked.refresh(self._client, self.path)

    def _lags(self, pod: PodView) -> bool:
        return not pod.is_deleting and (not pod.is_over or (self._was_sent and "running" in pod.sidecar))

    async def _sleep(self) -> bool:
        """Whether there is news."""
        if self._wake_at == math.inf:
            return await self.tracked.changed.wait()
        try:
            async with asyncio.timeout(self._wake_at - time.monotonic()):
                return await self.tracked.changed.wait()
        except TimeoutError:
            return False

    def _is_overdue(self, wait: Hashable, seconds: float, not_before: float = 0) -> bool:
        """The first call for a wait starts its clock."""
        now = time.monotonic()
        deadline = max(self._since.setdefault(wait, now), not_before) + seconds
        if deadline > now:
            self._wake_at = min(self._wake_at, deadline)
        return deadline <= now

    async def _step(self, pod: PodView) -> Outcome | None:
        if pod.has_started:
            self._note_start(pod)
        elif pod.node and not self._expects_call(pod):
            self.log.follow_early(self._queues.early_reads)
        if pod.ending:
            outcome = await self._conclude(pod)
            return outcome and self._unless_given_up(outcome)
        if pod.is_over and self._was_replaced and not pod.node:
            return _REPLACED
        if pod.is_over:
            was_blocked = self._start_failure is not None and self._start_failure.patience is Patience.SHORT
            return self._given_up or judge.judge_unfinished(pod, was_blocked=was_blocked, had_started=self._has_started)
        if self.tracked.is_gone:
            return None
        if pod.is_deleting or self._has_deleted:
            return self._await_end(pod)
        if self.attempt.stop_requested.is_set():
            await self._delete(pod)
        elif self.is_to_be_replaced(pod):
            await self._replace(pod)
        else:
            await self._mind_start_failures(pod)
        return None

    async def _judge_sent(self) -> Outcome | None:
        read, self._read_sent = self._read_sent, None
        result = await self.attempt.read_result(read) if read else None
        if result is None:
            return None
        self.has_left_pod_usable = self._can_go_on and not self._has_deleted
        return self._unless_given_up(outcome_of(self.attempt.kind, result.exit_code or 0, result, needs_result=True))

    def _unless_given_up(self, outcome: Outcome) -> Outcome:
        return outcome if outcome.verdict is Verdict.SUCCESS else self._given_up or outcome

    def _note_start(self, pod: PodView | None) -> None:
        if not self._has_started:
            self._has_started, self._queues.last_start = True, time.monotonic()
            self.attempt.started()
            if Patience.QUEUE in self._since:
                self._queues.moved(self.attempt.run.namespace)
        if pod:
            self.log.node.started_at, self.log.node.ended_at = pod.started_at, pod.ended_at
            if self._expects_call(pod):
                self.log.follow_unless_sent(_SIDECAR_CALLS_WITHIN)
            elif not pod.ending:
                self.log.follow()

    def _expects_call(self, pod: PodView) -> bool:
        return self.may_call and pod.has_sidecar and not pod.traits.runs_image_as_is

    async def _mind_start_failures(self, pod: PodView) -> None:
        start_failure = start_failure_in_status(pod)
        if start_failure is None and not (pod.has_started or self.is_running or pod.is_fetching_inputs):
            start_failure = await self._ask_why_slow(pod)
        elif start_failure and start_failure.may_be_stale:
            start_failure = await self._ask_about_pull(pod, start_failure)
        if start_failure != self._start_failure:
            self._start_failure = start_failure
            self._queues.note_unscheduled(self.attempt.name, bool(start_failure and start_failure.lacks_common_room))
            self.attempt.waiting(start_failure.message if start_failure else "")
        if start_failure is None:
            if pod.has_started:
                self._since.clear()
            return
        moved_at = self._queues.moved_at(self.attempt.run.namespace) if start_failure.patience is Patience.QUEUE else 0
        if self._is_overdue(start_failure.patience, start_failure.patience.seconds(self._config), moved_at):
            # The start_failure could clear at any moment, so the attempt is over only when its pod is.
            self._given_up = start_failure.outcome(self._config)
            await self._delete(pod)

    async def _ask_about_pull(self, pod: PodView, reported: StartFailure) -> StartFailure:
        """Only once it would end the attempt, since a new node fails many pulls at once."""
        if not self._is_overdue(reported.patience, reported.patience.seconds(self._config)):
            return reported
        self._wake_at = min(self._wake_at, time.monotonic() + _ASK_WHY_AFTER)
        return pull_failure_in_events(pod, reported, await self._events())

    async def _ask_why_slow(self, pod: PodView) -> StartFailure | None:
        # While other pods keep starting, the node is probably just busy, and asking would add to its work.
        busy_until = min(self._queues.last_start, self._since.get("slow", math.inf) + _ASK_WHY_AFTER)
        if self._is_overdue("slow", min(self._ask_why_after, self._config.start_timeout), busy_until):
            self._slowness = start_failure_in_events(pod, await self._events())
            self._ask_why_after = min(self._ask_why_after * 2, 120)
            del self._since["slow"]
            self._is_overdue("slow", self._ask_why_after)
        is_past_volumes = pod.condition_is("PodReadyToStartContainers", "True")
        if self._slowness and self._slowness.patience is Patience.SHORT and is_past_volumes:
            self._slowness = start_failure_in_events(pod, [])
        return self._slowness

    async def _delete(self, pod: PodView, grace: int | None = None) -> None:
        if pod.has_started:
            await self.log.follow_before_deletion()
        try:
            await self._client.delete(self.path, self.tracked.uid, grace)
            self._has_deleted = True
        except ApiError as error:  # as from an admission webhook
            self.attempt.waiting(f"The pod cannot be deleted: {error}")
            if self._is_overdue("deletion", self._config.start_timeout):
                raise
        self._wake_at = min(self._wake_at, time.monotonic() + _POLL)

    async def _replace(self, pod: PodView) -> None:
        """Only as it was seen. The scheduler may have given it a node since, and deleting it then fails the task."""
        with suppress(ApiError):  # it goes on waiting for the scheduler
            version = pod.metadata["resourceVersion"]
            if await self._client.delete(self.path, self.tracked.uid, version=version):
                self._has_deleted = self._was_replaced = True
        self._wake_at = min(self._wake_at, time.monotonic() + _POLL)

    def _await_end(self, pod: PodView) -> Outcome | None:
        self._was_stopped_while_running = True
        if pod.has_started:
            self.log.follow()
            self._follow_sidecar(pod)
        grace = pod.metadata.get("deletionGracePeriodSeconds", 30)
        if not self._is_overdue("stopping", grace + _POLL * 2):
            return None
        self.attempt.waiting(f"The node {pod.node} has not confirmed that the pod has stopped")
        if not self._is_overdue("stopping", grace + self._config.start_timeout):
            return None
        message = f"The node {pod.node} never confirmed that the pod stopped. It may still run, so there is no retry"
        return Outcome(Verdict.FAILED, "NodeLost", message, may_retry=False)

    def _follow_sidecar(self, pod: PodView) -> None:
        """Deletion destroys the log that holds a large result as soon as it has been written."""
        if self._sidecar_log is None and "running" in pod.sidecar:
            file = self._followed = SpooledTemporaryFile(MAX_SENT_BYTES)  # noqa: SIM115 - `run` closes it
            self._sidecar_log = asyncio.create_task(follow_sidecar_log(self._client, f"{self.path}/log", file))

    async def _conclude(self, pod: PodView) -> Outcome | None:
        assert pod.ending
        is_container = pod.traits.runs_image_as_is
        can_change = not (pod.is_final or self.tracked.is_gone)
        self._was_left_alone |= not pod.is_deleting
        result = None if is_container else decode(pod.ending.get("message"))
        if result is None and pod.has_sidecar:
            if "terminated" not in pod.sidecar and can_change and not self._given_up and await self._await_sidecar(pod):
                return None
            result = await self._read_result(pod)
        # When the kubelet itself stops a pod, the sandbox's end can show a moment before the reason does.
        is_unexplained = is_container and can_change and pod.condition_is("PodReadyToStartContainers", "False")
        if is_unexplained and not self._is_overdue("phase", _POLL):
            return None
        cause = await self._cause_for_container(pod) if is_container else judge.cause_in_status(pod)
        outcome = judge.judge_ended(pod, result, cause)
        if outcome.reason in ("Terminated", "Killed") and cause is None:
            outcome = judge.judge_ended(pod, result, judge.cause_in_events(await self._events()))
        return outcome

    async def _await_sidecar(self, pod: PodView) -> bool:
        """Whether it is worth waiting for."""
        if pod.saves_outputs and pod.ending and not (pod.is_deleting or self._has_deleted):
            self.attempt.exited(pod.ending.get("exitCode", 0))
            if self.attempt.stop_requested.is_set():
                await self._delete(pod)
            if "running" in pod.sidecar:  # it gives up by itself if its upload keeps failing
                return True
        if pod.has_native_sidecar and pod.has_bystanders and not self._has_deleted:
            self._follow_sidecar(pod)
            await self._delete(pod, _BYSTANDER_GRACE)
        elif pod.is_deleting:
            self.log.follow()
            self._follow_sidecar(pod)
        return not self._is_overdue("sidecar", _SIDECAR_PATIENCE)

    async def _read_result(self, pod: PodView) -> Result | None:
        if result := decode(pod.sidecar.get("terminated", {}).get("message")):
            return result
        if self._sidecar_log and "terminated" in pod.sidecar:
            await asyncio.wait([self._sidecar_log], timeout=_SIDECAR_PATIENCE)
            if self._sidecar_log.done() and (result := await self.attempt.read_result(self._read_followed)):
                return result
        return await self.attempt.read_result(self._read_sidecar_log)

    async def _read_followed(self, limit: int) -> bytes:
        assert self._sidecar_log and self._followed
        self._sidecar_log.result()
        self._followed.seek(0)
        return self._followed.read(limit)

    async def _read_sidecar_log(self, limit: int) -> bytes:
        async with self._results:
            # The log is asked for by name, which only the finalizer keeps from passing to another pod.
            log = await read_sidecar_log(self._client, f"{self.path}/log", limit)
            await self.tracked.refresh(self._client, self.path)
            return b"" if self.tracked.is_gone else log

    async def _cause_for_container(self, pod: PodView) -> judge.Cause | None:
        """With no wrapper to record a SIGTERM, a deletion counts only if it came while the task ran."""
        cause = judge.cause_in_status(pod)
        if self._was_stopped_while_running or (cause and not judge.may_have_come_after_the_end(pod)):
            return cause or judge.DELETED
        if cause and not self._was_left_alone:
            return cause if await self._trace_of_a_stop(pod) else None
        # A task that ends by itself does so before its sandbox.
        if not pod.has_own_limits or pod.condition_is("PodReadyToStartContainers", "True"):
            return None
        if trace := await self._trace_of_a_stop(pod):
            return trace
        await asyncio.sleep(_KUBELET_CLEANS_UP)
        return await self._trace_of_a_stop(pod)

    async def _trace_of_a_stop(self, pod: PodView) -> judge.Cause | None:
        """Events come late from a busy node, and expire. But a pod that the kubelet stops also loses its log."""
        events = await self._events()
        if recorded := judge.cause_in_events(events):
            return recorded
        is_gone = await is_log_gone(self._client, f"{self.path}/log")
        if is_gone is None:
            return None if judge.ended_by_itself(pod, events) else judge.UNTOLD
        return judge.EVICTED if is_gone else None

    async def _events(self) -> list[Json]:
        path = api_path(CORE, "events", self.attempt.run.namespace)
        try:
            return await self._client.items(path, {"fieldSelector": f"involvedObject.uid={self.tracked.uid}"})
        except ApiError:
            return []
