"""Runs that somebody asks for: through a DagRun, the API, or a task of another Dag."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from kubedag.core.states import RunType
from kubedag.engine.errors import Conflict
from kubedag.engine.part import Part
from kubedag.engine.ports.observer import RunView
from kubedag.engine.room import MAX_QUEUED
from kubedag.engine.services import run_view
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.resources.requests import DagRunSpec
from kubedag.resources.values import Json, parse_moment
from kubedag.store import lookups

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

MAX_CONF = 256 << 10


class Requests(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._asking: dict[tuple[str, str], asyncio.Event] = {}

    async def find(self, namespace: str, name: str, uid: str | None = None) -> RunView | None:
        """The latest run of that name, or the one that the DagRun with that UID asked for."""
        run = await self._look_up(namespace, name, uid)
        return await self._committed_view(run) if run else None

    async def submit(self, namespace: str, name: str, uid: str, spec: DagRunSpec) -> RunView:
        return await self.submit_once(namespace, spec.dag, spec.conf, spec.logical_date, name=name, uid=uid)

    async def trigger(
        self, namespace: str, dag: str, conf: Json | None = None, logical_date: str | None = None
    ) -> RunView:
        return await self._committed_view(self._create(namespace, dag, conf or {}, logical_date))

    def name_for_child(self, task: TaskInstance, dag: str, *request: object) -> str:
        """One name for each try of the task, however often a restart or a lost answer makes it ask."""
        parent = task.parent
        return self.engine.runs.name_for(dag, "by", parent.id, parent.created_at, task.key, task.tries, *request)

    async def submit_once(
        self, namespace: str, dag: str, conf: Json, date: str | None, *, name: str, uid: str | None = None, **rest: Any
    ) -> RunView:
        while asking := self._asking.get((namespace, name)):  # two that ask at once must not both find nothing
            await asking.wait()
        self._asking[namespace, name] = asyncio.Event()
        try:
            run = await self._look_up(namespace, name, uid)
            run = run or self._create(namespace, dag, conf, date, name=name, uid=uid, **rest)
        finally:
            self._asking.pop((namespace, name)).set()
        return await self._committed_view(run)

    async def _look_up(self, namespace: str, name: str, uid: str | None) -> Any:
        if held := self._held(namespace, name, uid):
            return held
        row = await self.services.ask_for(namespace, lambda sql: lookups.run_named(sql, namespace, name, uid))
        return self._held(namespace, name, uid) or row

    def _held(self, namespace: str, name: str, uid: str | None) -> Run | None:
        run = self.engine.runs.by_name.get((namespace, name))
        return run if run and uid in (None, run.uid) else None

    async def _committed_view(self, run: Any) -> RunView:
        view = run_view(run)
        await self.journal.committed()
        return view

    def _create(self, namespace: str, dag_name: str, conf: Json, logical_date: str | None, **names: Any) -> Run:
        dag, version = self.engine.catalog.runnable(namespace, dag_name)
        assert dag.timetable
        if self.engine.room.is_queue_full(namespace):
            raise Conflict("TooManyRuns", f"namespace {namespace} has reached the limit of {MAX_QUEUED:,} queued runs")
        check_conf(conf)
        now = self.services.timers.moment()
        try:
            date = parse_moment(logical_date.strip(), version.spec.timezone) if logical_date else now
        except ValueError as error:
            raise Conflict("InvalidSpec", f"logicalDate: {error}") from error
        times = replace(dag.timetable.manual(date), run_after=now)
        run = self.engine.runs.create(dag, version, RunType.MANUAL, times, conf=conf, **names)
        self.engine.scheduler.admit(run)
        return run


def check_conf(conf: Json) -> None:
    try:
        size = len(orjson.dumps({"context": {"params": conf}}))
    except orjson.JSONEncodeError as error:
        raise Conflict("InvalidSpec", f"conf cannot be stored: {error}") from error
    if size > MAX_CONF:
        raise Conflict("InvalidSpec", f"conf is over {MAX_CONF >> 10} KiB. Pass a reference to the data")
