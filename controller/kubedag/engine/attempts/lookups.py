"""What a task or its templates may read. Every answer stays within the task's namespace."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

import orjson
from pydantic import Field

from kubedag.core.states import OUTSIDE_DATES
from kubedag.engine.attempts.calls import checked_call
from kubedag.engine.attempts.pulls import Pull, pull_for
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.times import iso_time, iso_times
from kubedag.engine.state.variables import Variables
from kubedag.memory.budget import need, transient
from kubedag.memory.reads import read_within_budget
from kubedag.resources.values import Id, Json
from kubedag.store import asset_events, lookups, xcoms
from kubedag.store.asset_events import Window
from kubedag.templates.renderer import JsonList

METHODS = ("xcom_pull", "variable_get", "task_states", "runs", "dag", "asset_events", "triggering_events")
_MAX_RUNS = 1000
_MAX_STATES = 100_000
_FEW_STATES = 250
_BYTES_OF_ROW = 1500  # as it is read, as a dict and as JSON
_MAX_CONFS = 64 << 20
_MAX_EVENTS = 64 << 20

_EventId = Annotated[int, Field(ge=0, lt=2**63)]


@dataclass(eq=False, repr=False)
class Lookups:
    registry: Registry
    reader: Reader
    variables: Variables

    async def for_template(self, task: TaskInstance, method: str, arguments: Json) -> Any:
        if method not in METHODS:
            raise LookupError(f"templates cannot call {method}")
        result = await checked_call(self, method, task, arguments)
        if isinstance(result, xcoms.Pulled):
            return JsonList(result.values) if result.is_list else result.values[0]
        return orjson.dumps(result) if isinstance(result, list) else result

    async def answer(self, task: TaskInstance, method: str, arguments: Json) -> bytes:
        """For a running task, as JSON."""
        if method not in METHODS:
            raise LookupError(f"{method} is no lookup")
        if method != "xcom_pull":
            return orjson.dumps(await checked_call(self, method, task, arguments))
        with transient():
            pulled: xcoms.Pulled = await checked_call(self, method, task, arguments)
            need(pulled.size * pulled.is_list)
            text = pulled.text()
        need(len(text))
        return text

    async def xcom_pull(
        self,
        task: Any,
        /,
        task_ids: str | list[str] | None = None,
        key: str | None = xcoms.RESULT,
        dag_id: str | None = None,
        run_id: str | None = None,
        map_indexes: int | list[int] | None = None,
        include_prior_dates: bool = False,
        default: Any = None,
    ) -> xcoms.Pulled:
        dag = self.dag_name(task, dag_id)
        pull = Pull(task_ids, key or xcoms.RESULT, dag, run_id, map_indexes, include_prior_dates, default)
        return await pull_for(task, pull, self.reader)

    async def variable_get(self, task: Any, /, key: str) -> str | None:
        value = await self.variables.get(task.parent.namespace, key)
        need(3 * len(value or ""))
        return value

    async def task_states(
        self,
        task: Any,
        /,
        dag_id: str | None = None,
        run_ids: list[str] | None = None,
        logical_dates: list[datetime] | None = None,
    ) -> list[Json]:
        own, dag = task.parent, self.dag_name(task, dag_id)
        current = self.registry.dags[own.namespace, dag].current
        is_own = dag == own.dag and run_ids is None and logical_dates is None
        specs = own.pinned.tasks if is_own else current.tasks if current else {}
        runs = [own] if is_own else await self.find_runs(task, dag, run_ids, logical_dates)
        names = {run.id: run.run_id for run in runs}

        async def read(limit: int) -> Sequence[lookups.Stored]:
            return await self.reader.ask_for(own.namespace, lookups.instance_states, list(names), limit)

        if len(rows := await read(_FEW_STATES + 1)) > _FEW_STATES:
            count = await self.reader.read_for(own.namespace, lookups.count_tasks, list(names))
            need(_BYTES_OF_ROW * min(count, _MAX_STATES))
            rows = await read(_MAX_STATES + 1)
        if len(rows) > _MAX_STATES:
            raise LookupError(f"these runs have over {_MAX_STATES:,} tasks. Ask for fewer at a time")
        order = {run: position for position, run in enumerate(names)}
        return [
            {
                "run_id": names[row.run],
                "task_id": row.task_id,
                "map_index": row.map_index,
                "state": row.state,
                "try_number": row.tries,
                "started_at": iso_time(row.started_at),
                "ended_at": iso_time(row.ended_at),
                "group": specs[row.task_id].group if row.task_id in specs else None,
            }
            for row in sorted(rows, key=lambda row: order[row.run])
            if not (row.reason == OUTSIDE_DATES and own.pinned.spec.has_airflow_rules)  # Airflow has no such instance
        ]

    async def runs(
        self,
        task: Any,
        /,
        dag_id: str | None = None,
        run_ids: list[str] | None = None,
        logical_dates: list[datetime] | None = None,
        states: Annotated[list[str], Field(max_length=10)] | None = None,
        before: datetime | None = None,
        limit: int = 100,
    ) -> list[Json]:
        more = {"states": states, "before": before and _utc(before), "limit": max(0, min(limit, _MAX_RUNS))}
        rows = await self.find_runs(task, self.dag_name(task, dag_id), run_ids, logical_dates, **more)

        async def read(room: int) -> dict[int, bytes]:
            return await self.reader.read_for(task.parent.namespace, lookups.confs, [row.id for row in rows], room)

        too_large = f"the conf of these runs comes to over {_MAX_CONFS >> 20} MiB. Ask for fewer at a time"
        confs = await read_within_budget(read, _MAX_CONFS, too_large) if rows else {}
        need(_BYTES_OF_ROW * len(rows) + 3 * sum(map(len, confs.values())))
        return [
            {"id": row.id, "name": row.name, "run_id": row.run_id, "run_type": row.run_type, "state": row.state}
            | {"conf": orjson.Fragment(confs.get(row.id, b"{}"))}
            | {"started_at": iso_time(row.started_at), "ended_at": iso_time(row.ended_at)}
            | iso_times(row)
            for row in rows
        ]

    async def dag(self, task: Any, /, dag_id: str) -> Json | None:
        dag = self.registry.find_dag(task.parent.namespace, dag_id)
        if not (dag and dag.is_present and dag.current):
            return None
        spec = dag.current.spec
        need(_BYTES_OF_ROW * len(dag.current.tasks))
        return {"is_paused": dag.is_paused, "owner": spec.owner, "tags": spec.tags} | {
            "next_logical_date": dag.next_logical_date,
            "groups_of_tasks": {task_id: each.group for task_id, each in dag.current.tasks.items()},
        }

    async def asset_events(
        self,
        task: Any,
        /,
        assets: Annotated[list[Id], Field(max_length=256)] | None = None,
        after: _EventId | None = None,
        until: _EventId | None = None,
        newest_first: bool = False,
        limit: _EventId | None = None,
    ) -> list[Json]:
        """By default of the assets that start the task's Dag. An event's id is its time in microseconds."""
        window = Window(task.parent.namespace, assets or task.parent.pinned.spec.assets, after, until)
        return [
            {"id": row.id, **_origin_of(row), "detail": orjson.Fragment(bytes(row.detail))}
            for row in await self._events(window, newest_first, limit)
        ]

    async def triggering_events(self, task: Any, /) -> list[Json]:
        """Those that started the task's run. It takes no ids, so that the cache can ask the same for another run."""
        run = task.parent
        if "asset_events" not in run.extra:
            return []
        rows = await self._events(Window(run.namespace, run.pinned.spec.assets, *run.extra["asset_events"]))
        return [
            {**_origin_of(row), "at": asset_events.time_of(row.id), "data": orjson.loads(row.detail).get("extra")}
            for row in rows
        ]

    async def _events(
        self, window: Window, newest_first: bool = False, limit: int | None = None
    ) -> Sequence[lookups.Stored]:
        async def read(room: int) -> Sequence[lookups.Stored]:
            return await self.reader.ask_for(window.namespace, asset_events.events, window, newest_first, limit, room)

        too_large = f"these events come to over {_MAX_EVENTS >> 20} MiB. Ask for fewer at a time"
        rows = await read_within_budget(read, _MAX_EVENTS, too_large)
        need(_BYTES_OF_ROW * len(rows) + 3 * sum(len(row.detail) for row in rows))
        return rows

    def dag_name(self, task: TaskInstance, dag_id: str | None) -> str:
        run = task.parent
        if dag_id in (None, run.dag, run.pinned.spec.dag_id):
            return run.dag
        return self.registry.get_dag(run.namespace, str(dag_id)).name

    async def find_runs(
        self, task: TaskInstance, dag: str, run_ids: list[str] | None, dates: list[datetime] | None, **more: Any
    ) -> Sequence[lookups.Stored]:
        if len(run_ids or ()) + len(dates or ()) > _MAX_RUNS:
            raise LookupError(f"ask for at most {_MAX_RUNS:,} runs at a time")
        namespace, dates = task.parent.namespace, None if dates is None else list(map(_utc, dates))
        return await self.reader.ask_for(
            namespace, lookups.matching_runs, namespace, dag, run_ids=run_ids, logical_dates=dates, **more
        )


def _origin_of(event: lookups.Stored) -> Json:
    """One from outside has no Dag, run or task."""
    names = {name: getattr(event, name) or None for name in ("dag_id", "run_id", "task_id")}
    return {"asset": event.asset, **names, "map_index": event.map_index}


def _utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
