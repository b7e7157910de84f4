"""The API server stores JSON that is nested deeper than Python's parsers go."""

import asyncio
import json
import random

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from kubernetes.aio.client import Configuration

from kubedag.kube.client import Client
from kubedag.kube.config import Config
from kubedag.kube.nesting import read_json
from kubedag.kube.operator.objects import Objects
from kubedag.kube.operator.watcher import Watcher
from kubedag.resources.checks import check_dag

GROUP = "kubedag.dev/v1alpha1"


def dag(name, depth, revision):
    metadata = {"namespace": "team", "name": name, "uid": name, "resourceVersion": str(revision)}
    spec = {"params": {"deep": "HERE"}, "tasks": [{"id": "a", "bash": 'echo "[{\\'}]}
    text = json.dumps({"apiVersion": GROUP, "kind": "Dag", "metadata": metadata, "spec": spec})
    return text.replace('"HERE"', "[" * depth + "]" * depth)


def test_only_the_depths_are_cut_whatever_the_strings_hold():
    chance = random.Random(1)
    for _ in range(40):
        text = json.dumps("".join(chance.choices('[]{}"\\a', k=8)))
        depth = chance.choice([256, 1000, 2000])
        data = f"[{text},{f'[{text},' * depth}0{']' * depth},{text}]".encode()
        value, readable = read_json(data)
        assert value[0] == value[1][0] == value[2] == json.loads(text)
        assert json.loads(readable) == value
    with pytest.raises(ValueError, match="line 1"):
        read_json(b"<html>")


async def test_a_dag_of_any_depth_is_refused_and_hides_no_other():
    version = {"groupVersion": GROUP, "version": "v1alpha1"}
    dags = {
        "name": "dags",
        "singularName": "dag",
        "kind": "Dag",
        "namespaced": True,
        "verbs": ["list", "watch", "patch"],
    }
    fixed = {
        "/api": {"versions": ["v1"]},
        "/api/v1": {"resources": [dags | {"name": "namespaces", "kind": "Namespace", "namespaced": False}]},
        "/apis": {"groups": [{"name": "kubedag.dev", "versions": [version], "preferredVersion": version}]},
        f"/apis/{GROUP}": {"resources": [dags]},
    }

    async def answer(request):
        if not request.path.endswith("/dags"):
            return web.json_response(fixed.get(request.path, {}))
        if "watch" not in request.query:
            items = f"{dag('listed-deep', 9000, 1)},{dag('listed', 1, 2)}"
            return web.json_response(text=f'{{"metadata": {{"resourceVersion": "2"}}, "items": [{items}]}}')
        stream = web.StreamResponse()
        await stream.prepare(request)
        for body in dag("added-deep", 9000, 3), dag("added", 1, 4):
            await stream.write(f'{{"type": "ADDED", "object": {body}}}\n'.encode())
        return await asyncio.Event().wait()

    application = web.Application()
    application.router.add_get("/{path:.*}", answer)
    async with TestServer(application) as server, Client(Configuration(str(server.make_url("")))) as client:
        changes = asyncio.Queue()
        objects = Objects("dags", changes.put_nowait)
        watching = asyncio.create_task(Watcher(client, Config(), [objects]).run())
        try:
            async with asyncio.timeout(60):
                while len(list(objects)) < 4:
                    await changes.get()
        finally:
            watching.cancel()
        assert len(await client.items(f"/apis/{GROUP}/dags")) == 2
    problems = {name: check_dag(objects.get((namespace, name))["spec"])[1] for namespace, name in objects}
    assert problems["listed"] == problems["added"] == []
    assert all("nested more than 64" in problems[name][0].message for name in ("listed-deep", "added-deep"))
