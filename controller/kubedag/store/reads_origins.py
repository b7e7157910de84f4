"""Reads what started a run, and which runs it started. The run at the other end may have left the history."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Column, Connection, Select, func, select

from kubedag.store.asset_events import WITH_RUNS, Window, in_window, time_of
from kubedag.store.bulk import fetch_dicts, fetch_lists
from kubedag.store.reads import Record
from kubedag.store.tables import asset_events, run_links, runs

_links = run_links.c
_OF_RUN = (runs.c.state, runs.c.logical_date)


def parent_of(connection: Connection, run: int) -> Record | None:
    """The last of them, since an Airflow task may trigger a run that exists already."""
    query = _other_end(_links.parent, _links.parent_dag, _links.parent_name).where(_links.child == run)
    return next(iter(fetch_dicts(connection, query.order_by(_links.parent.desc()).limit(1))), None)


def children_of(
    connection: Connection, run: int, limit: int, offset: int = 0, task: str | None = None, map_index: int | None = None
) -> Record:
    """In the order of their creation."""
    given = {"parent": run, "task_id": task, "map_index": map_index}
    wanted = [_links[column] == value for column, value in given.items() if value is not None]
    query = _other_end(_links.child, _links.child_dag, _links.child_name).where(*wanted).order_by(_links.child)
    found = sorted(fetch_dicts(connection, query.limit(limit).offset(offset)), key=lambda each: each["id"])
    return {"runs": found, "total": connection.scalar(select(func.count()).select_from(run_links).where(*wanted))}


def triggered_dags(connection: Connection, parents: Collection[int]) -> list[list[str]]:
    """For these runs: each Dag and task that has triggered a run, with that run's Dag."""
    query = select(_links.parent_dag, _links.task_id, _links.child_dag).where(_links.task_id.is_not(None))
    return sorted(fetch_lists(connection, query.where(_links.parent.in_(parents)).distinct())) if parents else []


def updates_in(connection: Connection, window: Window, limit: int) -> Record:
    """The latest first. An update may have no run."""
    events = asset_events.c
    query = select(
        events.id.label("event"), *events["asset", "task_id", "map_index"], *runs.c["id", "dag", "name"], *_OF_RUN
    )
    query = query.select_from(WITH_RUNS).where(*in_window(window))
    found = fetch_dicts(connection, query.order_by(events.id.desc()).limit(limit))
    updates = [
        {"asset": each["asset"], "at": time_of(each["event"]), "run": each if each["id"] else None}
        for each in sorted(found, key=lambda each: -each["event"])
    ]
    total = connection.scalar(select(func.count()).select_from(asset_events).where(*in_window(window)))
    return {"updates": updates, "total": total}


def _other_end(id_: Column[int], dag: Column[str], name: Column[str]) -> Select[*tuple[Any, ...]]:
    columns = id_.label("id"), dag.label("dag"), name.label("name"), _links.task_id, _links.map_index, *_OF_RUN
    return select(*columns).select_from(run_links.outerjoin(runs, runs.c.id == id_))
