"""The task API over a real socket, and so on the real clock."""

import asyncio
import json

import pytest

from kubedag.engine.task_api import serve_tasks
from tests.engine.world import NS, task


@pytest.fixture
async def call(world):
    await world.start()
    world.apply(task("a", "sleep=0 return=1"), name="secret", namespace="other")
    await world.trigger("secret", "other")
    world.apply(
        task("a", "sleep=0 return=123456789012345678901234567890"),
        task("m", "sleep=0", forEach=["x", "y"]),
        task("z", "sleep=600", upstream="am"),
    )
    await world.trigger()
    while not world.cluster.ran("z"):
        await asyncio.sleep(0.01)
    name = world.cluster.ran("z")[0].name
    server = await serve_tasks(world.engine, "127.0.0.1", 0)

    async def call(method, attempt=name, token=None, raw=None, **params):
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        lines = {"attempt": attempt, "token": token or f"token-of-{attempt}"}, {"method": method, "params": params}
        writer.write(raw or "".join(json.dumps(line) + "\n" for line in lines).encode())
        answer = json.loads(await reader.readline())
        writer.close()
        return answer.get("result", answer)

    yield call
    server.close()
    await world.engine.close()


async def test_xcom_pull_has_airflows_shapes(call):
    assert await call("xcom_pull", task_ids="a") == 123456789012345678901234567890
    assert await call("xcom_pull", task_ids="m") == ["x", "y"]
    assert await call("xcom_pull", task_ids="m", map_indexes=1) == "y"
    assert await call("xcom_pull", task_ids=["z", "m"], default=0) == [0, "x", "y"]
    assert await call("xcom_pull", task_ids="a", key="absent") is None


async def test_a_task_reaches_only_its_own_namespace(call):
    assert "no Dag" in (await call("xcom_pull", task_ids="a", dag_id="secret"))["error"]
    assert "no Dag" in (await call("trigger", dag_id="secret"))["error"]
    assert "only the pods that fetch code" in (await call("code_put", data=""))["error"]


async def test_a_token_works_for_its_own_attempt_while_that_runs(call, world):
    assert "does not belong" in (await call("job", token="stolen"))["error"]
    assert "does not belong" in (await call("job", attempt=world.cluster.ran("m")[0].name))["error"]
    assert (await call("job"))["context"]["task_id"] == "z"


async def test_a_variable_that_is_set_persists_unless_it_would_be_hidden(call, world):
    await call("variable_set", key="k", value="한\0글")
    assert await call("variable_get", key="k") == "한\0글"
    world.cluster.variables["fixed"] = "1"
    assert "kubedag-variables" in (await call("variable_set", key="fixed", value="2"))["error"]
    assert [(row.namespace, row.key) for row in world.rows("variables")] == [(NS, "k")]


async def test_a_trigger_that_is_repeated_starts_one_run(call, world):
    answers = [await call("trigger", dag_id="d", run_id="mine") for _ in range(2)]
    assert answers == [{"run_id": "mine", "existed": False}] * 2
    assert len(world.rows("runs", run_id="mine")) == 1
    assert (await call("trigger", dag_id="d", run_id="mine", conf={"other": 1}))["existed"]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"raw": b"GET / HTTP/1.1\n"}, "line of JSON"),
        ({"raw": b"[]\n"}, "JSON object"),
        ({"raw": b" " * 20_000 + b"\n"}, "limited to"),
        ({"task_ids": 5}, "task_ids"),
        ({"surprise": 1}, "surprise"),
    ],
)
async def test_a_bad_request_is_told_what_is_wrong(call, request_, words):
    assert words in (await call("xcom_pull", **request_))["error"]
