"""The questions that people ask about Dags and runs. Each is answered from an index, whatever the history's size.

A Dag's latest run is the one with the latest logical date, so that a backfill of old dates does not hide newer runs.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Row, and_, false, func, or_, select

from kubedag.core.states import ENDED, FINISHED, Role
from kubedag.store.bulk import fetch_dicts, fetch_lists
from kubedag.store.tables import dags, runs, tasks, variables

Record = dict[str, Any]

LATEST = "latest"
_BRIEF = [runs.c[name] for name in ("id", "name", "state", "logical_date", "started_at", "ended_at")]
_BRIEF += [runs.c.idle, runs.c.resumed_at]
_LISTED = [column for column in runs.c if column.name not in ("conf", "extra", "code", "has_dag_run", "dag_commit")]
_OF_THE_ENGINE = ("cursor", "updated_assets", "backfilled_until", "forget_at", "last_asset_event", "auto_pause")
_DAG = [column for column in dags.c if column.name not in _OF_THE_ENGINE]
_BY_DATE = itemgetter("logical_date", "id")
_RUNS_OF_DAG = (runs.c.namespace == dags.c.namespace, runs.c.dag == dags.c.name)


def present_dags(
    connection: Connection, namespaces: Collection[str], names: Collection[str] | None = None
) -> list[Record]:
    last_state = select(runs.c.state).where(*_RUNS_OF_DAG).order_by(*_latest_first(runs)).limit(1).scalar_subquery()
    query = select(*_DAG, last_state.label("last_state")).where(dags.c.namespace.in_(namespaces), dags.c.is_present)
    query = query if names is None else query.where(dags.c.name.in_(names))
    return sorted(fetch_dicts(connection, query), key=itemgetter("namespace", "name"))


def dags_with_open_run(connection: Connection, state: str) -> set[tuple[str, str]]:
    query = select(runs.c.namespace, runs.c.dag).filter_by(is_open=True, state=state).distinct()
    return {(namespace, dag) for namespace, dag in connection.execute(query)}


def one_dag(connection: Connection, namespace: str, name: str) -> Record | None:
    return next(iter(fetch_dicts(connection, select(*_DAG).filter_by(namespace=namespace, name=name))), None)


def recent_runs(connection: Connection, namespace: str, names: Collection[str], count: int) -> dict[str, list[Record]]:
    """By Dag, latest first."""
    own = runs.alias()
    latest = select(own.c.id).where(own.c.namespace == dags.c.namespace, own.c.dag == dags.c.name)
    latest = latest.order_by(*_latest_first(own)).limit(count).correlate(dags)
    joined = dags.join(runs, runs.c.id.in_(latest))
    if connection.dialect.name != "sqlite":  # PostgreSQL would test every run against that subquery
        lateral = latest.lateral()
        joined = dags.join(lateral, dags.c.namespace == namespace).join(runs, runs.c.id == lateral.c.id)
    query = select(runs.c.dag, *_BRIEF).select_from(joined).where(dags.c.namespace == namespace, dags.c.name.in_(names))
    grouped = defaultdict(list)
    for run in sorted(fetch_dicts(connection, query), key=_BY_DATE, reverse=True):
        grouped[run["dag"]].append(run)
    return grouped


def page_of_runs(
    connection: Connection,
    namespace: str,
    dag: str | None,
    limit: int,
    before: int | None = None,
    state: str | None = None,
    name: str | None = None,
) -> tuple[list[Record], int | None]:
    """One Dag's runs latest first, or a namespace's last created first. Also the `before` of the next page."""
    wanted = {"namespace": namespace, "dag": dag, "state": state, "name": name}
    query = select(*_LISTED).filter_by(**{column: value for column, value in wanted.items() if value is not None})
    if dag is None:
        query = query.where(runs.c.source.is_(None)).order_by(runs.c.id.desc())
    else:
        query = query.order_by(*_latest_first(runs))
    if before is not None:
        query = query.where(runs.c.id < before if dag is None else _earlier_than(connection, namespace, dag, before))
    found = fetch_dicts(connection, query.limit(limit + 1))
    found.sort(key=itemgetter("id") if dag is None else _BY_DATE, reverse=True)
    return with_live_counts(connection, found[:limit]), found[limit - 1]["id"] if len(found) > limit else None


def with_live_counts(connection: Connection, found: list[Record]) -> list[Record]:
    """A run's row is not written for each task that ends, so until its own end its tasks are counted here."""
    going = {run["id"]: run for run in found if run["state"] not in ENDED and "total" in run["counts"]}
    if going:
        query = select(tasks.c.run, tasks.c.state, func.count()).filter_by(map_index=-1, role=Role.TASK)
        query = query.where(tasks.c.run.in_(going), tasks.c.state.in_(FINISHED)).group_by(tasks.c.run, tasks.c.state)
        for run in going.values():
            run["counts"] = {"total": run["counts"]["total"]}
        for run_id, state, amount in connection.execute(query):
            going[run_id]["counts"][state] = amount
    return found


