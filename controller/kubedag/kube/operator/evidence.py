"""Works out, after a restart, what a disagreement between an open run and its DagRun means."""

from sqlalchemy import select

from kubedag.core.states import ENDED
from kubedag.engine.ports.observer import RunView
from kubedag.kube.operator.conditions import timestamp
from kubedag.resources.values import Json
from kubedag.store.store import Store
from kubedag.store.tables import tasks


async def has_stepped_back(store: Store, run: RunView, status: Json) -> bool:
    """Tells a restored store from a cleared run, which has tasks from before and starts anew."""
    if run.state in ENDED or status.get("state") not in ENDED:
        return False
    if run.started_at is not None:
        return status.get("startedAt") == timestamp(run.started_at)
    return await store.ask(lambda sql: sql.scalar(select(tasks.c.run).filter_by(run=run.ref.id).limit(1))) is None
