"""The Dag reconciler with the engine: what a Dag's status says of its runs."""

import asyncio
import contextlib
from unittest.mock import AsyncMock, Mock

from kubedag.kube.config import Config
from kubedag.kube.operator.dags import DagReconciler
from kubedag.kube.operator.reconciler import Tools
from kubedag.kube.operator.slimming import slim
from tests.engine.conftest import database_url, scenario, world  # noqa: F401
from tests.engine.world import NS

SPEC = {"tasks": [{"id": "a", "wait": {"for": "1m"}}]}
BODY = {"metadata": {"namespace": NS, "name": "d", "uid": "1", "generation": 1, "resourceVersion": "1"}, "spec": SPEC}


@contextlib.asynccontextmanager
async def reconciling(world, *bodies):  # noqa: F811
    dags = DagReconciler(
        Tools(Config(), Mock(), world.engine, world.store, Mock(), Mock(), AsyncMock(restored_ticks={}))
    )
    world.engine.add_observer(dags)
    dags.objects.replace(None, list(bodies), 0)
    await dags.prepare()
    worker = asyncio.create_task(dags.queue.run())
    await dags.queue.drained()
    yield dags
    worker.cancel()


async def last_run_after_an_old_date(world, dags):  # noqa: F811
    await world.trigger(logical_date="2023-06-01")
    await world.idle()
    await dags.queue.drained()
    fields = dags.tools.status.publish.call_args.args[2].fields
    return fields["lastRun"], fields["lastRunState"]


@scenario
async def test_a_run_has_the_commit_that_the_annotation_named_when_it_was_made(world):  # noqa: F811
    async with reconciling(world, BODY) as dags:
        runs = [await world.trigger()]
        for revision, commit in enumerate(["aaa", "bbb", ""], 2):  # the generation stays
            annotations = {"kubedag.dev/commit": commit, "large": "x" * 20_000}
            metadata = BODY["metadata"] | {"resourceVersion": str(revision), "annotations": annotations}
            dags.objects.replace(None, [slim(BODY | {"metadata": metadata})], revision)
            await dags.queue.drained()
            runs.append(await world.trigger())
        await world.idle()
    assert [(world.run_row(run).dag_commit or {}).get("id") for run in runs] == [None, "aaa", "bbb", None]


@scenario
async def test_a_run_of_an_old_date_never_becomes_the_last_run(world):  # noqa: F811
    async with reconciling(world, BODY) as dags:
        newest = await world.trigger(logical_date="2023-12-01")
        await world.engine.cancel_run(newest)
        expected = (world.run_row(newest).name, "failed")
        assert await last_run_after_an_old_date(world, dags) == expected
    await world.restart()
    async with reconciling(world, BODY) as dags:
        assert await last_run_after_an_old_date(world, dags) == expected
        for listing in [], [BODY]:  # deleted, and applied again
            dags.objects.replace(None, listing, 1)
            await dags.queue.drained()
        assert await last_run_after_an_old_date(world, dags) == expected
