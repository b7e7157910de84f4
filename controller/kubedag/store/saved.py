"""Reads back what the engine has saved, for it to rebuild its memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select, type_coerce

from kubedag.core.states import RunType
from kubedag.store.logs import log_end
from kubedag.store.lookups import Stored, version_spec
from kubedag.store.tables import attempts, backfills, dags, log_chunks, runs, tasks
from kubedag.store.types import TaskDetail

_TASKS = select(
    *(type_coerce(each, TaskDetail).label(each.name) if each is tasks.c.detail else each for each in tasks.c)
)


@dataclass
class SavedRuns:
    runs: Sequence[Stored]
    tasks: Sequence[Stored]
    attempts: list[tuple[Stored, tuple[int, str]]]  # those not yet cleaned up, each with its log's size and cursor
    specs: dict[tuple[str, str, str], Any]  # by namespace, Dag and version


def all_dags(connection: Connection) -> Sequence[Stored]:
    return connection.execute(select(dags)).all()


def all_backfills(connection: Connection) -> Sequence[Stored]:
    return connection.execute(select(backfills)).all()


def deadlines_of_closed_runs(connection: Connection) -> Sequence[Stored]:
    query = select(*runs.c["id", "namespace", "dag", "late_at"])
    return connection.execute(query.where(runs.c.late_at > 0, ~runs.c.is_open)).all()


def last_tick(connection: Connection, namespace: str, dag: str) -> Stored | None:
    ticks = select(runs).filter_by(namespace=namespace, dag=dag, run_type=RunType.SCHEDULED)
    return connection.execute(ticks.order_by(runs.c.id.desc()).limit(1)).first()


def saved_runs(connection: Connection, run: int | None) -> SavedRuns:
    """One run, or all that are open."""
    which = runs.c.is_open.is_(True) if run is None else runs.c.id == run
    ids = select(runs.c.id).where(which)
    rows = connection.execute(select(runs).where(which).order_by(runs.c.id)).all()
    unsaved = connection.execute(select(attempts).where(attempts.c.run.in_(ids), ~attempts.c.is_log_saved)).all()
    with_logs = set(connection.scalars(select(log_chunks.c.attempt).where(log_chunks.c.run.in_(ids)).distinct()))
    of_runs = _TASKS.where(tasks.c.run.in_(ids)).order_by(*tasks.primary_key)
    return SavedRuns(
        rows,
        list(connection.execute(of_runs, execution_options={"yield_per": 200})),  # so that no item is held twice
        [(row, log_end(connection, row.run, row.name) if row.name in with_logs else (0, "")) for row in unsaved],
        {key: version_spec(connection, *key) for key in {(row.namespace, row.dag, row.version) for row in rows}},
    )
