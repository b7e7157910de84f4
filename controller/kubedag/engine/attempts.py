"""The life of an attempt: a slot, a commit, the runtime's work, a commit, and then the clean-up."""

from __future__ import annotations

import asyncio
import itertools
import logging
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from sqlalchemy import Table

from kubedag.core.names import digest, slug
from kubedag.core.slots import Claim
from kubedag.core.states import RunState, TaskState
from kubedag.engine.logs import LogWriter
from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import Launch, Outcome, RunRef, Verdict
from kubedag.engine.state.records import Cancellable, TaskInstance, Waiter
from kubedag.engine.tasks import MAX_MESSAGE, failure_from
from kubedag.resources.values import format_duration
from kubedag.store import tables

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

logger = logging.getLogger(__name__)

TIMEOUT = "Timeout"
# After a restart, an attempt that ended in time gets this long to be seen before its timeout can strike.
RESTART_GRACE = 15
# Airflow enforces its own timeout, counted from when it has loaded. Ours is for a task that ignores it.
_AIRFLOW_GRACE = 60


@dataclass(eq=False, slots=True)
class LiveAttempt(Waiter):
    """The engine's side of runtime.Attempt."""

    table: ClassVar[Table] = tables.attempts
    renamed: ClassVar[dict[str, str]] = {"run": "task.run"}

    engine: Engine
    task: TaskInstance
    log: LogWriter

    number: int
    name: str
    try_number: int
    ready_at: float
    queued_at: float
    handle: str | None = None
    stop_reason: str | None = None
    verdict: str | None = None
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    rendered: str | None = None
    is_log_saved: bool = False
    started_at: float | None = None
    ended_at: float | None = None

    is_resumed: bool = False
    stop_requested: asyncio.Event = field(default_factory=asyncio.Event)
    pending: Cancellable | None = None
    prepared: Launch | None = None
    calls: int = 0  # to the task API, under way

    @property
    def run(self) -> RunRef:
        return self.task.parent.ref

    @property
    def task_id(self) -> str:
        return self.task.task_id

    @property
    def map_index(self) -> int:
        return self.task.map_index

    @property
    def has_started(self) -> bool:
        return self.started_at is not None

    @property
    def counts(self) -> bool:
        """False once its task has been cancelled, cleared or marked."""
        return self.stop_reason in (None, TIMEOUT)

    async def launch(self) -> Launch:
        if self.prepared is None:
            self.prepared, self.rendered = await self.engine.jobs.prepare(self.task, self.name)
        return self.prepared

    def created(self, handle: str) -> None:
        if self.handle != handle:
            self.handle = handle
            self.engine.services.journal.save(self)

    def started(self, at: float | None = None) -> None:
        if self.started_at is not None or self.verdict:
            return
        services, task = self.engine.services, self.task
        # A node's clock may differ from ours, and Kubernetes rounds its times down.
        self.started_at = services.now() if at is None or not self.is_resumed else min(at, services.now())
        services.journal.save(self)
        if self.counts:
            task.state, task.started_at = TaskState.RUNNING, task.started_at or self.started_at
            if task.message:
                self.engine.runs.show_wait(task, "")
            services.save_task(task)
            self.set_timeout()

    def waiting(self, why: str) -> None:
        if self.counts and why != self.task.message:
            self.engine.runs.show_wait(self.task, why)

    def stop(self, reason: str) -> None:
        if self.counts:
            self.stop_reason = reason
            journal = self.engine.services.journal
            journal.save(self)
            # Only once it is durable: after a crash, a task that exits 0 when stopped could pass for a success.
            journal.after_commit(self.stop_requested.set)
            journal.hurry()

    def set_timeout(self) -> None:
        if self.started_at is not None and (limit := self.task.spec.timeout):
            services = self.engine.services
            limit += _AIRFLOW_GRACE if self.task.kind == "airflow" else 0
            deadline = max(self.started_at + limit, services.now() + RESTART_GRACE if self.is_resumed else 0)
            self.wait_on(services.timers.at(deadline, partial(self.stop, TIMEOUT)))


