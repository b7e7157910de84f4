"""The DagRun reconciler with the engine, at moments that a real cluster does not show on demand."""

import asyncio
import contextlib
import itertools
from unittest.mock import AsyncMock, Mock

import pytest

from kubedag.engine.engine import Engine
from kubedag.kube.client import ApiError
from kubedag.kube.config import Config
from kubedag.kube.operator.reconciler import Tools
from kubedag.kube.operator.runs import RunReconciler
from tests.engine.conftest import database_url, scenario, world  # noqa: F401
from tests.engine.test_airflow_deadlines import QUEUED, alerts
from tests.engine.world import task

ONE_TICK = {"schedule": "@once", "startDate": "2024-01-01"}
NO_POD = {"id": "a", "wait": {"for": "1d"}}


class DagRuns:
    def __init__(self):
        self.bodies, self.refusal = {}, None
        self._revisions = itertools.count(1)

    async def create(self, path, body, **options):
        if self.refusal:
            raise self.refusal
        number = str(next(self._revisions))
        metadata = body["metadata"] | {"namespace": "team", "uid": number, "resourceVersion": number, "generation": 1}
        return self.bodies.setdefault(metadata["name"], body | {"metadata": metadata})

    async def find(self, path, **options):
        return self.bodies.get(path.rpartition("/")[2])

    async def delete(self, path, uid, **options):
        del self.bodies[path.rpartition("/")[2]]


@contextlib.asynccontextmanager
async def new_leader(world, api):  # noqa: F811
    start, made = Engine.start, []

    async def start_with_reconciler(engine):
        runs = RunReconciler(Tools(Config(), api, engine, world.store, Mock(), Mock(), AsyncMock()))
        engine.add_observer(runs)
        runs.objects.replace(None, list(api.bodies.values()), 0)
        await runs.prepare()
        made.extend([runs, asyncio.create_task(runs.queue.run())])
        await runs.queue.drained()
        await start(engine)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Engine, "start", start_with_reconciler)
        await world.restart()
    await asyncio.sleep(5)
    yield made[0]
    made[1].cancel()


@scenario
async def test_a_dagrun_with_no_pod_that_is_deleted_during_downtime_cancels_its_run(world):  # noqa: F811
    api = DagRuns()
    world.apply(NO_POD, **ONE_TICK)
    async with new_leader(world, api):
        assert len(api.bodies) == 1
    api.bodies.clear()
    async with new_leader(world, api):
        assert (world.run_row(1).reason, api.bodies) == ("Cancelled", {})


@pytest.mark.parametrize("is_cleared", [False, True])
@scenario
async def test_a_dagrun_that_a_crash_kept_from_being_made_is_made(world, is_cleared):  # noqa: F811
    api = DagRuns()
    world.apply(NO_POD, **ONE_TICK)
    if is_cleared:
        async with new_leader(world, api):
            await world.engine.cancel_run(1)
        api.bodies.clear()
        await world.engine.clear(1, None)
    await world.engine.settled()
    async with new_leader(world, api):
        assert (world.run_row(1).state, list(api.bodies)) == ("running", [world.run_row(1).name])


@scenario
async def test_a_refused_dagrun_is_a_reason_for_its_pods_and_is_given_up_with_its_run(world):  # noqa: F811
    api = DagRuns()
    api.refusal = ApiError(403, "Forbidden", "exceeded quota")
    world.apply(NO_POD, **ONE_TICK)
    world.apply(NO_POD, name="other", **ONE_TICK)
    async with new_leader(world, api) as runs:
        with pytest.raises(ApiError, match="exceeded quota"):
            await runs.owner_of(world.seen.runs[1].ref)
        await world.engine.cancel_run(2)
        await asyncio.sleep(60)
        api.refusal = None
        await asyncio.sleep(60)
        assert list(api.bodies) == [(await runs.owner_of(world.seen.runs[1].ref))["name"]]


@scenario
async def test_dagruns_that_finished_earlier_give_way_to_a_resource_that_has_no_room(world):  # noqa: F811
    api = DagRuns()
    world.apply({"id": "a", "wait": {"for": "1m"}}, **ONE_TICK)
    async with new_leader(world, api) as runs:
        await world.idle()
        for taken, left in (0, 1), (world.engine.resource_room.capacity, 0):
            world.engine.resource_room.add("team", taken)
            runs.make_room()
            await asyncio.sleep(60)
            assert len(api.bodies) == left


@scenario
async def test_an_alert_does_not_bring_back_a_deleted_dagrun(world):  # noqa: F811
    api = DagRuns()
    world.apply(task("a", "fail=1"), **ONE_TICK, **QUEUED)
    async with new_leader(world, api):
        await world.idle()
    api.bodies.clear()
    api.create = AsyncMock(wraps=api.create)
    async with new_leader(world, api):
        await asyncio.sleep(200)
    assert (len(alerts(world)), api.create.await_count) == (1, 0)
