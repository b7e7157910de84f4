"""Reads the history of assets. An event's id is its time in microseconds."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from kubedag.memory.reads import Larger
from kubedag.store.lookups import Stored
from kubedag.store.tables import asset_events, runs

ROW_BYTES = 1000  # what an event counts for, beside its detail
_with_runs = asset_events.join(runs, runs.c.id == asset_events.c.run)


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
        .select_from(_with_runs)
        .where(*in_window(window))
        .order_by(order)
        .limit(limit)
    )
    sizes = query.with_only_columns((func.length(asset_events.c.detail) + ROW_BYTES).label("size")).subquery()
    if (size := connection.scalar(select(func.sum(sizes.c.size))) or 0) > room:
        raise Larger(size)
    return connection.execute(query).all()


def interval_of_sources(connection: Connection, window: Window) -> tuple[datetime, datetime] | None:
    """The data intervals of the runs that made these events, together."""
    query = select(func.min(runs.c.data_interval_start), func.max(runs.c.data_interval_end)).select_from(_with_runs)
    start, end = connection.execute(query.where(*in_window(window))).one()
    return (start, end) if start else None


def in_window(window: Window) -> list[ColumnElement[bool]]:
    tests = [asset_events.c.namespace == window.namespace, asset_events.c.asset.in_(window.assets)]
    if window.after is not None:
        tests.append(asset_events.c.id > window.after)
    if window.until is not None:
        tests.append(asset_events.c.id <= window.until)
    return tests
