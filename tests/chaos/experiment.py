"""Keeps work flowing while the faults of a plan strike, spread evenly over its tasks."""

import contextlib
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from random import Random

from tests.e2e.support.dags import dag_run
from tests.e2e.support.waiting import wait_until

from .audit import Evidence
from .faults import ON_THE_CONTROLLER, ON_THE_WORK
from .node_faults import ON_A_NODE
from .workload import INSTANCES
from .world import World

_GROUPS = ON_THE_CONTROLLER, ON_THE_WORK | ON_A_NODE
FAULTS = ON_THE_CONTROLLER | ON_THE_WORK | ON_A_NODE
_BACKLOG = 3 * len(INSTANCES)  # tasks submitted and not yet done
# Tasks end without the kubelet's word, so its reports could fall minutes behind, those of the controller's pods too.
_MOST_PODS = 16
_LONGEST_STALL = 600


@dataclass(frozen=True)
class Plan:
    seed: int
    tasks: int
    faults: list[str]

    @classmethod
    def full(cls, seed, tasks, faults):
        """Every kind once, a second clean stop to time, and random ones of the quick kinds to make up the number."""
        random = Random(seed)
        names = [*FAULTS, "stop the leader"]
        names += random.choices(list(ON_THE_WORK), k=max(0, faults - len(names)))
        random.shuffle(names)
        return cls(seed, tasks, names)


@dataclass
class Result:
    evidence: Evidence
    faults: list[str]  # that struck
    takeovers: dict[str, list[float]]


def carry_out(plan: Plan, logs) -> Result:
    began, struck = time.monotonic(), []

    def say(text):
        print(f"{time.monotonic() - began:5.0f} s {world.ledger.tasks_done():4} tasks  {text}", flush=True)

    def strike(group):
        names = [name for name in plan.faults if name in group]
        for index, name in enumerate(names):
            due = plan.tasks * 0.7 * index / len(names)
            wait_until(lambda due=due: world.ledger.tasks_done() >= due, "more tasks to end", _LONGEST_STALL)
            say(name)
            group[name](world, Random(f"{plan.seed} {index} {name}"))
            struck.append(name)

    with contextlib.ExitStack() as stack:
        world = World(stack, plan.seed, logs, "delete a namespace" in plan.faults)
        world.start()
        _feed(world, plan.tasks, [_in_thread(strike, group) for group in _GROUPS])
        say("waiting for the last runs")
        return Result(world.finish(), struck, world.takeovers)


def _feed(world, tasks, groups):
    done, moved_at = 0, time.monotonic()
    while True:
        is_over = len([group.result() for group in groups if group.done()]) == len(groups)  # raises if one failed
        submitted = len(world.submitted) * len(INSTANCES)
        if is_over and submitted >= tasks:
            return
        if (now_done := world.ledger.tasks_done(with_ticks=False)) > done:
            done, moved_at = now_done, time.monotonic()
        assert time.monotonic() - moved_at < _LONGEST_STALL, "the work has stalled"
        # Past the plan's tasks, only as much as the last faults need to strike at.
        if submitted - done < (_BACKLOG if submitted < tasks else len(INSTANCES) / 2):
            if len(world.task_pods()) > _MOST_PODS:
                time.sleep(2)
                continue
            world.submitted.append(name := f"run-{len(world.submitted)}")
            world.user.apply(dag_run(name, "work"))
        time.sleep(0.5)


def _in_thread(work, *arguments) -> Future:
    """A daemon, so that a failure elsewhere does not wait for it."""
    result = Future()

    def run():
        try:
            result.set_result(work(*arguments))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result
