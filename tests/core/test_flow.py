from random import Random

import pytest

from kubedag.core.flow import Flow, Step
from kubedag.core.graph import Graph
from kubedag.core.rules import RULES
from kubedag.core.states import FAILURES, FINISHED, RunState, TaskState
from tests.core.driver import drive

SUCCESS, FAILED, SKIPPED = TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED
UPSTREAM_FAILED, RUNNING = TaskState.UPSTREAM_FAILED, TaskState.RUNNING


def started(upstream, rules=None, **roles):
    flow = Flow(Graph(upstream, rules or {}, **roles))
    flow.resume({}, ())
    return flow


def random_tasks(rng, roles):
    ids = [f"t{index}" for index in range(rng.randint(1, 14))]
    return [
        {
            "id": task,
            "upstream": rng.sample(ids[:index], rng.randint(0, min(index, 3))),
            "trigger_rule": rng.choice([*RULES, *["all_success"] * 6]),
            "does": rng.choice(["succeed"] * 4 + ["fail", "skip", {"short_circuit": False}, {"branch": ids[-2:]}]),
            "width": rng.choice([1, 1, 3]),
            "role": rng.choice(roles),
        }
        for index, task in enumerate(ids)
    ]


def test_every_run_ends_in_any_order_and_restarts_change_nothing():
    for seed in range(600):
        tasks = random_tasks(Random(seed), roles=[None, None, None, "setup", "teardown"])
        verdict, states = drive(tasks, Random(seed))
        assert verdict is not None, seed
        assert all(FINISHED.issuperset(states[task["id"]]) for task in tasks), seed
        assert drive(tasks, Random(seed), restarts=Random(-seed)) == (verdict, states), seed


def test_a_run_fails_exactly_when_a_leaf_does():
    for seed in range(300):
        tasks = random_tasks(Random(seed), roles=[None])
        verdict, states = drive(tasks, Random(seed))
        leaves = set(states) - {parent for task in tasks for parent in task["upstream"]}
        assert (verdict == RunState.FAILED) == any(FAILURES.intersection(states[leaf]) for leaf in leaves), seed


def test_a_failure_runs_down_a_long_chain_without_recursion():
    flow = started({f"t{index}": [f"t{index - 1}"] if index else [] for index in range(10_000)})
    assert len(flow.finish("t0", FAILED).settled) == 9_999
    assert flow.verdict == RunState.FAILED


def test_each_instance_counts_as_an_upstream():
    flow = started({"map": [], "all": ["map"], "any": ["map"]}, {"any": "one_success"})
    flow.expand("map", 3)
    assert flow.finish("map", SUCCESS).ready == ["any"]
    assert flow.finish("map", SUCCESS).ready == []
    assert flow.describe_wait("all") == ["map"]
    assert flow.finish("map", SUCCESS).ready == ["all"]
    assert flow.describe_wait("all") == []


def test_a_skip_overwrites_upstream_failed_and_the_verdict_follows():
    flow = started({"gate": [], "side": [], "end": ["gate", "side"]})
    assert flow.finish("side", FAILED).settled == [("end", UPSTREAM_FAILED)]
    assert flow.finish("gate", SUCCESS, {"end"}).settled == [("end", SKIPPED)]
    assert flow.verdict == RunState.SUCCESS


def test_a_skip_spares_a_task_that_is_already_ready():
    flow = started({"gate": [], "eager": ["gate"]}, {"eager": "always"})
    assert flow.finish("gate", SUCCESS, {"eager"}) == Step()
    assert flow.verdict is None


def test_a_cleared_task_is_skipped_again_by_its_finished_branch():
    flow = Flow(Graph({"branch": [], "a": ["branch"], "b": ["branch"]}, {}))
    assert flow.resume({"branch": [SUCCESS]}, {"b"}) == Step(["a"], [("b", SKIPPED)])


def test_resuming_waits_for_the_instances_that_were_cleared():
    flow = Flow(Graph({"map": [], "sum": ["map"]}, {}))
    assert flow.resume({"map": [SUCCESS, TaskState.NONE, RUNNING]}, ()) == Step()
    assert flow.finish("map", SUCCESS) == Step()
    assert flow.finish("map", SUCCESS).ready == ["sum"]


def test_a_task_cannot_finish_twice_or_in_an_unfinished_state():
    flow = started({"a": []})
    with pytest.raises(ValueError, match="cannot finish as running"):
        flow.finish("a", RUNNING)
    flow.finish("a", SUCCESS)
    with pytest.raises(ValueError, match="no instance left"):
        flow.finish("a", SUCCESS)


def with_teardown():
    upstream = {"up": [], "a": ["up"], "b": ["up"], "join": ["a", "b"], "down": ["up", "join"]}
    return started(upstream, {"down": "all_done_setup_success"}, setups=["up"], teardowns=["down"])


def test_a_teardown_waits_for_all_the_work_and_does_not_hide_its_failure():
    flow = with_teardown()
    flow.finish("up", SUCCESS)
    assert flow.finish("a", FAILED) == Step([], [("join", UPSTREAM_FAILED)])
    assert flow.describe_wait("down") == ["b"]
    assert flow.finish("b", SUCCESS).ready == ["down"]
    flow.finish("down", SUCCESS)
    assert flow.verdict == RunState.FAILED


@pytest.mark.parametrize(("setup", "teardown"), [(FAILED, UPSTREAM_FAILED), (SKIPPED, SKIPPED)])
def test_a_teardown_needs_its_setup(setup, teardown):
    assert dict(with_teardown().finish("up", setup).settled)["down"] == teardown


def test_work_does_not_run_without_its_setup_whatever_its_rule():
    flow = started({"up": [], "a": ["up"], "b": ["a"]}, {"b": "all_done"}, setups=["up"])
    assert dict(flow.finish("up", FAILED).settled) == {"a": UPSTREAM_FAILED, "b": UPSTREAM_FAILED}