def find_run(connection: Connection, namespace: str, dag: str, reference: str) -> Row[Any] | None:
    """By its name, its run id, `~` and its number, or `latest`."""
    query = select(runs).filter_by(namespace=namespace, dag=dag).limit(1)
    if reference == LATEST:
        return connection.execute(query.order_by(*_latest_first(runs))).first()
    choices = [runs.c.name == reference, runs.c.run_id == reference]
    if reference[:1] == "~" and reference[1:].isdecimal() and len(reference) < 19:
        choices = [runs.c.id == int(reference[1:])]
    query = query.order_by(runs.c.id.desc())  # a name that was used again means its last use
    return next(filter(None, (connection.execute(query.where(choice)).first() for choice in choices)), None)


def runs_between(
    connection: Connection, namespace: str, dag: str, first: datetime | None, last: datetime | None, limit: int
) -> list[Record]:
    query = select(*_BRIEF, runs.c.version).filter_by(namespace=namespace, dag=dag)
    if first:
        query = query.where(runs.c.logical_date >= first)
    if last:
        query = query.where(runs.c.logical_date <= last)
    return sorted(fetch_dicts(connection, query.limit(limit)), key=_BY_DATE)


def states_by_run(connection: Connection, run_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    return _by_run(connection, run_ids, tasks.c.state)


def hits_by_run(connection: Connection, run_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    return _by_run(connection, run_ids, tasks.c.is_cached, tasks.c.is_cached)


def seconds_by_run(connection: Connection, run_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    return _by_run(connection, run_ids, tasks.c.ended_at - tasks.c.started_at - tasks.c.idle)


def last_archive(connection: Connection, namespace: str, dag: str, version: str) -> str | None:
    query = select(runs.c.archive).filter_by(namespace=namespace, dag=dag, version=version)
    return connection.execute(query.where(runs.c.archive.is_not(None)).order_by(runs.c.id.desc()).limit(1)).scalar()


def task_variables(connection: Connection, namespace: str) -> Sequence[Row[Any]]:
    return connection.execute(select(variables).filter_by(namespace=namespace)).all()


def _by_run(
    connection: Connection, run_ids: Collection[int], value: ColumnElement[Any], *where: ColumnElement[bool]
) -> dict[int, dict[str, Any]]:
    query = select(tasks.c.run, tasks.c.task_id, value.label("value")).where(*where)
    grouped: dict[int, dict[str, Any]] = {run: {} for run in run_ids}
    for run, task_id, each in fetch_lists(connection, query.where(tasks.c.run.in_(run_ids), tasks.c.map_index == -1)):
        grouped[run][task_id] = each
    return grouped


def _latest_first(table: FromClause) -> list[ColumnElement[Any]]:
    return [table.c.logical_date.desc(), table.c.id.desc()]


def _earlier_than(connection: Connection, namespace: str, dag: str, run: int) -> ColumnElement[bool]:
    """If that run has been pruned, the one that was created before it gives the place."""
    nearest = select(runs.c.logical_date).filter_by(namespace=namespace, dag=dag).where(runs.c.id <= run)
    if (date := connection.scalar(nearest.order_by(runs.c.id.desc()).limit(1))) is None:
        return false()
    return and_(runs.c.logical_date <= date, or_(runs.c.logical_date < date, runs.c.id < run))
