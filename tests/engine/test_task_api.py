"""The task API over a real socket, and so on the real clock."""

import asyncio
import json
import random

import pytest

from kubedag.agent.api import Api
from kubedag.agent.errors import ApiError, Unreachable
from kubedag.engine.state import variables
from kubedag.engine.task_api.methods import TaskMethods
from kubedag.engine.task_api.server import MAX_STRANGERS
from kubedag.protocol.limits import MAX_REQUEST_BYTES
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
    server = await world.engine.serve_tasks("127.0.0.1", 0)

    async def call(method, attempt=name, token=None, raw=None, **params):
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        lines = {"attempt": attempt, "token": token or f"token-of-{attempt}"}, {"method": method, "params": params}
        writer.write(raw or "".join(json.dumps(line) + "\n" for line in lines).encode())
        answer = json.loads(await reader.readline())
        writer.close()
        return answer.get("result", answer)

    call.address, call.attempt = server.sockets[0].getsockname(), name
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


async def test_a_leader_that_may_have_been_replaced_refuses_nobody_for_good(world):
    await world.start(is_leading=lambda: False)
    async with await world.engine.serve_tasks("127.0.0.1", 0) as server:
        api = Api(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", "of-the-successor", "", patience=0, token="t")
        with pytest.raises(Unreachable, match="may no longer lead"):
            await asyncio.to_thread(api.call, "job")
    await world.engine.close()


async def test_a_variable_that_is_set_persists_unless_it_would_be_hidden(call, world):
    await call("variable_set", key="k", value="한\0글")
    assert await call("variable_get", key="k") == "한\0글"
    world.cluster.variables["fixed"] = "1"
    assert "kubedag-variables" in (await call("variable_set", key="fixed", value="2"))["error"]
    assert [(row.namespace, row.key) for row in world.rows("variables")] == [(NS, "k")]


async def test_a_trigger_that_is_repeated_starts_one_run(call, world):
    answers = [await call("trigger", dag_id="d", run_id="mine") for _ in range(2)]
    assert [(answer["run_id"], answer["existed"]) for answer in answers] == [("mine", False)] * 2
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
        ({"task_ids": ["a"] * 10_001}, "at most 10,000 task_ids"),
        ({"task_ids": ["a"] * 1000, "map_indexes": [0] * 1000}, "100,000 pairs"),
        ({"task_ids": "a", "map_indexes": [0] * 20_000, "default": "x" * 100_000}, "more than 64 MiB"),
    ],
)
async def test_a_bad_request_is_told_what_is_wrong(call, request_, words):
    assert words in (await call("xcom_pull", **request_))["error"]


async def test_a_connection_that_was_opened_in_time_is_useless_after_its_attempt(call, world):
    reader, writer = await asyncio.open_connection(*call.address)
    writer.write(json.dumps({"attempt": call.attempt, "token": f"token-of-{call.attempt}"}).encode() + b"\n")
    attempt = world.engine.parts.dispatcher.live[call.attempt]
    while not attempt.calls:
        await asyncio.sleep(0.01)
    world.cluster.pods[call.attempt].end(world.cluster.ran("a")[0].outcome)
    while not attempt.verdict:
        await asyncio.sleep(0.01)
    writer.write(b'{"method": "variable_set", "params": {"key": "k", "value": "late"}}\n')
    assert b"does not belong" in await reader.readline()
    writer.close()


async def test_silent_connections_of_one_address_are_bounded(call):
    silent = [(await asyncio.open_connection(*call.address))[1] for _ in range(MAX_STRANGERS)]
    reader, writer = await asyncio.open_connection(*call.address)
    assert json.loads(await reader.readline()) == {"error": "too many connections from this address", "retry": True}
    for each in (writer, *silent):
        each.close()


def test_a_request_past_the_limit_is_refused_by_the_task_and_not_retried():
    with pytest.raises(ApiError, match="over the limit of 4 MiB"):
        Api("127.0.0.1:0", "attempt", "no token", patience=0).call("variable_set", value="x" * MAX_REQUEST_BYTES)


async def test_a_namespace_sets_a_bounded_amount_of_variables(call, world, monkeypatch):
    monkeypatch.setattr(variables, "MAX_COUNT", 2)
    monkeypatch.setattr(variables, "MAX_TOTAL", 100)
    assert [await call("variable_set", key=key, value="x" * 40) for key in "aba"] == [None] * 3
    assert "Delete some" in (await call("variable_set", key="c", value=""))["error"]
    assert "Delete some" in (await call("variable_set", key="a", value="x" * 70))["error"]
    await world.engine.set_variable("other", "c", "x" * 70)


async def test_task_states_lists_instances_in_place_of_their_task(call):
    states = [(each["task_id"], each["map_index"], each["state"]) for each in await call("task_states")]
    assert states[:3] == [("a", -1, "success"), ("m", 0, "success"), ("m", 1, "success")]


