"""What the engine hands to a runtime."""

import pytest

from tests.engine.conftest import scenario
from tests.engine.world import task

KINDS = {
    "bash": "ok",
    "python": {"source": "def main(): pass"},
    "container": {},
    "operator": {"class": "a.B"},
    "airflow": {"file": "a.py", "dagId": "a", "taskId": "a"},
}


@scenario
async def test_retries_stay_what_the_manifest_says_after_a_clear(world):
    world.pool("db", 1)
    run = await world.run(task("a", "fail=1", retries=1, retryDelay=0, pool="db"))
    await world.engine.clear(run, ["a"])
    await world.idle()
    seen = [(pod.job["context"]["retries"], pod.job["context"]["max_tries"]) for pod in world.cluster.ledger]
    assert seen == [(1, 1), (1, 1), (1, 3)]
    assert {pod.job["context"]["pool"] for pod in world.cluster.ledger} == {"db"}


@scenario
async def test_every_kind_and_its_hook_get_a_rendered_image(world):
    tasks = [{"id": name, name: model, "image": "r.example:5000/app:{{ params.tag }}"} for name, model in KINDS.items()]
    tasks[0]["onSuccess"] = {"bash": "ok"}
    await world.run(*tasks, params={"tag": "v1"}, code={"path": "/code"})
    assert [pod.image for pod in world.cluster.ledger] == ["r.example:5000/app:v1"] * (len(KINDS) + 1)


@pytest.mark.parametrize("value", ["", " ", None, "app:", "two words", "App", "-x", ["app"], "a" * 2000])
@scenario
async def test_a_template_that_gives_no_image_fails_before_any_pod(world, value):
    run = await world.run(task("a", image="{{ params.image }}"), params={"image": value})
    assert (world.task_row(run, "a").reason, world.cluster.ledger) == ("InvalidImageName", [])


@scenario
async def test_only_a_functions_pod_carries_the_description(world):
    await world.run(task("a"), {"id": "b", "upstream": ["a"], "python": KINDS["python"]}, description="Sells")
    assert [pod.job["context"].get("description") for pod in world.cluster.ledger] == [None, "Sells"]
