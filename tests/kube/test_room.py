"""What the operator keeps of resources is bounded, in the size of each and in their number."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from aiohttp.test_utils import RawTestServer
from kubernetes.aio.client import Configuration

from benchmarks.memory.cluster import Cluster
from kubedag.engine.state.dag_sizes import DagSizes
from kubedag.engine.state.load import Load
from kubedag.engine.state.resource_room import ResourceRoom
from kubedag.kube.client import ApiError, Client
from kubedag.kube.config import Config
from kubedag.kube.operator import surplus
from kubedag.kube.operator.conditions import Phase, Report, build_status, condition
from kubedag.kube.operator.objects import NO_ROOM, Objects, annotation, pack
from kubedag.kube.operator.watcher import Watcher
from tests.engine.test_memory import until

TEXT = "x" * 200_000
TAKEN_UP = build_status(Report(Phase.READY, "Accepted", "", {}), 1, {}, 0)


def room_of(dag_bytes):
    load = Load(lambda: 0, 120_000, DagSizes(dag_bytes), 80 << 20)
    return ResourceRoom(load), load


def body(name, namespace="a", kind="Pool", revision=1, spec=None, **metadata):
    metadata |= {"namespace": namespace, "name": name, "uid": name, "generation": 1, "resourceVersion": str(revision)}
    return {"kind": kind, "metadata": metadata, "spec": spec or {"slots": 1}}


@pytest.mark.parametrize("kind", ["Pool", "DagSource", "TaskGroup", "Dag"])
def test_no_large_spec_or_metadata_is_kept(kind):
    objects, annotations = Objects("any", lambda key: None), {"note": TEXT, "kubedag.dev/paused": "true"}
    objects.put(body("x", kind=kind, spec={"slots": 3, "description": TEXT}, annotations=annotations))
    kept = objects.get(("a", "x"))
    assert len(pack(kept)) < 2000 and annotation(kept, "kubedag.dev/paused") == "true"
    assert kind != "Pool" or kept["spec"]["slots"] == 3


def test_resources_take_room_from_dags_and_runs_and_leave_some_for_the_next_namespace():
    room, load = room_of(256 << 20)
    objects, left_out = Objects("pools", lambda key: None, room), []
    objects.on_left_out = left_out.append
    while not left_out:
        objects.put(body(f"p{room.total}"), needs_room=True)
    objects.put(body("next", "b"), needs_room=True)
    assert len(left_out) == 1 and 20_000 < len(list(objects)) < 22_000
    assert load.dags.total == room.total - (16 << 20)
    objects.replace(None, [], 10)
    assert (room.total, load.dags.total) == (0, 0)


def test_a_small_namespace_has_room_for_resources_however_much_dags_and_runs_take():
    room, load = room_of(256 << 20)
    load.count_as_dags("a", 256 << 20)
    room.add("a", 20 << 20)
    assert room.fits("b", 10 << 20)


def test_resources_that_grow_once_they_are_in_leave_the_next_namespace_its_room():
    room, _ = room_of(16 << 20)
    objects = Objects("dagruns", lambda key: None, room)
    room.add("b", 300 << 10)
    for revision, fields in (1, {}), (2, {"status": {"message": "x" * 3000}}):
        for number in range(2000):
            objects.put(body(str(number), revision=revision) | fields, needs_room=True)
    assert room.total > room.capacity
    assert room.fits("b", 300 << 10) and not room.fits("a", 1)
    objects.replace(None, [], 10)
    assert room.fits("a", 4 << 20) and not room.fits("b", room.capacity)


def test_a_namespace_that_is_full_of_dags_cannot_take_the_rest_of_their_room_with_resources():
    room, load = room_of(256 << 20)
    dag = Mock(namespace="a")
    load.dags.hold(dag, dag, Mock(size=230 << 20))
    while room.fits("a", 1 << 20):
        room.add("a", 1 << 20)
    assert room.total > 24 << 20 and load.dags.fits("b", 10 << 20) and room.fits("b", 10 << 20)


def test_what_has_been_taken_up_stays_when_it_grows_in_a_full_controller():
    room, _ = room_of(1 << 20)
    objects = Objects("dags", lambda key: None, room)
    for revision, text in (1, ""), (2, "x" * 15_000):
        for number in range(200):
            grown = body(str(number), kind="Dag", revision=revision, spec={"description": text})
            objects.put(grown | {"status": TAKEN_UP}, needs_room=True)
    assert len(list(objects)) == 200 and room.total < 200 * 4000


async def test_what_has_no_room_is_told_so_and_is_taken_up_when_others_have_gone(monkeypatch):
    monkeypatch.setattr(surplus, "_LOOK_EVERY", 0.05)
    monkeypatch.setattr(surplus, "asyncio", SimpleNamespace(sleep=lambda _: asyncio.sleep(0.02)))
    api, (room, _) = Cluster(), room_of(1 << 20)
    objects, pools = Objects("pools", lambda key: None, room), api.objects["pools"]
    for number in range(140):
        api.put("pools", "a", body(str(number)) | ({"status": TAKEN_UP} if number >= 130 else {}))

    def refused():
        return {
            key for key, pool in pools.items() if condition(pool.get("status", {}), "Stalled").get("reason") == NO_ROOM
        }

    async with RawTestServer(api.handle) as server, Client(Configuration(str(server.make_url("")))) as client:
        work = surplus.Surplus(client, [objects], lambda: None).run(), Watcher(client, Config(), [objects]).run()
        tasks = list(map(asyncio.create_task, work))
        try:
            await until(lambda: len(refused()) + len(list(objects)) == 140)
            waiting = refused()
            assert 40 < len(waiting) < 70 and all(int(name) < 130 for _, name in waiting)
            api.put("pools", "b", body("neighbour"))
            await until(lambda: ("b", "neighbour") in objects)
            for key in [key for key in objects if key[0] == "a"]:  # at once, since the stand-in's pages are no snapshot
                api._change("DELETE", "pools", pools[key], {})
            await until(lambda: set(objects) == waiting | {("b", "neighbour")})
        finally:
            for task in tasks:
                task.cancel()


async def test_a_namespace_that_cannot_be_read_keeps_no_other_from_being_told():
    async def pages(*_, **__):
        raise ApiError(403, "Forbidden", "no rights")
        yield

    client, objects = Mock(pages=pages, patch=AsyncMock()), Objects("pools", lambda key: None, room_of(1 << 20)[0])
    task = asyncio.create_task(surplus.Surplus(client, [objects], make_room := Mock()).run())
    await asyncio.sleep(0)
    objects.on_left_out(body("x"))
    await until(lambda: client.patch.called and make_room.called)
    task.cancel()
