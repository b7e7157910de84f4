"""A Pool's status follows its use, at a cost that does not grow with the number of other Pools."""

import asyncio
from unittest.mock import AsyncMock, Mock

from kubedag.core.slots import Claim, Slots
from kubedag.kube.operator.pools import PoolReconciler
from tests.engine.test_memory import until

from .test_room import body


async def test_a_task_has_only_its_own_pool_reconciled():
    slots, published = Slots(10), []
    engine = Mock(resource_room=None, pool_usage=slots.pool_usage, apply_pool=slots.limit_pool)
    pools = PoolReconciler(Mock(engine=engine, tenants=AsyncMock()))
    pools.publish = lambda pool, report: published.append((pool["metadata"]["name"], report.fields["used"]))
    worker = asyncio.create_task(pools.queue.run())
    for number in range(50):
        pools.objects.put(body(f"p{number}"))
    await until(lambda: len(published) == 50)
    slots.take(Claim(None, "a", "dag", "p7"))
    pools.task_changed(Mock(run=Mock(namespace="a")))
    await until(lambda: len(published) > 50)
    await pools.queue.drained()
    worker.cancel()
    assert published[50:] == [("p7", 1)]
