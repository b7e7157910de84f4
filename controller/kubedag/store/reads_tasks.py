"""The questions that people ask about the tasks of one run."""

from collections import defaultdict
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import Connection, LargeBinary, Row, func, select

from kubedag.store import xcoms as xcom_store
from kubedag.store.bulk import fetch_dicts
from kubedag.store.tables import attempts, tasks, xcoms

Record = dict[str, Any]

_TASK = [column for column in tasks.c if column.name != "detail"]
_ATTEMPT = [column for column in attempts.c if column.name not in ("rendered", "handle")]


def whole_tasks(connection: Connection, run: int) -> list[Record]:
    """Without the instances of forEach tasks, but with their hooks."""
    is_shown = (tasks.c.map_index == -1) | tasks.c.task_id.contains(":")
    return fetch_dicts(connection, select(*_TASK).where(tasks.c.run == run, is_shown))


def one_task(connection: Connection, run: int, task_id: str, map_index: int) -> Row[Any] | None:
    return connection.execute(select(*_TASK).filter_by(run=run, task_id=task_id, map_index=map_index)).first()


def instances(
    connection: Connection, run: int, task_id: str, state: str | None, offset: int, limit: int
) -> list[Record]:
    query = select(*_TASK).filter_by(run=run, task_id=task_id).where(tasks.c.map_index >= 0)
    query = (query.filter_by(state=state) if state else query).order_by(tasks.c.map_index).offset(offset).limit(limit)
    return sorted(fetch_dicts(connection, query), key=itemgetter("map_index"))


def instance_counts(connection: Connection, run: int, task_id: str) -> dict[str, int]:
    query = select(tasks.c.state, func.count()).filter_by(run=run, task_id=task_id).where(tasks.c.map_index >= 0)
    return dict(connection.execute(query.group_by(tasks.c.state)).all())


def attempts_of_run(connection: Connection, run: int, limit: int) -> list[Record]:
    query = select(*_ATTEMPT).filter_by(run=run).order_by(attempts.c.queued_at).limit(limit)
    return sorted(fetch_dicts(connection, query), key=itemgetter("queued_at"))


def last_attempts(
    connection: Connection, run: int, task_id: str, map_index: int, limit: int, number: int | None = None
) -> list[Row[Any]]:
    query = select(attempts).filter_by(run=run, task_id=task_id, map_index=map_index)
    query = query if number is None else query.filter_by(number=number)
    return list(reversed(connection.execute(query.order_by(attempts.c.number.desc()).limit(limit)).all()))


def xcom_heads(connection: Connection, run: int, task_id: str, map_index: int, size: int, limit: int) -> list[Row[Any]]:
    """The first `size` bytes of each. A forEach task as a whole has those of its instances."""
    head = func.substr(xcoms.c.value, 1, size, type_=LargeBinary).label("head")
    query = select(xcoms.c.key, xcoms.c.map_index, func.length(xcoms.c.value).label("size"), head)
    query = query.filter_by(run=run, task_id=task_id)
    query = query if map_index < 0 else query.filter_by(map_index=map_index)
    return list(connection.execute(query.order_by(xcoms.c.key, xcoms.c.map_index).limit(limit)))


def xcom_size(connection: Connection, run: int, **which: object) -> int | None:
    """The bytes of a run's XComs, or of some of them. None if there are none."""
    query = select(func.sum(func.length(xcoms.c.value))).where(xcoms.c.run == run).filter_by(**which)
    return connection.execute(query).scalar()


def result(connection: Connection, run: int, dag: str, state: str) -> Record:
    """The line that `run` and `trigger --wait` print, ready for orjson."""
    values = xcom_store.of_run(connection, run)
    of_instances: defaultdict[tuple[str, int], Record] = defaultdict(dict)
    for each in connection.execute(select(xcoms).where(xcoms.c.run == run, xcoms.c.map_index >= 0)):
        of_instances[each.task_id, each.map_index][each.key] = orjson.Fragment(each.value)
    found: Record = {}
    query = select(*_TASK).where(tasks.c.run == run, ~tasks.c.task_id.contains(":"))
    for row in connection.execute(query.order_by(tasks.c.map_index, tasks.c.task_id)):
        own = {"state": row.state, "tries": row.tries}
        if row.map_index < 0:
            pushed = {key: orjson.Fragment(value) for key, value in values.get(row.task_id, {}).items()}
            found[row.task_id] = own | {"xcom": pushed} | ({} if row.width is None else {"instances": []})
        else:
            task = found[row.task_id]
            task["tries"] = max(task["tries"], row.tries)
            instance = {"index": row.map_index, **own, "xcom": of_instances[row.task_id, row.map_index]}
            task.setdefault("instances", []).append(instance)
    return {"dag": dag, "state": state, "tasks": found}
