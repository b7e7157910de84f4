"""A task writes its own result, so the engine must take any that the result file lets through."""

import asyncio
import random

import pytest

from kubedag.engine.ports.outcomes import outcome_of
from kubedag.protocol import result as results
from tests.engine import world as scripted
from tests.engine.conftest import scenario
from tests.engine.world import task

VALUES = [
    b"true",
    b"0",
    b'""',
    b'"z"',
    b'"\\ud800"',
    b'["\\ud800"]',
    b'"[\\"z"',
    b"1e999",
    b"9" * 400,
    b'{"\\u0000": []}',
]
VALUES += [b"[" * 300 + b"]" * 300, b'"' + b"[" * 5000 + b'"', b"[123456789012345678901234567890]"]


@scenario
async def test_any_result_ends_its_task_and_stops_nothing(world, monkeypatch):
    chance = random.Random(1)

    def odd(pod, words, count):
        result = results.Result(
            chance.choice(["success"] * 6 + list(results.OUTCOMES)),
            chance.choice(["", "\0\ud800"]),
            xcoms={chance.choice(["return_value"] * 5 + ["\U0001f600" * 250]): chance.choice(VALUES)},
            skips=chance.choice([[], ["z"], ["\ud800"]]),
            again_at=chance.choice([None, True, 0, 1]),
        )
        return outcome_of(pod.job["kind"], 0, results.decode(results.encode(result)), needs_result=True)

    monkeypatch.setattr(scripted, "_scripted", odd)
    uses = [{}, {"branch": True}, {"shortCircuit": True}, {"sensor": {"timeout": 100}}]
    kinds = [{"bash": "x"}, {"python": {"source": "def main(): pass"}}]
    tasks = [kind | use | {"forEach": list(range(12))} for kind in kinds for use in uses]
    tasks = [each | {"id": f"t{index}", "onFailure": {"bash": "alert"}} for index, each in enumerate(tasks)]
    tasks += [task(f"s{index}") for index in range(15)]
    tasks += [task(f"m{index}", upstream=[f"s{index}"], forEach={"task": f"s{index}"}) for index in range(15)]
    run = await world.run(*tasks, task("z", upstream=[each["id"] for each in tasks]))
    rows = world.rows("tasks", run=run)
    assert {"success", "failed", "skipped"} <= {row.state for row in rows}
    assert "InternalError" not in {row.reason for row in rows}
    await world.restart()


@scenario
async def test_a_script_short_circuits_by_a_result_that_is_no_text(world):
    run = await world.run(task("a", "return=true", shortCircuit=True), task("b", upstream="a"))
    assert world.states(run) == {"a": "success", "b": "success"}


@scenario
async def test_for_each_does_not_round_a_big_integer(world):
    run = await world.run(task("a", f"return=[{10**30 + 1}]"), task("m", upstream="a", forEach={"task": "a"}))
    assert "64-bit" in world.task_row(run, "m").message


@pytest.mark.parametrize("has_pod", [False, True])
@scenario
async def test_an_error_of_the_runtime_is_retried_only_if_no_pod_can_be_running(world, caplog, has_pod):
    async def execute(attempt):
        if has_pod:
            attempt.created("uid")
        await asyncio.sleep(1)
        raise RuntimeError("refused")

    world.cluster.execute = execute
    run = await world.run(task("a", retries=1))
    assert len(world.rows("attempts", run=run)) == (1 if has_pod else 2)
    caplog.clear()
