"""Reads and trims the record of what people have done. An action's id is its time in microseconds."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, Executable, delete, func, select

from kubedag.store.lookups import Stored
from kubedag.store.tables import actions

KEPT = 50_000
KEPT_SECONDS = 400 * 86400
# Each has a count of its own, so that a busy webhook cannot push a person's repairs out.
_OF_WEBHOOKS = actions.c.action.in_(["trigger", "update asset"])
_KINDS = (_OF_WEBHOOKS, ~_OF_WEBHOOKS)


def latest(
    connection: Connection,
    namespace: str,
    dag: str | None,
    run: int | None,
    before: int | None,
    limit: int,
    assets: Collection[str] = (),
) -> Sequence[Stored]:
    """Updates of `assets` count as the Dag's."""
    query = select(actions).filter_by(namespace=namespace).order_by(actions.c.id.desc()).limit(limit)
    if run is not None:
        query = query.filter_by(run=run)
    if dag is not None:
        updates = (actions.c.action == "update asset") & actions.c.details.in_([{"asset": each} for each in assets])
        query = query.where((actions.c.dag == dag) | updates)
    return connection.execute(query if before is None else query.where(actions.c.id < before)).all()


def surplus(connection: Connection, now: float, kept: int = KEPT) -> list[Executable]:
    """The statements that remove what is too old or too much."""
    oldest = int((now - KEPT_SECONDS) * 1e6)
    found: list[Executable] = []
    sizes = select(actions.c.namespace, func.count(), func.min(actions.c.id)).group_by(actions.c.namespace)
    for namespace, count, first in connection.execute(sizes).all():
        own = delete(actions).filter_by(namespace=namespace)
        if first < oldest:
            found.append(own.where(actions.c.id < oldest))
        for kind in _KINDS if count > kept else ():
            ids = select(actions.c.id).filter_by(namespace=namespace).where(kind).order_by(actions.c.id.desc())
            if last := connection.scalar(ids.offset(kept).limit(1)):
                found.append(own.where(kind, actions.c.id <= last))
    return found
