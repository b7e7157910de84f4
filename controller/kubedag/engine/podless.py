"""What waits inside the controller, with no pod and no slot: `wait`, `trigger` and `dependsOnPast`."""

import asyncio
import re
from datetime import datetime, time, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import orjson
from sqlalchemy import Connection

from kubedag.core.states import ENDED, FAILURES, RunState, RunType, TaskState
from kubedag.engine.consequences import sensor_timed_out
from kubedag.engine.errors import Conflict
from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import Outcome, Refused, Verdict
from kubedag.engine.runs import run_topic
from kubedag.engine.state.records import TaskInstance
from kubedag.resources.kinds import Trigger, Wait
from kubedag.resources.task import WEEK
from kubedag.resources.values import format_duration, parse_moment
from kubedag.store import lookups

_SUCCESS = Outcome(Verdict.SUCCESS)


class Podless(Part):
    async def run(self, task: TaskInstance) -> None:
        spec = task.spec
        limit = spec.sensor.timeout if spec.sensor else spec.timeout or (WEEK if spec.wait and spec.wait.dag else None)
        try:
            async with asyncio.timeout(None) as scope:
                # What has come true while the controller was down is given a moment to be seen.
                deadline = limit and max((task.started_at or 0) + limit, self.engine.started_at + 1)
                timer = self.services.timers.at(deadline, partial(scope.reschedule, 0)) if deadline else None
                try:
                    outcome = await self._work(task)
                finally:
                    if timer:
                        timer.cancel()
        except TimeoutError:
            message = f"still waiting after {format_duration(limit or 0)}: {task.message}"
            outcome = sensor_timed_out(spec, limit or 0) if spec.sensor else Outcome(Verdict.FAILED, "Timeout", message)
        self.engine.tasks.conclude(task, outcome)

    async def wait_for_past(self, task: TaskInstance) -> None:
        run = task.parent
        if run.run_type == RunType.MANUAL or (run.backfill and run.extra.get("starts_backfill")):
            return

        def obstacle(sql: Connection) -> str:
            previous = lookups.previous_run(sql, run.namespace, run.dag, run.logical_date)
            if previous is None:
                return ""
            state = lookups.task_state(sql, previous.id, task.task_id)
            if state in (TaskState.SUCCESS, TaskState.SKIPPED) or (not state and previous.state != RunState.QUEUED):
                return ""
            fix = " Clear it, or mark it as a success." if state in FAILURES else ""
            return f"dependsOnPast: it has not succeeded in the previous run, {previous.name}.{fix}"

        while True:
            changed = self.services.next_change(run.namespace, run.dag, task.task_id)
            why = await self.services.ask_for(run.namespace, obstacle)
            self._show(task, why)
            if not why:
                return
            await changed.wait()

    async def _work(self, task: TaskInstance) -> Outcome:
        await self.journal.committed()  # its templates read XComs from the store
        if task.spec.trigger:
            return await self._trigger(task, task.spec.trigger)
        wait = task.spec.wait
        assert wait
        if wait.dag:
            return await self._wait_for_dag(task, wait, wait.dag)
        until = (task.started_at or 0) + wait.for_ if wait.for_ is not None else await self._moment(task, wait)
        zone = ZoneInfo(task.parent.pinned.spec.timezone)
        self._show(task, f"waiting until {datetime.fromtimestamp(until, zone).isoformat(timespec='seconds')}")
        await self.services.timers.sleep_until(until)
        return _SUCCESS

    async def _moment(self, task: TaskInstance, wait: Wait) -> float:
        run, jobs = task.parent, self.engine.jobs
        text = (await jobs.render(task, {"wait": {"until": wait.until}}, jobs.context(task)))["wait"]["until"].strip()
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
        self._show(task, f"waiting for {what} to succeed for {date.isoformat()}")
        dag, version = await self.engine.catalog.wait_for(namespace, name)
        if wait.task and wait.task not in version.tasks:
            raise Refused("TaskNotFound", f"there is no {what}")

        # A failure there does not end the wait: it can be cleared, or the date run again.
        def ending(sql: Connection) -> Outcome | None:
            run = lookups.run_on_date(sql, namespace, dag.name, date)
            state = run and (lookups.task_state(sql, run.id, wait.task) if wait.task else run.state)
            if state == TaskState.SKIPPED:
                return Outcome(Verdict.SKIPPED, "Skipped", f"{what} was skipped")
            return _SUCCESS if state == TaskState.SUCCESS else None

        return await self.services.until(namespace, dag.name, wait.task, ending)

    async def _trigger(self, task: TaskInstance, trigger: Trigger) -> Outcome:
        run, jobs = task.parent, self.engine.jobs
        fields = {"trigger": {"conf": trigger.conf, "logicalDate": trigger.logical_date}}
        rendered = (await jobs.render(task, fields, jobs.context(task)))["trigger"]
        requests, conf, date = self.engine.requests, rendered["conf"], rendered["logicalDate"]
        name = requests.name_for_child(task, trigger.dag)
        try:
            child = await requests.submit_once(run.namespace, trigger.dag, conf, date, name=name)
        except Conflict as error:
            raise Refused(error.reason, str(error)) from error
        xcoms = {"return_value": orjson.dumps(name), "trigger_run_id": orjson.dumps(child.run_id)}
        if trigger.wait:
            self._show(task, f"waiting for run {name}")

            def ending(sql: Connection) -> tuple[str, str] | None:
                row = lookups.run_named(sql, run.namespace, name)
                if row is None:
                    return RunState.FAILED, "it is no longer in the history"
                return (row.state, row.message) if row.state in ENDED else None

            state, message = await self.services.until(run.namespace, run_topic(name), None, ending)
            if state == RunState.FAILED:
                return Outcome(Verdict.FAILED, "TriggeredRunFailed", f"run {name} failed: {message}", xcoms=xcoms)
        return Outcome(Verdict.SUCCESS, xcoms=xcoms)

    def _show(self, task: TaskInstance, why: str) -> None:
        if why != task.message:
            self.engine.runs.show_wait(task, why)
