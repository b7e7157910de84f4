"""Random Dags under crashes, outages, evictions, repairs, and repeated, late and lost events. The promises hold."""

import asyncio
import contextlib
import os
import random
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from kubedag.core.rules import RULES
from kubedag.core.states import FINISHED
from kubedag.engine.errors import Conflict
from kubedag.engine.ports.runtime import Outcome, Verdict
from kubedag.resources.requests import BackfillSpec, DagRunSpec
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

SEEDS = range(int(os.environ.get("KUBEDAG_SIMULATIONS", 12)))
TICKS = [f"01-10 12:0{minute}" for minute in range(4)]
DAG_RUNS = ["first", "second", "third"]
SCHEDULE = {"schedule": "* * * * *", "startDate": "2024-01-10T12:00", "endDate": "2024-01-10T12:03", "catchup": True}


def random_task(rng, index):
    upstream = [f"t{i}" for i in range(index) if rng.random() < 0.35]
    script = f"sleep={rng.choice([0.001, 0.5, 3, 20])} " + rng.choice(
        ["", "", "", "fail=1", "fail=9", "skip", "unstarted=1"]
    )
    fields = rng.choice(
        [
            {},
            {"retries": 2, "retryDelay": rng.choice([0, 5]), "onRetry": {"bash": "ok"}},
            {"forEach": list(range(rng.randrange(4)))},
            {"pool": "p"},
            {"timeout": 2},
            {"sensor": {"interval": 3, "timeout": 10}},
            {"onFailure": {"bash": "ok"}},
        ]
    )
    rule = rng.choice(["all_success", "all_done", rng.choice(sorted(set(RULES) - {"all_done_setup_success"}))])
    if rng.random() < 0.15:
        kind = rng.choice([{"empty": {}}, {"wait": {"for": 4}}, {"trigger": {"dag": "child", "wait": True}}])
        return {"id": f"t{index}", "upstream": upstream, "triggerRule": rule, **kind}
    return task(f"t{index}", script, upstream, triggerRule=rule, **fields)


def apply_random_dag(world, rng, name):
    tasks = [random_task(rng, index) for index in range(rng.randint(2, 7))]
    world.apply(*tasks, name=name, maxActiveRuns=rng.randint(1, 3), maxActiveTasks=3, **SCHEDULE)


async def crash(world, rng):
    await world.restart(after=rng.choice([0, 1, 70]))


async def outage(world, rng):
    world.store.is_down = True
    await asyncio.sleep(rng.choice([0.1, 5, 120]))
    if rng.random() < 0.3:
        await world.restart()
    world.store.is_down = False


async def lose_answers(world, rng):
    world.store.loses_answers = 2


async def evict(world, rng):
    if pods := list(world.cluster.pods.values()):
        rng.choice(pods).end(Outcome(Verdict.FAILED, "Evicted"))


async def edit(world, rng):
    apply_random_dag(world, rng, rng.choice("ab"))


async def repeat_events(world, rng):
    """As a new listing does. A Dag's deletion may show late, when the Dag is back."""
    if rng.random() < 0.3:
        world.engine.remove_dag(NS, rng.choice("ab"))
    for key, spec in world.specs.items():
        world.engine.apply_dag(*key, spec)
    world.backfill("fill", world.backfills["fill"])
    world.pool("p", 1)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(submit(world, rng.choices(DAG_RUNS, k=3)), rng.choice([0.005, 60]))


async def submit(world, names):
    spec = DagRunSpec.model_validate({"dag": "child"})
    await asyncio.gather(*(world.engine.submit_run(NS, name, f"uid-{name}", spec) for name in names))


async def repair(world, rng):
    if not (runs := [row for row in world.rows("runs") if row.dag != "child"]):
        return
    run = rng.choice(runs).id
    request = rng.choice(
        [
            lambda: world.engine.clear(run, None, only_failed=True),
            lambda: world.engine.clear(run, ["t0"], downstream=rng.random() < 0.5, latest=rng.random() < 0.5),
            lambda: world.engine.mark(run, "t1", rng.choice(["failed", "skipped"]), force=rng.random() < 0.5),
            lambda: world.engine.cancel_run(run),
        ]
    )
    with contextlib.suppress(TimeoutError, Conflict):  # the caller may be cut off, as by a crash
        await asyncio.wait_for(request(), rng.choice([0.005, 0.02, 60]))


@pytest.mark.parametrize("seed", SEEDS)
@scenario
async def test_nothing_is_lost_or_repeated_under_random_faults(world, seed):
    rng = random.Random(seed)
    world.cluster.chance = random.Random(seed)
    await world.restart(max_pods=5)
    world.pool("p", 1)
    world.apply(task("c"), name="child")
    for name in "ab":
        apply_random_dag(world, rng, name)
    dates = {"startDate": "2024-01-10T11:58", "endDate": "2024-01-10T11:59"}
    world.backfill("fill", BackfillSpec.model_validate({"dag": "a", **dates}))
    for _ in range(60):
        await asyncio.sleep(rng.choice([0.003, 0.012, 0.1, 0.5, 3, 10]))
        await rng.choice([crash, crash, outage, lose_answers, evict, edit, repeat_events, repair, repair])(world, rng)
    await submit(world, DAG_RUNS)
    await asyncio.sleep(300)
    await world.idle(within=7200)

    assert sorted(world.dates(dag="a")) == ["01-10 11:58", "01-10 11:59", *TICKS]
    assert world.dates(dag="b") == TICKS
    assert sorted(row.name for row in world.rows("runs") if row.uid) == DAG_RUNS
    assert (world.cluster.pods, world.engine.parts.slots.used, world.engine.parts.dispatcher.live) == ({}, 0, {})
    check_executions(world)
    check_results(world)


def check_executions(world):
    ledger = world.cluster.ledger
    assert max(Counter(pod.name for pod in ledger).values()) == 1
    assert {pod.name for pod in ledger} <= {row.name for row in world.rows("attempts")}
    assert {row.attempt for row in world.rows("log_chunks")} == {pod.name for pod in ledger}
    assert world.cluster.peak() <= 5
    by_instance = defaultdict(list)
    for pod in ledger:
        by_instance[pod.run.id, pod.task_id, pod.map_index].append(pod)
    for (_, task_id, _), pods in by_instance.items():
        assert all(earlier.ended_at <= later.started_at for earlier, later in pairwise(pods))
        assert ":" not in task_id or len(pods) == 1


def check_results(world):
    pods = {pod.name: pod for pod in world.cluster.ledger}
    names = {(row.run, row.task_id, row.map_index, row.number): row.name for row in world.rows("attempts")}
    values = {(row.run, row.task_id, row.map_index): row.value for row in world.rows("xcoms", key="return_value")}
    for row in world.rows("tasks"):
        assert row.state in FINISHED
        key = row.run, row.task_id, row.map_index
        value = values.get(key)
        if row.state == "success" and value and not value.startswith(b'"child-by'):
            outcome = pods[names[*key, row.attempt]].outcome
            assert (outcome.verdict, outcome.xcoms["return_value"]) == (Verdict.SUCCESS, value)
    for row in world.rows("attempts", verdict="success"):
        assert pods[row.name].outcome.xcoms
    for row in world.rows("runs"):
        states = [state for task_id, state in world.states(row.id).items() if ":" not in task_id]
        assert (row.is_open, row.counts) == (False, {"total": len(states), **Counter(states)})
