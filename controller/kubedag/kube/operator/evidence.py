"""Works out, after a restart, what a disagreement between an open run and its DagRun means."""

from sqlalchemy import select

from kubedag.core.states import ENDED
from kubedag.engine.views import RunView
from kubedag.kube.operator.conditions import timestamp
from kubedag.resources.values import Json
from kubedag.store.store import Store
from kubedag.store.tables import attempts, tasks


async def had_dag_run(store: Store, run: RunView) -> bool:
    """Tells a deleted DagRun from one that a crash kept from being made: a pod comes only after its DagRun."""
    if run.uid is not None or run.state in ENDED:
        return True
    if run.started_at is None:
        return False
    with_pod = attempts.c.run == run.ref.id, attempts.c.handle.is_not(None), attempts.c.queued_at >= run.started_at
    return await store.ask(lambda sql: sql.scalar(select(attempts.c.run).where(*with_pod).limit(1))) is not None


async def has_stepped_back(store: Store, run: RunView, status: Json) -> bool:
    """Tells a restored store from a cleared run, which has tasks from before and starts anew."""
    if run.state in ENDED or status.get("state") not in ENDED:
        return False
    if run.started_at is not None:
        return status.get("startedAt") == timestamp(run.started_at)
    return await store.ask(lambda sql: sql.scalar(select(tasks.c.run).filter_by(run=run.ref.id).limit(1))) is None
