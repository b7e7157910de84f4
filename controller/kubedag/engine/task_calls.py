"""What a running task, or its templates, may ask of the engine. Every answer stays within the task's namespace."""

import base64
import json
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

import orjson
from pydantic import Field, ValidationError, validate_call
from sqlalchemy import Connection, Row

from kubedag.core.states import ENDED
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import Refused
from kubedag.engine.state.records import TaskInstance, iso_time, iso_times
from kubedag.resources.task import MAX_TASKS, MAX_WIDTH
from kubedag.resources.values import Json
from kubedag.store import lookups, xcoms

_MAX_UPLOADS = 256 << 20
_ROW_BYTES = 16 << 10  # what an upload counts for at the least
_MAX_RUNS = 1000
_MAX_STATES = 100_000
_MAX_PULLED = 100_000
_METHODS = (
    *("xcom_pull", "variable_get", "variable_set", "variable_delete", "task_states"),
    *("runs", "trigger", "code_get", "code_put"),
)
_FOR_TEMPLATES = ("xcom_pull", "variable_get", "task_states", "runs")


class TaskCalls(Part):
    async def call(self, task: TaskInstance, method: str, arguments: Json) -> Any:
        """Raises LookupError with the text to show the task. `bytes` in the result are JSON already."""
        if method not in _METHODS:
            raise LookupError(f'this controller has no method "{method:.60}"')
        try:
            return await _checked(method)(self, task, **arguments)
        except ValidationError as error:
            first = error.errors()[0]
            raise LookupError(f"{method}: {first['loc'][0]}: {first['msg']}") from error
        except RecursionError as error:
            raise LookupError(f"{method}: an argument is nested too deeply") from error
        except (Conflict, Refused) as error:
            raise LookupError(str(error)) from error

    async def for_template(self, task: TaskInstance, method: str, arguments: Json) -> Any:
        if method not in _FOR_TEMPLATES:
            raise LookupError(f"templates cannot call {method}")
        result = await self.call(task, method, arguments)
        return json.loads(result) if isinstance(result, bytes) else result  # orjson would round big integers

    async def xcom_pull(
        self,
        task: Any,
        /,
        task_ids: str | list[str] | None = None,
        key: str | None = "return_value",
        dag_id: str | None = None,
        run_id: str | None = None,
        map_indexes: int | list[int] | None = None,
        include_prior_dates: bool = False,
        default: Any = None,
    ) -> bytes:
        name, fallback = key or "return_value", json.dumps(default).encode()
        _check_pull(len(task_ids) if isinstance(task_ids, list) else 1, map_indexes)
        own, dag = task.parent, self._dag_name(task, dag_id)

        def query(sql: Connection) -> bytes:
            source = own.id
            if dag != own.dag or run_id not in (None, own.run_id):
                where: Json = {"run_ids": [run_id]} if run_id else {"logical_dates": [own.logical_date]}
                if include_prior_dates and not run_id:
                    where = {"until": own.logical_date}
                found = lookups.matching_runs(sql, own.namespace, dag, **where, limit=1)
                if not found:
                    return fallback
                source = found[0].id
            if include_prior_dates:
                source = xcoms.latest_run_with(sql, source, [task_ids] if isinstance(task_ids, str) else task_ids, name)
            return xcoms.pull(sql, source, task_ids, name, map_indexes, fallback)

        return await self.services.read_for(own.namespace, query)

    async def variable_get(self, task: Any, /, key: str) -> str | None:
        return await self.engine.variables.get(task.parent.namespace, key)

    async def variable_set(self, task: Any, /, key: str, value: str, description: str | None = None) -> None:
        await self.engine.variables.set(task.parent.namespace, key, value, description)

    async def variable_delete(self, task: Any, /, key: str) -> None:
        await self.engine.variables.delete(task.parent.namespace, key)

    async def task_states(
        self,
        task: Any,
        /,
        dag_id: str | None = None,
        run_ids: list[str] | None = None,
        logical_dates: list[datetime] | None = None,
    ) -> list[Json]:
        own, dag = task.parent, self._dag_name(task, dag_id)
        current = self.engine.catalog.dags[own.namespace, dag].current
        is_own = dag == own.dag and run_ids is None and logical_dates is None
        specs = own.pinned.tasks if is_own else current.tasks if current else {}

        def query(sql: Connection) -> list[Json]:
            runs = [own] if is_own else self._runs(sql, task, dag, run_ids, logical_dates, limit=100)
            names = {run.id: run.run_id for run in runs}
            rows = lookups.instance_states(sql, list(names), _MAX_STATES + 1)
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
            ]

        return await self.services.ask_for(own.namespace, query)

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
        dag = self._dag_name(task, dag_id)
        more = {"states": states, "before": before and _utc(before), "limit": max(0, min(limit, _MAX_RUNS))}
        rows = await self.services.ask_for(
            task.parent.namespace, lambda sql: self._runs(sql, task, dag, run_ids, logical_dates, **more)
        )
        return [
            {"run_id": row.run_id, "run_type": row.run_type, "state": row.state, "conf": row.conf}
            | {"started_at": iso_time(row.started_at), "ended_at": iso_time(row.ended_at)}
            | iso_times(row)
            for row in rows
        ]

    async def trigger(
        self,
        task: Any,
        /,
        dag_id: str,
        run_id: str | None = None,
        conf: Json | None = None,
        logical_date: str | None = None,
        reset: bool = False,
    ) -> Json:
        if run_id and len(run_id) > 250:
            raise LookupError("a run_id has at most 250 characters")
        requests, dag = self.engine.requests, self._dag_name(task, dag_id)
        name = requests.name_for_child(task, dag, run_id, logical_date, conf)
        namespace, found = task.parent.namespace, None
        if run_id:
            found = await self.services.ask_for(namespace, lambda sql: self._runs(sql, task, dag, [run_id], None))
        if found and found[0].name != name:
            if reset and found[0].state in ENDED:
                await self.engine.repairs.clear(found[0].id, None, latest=True)
            return {"run_id": run_id, "existed": True}
        view = await requests.submit_once(namespace, dag, conf or {}, logical_date, name=name, run_id=run_id)
        return {"run_id": view.run_id, "existed": False}

    async def code_get(self, task: Any, /, digest: str) -> str:
        namespace = task.parent.namespace
        archive = await self.services.read_for(namespace, lambda sql: lookups.archive(sql, namespace, digest))
        if archive is None:
            raise NotFound(f"the code archive {digest:.64} is not in the database")
        return base64.b64encode(archive).decode()

    async def code_put(self, task: Any, /, data: str) -> str:
        if task.kind not in ("git", "sync"):
            raise LookupError("only the pods that fetch code may store it")
        archive = base64.b64decode(data)
        task.note(uploaded=(task.noted("uploaded") or 0) + len(archive) + _ROW_BYTES)
        if task.noted("uploaded") > _MAX_UPLOADS:
            raise LookupError(f"one pod may store at most {_MAX_UPLOADS >> 20} MiB of code")
        digest = self.engine.code.keep(task.parent.namespace, archive)
        await self.journal.committed()
        return digest

    def _dag_name(self, task: TaskInstance, dag_id: str | None) -> str:
        run = task.parent
        if dag_id in (None, run.dag, run.pinned.spec.dag_id):
            return run.dag
        return self.engine.catalog.get(run.namespace, str(dag_id)).name

    @staticmethod
    def _runs(
        sql: Connection, task: TaskInstance, dag: str, run_ids: Any, dates: list[datetime] | None, **more: Any
    ) -> Sequence[Row[Any]]:
        if len(run_ids or ()) + len(dates or ()) > _MAX_RUNS:
            raise LookupError(f"ask for at most {_MAX_RUNS:,} runs at a time")
        dates = None if dates is None else list(map(_utc, dates))
        return lookups.matching_runs(sql, task.parent.namespace, dag, run_ids=run_ids, logical_dates=dates, **more)


@cache
def _checked(method: str) -> Callable[..., Awaitable[Any]]:
    return validate_call(getattr(TaskCalls, method))  # type: ignore[no-any-return]


def encode_result(result: Any) -> bytes:
    return result if isinstance(result, bytes) else orjson.dumps(result)


def _check_pull(tasks: int, map_indexes: int | list[int] | None) -> None:
    indexes = [map_indexes] if isinstance(map_indexes, int) else map_indexes or [-1]
    if tasks > MAX_TASKS or len(indexes) > MAX_WIDTH or tasks * len(indexes) > _MAX_PULLED:
        limits = f"{MAX_TASKS:,} task_ids and {MAX_WIDTH:,} map_indexes, and {_MAX_PULLED:,} pairs of them"
        raise LookupError(f"xcom_pull takes at most {limits}")
    if any(abs(index) >= 2**31 for index in indexes):
        raise LookupError("xcom_pull: map_indexes is out of range")


def _utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
