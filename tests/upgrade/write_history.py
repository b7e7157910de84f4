"""Runs inside the release, on its simulated cluster: leaves runs in every state, and then crashes. See record.py."""

import asyncio
import json
import sys
from pathlib import Path

from kubedag.resources.requests import BackfillSpec
from tests.engine import virtual_time
from tests.engine.world import NS, World, task

LONG = "sleep=600"
HOOK = {"bash": "ok"}
LINE = [task("a"), task("b", LONG, ["a"]), task("c", "", ["b"])]
EACH = {"forEach": [1, 2, 3, 4]}
EACH_OF_A = task("b", "sleep=12", ["a"], forEach={"task": "a"}, pool="narrow")
ONE_AT_A_TIME = {"maxActiveRuns": 1, "params": {"seconds": 1}}
FOUR_DAYS = {"schedule": "@daily", "startDate": "2024-01-01", "endDate": "2024-01-04", "catchup": True}


async def start(world, name, *tasks, **fields):
    world.apply(*tasks, name=name, **fields)
    return await world.trigger(name)


async def write_closed_runs(world):
    engine = world.engine
    await start(world, "succeeded", task("a", "return=7"), task("b", "", ["a"], **EACH), onSuccess=HOOK)
    await start(world, "failed", task("a", "fail=1", onFailure=HOOK), task("b", "", ["a"]), onFailure=HOOK)
    await start(world, "hidden", task("a", "fail=1"), task("b", "", ["a"], triggerRule="all_done"))
    await start(world, "timed-out", *LINE, runTimeout=20)
    await start(world, "deleted", task("a"))
    await start(world, "producer", task("a", outlets=["left"]))
    world.apply(task("a"), name="consumer", assets=["left", "right"])
    world.apply(task("a", outlets=["right"]), name="other-producer")
    branch = [task("pick", 'return="a"', branch=True), task("unchosen", "", ["pick"]), task("a", "", ["pick"])]
    cancelled = await start(world, "cancelled", *branch, *LINE[1:])
    midway = await start(world, "cancelled-each", task("b", "sleep=7", **EACH), LINE[2], maxActiveTasks=1)
    marked, marked_task = await start(world, "marked", *LINE), await start(world, "marked-task", *LINE)
    cleared = await start(world, "cleared", task("a"), task("b", "sleep={{ params.seconds }}", ["a"]), **ONE_AT_A_TIME)
    await asyncio.sleep(10)
    await engine.cancel_run(cancelled)
    await engine.cancel_run(midway)
    await engine.mark(marked, None, "failed")
    await engine.mark(marked_task, "b", "success")
    await engine.set_variable(NS, "region", "서울", "Set by a task")
    await world.idle()
    del world.specs[NS, "deleted"]
    engine.remove_dag(NS, "deleted")
    return cleared


async def write_open_runs(world, cleared):
    engine = world.engine
    world.pool("narrow", 1)
    await start(world, "running", *LINE)
    await start(world, "retrying", task("b", "fail=1", retries=1, retryDelay=600), LINE[2])
    await start(world, "each", task("a", "return=[1,2,3,4]"), EACH_OF_A, LINE[2])
    await start(world, "sensor", task("b", "fail=2", sensor={"interval": 600}), LINE[2])
    await start(world, "waiting", {"id": "b", "wait": {"for": 600}}, LINE[2])
    world.apply(*LINE, name="child")
    await start(world, "parent", {"id": "b", "trigger": {"dag": "child", "wait": True}}, LINE[2])
    arms = [task("a", LONG, ["pick"]), task("unchosen", "", ["pick"]), task("after", "", ["unchosen"])]
    join = task("join", "", ["a", "after"], triggerRule="none_failed_min_one_success")
    await start(world, "branch", task("pick", 'return="a"', branch=True), *arms, join)
    await start(world, "hooks", task("a", "fail=1", onFailure={"bash": LONG}), onFailure={"bash": LONG})
    setup, teardown = task("a", role="setup"), task("c", "", ["a", "b"], role="teardown", triggerRule="all_done")
    await start(world, "teardown", setup, LINE[1], teardown)
    await world.trigger("cleared", conf={"seconds": 600})
    world.apply(task("a", "sleep=20"), name="backfilled", schedule="@daily", paused=True)
    days = {"startDate": "2023-06-01", "endDate": "2023-06-04"}
    world.backfill("june", BackfillSpec.model_validate({"dag": "backfilled", "maxActiveRuns": 1, **days}))
    world.apply(task("a", "sleep=20"), name="scheduled", maxActiveRuns=1, **FOUR_DAYS)
    engine.syncs.start(NS, "repo", {}, {"script": LONG})
    stopping = await start(world, "stopping", *LINE)
    await asyncio.sleep(30)
    await engine.clear(cleared, ["b"])
    await engine.cancel_run(stopping)
    await start(world, "git", task("a"), code={"git": {"url": "https://git.example/dags"}})
    await asyncio.sleep(0.5)


async def main(database, cluster):
    world = World(f"sqlite:///{database}")
    await world.start()
    await write_open_runs(world, await write_closed_runs(world))
    await world.engine.settled()
    await world.crash()
    crashed_at, alive = virtual_time.now(), set(world.cluster.pods)
    world.store.close()
    await asyncio.sleep(1000)  # to learn how each pod ends
    pods = [
        {"name": pod.name, "run": pod.run.id, "task_id": pod.task_id, "map_index": pod.map_index}
        | {"started_at": pod.started_at, "ended_at": pod.ended_at, "exists": pod.name in alive}
        | {"verdict": pod.outcome.verdict, "xcoms": {key: value.decode() for key, value in pod.outcome.xcoms.items()}}
        for pod in world.cluster.ledger
    ]
    backfills = {name: spec.model_dump(mode="json") for name, spec in world.backfills.items()}
    specs = {name: spec for (_, name), spec in world.specs.items()}
    state = {"crashed_at": crashed_at, "specs": specs, "pools": world.pools, "backfills": backfills, "pods": pods}
    Path(cluster).write_text(json.dumps(state).replace('}, {"name"', '},\n{"name"') + "\n")


if __name__ == "__main__":
    virtual_time.run(main(*sys.argv[1:]))
