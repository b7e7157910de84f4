"""Makes runs: for the schedule, and for whoever asks through a DagRun, the API or a task of another Dag."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from kubedag.core.names import digest, slug
from kubedag.core.states import OUTSIDE_DATES, RunType
from kubedag.core.task_dates import dates_of_request
from kubedag.core.timetable import RunTimes
from kubedag.engine.errors import Conflict
from kubedag.engine.ports.runtime import RunRef
from kubedag.engine.state.check_time import CheckTime
from kubedag.engine.state.load import Load
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.times import parse_times
from kubedag.engine.state.transitions import RunTransitions, recount
from kubedag.engine.state.versions import Version
from kubedag.engine.state.views import Publisher
from kubedag.resources.values import Json, parse_moment
from kubedag.store import lookups, tables
from kubedag.store.journal import Journal
from kubedag.store.store import Store

MAX_CONF = 256 << 10


@dataclass(frozen=True, slots=True)
class RunRequest:
    namespace: str
    dag: str
    conf: Json
    logical_date: str | None = None
    name: str | None = None
    uid: str | None = None  # of the DagRun that asks
    run_id: str | None = None
    parent: Run | None = None
    asked_by: TaskInstance | None = None  # unlike `parent`, it only links the runs, and so may be an Airflow task
    no_cache: bool = False
    extra: Json = field(default_factory=dict)
    on_stored: Callable[[RunRef], object] | None = None  # called even if whoever asked gives up just after


@dataclass(eq=False, repr=False)
class RunFactory:
    store: Store
    journal: Journal
    reader: Reader
    registry: Registry
    load: Load
    publisher: Publisher
    transitions: RunTransitions
    timers: Timers
    check_time: CheckTime
    _asking: dict[tuple[str, str], asyncio.Event] = field(default_factory=dict)

    def create(self, dag: Dag, version: Version, run_type: RunType, times: RunTimes, **fields: Any) -> Run:
        return self.open(self.draft(dag, version, run_type, times, **fields))

    def open(self, run: Run) -> Run:
        if _may_take_a_tick(run) and run.parent.note_taken(run.logical_date):
            self.publisher.save_quietly(run.parent)
        self.transitions.open(run)
        self.publisher.save_run(run)
        return run

    def draft(
        self,
        dag: Dag,
        version: Version,
        run_type: RunType,
        times: RunTimes,
        name: str | None = None,
        run_id: str | None = None,
        **fields: Any,
    ) -> Run:
        """A queued run that nothing knows of yet. `fields` are further ones of Run."""
        number, now = self.store.new_run_id(), self.timers.now()
        named_for = times.logical_date if version.spec.follows_airflow_2 else times.run_after
        run = Run(
            dag,
            version,
            number,
            name or self._name(dag.name, f"{times.logical_date:%Y%m%d-%H%M}", number, now),
            run_id or f"{run_type}__{named_for.isoformat()}",
            run_type,
            times.logical_date,
            times.data_interval_start,
            times.data_interval_end,
            times.run_after,
            now,
            dag_commit=dag.commit,
            **fields,
        )
        recount(run)
        return run

    def request(self, request: RunRequest) -> Run:
        run = self.open(self.draft_request(request))
        if request.asked_by:
            self.link(request.asked_by, run)
        return run

    def link(self, task: TaskInstance, child: Run | lookups.Stored) -> None:
        row: Json = {"task_id": task.task_id, "map_index": task.map_index}
        for end, run in ("parent", task.parent), ("child", child):
            row |= {end: run.id, f"{end}_dag": run.dag, f"{end}_name": run.name}
        self.journal.put(tables.run_links, row)

    def taking_runs(self, namespace: str, dag: str) -> tuple[Dag, Version]:
        """Raises Conflict if a manual run would have to wait."""
        found = self.registry.runnable(namespace, dag)
        if why := self.load.why_queue_is_full(namespace):
            raise Conflict("TooManyRuns", why)
        if found[1].spec.params_schema:
            self.check_time.refuse_if_spent(namespace, "TooManyRuns")
        return found

    def draft_request(self, request: RunRequest) -> Run:
        """A manual run. Raises Conflict."""
        namespace, parent = request.namespace, request.parent
        dag, version = self.taking_runs(namespace, request.dag)
        assert dag.timetable
        with self.check_time.charging(namespace):
            check_conf(request.conf, version)
        now = self.timers.moment()
        if request.logical_date:
            try:
                times = dag.timetable.manual(parse_moment(request.logical_date.strip(), version.spec.timezone))
            except ValueError as error:
                raise Conflict("InvalidSpec", f"logicalDate: {error}") from error
        elif parent and not parent.pinned.spec.has_airflow_rules:
            times = parse_times(parent.times)
        else:
            times = dag.timetable.manual(now)
        is_triggered = parent or ("triggered_by" in request.extra and "is_undated" not in request.extra)
        bounds = is_triggered and version.spec.refuses_early_triggers and dates_of_request(version.spec, now)
        if bounds and (why := bounds._replace(end=None).why_not(times.logical_date)):
            raise Conflict(OUTSIDE_DATES, why)
        skips_cache = request.no_cache or (parent and "no_cache" in parent.extra)
        return self.draft(
            dag,
            version,
            RunType.MANUAL,
            replace(times, run_after=now),
            request.name,
            request.run_id,
            conf=request.conf,
            extra=request.extra | ({"no_cache": True} if skips_cache else {}),
            uid=request.uid,
            has_dag_run=request.uid is not None,
            parent_run=parent.id if parent else None,
        )

    async def request_once(self, request: RunRequest) -> Run | lookups.Stored:
        """The run that has the request's name, which is made only if there is none."""
        assert request.name
        async with self.only_one_asking(request.namespace, request.name):
            return await self.find(request.namespace, request.name, request.uid) or self.request(request)

    @asynccontextmanager
    async def only_one_asking(self, namespace: str, name: str) -> AsyncIterator[None]:
        """Two that ask for a name at once must not both find no run."""
        key = (namespace, name)
        while asking := self._asking.get(key):
            await asking.wait()
        self._asking[key] = asyncio.Event()
        try:
            yield
        finally:
            self._asking.pop(key).set()

    async def find(self, namespace: str, name: str, uid: str | None = None) -> Run | lookups.Stored | None:
        """The latest run of that name, or the one that the DagRun with that UID asked for."""
        if held := self._held(namespace, name, uid):
            return held
        row = await self.reader.ask_for(namespace, lookups.run_named, namespace, name, uid)
        return self._held(namespace, name, uid) or row

    def name_for_child(self, task: TaskInstance, dag: str, *request: object) -> str:
        """One name for each try of the task, however often a restart or a lost answer makes it ask."""
        parent = task.parent
        return self._name(dag, "by", parent.id, parent.created_at, task.key, task.tries, *request)

    def name_for_key(self, dag: str, key: str) -> str:
        return self._name(dag, "key", key)

    def _name(self, dag: str, middle: str, *identity: object) -> str:
        return f"{slug(dag, 36)}-{middle}-{digest(self.store.id, dag, *identity, size=21 - len(middle))}"

    def _held(self, namespace: str, name: str, uid: str | None) -> Run | None:
        run = self.registry.runs_by_name.get((namespace, name))
        return run if run and uid in (None, run.uid) else None


