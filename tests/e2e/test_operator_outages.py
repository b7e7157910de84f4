"""The lease and the watches against the real API server, through a relay on loopback that breaks on demand."""

import asyncio
import contextlib
import json
import time

import pytest
from aiohttp import web
from kubernetes.aio.client import Configuration

from kubedag.kube.client import ApiError, Client
from kubedag.kube.config import Config
from kubedag.kube.lease import Lease, LeaseLost
from kubedag.kube.operator.objects import Objects
from kubedag.kube.operator.watcher import Watcher

from .support.dags import manifest
from .support.environment import KUBECONFIG, free_port

DURATION = 4


class Relay:
    def __init__(self, upstream):
        self.upstream = upstream
        self.refusal = None  # an HTTP status for every call
        self.refused = 0
        self.watch_error = None  # a code that the next watch gets in its stream
        self.watches = set()
        self.client = Client(Configuration(host=f"http://127.0.0.1:{(port := free_port())}"))
        self.port = port

    async def handle(self, request):
        if self.refusal:
            self.refused += 1
            return web.json_response({"kind": "Status", "code": self.refusal}, status=self.refusal)
        if "watch" in request.query:
            return await self.watch(request)
        body = await request.json() if request.can_read_body else None
        content_type = request.content_type if body else "application/json"
        try:
            data = await self.upstream.request(request.method, request.path_qs, body, content_type=content_type)
        except ApiError as error:
            return web.json_response({"kind": "Status", "message": str(error)}, status=error.status)
        return web.Response(body=data, content_type="application/json")

    async def watch(self, request):
        if code := self.watch_error:
            self.watch_error = None
            return web.Response(text=json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": code}}) + "\n")
        response = web.StreamResponse()
        await response.prepare(request)
        self.watches.add(asyncio.current_task())
        async with self.upstream.stream(request.path_qs) as lines:
            async for line in lines:
                await response.write(line)
        return response

    def break_down(self, status):
        self.refusal, self.refused = status, 0
        while self.watches:
            self.watches.pop().cancel()


@pytest.fixture
async def client():
    async with await Client.connect(KUBECONFIG) as client:
        yield client


@pytest.fixture
async def relay(client):
    relay = Relay(client)
    runner = web.ServerRunner(web.Server(relay.handle, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", relay.port).start()
    yield relay
    await relay.client.close()
    await runner.cleanup()


@contextlib.asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def until(check):
    async with asyncio.timeout(120):
        while not check():
            await asyncio.sleep(0.02)


async def test_a_leader_that_is_cut_off_stops_before_another_starts_and_then_learns_of_it(client, relay, namespace):
    leader, standby = Lease(relay.client, namespace, "l", "a", DURATION), Lease(client, namespace, "l", "b", DURATION)
    await leader.acquire()
    async with running(leader.keep()) as keeping:
        relay.break_down(503)
        await standby.acquire()
        assert not leader.is_held()
        relay.refusal = None
        with pytest.raises(LeaseLost, match="passed to b"):
            await keeping


async def test_a_leader_rides_out_an_outage_longer_than_its_lease(relay, namespace):
    leader = Lease(relay.client, namespace, "l", "a", DURATION)
    await leader.acquire()
    async with running(leader.keep()):
        relay.break_down(503)
        await until(lambda: not leader.is_held() and relay.refused > 30)
        relay.refusal = None
        await until(leader.is_held)


async def test_a_frozen_leader_knows_at_once_that_it_may_not_act(client, namespace):
    leader = Lease(client, namespace, "l", "a", DURATION)
    await leader.acquire()
    async with running(leader.keep()):
        await leader.held()
        time.sleep(DURATION)  # the freeze: the loop runs nothing
        assert not leader.is_held()


async def test_a_long_lease_is_not_waited_out_after_a_release_a_restart_or_with_proof_of_its_end(client, namespace):
    def lease(identity):
        return Lease(client, namespace, "l", identity, duration=3600)

    async with asyncio.timeout(120):
        await lease("a").acquire()
        await (restarted := lease("a")).acquire()
        await restarted.release()
        await lease("b").acquire()
        await (last := lease("c")).acquire(is_alone=True)
    await restarted.release()
    record = await client.get(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/l")
    assert last.is_held() and record["spec"]["holderIdentity"] == "c"


async def test_the_watches_outlast_each_kind_of_break_and_notice_what_vanished_meanwhile(kube, relay, namespace):
    pools = Objects("pools", lambda key: None)
    watcher = Watcher(relay.client, Config(watch_namespaces=(namespace,)), [pools])
    async with running(watcher.run()):
        await until(watcher.listed.is_set)
        for status, error_in_stream in (503, 410), (500, 500), (410, None), (401, 410):
            kube.apply(manifest("Pool", "db", slots=1), namespace)
            await until(lambda: pools.get((namespace, "db")) and relay.watches)
            relay.break_down(status)
            await until(lambda: relay.refused)
            kube.delete("Pool", "db", namespace)
            relay.refusal, relay.watch_error = None, error_in_stream
            await until(lambda: not list(pools) and not relay.watch_error)