async def test_any_message_gets_an_answer_and_the_engine_goes_on(call, world):
    """The `world` fixture also fails on any error in the log."""
    fields = {
        "xcom_pull": "task_ids key dag_id run_id map_indexes include_prior_dates default",
        "variable_get": "key",
        "variable_set": "key value description",
        "variable_delete": "key",
        "task_states": "dag_id run_ids logical_dates",
        "runs": "dag_id run_ids logical_dates states before limit",
        "trigger": "dag_id run_id conf logical_date reset",
        "code_get": "digest",
        "call": "self task",
    }
    dates = ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "1900-01-01", "2024-01-10"]
    plain = [None, True, -1, 0, 2**31, 2**63, -(2**70), 1e308, "", "a", "d", "m", "\0", "한" * 250, "x" * 9000, *dates]
    odd = [[], {}, {"k": 2**64}, {"\0": "\0"}, ["a"] * 12, json.loads("[" * 300 + "]" * 300)]
    chance, results = random.Random(1), 0
    for _ in range(300):
        method = chance.choice(list(fields))
        names = [name for name in fields[method].split() if chance.random() < 0.5]
        params = {name: chance.choice([*plain, *odd, *([each] for each in plain)]) for name in names}
        if method in ("trigger", "variable_set"):
            params = ({"dag_id": "d"} if method == "trigger" else {"key": "k", "value": "v"}) | params
        answer = await call(method, **params)
        results += not (isinstance(answer, dict) and "error" in answer)
    assert 30 < results < 270
    await world.engine.settled()
    assert not world.engine._writer.done()


async def test_the_calls_of_one_namespace_queue_behind_each_other(call, world):
    for namespace in NS, "quiet":
        world.apply(task("caller", "sleep=600"), name="caller", namespace=namespace)
        await world.trigger("caller", namespace)
    while len(world.cluster.ran("caller")) < 2:
        await asyncio.sleep(0.01)
    callers = {pod.run.namespace: pod.name for pod in world.cluster.ran("caller")}
    in_hand, answered = [], asyncio.Event()

    async def read_variable(namespace, key):
        if namespace == NS:
            in_hand.append(key)
            await answered.wait()
        return key

    world.cluster.read_variable = read_variable
    flood = asyncio.gather(*(call("variable_get", each, key="k") for each in [call.attempt, callers[NS]] * 4))
    while sum(attempt.calls for attempt in world.engine.parts.dispatcher.live.values()) < 8:
        await asyncio.sleep(0.01)
    assert (await call("variable_get", callers["quiet"], key="mine"), len(in_hand)) == ("mine", 4)
    answered.set()
    assert await flood == ["k"] * 8


async def test_a_call_that_a_stopping_controller_cannot_finish_is_to_be_made_again(world, call, monkeypatch):
    async def closing_meanwhile(*_):
        await world.engine.close()
        raise RuntimeError("the renderer is closed")

    monkeypatch.setattr(TaskMethods, "call", closing_meanwhile)
    assert await call("job") == {"error": "the controller is stopping", "retry": True}


async def test_triggers_for_one_date_that_come_together_start_one_run(call, world):
    asked = (call("trigger", dag_id="d", run_id=name, logical_date="2024-01-02") for name in "abc")
    answers = await asyncio.gather(*asked)
    assert sorted(answer["existed"] for answer in answers) == [False, True, True]
    assert len({answer["run_id"] for answer in answers}) == world.dates().count("01-02 00:00") == 1


async def test_a_run_that_is_triggered_for_later_waits_and_holds_no_other_back(call, world):
    await call("trigger", dag_id="d", run_id="later", logical_date="2024-01-02", run_after="2999-01-01T00:00:00Z")
    await call("trigger", dag_id="d", run_id="now", logical_date="2024-01-03")
    (later,), (now,) = (world.rows("runs", run_id=name) for name in ("later", "now"))
    assert (later.state, now.state) == ("queued", "running")
    assert "was triggered for later" in world.engine.explain(NS, "d", later.id)[0]


async def test_a_task_keeps_a_bounded_store(call):
    assert await call("store_get") is None
    await call("store_set", value="kept")
    assert "at most 64 KiB" in (await call("store_set", value="x" * 70_000))["error"]
    assert await call("store_get") == "kept"


async def test_a_task_reads_the_events_of_its_own_namespace_in_any_order(call, world):
    for namespace in (NS, "other"):
        world.apply(
            {"id": "a", "empty": {}, "outlets": ["x"]},
            {"id": "b", "empty": {}, "outlets": ["x", "y"], "upstream": ["a"]},
            name="writer",
            namespace=namespace,
        )
        await world.trigger("writer", namespace)
    while len(world.rows("asset_events")) < 6:
        await asyncio.sleep(0.01)
    first, second = await call("asset_events", assets=["x"])
    assert [(each["dag_id"], each["task_id"]) for each in (first, second)] == [("writer", "a"), ("writer", "b")]
    assert await call("asset_events", assets=["x"], newest_first=True, limit=1) == [second]
    assert await call("asset_events", assets=["x"], after=first["id"], until=second["id"]) == [second]
