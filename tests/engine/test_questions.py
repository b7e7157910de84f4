"""A task that asks a person gives up its pod, and goes on in the same try once it has an answer that fits."""

import asyncio
import json

import pytest

from kubedag.engine.errors import Conflict
from tests.engine.conftest import scenario
from tests.engine.world import NS

APPROVAL = {"options": ["Approve", "Reject"]}
DAYS = {"rules": {"days": {"type": "integer", "maximum": 9}, "why": {"type": "string"}}, "values": {"days": 7}}


def asking(form=None, **fields):
    options = {"asks": {"subject": "Where?", "options": ["eu", "us", "Fail"]} | (form or {})}
    return {"id": "ask", "airflow": {"file": "f.py", "dagId": "d", "taskId": "ask", "options": options}, **fields}


async def start(world, *tasks, **fields):
    world.apply(*tasks, **fields)
    run = await world.trigger()
    await asyncio.sleep(20)
    return run


def waiting(world):
    return [each.signal for each in world.engine.waiting_for_signals(NS)]


def last_answer(world):
    return json.loads(world.cluster.ran()[-1].job["context"].get("answer", "null"))


@scenario
async def test_a_question_and_its_answer_outlast_restarts_and_hold_no_pod(world):
    run = await start(world, asking())
    await world.restart()
    await asyncio.sleep(30 * 86400)
    assert (waiting(world), world.cluster.pods, world.xcom(run, "ask", "draft")) == (["ask"], {}, 1)
    await world.engine.signal(run, "ask", "ann", "us")
    await world.restart()
    await world.idle()
    row = world.task_row(run, "ask")
    assert (row.state, row.tries, row.attempt, row.detail) == ("success", 1, 2, {"signal": "ask"})
    assert last_answer(world).items() >= {"chosen_options": ["us"], "params_input": {}, "sender": "ann"}.items()
    await world.engine.signal(run, "ask", "ann", "us")
    with pytest.raises(Conflict, match="ann has already answered"):
        await world.engine.signal(run, "ask", "bob", "eu")


@pytest.mark.parametrize(
    ("form", "data", "reject", "options", "params"),
    [
        (APPROVAL | {"defaults": ["Reject"]}, None, False, ["Approve"], {}),
        (APPROVAL, None, True, ["Reject"], {}),
        ({"multiple": True}, ["us", "eu"], False, ["us", "eu"], {}),
        (DAYS | {"options": ["OK"]}, {"params_input": {"why": "a"}}, False, ["OK"], {"days": 7, "why": "a"}),
    ],
)
@scenario
async def test_short_answers_are_completed(world, form, data, reject, options, params):
    run = await start(world, asking(form))
    await world.engine.signal(run, "ask", "ann", data, reject)
    await world.idle()
    assert (last_answer(world)["chosen_options"], last_answer(world)["params_input"]) == (options, params)


@scenario
async def test_a_wrong_answer_is_refused_and_the_task_goes_on_waiting(world):
    run = await start(world, asking(DAYS | {"users": ["ann"]}))
    right = {"chosen_options": ["eu"], "params_input": {"why": "a"}}
    for sender, data, reject, why in [
        ("bob", right, False, "assigned to ann, not bob"),
        ("ann", None, False, r'choose one. The options are \["eu"'),
        ("ann", None, True, "only an approval can be rejected"),
        ("ann", "asia", False, '"asia" is not an option'),
        ("ann", [{}], False, "is not an option"),
        ("ann", ["eu", "us"], False, "choose only one"),
        ("ann", {"days": 1}, False, "takes only"),
        ("ann", "eu", False, "why needs a value"),
        ("ann", right | {"params_input": []}, False, "must be an object"),
        ("ann", right | {"params_input": {"why": "a", "day": 1}}, False, 'no param "day".*days'),
        ("ann", right | {"params_input": {"why": "a", "days": 10}}, False, "days: 10 is greater"),
    ]:
        with pytest.raises(Conflict, match=why):
            await world.engine.signal(run, "ask", sender, data, reject)
    assert waiting(world) == ["ask"]
    await world.engine.signal(run, "ask", "ann", right)
    await world.idle()
    assert world.run_row(run).state == "success"


@scenario
async def test_an_answer_comes_neither_early_nor_after_the_timeout(world):
    world.apply(asking({"within": 100}))
    run = await world.trigger()
    with pytest.raises(Conflict, match="has not asked anything yet"):
        await world.engine.signal(run, "ask", "ann", "eu")
    await asyncio.sleep(50)
    await world.restart()
    await asyncio.sleep(50.5)
    with pytest.raises(Conflict, match="waits no longer"):
        await world.engine.signal(run, "ask", "ann", "eu")
    await world.idle()
    first, second = world.cluster.ran()
    assert (round(second.started_at - first.started_at), last_answer(world)) == (100, None)
    assert "question" in second.job["context"]


@scenario
async def test_a_retry_and_a_clear_ask_again_and_each_item_asks_for_itself(world):
    run = await start(world, asking(forEach=[1, 2], retries=1, retryDelay=5))
    await world.engine.signal(run, "ask[0]", "ann", "Fail")
    await world.engine.signal(run, "ask[1]", "ann", "eu")
    await asyncio.sleep(20)
    assert (waiting(world), world.task_row(run, "ask", 0).tries) == (["ask[0]"], 2)
    await world.engine.signal(run, "ask[0]", "bob", "us")
    await world.idle()
    await world.engine.clear(run, ["ask"], map_index=1)
    await asyncio.sleep(20)
    assert waiting(world) == ["ask[1]"]
    await world.engine.cancel_run(run)
    await world.idle()
    assert (waiting(world), world.run_row(run).state) == ([], "failed")


@pytest.mark.parametrize("form", [{"options": []}, {"body": "x" * 70_000}, {"rules": {"a": 1}}])
@scenario
async def test_a_question_that_cannot_be_kept_fails_its_task(world, form):
    run = await world.run(asking(form))
    assert world.task_row(run, "ask").reason == "BadQuestion"


@scenario
async def test_a_hook_that_asks_fails_since_nobody_could_answer_it(world):
    run = await world.run({"id": "a", "bash": "ok"}, onSuccess={"airflow": asking()["airflow"]})
    assert world.task_row(run, ":onSuccess:1").reason == "BadQuestion"


@scenario
async def test_the_name_of_a_mapped_task_alone_is_refused_with_the_names_of_its_items(world):
    run = await start(world, asking(forEach=[1, 2]))
    with pytest.raises(Conflict, match=r"asks for each of its items. Name one of these: ask\[0\], ask\[1\]"):
        await world.engine.signal(run, "ask", "ann", "eu")


@scenario
async def test_an_early_signal_of_the_same_name_leaves_a_question_open_and_keeps_its_own_data(world):
    world.apply(asking(), {"id": "gate", "upstream": ["ask"], "wait": {"signal": "ask"}})
    run = await world.trigger()
    await world.engine.signal(run, "ask", "ann", "early")
    await asyncio.sleep(20)
    await world.engine.signal(run, "ask", "bob", "eu")
    await world.idle()
    assert (last_answer(world)["chosen_options"], world.xcom(run, "gate")) == (["eu"], "early")
