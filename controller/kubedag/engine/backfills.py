"""Walks a Backfill's dates, making each run only when there is room for it."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from sqlalchemy import Row, Table, delete, select

from kubedag.core.states import ENDED, RunState, RunType
from kubedag.core.timetable import RunTimes
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.part import Part
from kubedag.engine.ports.observer import BackfillView
from kubedag.engine.requests import check_conf
from kubedag.engine.state.records import Cancellable, Dag, Run, Waiter
from kubedag.resources.requests import BackfillSpec
from kubedag.resources.values import parse_moment
from kubedag.store import lookups, tables

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

Action = Literal["create", "redo", "keep"]


@dataclass(eq=False, slots=True)
class Backfill(Waiter):
    table: ClassVar[Table] = tables.backfills

    uid: str
    namespace: str
    name: str
    dag: str
    cursor: datetime | None = None
    succeeded: int = 0
    failed: int = 0
    kept: int = 0
    is_finished: bool = False

    problem: str | None = None
    active: set[int] = field(default_factory=set)
    run_ended: asyncio.Event = field(default_factory=asyncio.Event)
    pending: Cancellable | None = None


class Backfills(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.known: dict[str, Backfill] = {}

    async def load(self) -> None:
        for row in await self.services.ask(lambda sql: sql.execute(select(tables.backfills)).all()):
            self.known[row.uid] = Backfill(**row._asdict())
        for run in self.engine.runs.open.values():
            if run.backfill in self.known and run.state not in ENDED:
                self.known[run.backfill].active.add(run.id)

    def apply(self, namespace: str, name: str, uid: str, spec: BackfillSpec) -> None:
        backfill = self.known.setdefault(uid, Backfill(uid, namespace, name, spec.dag))
        if backfill.pending is None:
            backfill.wait_on(self.services.spawn(self._work(backfill, spec)))

    def remove(self, uid: str) -> None:
        """It makes no more runs. Those in progress go on."""
        if backfill := self.known.pop(uid, None):
            backfill.wait_on(None)
            self.journal.forget(backfill)
            self.journal.execute(delete(tables.backfills).filter_by(uid=uid))

    def run_ended(self, run: Run) -> None:
        backfill = self.known.get(run.backfill or "")
        if backfill and run.id in backfill.active:
            backfill.active.remove(run.id)
            backfill.succeeded += run.state == RunState.SUCCESS
            backfill.failed += run.state == RunState.FAILED
            backfill.run_ended.set()
            self._save(backfill)

    async def preview(self, namespace: str, spec: BackfillSpec, limit: int) -> list[tuple[RunTimes, Action]]:
        dag, _ = self.engine.catalog.runnable(namespace, spec.dag)
        dates = list(islice(self._dates(dag, spec), limit))
        if not dates:
            return []
        first, last = sorted([dates[0].logical_date, dates[-1].logical_date])
        states = await self.services.ask(lambda sql: lookups.tick_states(sql, namespace, dag.name, first, last))
        return [(times, _action(states.get(times.logical_date), spec)) for times in dates]

    async def _work(self, backfill: Backfill, spec: BackfillSpec) -> None:
        await self.engine.started.wait()
        while not backfill.is_finished:
            dag_changed = self.services.next_change(backfill.namespace, "")
            try:
                await self._walk(backfill, spec)
                backfill.is_finished = True
            except Conflict as error:
                backfill.problem = str(error)
                self._save(backfill)
                await dag_changed.wait()
        self._save(backfill)
        self.journal.hurry()

    async def _walk(self, backfill: Backfill, spec: BackfillSpec) -> None:
        dag, _ = self.engine.catalog.runnable(backfill.namespace, spec.dag)
        dates = self._dates(dag, spec, backfill.cursor)
        backfill.problem = None
        self._save(backfill)
        for times in dates:
            await self._until_fewer(backfill, spec.max_active_runs)
            await self.engine.room.until_a_run_may_start(backfill.namespace)
            async with dag.dates_lock:
                await self._take(backfill, spec, dag, times)
        await self._until_fewer(backfill, 1)

    async def _take(self, backfill: Backfill, spec: BackfillSpec, dag: Dag, times: RunTimes) -> None:
        date = times.logical_date
        if dag.backfilled_until is None or date > dag.backfilled_until:
            dag.backfilled_until = date  # from here on the scheduler looks before it takes this date
            self.journal.save(dag)
        existing = await self.services.ask(lambda sql: lookups.tick_on_date(sql, dag.namespace, dag.name, date))
        action = _action(existing.state if existing else None, spec)
        if existing and action == "redo":
            action = await self._redo(backfill, spec, existing)
        if action == "create":
            _, version = self.engine.catalog.runnable(dag.namespace, dag.name)
            run = self.engine.runs.create(dag, version, RunType.BACKFILL, times, conf=spec.conf)
            _enlist(run, backfill)
            self.engine.scheduler.admit(run)
        backfill.kept += action == "keep"
        backfill.cursor = date
        self._save(backfill)

    async def _redo(self, backfill: Backfill, spec: BackfillSpec, existing: Row[Any]) -> Action:
        try:
            async with self.engine.repairs.opened(existing.id) as run:
                if _action(run.state, spec) == "keep":
                    return "keep"
                _, version = self.engine.catalog.runnable(run.namespace, run.dag)
                run.conf = spec.conf or run.conf
                _enlist(run, backfill)
                self.engine.repairs.redo(run, version, dict.fromkeys(version.tasks), refresh_code=True)
        except NotFound:  # retention took it meanwhile
            return "create"
        return "redo"

    def _dates(self, dag: Dag, spec: BackfillSpec, after: datetime | None = None) -> Iterator[RunTimes]:
        assert dag.current and dag.timetable
        timezone, now = dag.current.spec.timezone, self.services.timers.moment()
        first, last = parse_moment(spec.start_date, timezone), parse_moment(spec.end_date, timezone)
        if len(spec.end_date) <= len("2024-01-31"):
            next_day = datetime.fromisoformat(spec.end_date) + timedelta(days=1)
            last = parse_moment(next_day.isoformat(), timezone) - timedelta(microseconds=1)
        check_conf(spec.conf)
        if dag.current.spec.schedule is None:
            raise Conflict("NoSchedule", f'Dag "{dag.name}" has no schedule, so it has no dates to fill')
        if first > last:
            raise Conflict("InvalidSpec", "startDate is after endDate")
        if spec.reverse and any(task.depends_on_past for task in dag.current.tasks.values()):
            raise Conflict("InvalidSpec", f'Dag "{dag.name}" uses dependsOnPast, so it cannot be filled in reverse')
        dates = dag.timetable.between(first, min(last, now), spec.reverse, after, dag.last_times)
        # An interval that has not ended has no complete data yet.
        if spec.reverse:
            return (times for times in dates if times.run_after <= now)
        return takewhile(lambda times: times.run_after <= now, dates)

    @staticmethod
    async def _until_fewer(backfill: Backfill, limit: int) -> None:
        while len(backfill.active) >= limit:
            backfill.run_ended.clear()
            await backfill.run_ended.wait()

    def _save(self, each: Backfill) -> None:
        self.journal.save(each)
        counts = len(each.active), each.succeeded, each.failed, each.kept
        view = BackfillView(each.namespace, each.name, each.uid, each.cursor, *counts, each.is_finished, each.problem)
        self.services.tell("backfill_changed", view)


def _enlist(run: Run, backfill: Backfill) -> None:
    run.backfill, run.extra = backfill.uid, run.extra | {"starts_backfill": backfill.cursor is None}
    backfill.active.add(run.id)


def _action(state: str | None, spec: BackfillSpec) -> Action:
    if state is None:
        return "create"
    is_wanted = state in ENDED if spec.redo == "all" else spec.redo == state
    return "redo" if is_wanted else "keep"
