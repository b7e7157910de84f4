"""Listing and editing Pools."""

from fastapi import APIRouter

from kubedag.engine.errors import Conflict
from kubedag.engine.state.records import TaskInstance
from kubedag.resources.requests import PoolSpec
from kubedag.web.bodies import SetPool
from kubedag.web.models.settings import Pool, Pools, PoolWaiter
from kubedag.web.request_context import CurrentRequest, Namespace
from kubedag.web.routes import NAMESPACE
from kubedag.web.routes.audit import record
from kubedag.web.routes.backfills import ObjectName

router = APIRouter()

_WAITING_SHOWN = 20


@router.get(NAMESPACE + "/pools")
async def list_pools(context: CurrentRequest, namespace: Namespace) -> Pools:
    await context.need("list", "pools", namespace)
    shown = _WAITING_SHOWN * await context.may("list", "dagruns", namespace)
    pools = []
    for name, spec in sorted(context.host.pools(namespace).items()):
        _, used, waiting = context.engine.pool_usage(namespace, name) or (0, 0, 0)
        tasks = list(map(_waiting_task, context.engine.waiting_for_pool(namespace, name, shown)))
        own = {"name": name, "slots": spec.slots, "description": spec.description}
        pools.append(Pool.model_validate(own | {"used": used, "waiting": waiting, "waiting_tasks": tasks}))
    return Pools(pools=pools)


def _waiting_task(task: TaskInstance) -> PoolWaiter:
    run = task.parent
    return PoolWaiter(
        dag=run.dag, run=f"{run.name}~{run.id}", task_id=task.task_id, map_index=task.map_index, role=task.role
    )


# As a path, so that a name with a slash is told what is wrong with it.
@router.put(NAMESPACE + "/pools/{name:path}", status_code=204)
async def set_pool(context: CurrentRequest, namespace: Namespace, name: ObjectName, body: SetPool) -> None:
    await context.need("patch", "pools", namespace, name)
    old = context.host.pools(namespace).get(name)
    if old is None:
        await context.need("create", "pools", namespace, name)
    elif body.is_new:
        raise Conflict("NameTaken", f'"{name}" exists already. Edit it, or choose another name')
    description = old.description if old and body.description is None else body.description
    await context.host.set_pool(namespace, name, PoolSpec(slots=body.slots, description=description or None))
    context.site.changes.touch(namespace)
    record(context, "set pool", namespace, pool=name, slots=body.slots)


@router.delete(NAMESPACE + "/pools/{name}", status_code=204)
async def delete_pool(context: CurrentRequest, namespace: Namespace, name: ObjectName) -> None:
    await context.need("delete", "pools", namespace, name)
    await context.host.set_pool(namespace, name, None)
    context.site.changes.touch(namespace)
    record(context, "delete pool", namespace, pool=name)