def _may_take_a_tick(run: Run) -> bool:
    """In Airflow a logical date has one run, so the schedule passes over that of a manual run."""
    spec = run.pinned.spec
    return run.run_type == RunType.MANUAL and spec.has_airflow_rules and spec.schedule is not None


def as_stored(value: object, what: str) -> bytes:
    try:
        text = orjson.dumps(value)
        json.dumps(value, allow_nan=False)  # orjson has made a NaN into null
    except (orjson.JSONEncodeError, ValueError) as error:
        raise Conflict("InvalidSpec", f"{what} cannot be stored: {error}") from error
    return text


def check_conf(conf: Json, version: Version) -> None:
    if len(as_stored({"context": {"params": conf}}, "conf")) > MAX_CONF:
        raise Conflict("InvalidSpec", f"conf is over {MAX_CONF >> 10} KiB. Pass a reference to the data")
    if conf and (slip := version.params.find_slip(conf)):
        key, name = slip
        fix = f'Did you mean "{name}"? If not, declare "{key}" in the Dag\'s params'
        raise Conflict("InvalidSpec", f'conf has "{key}", which is not a param of the Dag. {fix}')
    check_params(conf, version)


def check_params(conf: Json, version: Version) -> None:
    if why := version.spec.why_params_are_refused(conf):
        raise Conflict("InvalidSpec", f"the run's params break the Dag's paramsSchema: {why}")
