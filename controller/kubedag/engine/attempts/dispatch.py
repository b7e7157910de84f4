"""The life of an attempt: a slot, a commit, the runtime's work, a commit, and then the clean-up."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any

from kubedag.core.slots import Claim, Share, Slots
from kubedag.core.states import RunState
from kubedag.engine.attempts.cache.results import Cache
from kubedag.engine.attempts.errors import failure_from
from kubedag.engine.attempts.jobs import Jobs, timeout_of
from kubedag.engine.attempts.live import LiveAttempt
from kubedag.engine.attempts.logs import LogStore, LogWriter
from kubedag.engine.attempts.lookahead import Lookahead
from kubedag.engine.attempts.names import attempt_name
from kubedag.engine.ports.runtime import TIMEOUT, Outcome, Runtime, Verdict
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import Load
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import MAX_MESSAGE, TaskTransitions
from kubedag.resources.values import format_duration
from kubedag.store.journal import Journal
from kubedag.store.store import Store


@dataclass(eq=False, repr=False)
class Dispatcher:
    store: Store
    journal: Journal
    runtime: Runtime
    slots: Slots[TaskInstance]
    load: Load
    transitions: TaskTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    jobs: Jobs
    logs: LogStore
    lookahead: Lookahead
    cache: Cache
    live: dict[str, LiveAttempt] = field(default_factory=dict)
    _sequence: "itertools.count[int]" = field(default_factory=itertools.count)

    def request(self, task: TaskInstance) -> None:
        """Asks for a slot. It is granted once all else has been looked at, so that priority decides."""
        task.claim = self._claim(task)
        self.slots.request(task.claim)
        if task.claim.pool and (obstacle := self.slots.lasting_obstacle(task.claim)):
            self.transitions.show_wait(task, obstacle)
        self.dirty.slots()

    def halt(self, task: TaskInstance, reason: str) -> None:
        """The task gives up its place in the line, and the outcome of its running attempt will no longer count."""
        if task.claim:
            self.slots.withdraw(task.claim)
            task.claim = None
            self.dirty.slots()
        if attempt := task.parent.executing.get(task.key):
            self.live[attempt.name].stop(reason)
        self.lookahead.notice(task.parent)

    def begin(self, claim: Claim[TaskInstance]) -> None:
        """Makes the attempt of a task that has been granted its slots."""
        task, now = claim.holder, self.timers.now()
        task.claim = None
        if task.parent.is_held_by_pause and not task.is_helper:  # since it asked
            self.slots.release(claim)
            self.dirty.task(task)
            return
        self.load.pod_granted(task.parent)
        self.transitions.queue(task)
        fields = {"number": task.attempt, "name": self.name_of(task), "try_number": task.tries}
        attempt = self.make(task, fields | {"ready_at": task.ready_at or now, "queued_at": now})
        attempt.watch = task.watch
        self.hold(attempt)
        self.journal.save(attempt)
        self.journal.hurry()
        self.background.spawn(self._live(attempt, claim), task.parent)
        self.lookahead.began(task)

    def make(self, task: TaskInstance, fields: dict[str, Any], log_end: tuple[int, str] = (0, "")) -> LiveAttempt:
        log = LogWriter(self.logs, task.parent, fields["name"], *log_end)
        return LiveAttempt(
            task,
            **fields,
            journal=self.journal,
            timers=self.timers,
            transitions=self.transitions,
            jobs=self.jobs,
            log=log,
            timeout_grace=self.runtime.timeout_grace,
        )

    def hold(self, attempt: LiveAttempt) -> None:
        run = attempt.task.parent
        self.live[attempt.name] = run.attempts[attempt.name] = attempt
        if attempt.verdict is None:
            run.executing[attempt.task.key] = attempt

    def resume_all(self) -> None:
        for attempt in self.live.values():
            claim = None
            if attempt.verdict is None:
                claim = self._claim(attempt.task)
                self.slots.take(claim)
                attempt.set_timeout()
                if attempt.stop_reason:
                    self.journal.after_commit(attempt.stop_requested.set)
            self.background.spawn(self._live(attempt, claim), attempt.task.parent)

    def name_of(self, task: TaskInstance) -> str:
        """Of the task's latest attempt."""
        return attempt_name(self.store.id, task, task.attempt)

    def _claim(self, task: TaskInstance) -> Claim[TaskInstance]:
        run, spec = task.parent, task.spec
        # Older runs go first, so that they end. An alert does not queue behind the work that it is about.
        order = (run.started_at or 0, run.id, next(self._sequence))
        priority = 2**31 if task.is_helper else spec.priority
        share = Share(run.id, task.shared_pods) if task.shared_pods else None
        # The tasks that make a run late may be those that fill its Dag's maxActiveTasks.
        is_for_lateness = task.is_late_hook or run.state == RunState.QUEUED  # then it brings a hook's code or packages
        dag = f"{run.dag}:onLate" if is_for_lateness else run.dag
        return Claim(task, run.namespace, dag, spec.pool, spec.pool_slots, priority, order, share)

    async def _live(self, attempt: LiveAttempt, claim: Claim[TaskInstance] | None) -> None:
        run = attempt.task.parent
        if claim:
            await self.journal.committed()
            try:
                outcome = await self.runtime.execute(attempt)
            except Exception as error:
                # We have lost sight of a pod that may still run.
                outcome = replace(failure_from(error), may_retry=attempt.handle is None)
            if attempt.watch and outcome.verdict == Verdict.SUCCESS and not attempt.stop_reason:
                attempt.wait_on(None)  # it has ended in time
                await self.cache.draft(attempt.task, attempt.watch, outcome)
            self.slots.release(claim)
            self.dirty.slots()
            self._record(attempt, outcome)
            del outcome  # its XComs may be large
            await self.journal.committed()
            attempt.release_result()
        try:
            await self.runtime.release(attempt)
        except Exception as error:
            self.dirty.error(run, error)
        await attempt.log.finish()
        attempt.is_log_saved = True
        if attempt.log_closed:
            attempt.log_closed.set()
        self.journal.save(attempt)
        await self.journal.committed(hurry=run.state != RunState.RUNNING)
        try:
            await self.runtime.discard(attempt)
        except Exception as error:
            self.dirty.error(run, error)
        del self.live[attempt.name], run.attempts[attempt.name]
        if not run.attempts:
            self.dirty.run(run)

    def _record(self, attempt: LiveAttempt, outcome: Outcome) -> None:
        task, run = attempt.task, attempt.task.parent
        if outcome.verdict in (Verdict.SUCCESS, Verdict.SKIPPED, Verdict.NOT_YET) or outcome.exit_code is not None:
            attempt.started()
        # We may hear late of a task that has ended by itself in time.
        was_in_time = outcome.usage.get("seconds", math.inf) < (timeout_of(task.spec) or 0)
        if attempt.stop_reason == TIMEOUT and was_in_time and outcome.reason != "Terminated":
            attempt.stop_reason = None
        elif outcome.reason == TIMEOUT and task.spec.timeout and not outcome.ended_cleanly:  # not Airflow's own
            attempt.stop_reason = attempt.stop_reason or TIMEOUT
        if attempt.stop_reason:  # whatever it says of itself, it did not get to finish its work
            limit = format_duration(task.spec.timeout or 0)
            message = f"stopped after its timeout of {limit}" if attempt.counts else "stopped on request"
            outcome = replace(outcome, verdict=Verdict.FAILED, reason=attempt.stop_reason, message=message)
            # The runtime forbids a retry where the old attempt may still run. The task itself has no say any more.
            outcome = replace(outcome, may_retry=outcome.may_retry or outcome.ended_cleanly, ended_cleanly=False)
        attempt.verdict, attempt.reason, attempt.exit_code = outcome.verdict, outcome.reason, outcome.exit_code
        attempt.message, attempt.prepared = outcome.message[:MAX_MESSAGE], None
        attempt.ended(outcome.usage)
        attempt.wait_on(None)
        attempt.let_go_of_job()
        self.journal.save(attempt)
        del run.executing[task.key]
        self.lookahead.ended(attempt)
        if attempt.counts:
            task.outcome = replace(outcome, ended_at=attempt.ended_at)
            self.dirty.task(task)
        elif successor := run.instance(*task.key):
            self.dirty.task(successor)
        for cleanup in attempt.cleanups:
            self.dirty.task(cleanup)
        self.dirty.held_tasks(run)
