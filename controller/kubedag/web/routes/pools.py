"""Listing and editing Pools."""

from fastapi import APIRouter

from kubedag.resources.requests import PoolSpec
from kubedag.web.bodies import SetPool
from kubedag.web.models import Pool, Pools
from kubedag.web.routes import NAMESPACE
from kubedag.web.routes.actions import record
from kubedag.web.routes.backfills import ObjectName
from kubedag.web.visit import Namespace, Visiting

router = APIRouter()


@router.get(NAMESPACE + "/pools")
async def list_pools(visit: Visiting, namespace: Namespace) -> Pools:
    await visit.need("list", "pools", namespace)
    usage = visit.engine.pool_usage(namespace)
    pools = []
    for name, spec in sorted(visit.host.pools(namespace).items()):
        _, used, waiting = usage.get(name, (0, 0, 0))
        pools.append(Pool(name=name, slots=spec.slots, description=spec.description, used=used, waiting=waiting))
    return Pools(pools=pools)


@router.put(NAMESPACE + "/pools/{name}", status_code=204)
async def set_pool(visit: Visiting, namespace: Namespace, name: ObjectName, body: SetPool) -> None:
    """A description that is left out stays."""
    await visit.need("patch", "pools", namespace, name)
    old = visit.host.pools(namespace).get(name)
    if old is None:
        await visit.need("create", "pools", namespace, name)
    description = old.description if old and body.description is None else body.description
    await visit.host.set_pool(namespace, name, PoolSpec(slots=body.slots, description=description or None))
    visit.site.changes.touch(namespace)
    record(visit, "set pool", namespace, pool=name, slots=body.slots)


@router.delete(NAMESPACE + "/pools/{name}", status_code=204)
async def delete_pool(visit: Visiting, namespace: Namespace, name: ObjectName) -> None:
    await visit.need("delete", "pools", namespace, name)
    await visit.host.set_pool(namespace, name, None)
    visit.site.changes.touch(namespace)
    record(visit, "delete pool", namespace, pool=name)
