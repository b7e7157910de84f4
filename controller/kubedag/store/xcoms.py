"""Reads XComs as Airflow's xcom_pull does. Values stay JSON text: the controller need not parse them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, and_, bindparam, case, delete, func, select

from kubedag.store.tables import runs, tasks, xcoms

MAX_PULL = 64 << 20

_matches = and_(
    xcoms.c.run == bindparam("run"),
    xcoms.c.task_id == bindparam("task_id"),
    xcoms.c.key == bindparam("key"),
    xcoms.c.map_index.between(bindparam("first"), bindparam("last")),
)
_size = select(func.sum(func.length(xcoms.c.value))).where(_matches).correlate(None).scalar_subquery()
_VALUES = (
    select(xcoms.c.map_index, case((_size <= bindparam("room"), xcoms.c.value)))
    .where(_matches)
    .order_by(xcoms.c.map_index)
)
_WIDTH = select(tasks.c.width).where(
    tasks.c.run == bindparam("run"), tasks.c.task_id == bindparam("task_id"), tasks.c.map_index == -1
)

DELETE_OF_TASK = delete(xcoms).where(xcoms.c.run == bindparam("run"), xcoms.c.task_id == bindparam("task_id"))
DELETE_OF_INSTANCE = DELETE_OF_TASK.where(xcoms.c.map_index == bindparam("map_index"))


def pull(
    connection: Connection,
    run: int,
    task_ids: str | Sequence[str] | None,
    key: str,
    map_indexes: int | Sequence[int] | None = None,
    default: bytes = b"null",
) -> bytes:
    """One value for one id, and a list for a list of ids or for a forEach task."""
    if task_ids is None:
        task_ids = _last_pusher(connection, run, key)
        if task_ids is None:
            return default
    is_list = not isinstance(task_ids, str) or isinstance(map_indexes, Sequence)
    wanted = [map_indexes] if isinstance(map_indexes, int) else map_indexes
    span = {"first": min(wanted), "last": max(wanted)} if wanted else {"first": -1, "last": 2**31 - 1}
    values: list[bytes] = []
    room = MAX_PULL
    for task_id in [task_ids] if isinstance(task_ids, str) else task_ids:
        task = {"run": run, "task_id": task_id}
        found: dict[int, bytes] = dict(connection.execute(_VALUES, task | span | {"key": key, "room": room}).all())
        if wanted is not None:
            more = [found.get(index, default) for index in wanted]
        elif -1 in found or (not found and connection.scalar(_WIDTH, task) is None):
            more = [found.get(-1, default)]
        else:
            is_list, more = True, list(found.values())
        if None in found.values() or (room := room - sum(map(len, more))) < 0:
            raise LookupError(f"these XComs come to more than {MAX_PULL >> 20} MiB. Pull fewer at a time")
        values += more
    return b"[" + b",".join(values) + b"]" if is_list else values[0]


def latest_run_with(connection: Connection, run: int, task_ids: Collection[str] | None, key: str) -> int:
    """For include_prior_dates: the latest run of the same Dag, up to this one's date, that has the XCom."""
    own = connection.execute(select(runs.c.namespace, runs.c.dag, runs.c.logical_date).where(runs.c.id == run)).one()
    pushed = select(xcoms.c.run).where(xcoms.c.run == runs.c.id, xcoms.c.key == key)
    if task_ids is not None:
        pushed = pushed.where(xcoms.c.task_id.in_(task_ids))
    query = select(runs.c.id).where(
        runs.c.namespace == own.namespace,
        runs.c.dag == own.dag,
        runs.c.logical_date <= own.logical_date,
        pushed.exists(),
    )
    return connection.scalar(query.order_by(runs.c.logical_date.desc(), runs.c.id.desc()).limit(1)) or run


def of_run(connection: Connection, run: int) -> dict[str, dict[str, bytes]]:
    """Every XCom of a run, by task and key. A forEach task has a list of its instances' values."""
    grouped: defaultdict[tuple[str, str, bool], list[bytes]] = defaultdict(list)
    for row in connection.execute(select(xcoms).where(xcoms.c.run == run).order_by(xcoms.c.map_index)):
        grouped[row.task_id, row.key, row.map_index >= 0].append(row.value)
    result: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for (task_id, key, is_mapped), values in grouped.items():
        result[task_id][key] = b"[" + b",".join(values) + b"]" if is_mapped else values[0]
    return dict(result)


def _last_pusher(connection: Connection, run: int, key: str) -> str | None:
    pushers = xcoms.join(tasks, and_(*(tasks.c[name] == xcoms.c[name] for name in ("run", "task_id", "map_index"))))
    query = select(xcoms.c.task_id).select_from(pushers).where(xcoms.c.run == run, xcoms.c.key == key)
    return connection.execute(query.order_by(tasks.c.ended_at.desc().nulls_last()).limit(1)).scalar()
