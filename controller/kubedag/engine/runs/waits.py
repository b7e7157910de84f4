"""What waits inside the controller, with no pod and no slot: `wait` and `trigger`."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from typing import TypeVar
from zoneinfo import ZoneInfo

import orjson

from kubedag.core.signals import waiting_for, why_not_a_name
from kubedag.core.states import ENDED, Cause, RunState, TaskState
from kubedag.engine.attempts.jobs import Jobs
from kubedag.engine.errors import Conflict
from kubedag.engine.ports.runtime import Outcome, Refused, Verdict
from kubedag.engine.runs.creation import RunFactory, RunRequest
from kubedag.engine.runs.retry_policy import sensor_timed_out
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import TaskTransitions
from kubedag.engine.state.versions import Version
from kubedag.engine.state.wakeups import Topic, Wakeups
from kubedag.resources.kinds import Trigger, Wait
from kubedag.resources.task import WEEK
from kubedag.resources.values import format_duration, parse_moment
from kubedag.store import lookups, signals, xcoms
from kubedag.store.journal import Journal

T = TypeVar("T")

_SUCCESS = Outcome(Verdict.SUCCESS)


@dataclass(eq=False, repr=False)
class Waits:
    journal: Journal
    reader: Reader
    registry: Registry
    wakeups: Wakeups
    transitions: TaskTransitions
    timers: Timers
    jobs: Jobs
    factory: RunFactory

    async def run(self, task: TaskInstance) -> Outcome:
        spec = task.spec
        limit = spec.sensor.timeout if spec.sensor else spec.timeout or (WEEK if spec.wait and spec.wait.dag else None)
        try:
            async with asyncio.timeout(None) as scope:
                # What has come true while the controller was down is given a moment to be seen.
                deadline = limit and max((task.started_at or 0) + limit, self.registry.started_at + 1)
                timer = self.timers.at(deadline, partial(scope.reschedule, 0)) if deadline else None
                try:
                    return await self._work(task)
                finally:
                    if timer:
                        timer.cancel()
        except TimeoutError:
            message = f"still waiting after {format_duration(limit or 0)}: {task.message}"
            return sensor_timed_out(spec, limit or 0) if spec.sensor else Outcome(Verdict.FAILED, "Timeout", message)

    async def _work(self, task: TaskInstance) -> Outcome:
        await self.journal.committed()  # its templates read XComs from the store
        if task.spec.trigger:
            return await self._trigger(task, task.spec.trigger)
        wait = task.spec.wait
        assert wait
        if wait.dag:
            return await self._wait_for_dag(task, wait, wait.dag)
        if wait.signal:
            return await self._wait_for_signal(task, wait.signal)
        until = (task.started_at or 0) + wait.for_ if wait.for_ is not None else await self._moment(task, wait)
        moment = datetime.fromtimestamp(until, ZoneInfo(task.parent.pinned.spec.timezone))
        self.transitions.show_wait(task, f"waiting until {moment.isoformat(timespec='seconds')}")
        await self.timers.sleep_until(until)
        return _SUCCESS

    async def _moment(self, task: TaskInstance, wait: Wait) -> float:
        run = task.parent
        async with self.jobs.rendered(task, {"wait": {"until": wait.until}}) as rendered:
            text = rendered["wait"]["until"].strip()
        timezone = run.pinned.spec.timezone
        try:
            if match := re.fullmatch(r"(\d?\d):(\d\d)(?::(\d\d))?", text):
                day = run.data_interval_end.astimezone(ZoneInfo(timezone))
                hour, minute, second = (int(part or 0) for part in match.groups())
                return datetime.combine(day, time(hour, minute, second), day.tzinfo).timestamp()
            return parse_moment(text, timezone).timestamp()
        except ValueError as error:
            raise Refused("BadDate", f"wait.until: {error}") from error

    async def _wait_for_dag(self, task: TaskInstance, wait: Wait, name: str) -> Outcome:
        namespace, date = task.parent.namespace, task.parent.logical_date - timedelta(seconds=wait.offset)
        what = f'task "{wait.task}" of Dag "{name}"' if wait.task else f'Dag "{name}"'
        self.transitions.show_wait(task, f"waiting for {what} to succeed for {date.isoformat()}")

        async def runnable() -> tuple[Dag, Version] | None:
            dag = self.registry.find_dag(namespace, name)
            return (dag, dag.runnable) if dag and dag.runnable else None

        dag, version = await self._until(Topic(namespace), None, runnable)
        if wait.task and wait.task not in version.tasks:
            raise Refused("TaskNotFound", f"there is no {what}")

        # A failure there does not end the wait: it can be cleared, or the date run again.
        async def ending() -> Outcome | None:
            run = await self.reader.ask_for(namespace, lookups.run_on_date, namespace, dag.name, date)
            state = run and (await self._state_of(run, wait.task) if wait.task else run.state)
            if state == TaskState.SKIPPED:
                return Outcome(Verdict.SKIPPED, "Skipped", f"{what} was skipped")
            return _SUCCESS if state == TaskState.SUCCESS else None

        return await self._until(Topic(namespace, dag.name), wait.task, ending)

    async def _wait_for_signal(self, task: TaskInstance, written: str) -> Outcome:
        run = task.parent
        async with self.jobs.rendered(task, {"wait": {"signal": written}}) as rendered:
            name = rendered["wait"]["signal"].strip()
        if why := why_not_a_name(name):
            raise Refused("BadSignal", f"wait.signal: {why}")
        task.signal = name
        self.journal.save(task)
        self.transitions.show_wait(task, waiting_for(name))
        find = partial(self.reader.ask_for, run.namespace, signals.find, run.id, name)
        found = await self._until(Topic(run.namespace, run=run.name), name, find)
        values = {"signalled_by": orjson.dumps(found.sender)}
        if found.data != b"null":
            values[xcoms.RESULT] = found.data
        if found.is_rejection:
            message = f'{found.sender} rejected "{name}"'
            return Outcome(Verdict.FAILED, "Rejected", message, xcoms=values, may_retry=False)
        return Outcome(Verdict.SUCCESS, xcoms=values)

    async def _trigger(self, task: TaskInstance, trigger: Trigger) -> Outcome:
        child = await self._child_of(task, trigger)
        namespace, name = child.namespace, child.name
        values = {xcoms.RESULT: orjson.dumps(name), "trigger_run_id": orjson.dumps(child.run_id)}
        del child  # a stored one has a copy of its conf
        if trigger.wait:
            task.child = name
            self.journal.save(task)
            self.transitions.show_wait(task, f"waiting for run {name}")

            async def ending() -> tuple[str, str] | None:
                row = await self.reader.ask_for(namespace, lookups.run_named, namespace, name)
                if row is None:
                    return RunState.FAILED, "it is no longer in the history"
                return (row.state, row.message) if row.state in ENDED else None

            state, message = await self._until(Topic(namespace, run=name), None, ending)
            task.child = None
            if state == RunState.FAILED:
                return Outcome(Verdict.FAILED, "TriggeredRunFailed", f"run {name} failed: {message}", xcoms=values)
        return Outcome(Verdict.SUCCESS, xcoms=values)

    async def _child_of(self, task: TaskInstance, trigger: Trigger) -> Run | lookups.Stored:
        """A retry rejoins the run that an earlier try was waiting for, unless that has failed since."""
        run = task.parent
        earlier = await self.factory.find(run.namespace, task.child) if task.child else None
        if earlier and not (earlier.state == RunState.FAILED and (earlier.ended_at or 0) < (task.started_at or 0)):
            return earlier
        fields = {"trigger": {"dag": trigger.dag, "conf": trigger.conf, "logicalDate": trigger.logical_date}}
        async with self.jobs.rendered(task, fields) as rendered:
            conf, date = rendered["trigger"]["conf"], rendered["trigger"]["logicalDate"]
            dag = rendered["trigger"]["dag"].strip()
            name = self.factory.name_for_child(task, dag)
            try:
                return await self.factory.request_once(
                    RunRequest(run.namespace, dag, conf, date, name, parent=run, asked_by=task)
                )
            except Conflict as error:
                raise Refused(error.reason, str(error)) from error

    async def _state_of(self, run: lookups.Stored, task_id: str) -> str | None:
        rows = await self.reader.ask_for(run.namespace, lookups.task_states, run.id, [task_id])
        return state_for_waiters(run, rows[task_id]) if rows else None

    async def _until(self, topic: Topic, task_id: str | None, ask: Callable[[], Awaitable[T | None]]) -> T:
        """Asks again at each change, until there is an answer."""
        while True:
            changed = self.wakeups.next_change(topic, task_id)
            if (answer := await ask()) is not None:
                return answer
            await changed.wait()


def state_for_waiters(run: lookups.Stored, task: lookups.Stored) -> str:
    """To those who wait for it, a task that a stop skipped has failed, unless its run was marked as a success."""
    return TaskState.FAILED if task.cause == Cause.STOP and run.state != RunState.SUCCESS else str(task.state)
