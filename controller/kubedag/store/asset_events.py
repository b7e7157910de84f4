"""Reads the history of assets. An event's id is its time in microseconds."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Executable, delete, exists, func, select

from kubedag.memory.reads import Larger
from kubedag.store.lookups import Stored
from kubedag.store.tables import asset_events, runs

ROW_BYTES = 1000  # what an event counts for, beside its detail
NO_RUN = 0
KEPT_SECONDS = 400 * 86400  # of an event from outside
WITH_RUNS = asset_events.outerjoin(runs, runs.c.id == asset_events.c.run)
_size = (func.length(asset_events.c.detail) + ROW_BYTES).label("size")


class Window(NamedTuple):
    namespace: str
    assets: Collection[str]
    after: int | None = None
    until: int | None = None


def events(
    connection: Connection, window: Window, newest_first: bool, limit: int | None, room: int
) -> Sequence[Stored]:
    """Raises Larger past `room` bytes."""
    order = asset_events.c.id.desc() if newest_first else asset_events.c.id
    query = (
        select(asset_events, runs.c.run_id)
        .select_from(WITH_RUNS)
        .where(*in_window(window))
        .order_by(order)
        .limit(limit)
    )
    sizes = query.with_only_columns(_size).subquery()
    if (size := connection.scalar(select(func.sum(sizes.c.size))) or 0) > room:
        raise Larger(size)
    return connection.execute(query).all()


def interval_of_sources(connection: Connection, window: Window) -> tuple[datetime, datetime] | None:
    """The data intervals of the runs that made these events, and the times of those from outside, together."""
    of_runs = select(func.min(runs.c.data_interval_start), func.max(runs.c.data_interval_end)).select_from(WITH_RUNS)
    from_outside = select(func.min(asset_events.c.id), func.max(asset_events.c.id)).filter_by(run=NO_RUN)
    moments = [each for each in connection.execute(of_runs.where(*in_window(window))).one() if each]
    moments += [time_of(each) for each in connection.execute(from_outside.where(*in_window(window))).one() if each]
    return (min(moments), max(moments)) if moments else None


def time_of(event: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=event)


def has_key(connection: Connection, namespace: str, key: str) -> bool:
    found = exists().where(asset_events.c.namespace == namespace, asset_events.c.key == key)
    return bool(connection.scalar(select(found)))


def sizes_from_outside(connection: Connection, namespace: str, asset: str) -> dict[int, int]:
    """By id, oldest first."""
    query = select(asset_events.c.id, _size).filter_by(namespace=namespace, asset=asset, run=NO_RUN)
    return {row.id: row.size for row in connection.execute(query.order_by(asset_events.c.id))}


def totals_from_outside(connection: Connection, namespace: str) -> Sequence[Stored]:
    """Each `asset` with its `size` and its `first` id, largest first."""
    size, first = func.sum(_size).label("size"), func.min(asset_events.c.id).label("first")
    query = select(asset_events.c.asset, size, first).filter_by(namespace=namespace, run=NO_RUN)
    return connection.execute(query.group_by(asset_events.c.asset).order_by(size.desc())).all()


def drop_from_outside(until: int, **where: str) -> Executable:
    return delete(asset_events).filter_by(run=NO_RUN, **where).where(asset_events.c.id <= until)


def in_window(window: Window) -> list[ColumnElement[bool]]:
    tests = [asset_events.c.namespace == window.namespace, asset_events.c.asset.in_(window.assets)]
    if window.after is not None:
        tests.append(asset_events.c.id > window.after)
    if window.until is not None:
        tests.append(asset_events.c.id <= window.until)
    return tests
