"""The statements that remove rows, most of them added to the journal's open group. All of them are safe to repeat."""

from collections.abc import Collection

from sqlalchemy import Executable, bindparam, delete, exists, insert, select, update

from kubedag.store.journal import Journal
from kubedag.store.tables import (
    archives,
    asset_events,
    attempts,
    backfills,
    blob_holds,
    dags,
    discarded_objects,
    log_chunks,
    outputs,
    run_links,
    runs,
    signals,
    task_stores,
    tasks,
    variables,
    versions,
    xcoms,
)

_RESULTS_OF_TASK = [
    delete(table).filter_by(run=bindparam("run"), task_id=bindparam("task_id")) for table in (xcoms, outputs)
]
_RESULTS_OF_INSTANCES = [
    each.where(each.table.c.map_index.in_(bindparam("indexes", expanding=True))) for each in _RESULTS_OF_TASK
]
_TASK_ROWS = delete(tasks).where(
    tasks.c.run == bindparam("run"), tasks.c.task_id == bindparam("task_id"), tasks.c.map_index >= bindparam("first")
)


def delete_xcoms(journal: Journal, run: int, task_id: str, indexes: Collection[int] | None = None) -> None:
    """And the outputs, which are the other half of a result."""
    for statement in _RESULTS_OF_TASK if indexes is None else _RESULTS_OF_INSTANCES:
        journal.execute(statement, {"run": run, "task_id": task_id, "indexes": list(indexes or ())})


def delete_instances(journal: Journal, run: int, task_id: str) -> None:
    journal.execute(_TASK_ROWS, {"run": run, "task_id": task_id, "first": 0})


def delete_task(journal: Journal, run: int, task_id: str) -> None:
    journal.execute(_TASK_ROWS, {"run": run, "task_id": task_id, "first": -1})


def delete_signals(journal: Journal, run: int, start: str, end: str | None = None, but: Collection[str] = ()) -> None:
    """The one named `start`, or with an `end` all that begin and end so."""
    name = signals.c.name
    named = (
        name == start if end is None else name.startswith(start, autoescape=True) & name.endswith(end, autoescape=True)
    )
    journal.execute(delete(signals).filter_by(run=run).where(named, name.not_in(but)))


def delete_runs(journal: Journal, ids: Collection[int], keeps_bare_rows: bool = False) -> None:
    for statement in of_runs(ids, keeps_bare_rows):
        journal.execute(statement)


def of_runs(ids: Collection[int], keeps_bare_rows: bool = False) -> list[Executable]:
    urls = select(log_chunks.c.url).where(log_chunks.c.run.in_(ids), log_chunks.c.url.is_not(None))
    is_listed = exists().where(discarded_objects.c.url == log_chunks.c.url)
    last_step = update(runs).values(code=None, archive=None) if keeps_bare_rows else delete(runs)
    return [
        insert(discarded_objects).from_select(["url"], urls.where(~is_listed).distinct()),
        *(
            delete(table).where(table.c.run.in_(ids))
            for table in (log_chunks, xcoms, outputs, blob_holds, asset_events, task_stores, signals, attempts, tasks)
        ),
        last_step.where(runs.c.id.in_(ids)),
        *_unread_links(ids),
    ]


def _unread_links(gone: Collection[int]) -> list[Executable]:
    """A run names its children, but only its last parent: an Airflow task may trigger one run again and again."""
    link, other = run_links.c, run_links.alias().c
    has_no_parent, has_no_child = (~exists().where(runs.c.id == end) for end in (link.parent, link.child))
    has_later_parent = exists().where(other.child == link.child, other.parent > link.parent)
    children = select(other.child).where(other.parent.in_(gone))
    return [
        delete(run_links).where(link.child.in_(children), has_no_parent, has_later_parent),
        delete(run_links).where(link.parent.in_(gone) | link.child.in_(gone), has_no_parent, has_no_child),
    ]


def keep_workspace(journal: Journal, run: int, until: float | None) -> None:
    journal.execute(update(runs).filter_by(id=run).values(workspace_until=until))


def delete_unused_versions(journal: Journal, namespace: str, dag: str, held: Collection[str]) -> None:
    own = {"namespace": namespace, "dag": dag}
    used = select(runs.c.version).filter_by(**own).distinct()
    journal.execute(delete(versions).filter_by(**own).where(versions.c.hash.not_in(held), versions.c.hash.not_in(used)))


def unused_archives(used_before: float) -> Executable:
    used = select(runs.c.archive).where(runs.c.archive.is_not(None)).distinct()
    return delete(archives).where(archives.c.used_at < used_before, archives.c.digest.not_in(used))


def delete_dag(journal: Journal, namespace: str, name: str) -> None:
    journal.execute(delete(dags).filter_by(namespace=namespace, name=name))


def delete_backfill(journal: Journal, uid: str) -> None:
    journal.execute(delete(backfills).filter_by(uid=uid))


def delete_variable(journal: Journal, namespace: str, key: str) -> None:
    journal.execute(delete(variables).filter_by(namespace=namespace, key=key))
