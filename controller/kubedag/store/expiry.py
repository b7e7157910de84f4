"""Finds what retention may remove: a Dag's closed runs in small batches, and the workspaces that failed runs left."""

import math
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Boolean, Connection, Select, bindparam, select, tuple_

from kubedag.core.states import RunState, RunType
from kubedag.store.lookups import Stored, previous_run
from kubedag.store.tables import attempts, runs, tasks, versions

FAILURE_GRACE = 7 * 86400
BATCH_RUNS = 200
BATCH_ROWS = 1000  # of tasks, and of attempts. A larger run goes alone

_order = (runs.c.logical_date, runs.c.id)
_closed = select(runs.c.id).filter_by(namespace=bindparam("namespace"), dag=bindparam("dag")).where(~runs.c.is_open)
_FIRST_SURPLUS = (
    _closed.with_only_columns(*_order).order_by(*(each.desc() for each in _order)).offset(bindparam("keep")).limit(1)
)
_batch = _closed.order_by(*_order).limit(BATCH_RUNS)
_parents = runs.alias()
_DROPPABLE = _batch.where(
    # The scheduler would run a backfilled date again if it found no run there.
    (runs.c.run_type != RunType.BACKFILL) | (runs.c.logical_date < bindparam("unreached")),
    runs.c.workspace_until.is_(None),
    runs.c.id.not_in(bindparam("spared", expanding=True)),
    # Its parent may still read its results.
    ~select(_parents.c.id).where(_parents.c.id == runs.c.parent_run, _parents.c.is_open).exists(),
)
_first_surplus_id = (
    _closed.order_by(runs.c.id.desc()).offset(bindparam("keep")).limit(1).correlate(None).scalar_subquery()
)
_OWES_NO_ALERT = runs.c.late_at.is_(None)
_SURPLUS = _DROPPABLE.where(
    _OWES_NO_ALERT | bindparam("is_dire", type_=Boolean),
    runs.c.logical_date <= bindparam("date"),
    tuple_(*_order) <= tuple_(bindparam("date", type_=runs.c.logical_date.type), bindparam("id")),
    # A backfill of old dates must not lose its failures before anybody has seen them.
    (runs.c.state != RunState.FAILED) | (runs.c.id <= _first_surplus_id) | (runs.c.ended_at < bindparam("seen_before")),
)
_AGED = _DROPPABLE.where(_OWES_NO_ALERT, runs.c.ended_at < bindparam("ended_before"))
_WITH_TASKS = _batch.where(select(tasks.c.run).where(tasks.c.run == runs.c.id).exists())
_VERSIONS = select(versions.c.hash).filter_by(namespace=bindparam("namespace"), dag=bindparam("dag")).limit(2)
_WORKSPACES = (
    select(*runs.c["id", "namespace", "dag", "name", "workspace_until"])
    .where(runs.c.workspace_until.is_not(None))
    .order_by(runs.c.workspace_until)
    .limit(1)
)


class Needed(NamedTuple):
    """What must stay whatever its age."""

    unreached: datetime  # the schedule's next date: backfilled runs from there on
    awaited_dates: Collection[datetime] = ()  # the run before each of these, which dependsOnPast looks at


def surplus_runs(connection: Connection, namespace: str, dag: str, needed: Needed, keep: int, now: float) -> list[int]:
    """Those beyond the `keep` latest by logical date. An infinite `now` spares no failed run."""
    first = connection.execute(_FIRST_SURPLUS, {"namespace": namespace, "dag": dag, "keep": keep}).first()
    if first is None:
        return []
    limits = {"date": first.logical_date, "id": first.id, "keep": keep, "seen_before": now - FAILURE_GRACE}
    return _droppable(connection, _SURPLUS, namespace, dag, needed, is_dire=math.isinf(now), **limits)


def aged_runs(connection: Connection, namespace: str, dag: str, needed: Needed, before: float) -> list[int]:
    return _droppable(connection, _AGED, namespace, dag, needed, ended_before=before)


def droppable_runs(connection: Connection, namespace: str, dag: str, needed: Needed) -> list[int]:
    return _droppable(connection, _DROPPABLE, namespace, dag, needed)


def runs_with_tasks(connection: Connection, namespace: str, dag: str) -> list[int]:
    return _one_batch(connection, _WITH_TASKS, namespace=namespace, dag=dag)


def has_other_versions(connection: Connection, namespace: str, dag: str, version: str | None) -> bool:
    return bool(set(connection.scalars(_VERSIONS, {"namespace": namespace, "dag": dag})) - {version})


def next_workspace(connection: Connection) -> Stored | None:
    """The run whose workspace goes first."""
    return connection.execute(_WORKSPACES).first()


def keeps_a_workspace(connection: Connection, namespace: str, dag: str) -> bool:
    return connection.execute(_WORKSPACES.filter_by(namespace=namespace, dag=dag)).first() is not None


def _droppable(
    connection: Connection, query: Select[int], namespace: str, dag: str, needed: Needed, **limits: object
) -> list[int]:
    spared = [
        run.id
        for date in needed.awaited_dates
        for or_manual in (False, True)
        if (run := previous_run(connection, namespace, dag, date, or_manual))
    ]
    return _one_batch(
        connection, query, namespace=namespace, dag=dag, unreached=needed.unreached, spared=spared, **limits
    )


def _one_batch(connection: Connection, query: Select[int], **parameters: object) -> list[int]:
    batch = sorted(connection.scalars(query, parameters))
    for column in (tasks.c.run, attempts.c.run):
        rows = select(column).where(column.in_(batch)).order_by(column)
        if batch[1:] and (too_far := connection.scalar(rows.offset(BATCH_ROWS).limit(1))):
            batch = batch[: batch.index(too_far) or 1]
    return batch