class Attempts(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.live: dict[str, LiveAttempt] = {}
        self._sequence = itertools.count()
        self._is_dispatch_due = False

    def request(self, task: TaskInstance) -> None:
        if task.key in task.parent.executing:
            return  # the end of the old attempt brings the task back here
        task.claim = self._claim(task)
        self.engine.slots.request(task.claim)
        if task.claim.pool and (obstacle := self.engine.slots.lasting_obstacle(task.claim)):
            self.engine.runs.show_wait(task, obstacle)
        self.dispatch_soon()

    def withdraw(self, task: TaskInstance) -> None:
        if task.claim:
            self.engine.slots.withdraw(task.claim)
            task.claim = None
            self.dispatch_soon()

    def dispatch_soon(self) -> None:
        """Not at once, so that priority decides among the tasks that become ready together."""
        if not self._is_dispatch_due:
            self._is_dispatch_due = True
            asyncio.get_running_loop().call_soon(self._dispatch)

    def hold(self, attempt: LiveAttempt) -> None:
        run = attempt.task.parent
        self.live[attempt.name] = run.attempts[attempt.name] = attempt
        if attempt.verdict is None:
            run.executing[attempt.task.key] = attempt

    def resume(self, attempt: LiveAttempt) -> None:
        claim = None
        if attempt.verdict is None:
            claim = self._claim(attempt.task)
            self.engine.slots.take(claim)
            attempt.set_timeout()
            if attempt.stop_reason:
                attempt.stop_requested.set()
        self.services.spawn(self._live(attempt, claim))

    def name_of(self, task: TaskInstance) -> str:
        """Of the task's latest attempt. A restored database repeats run ids, but not with the same times."""
        run = task.parent
        unique = digest(self.services.store.id, run.id, run.created_at, task.key, size=12)
        return f"{slug(run.dag, 20)}-{slug(task.task_id, 20)}-{unique}-{task.attempt}"

    def _claim(self, task: TaskInstance) -> Claim[TaskInstance]:
        run, spec = task.parent, task.spec
        # Older runs go first, so that they end. An alert does not queue behind the work that it is about.
        order = (run.started_at or 0, run.id, next(self._sequence))
        priority = 2**31 if task.is_helper else spec.priority
        return Claim(task, run.namespace, run.dag, spec.pool, spec.pool_slots, priority, order)

    def _dispatch(self) -> None:
        self._is_dispatch_due = False
        while self.services.is_started and (claim := self.engine.slots.grant()):
            task, run, now = claim.holder, claim.holder.parent, self.now()
            self.engine.room.pod_granted(run)
            if task.message:
                self.engine.runs.show_wait(task, "")
            task.claim, task.state, task.attempt = None, TaskState.QUEUED, task.attempt + 1
            name = self.name_of(task)
            log = LogWriter(self.services, run.ref, name)
            attempt = LiveAttempt(self.engine, task, log, task.attempt, name, task.tries, task.ready_at or now, now)
            self.hold(attempt)
            self.journal.save(attempt)
            self.services.save_task(task)
            self.journal.hurry()
            self.services.spawn(self._live(attempt, claim))

    async def _live(self, attempt: LiveAttempt, claim: Claim[TaskInstance] | None) -> None:
        run = attempt.task.parent
        if claim:
            await self.journal.committed()
            try:
                outcome = await self.services.runtime.execute(attempt)
            except Exception as error:
                # We have lost sight of a pod that may still run.
                outcome = replace(failure_from(error), may_retry=attempt.handle is None)
            self.engine.slots.release(claim)
            self.dispatch_soon()
            self._record(attempt, outcome)
            del outcome  # its XComs may be large
            await self.journal.committed()
        try:
            await self._clean_up(attempt)
        except Exception:
            logger.exception("Cleaning up after an attempt failed", extra={"attempt": attempt.name})
        del self.live[attempt.name], run.attempts[attempt.name]
        self.engine.runs.close_if_done(run)

    def _record(self, attempt: LiveAttempt, outcome: Outcome) -> None:
        task, run = attempt.task, attempt.task.parent
        if outcome.verdict in (Verdict.SUCCESS, Verdict.SKIPPED, Verdict.NOT_YET) or outcome.exit_code is not None:
            attempt.started()
        if attempt.stop_reason:  # whatever it says of itself, it did not get to finish its work
            limit = format_duration(task.spec.timeout or 0)
            message = f"stopped after its timeout of {limit}" if attempt.counts else "stopped on request"
            outcome = replace(outcome, verdict=Verdict.FAILED, reason=attempt.stop_reason, message=message)
            # The runtime forbids a retry where the old attempt may still run. The task itself has no say any more.
            outcome = replace(outcome, may_retry=outcome.may_retry or outcome.ended_cleanly, ended_cleanly=False)
        attempt.verdict, attempt.reason, attempt.message = (
            outcome.verdict,
            outcome.reason,
            outcome.message[:MAX_MESSAGE],
        )
        attempt.exit_code, attempt.ended_at, attempt.prepared = outcome.exit_code, self.now(), None
        attempt.wait_on(None)
        self.journal.save(attempt)
        del run.executing[task.key]
        if attempt.counts:
            self.engine.tasks.conclude(task, outcome)
        elif run.state == RunState.RUNNING and (heir := run.instance(*task.key)):
            self.engine.tasks.advance(heir)

    async def _clean_up(self, attempt: LiveAttempt) -> None:
        try:
            await self.services.runtime.release(attempt)
        except Exception:
            logger.exception("Reading an attempt's log failed", extra={"attempt": attempt.name})
        await attempt.log.close()
        attempt.is_log_saved = True
        self.journal.save(attempt)
        await self.journal.committed(hurry=attempt.task.parent.state != RunState.RUNNING)
        await self.services.runtime.discard(attempt)
