from itertools import pairwise
from random import Random

import pytest

from kubedag.core.flow import Flow, Step
from kubedag.core.graph import Graph, Mapped
from kubedag.core.rules import RULES
from kubedag.core.snapshot import WHOLE, Instance, label
from kubedag.core.states import FAILURES, FINISHED, Cause, RunState, TaskState
from tests.core.driver import drive

SUCCESS, FAILED, SKIPPED = TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED
UPSTREAM_FAILED, RUNNING = TaskState.UPSTREAM_FAILED, TaskState.RUNNING


class Run:
    """A flow in the words of these tests: ids, or labels such as a[1]."""

    def __init__(self, upstream, rules=None, states=None, **options):
        tasks = {task: {WHOLE: Instance()} for task in upstream} | (states or {})
        self.flow = Flow(Graph(upstream, rules or {}, **options), tasks)
        self.first = self.advance()

    def advance(self):
        step = self.flow.advance()
        return Step([label(*key) for key in step.ready], [(label(*key), state) for key, state in step.settled])

    def finish(self, task_id, state, skips=(), index=WHOLE):
        self.flow.finish((task_id, index), Instance(state, skips=tuple(skips)))
        return self.advance()

    def expand(self, unit, width):
        self.flow.expand(unit, width)
        return self.advance()

    @property
    def verdict(self):
        return self.flow.verdict


def random_tasks(rng, roles):
    ids = [f"t{index}" for index in range(rng.randint(1, 14))]
    return [
        {
            "id": task,
            "upstream": rng.sample(ids[:index], rng.randint(0, min(index, 3))),
            "trigger_rule": rng.choice([*RULES, *["all_success"] * 6]),
            "does": rng.choice(["succeed"] * 4 + ["fail", "skip", {"short_circuit": False}, {"branch": ids[-2:]}]),
            **rng.choice([{}, {}, {"width": 3}, {"width": 2, "group": "g"}, {"width": 2, "group": "g"}]),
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
    flow = Run({f"t{index}": [f"t{index - 1}"] if index else [] for index in range(10_000)})
    assert len(flow.finish("t0", FAILED).settled) == 9_999
    assert flow.verdict == RunState.FAILED


def test_under_our_own_rules_a_run_fails_exactly_when_a_task_does_that_may_not():
    for seed in range(300):
        tasks = random_tasks(Random(seed), roles=[None, None, None, "setup", "teardown"])
        may_fail = [task["id"] for task in tasks[::3]]
        verdict, states = drive(tasks, Random(seed), has_airflow_rules=False, may_fail=may_fail)
        has_failed = any(FAILED in own for task_id, own in states.items() if task_id not in may_fail)
        assert (verdict == RunState.FAILED) == has_failed, seed


def test_each_item_of_a_group_ends_as_it_would_in_a_run_of_its_own():
    """With one task running at a time, so that no outcome depends on the order."""
    for seed in range(400):
        rng = Random(seed)
        tasks = random_tasks(rng, roles=[None])
        for before, task in pairwise(tasks):
            task["upstream"] = [*task["upstream"], before["id"]]
        rules = ("all_done", "none_failed", "none_failed_min_one_success")
        tasks = [task | {"trigger_rule": rng.choice(rules)} for task in tasks]
        does = {task["id"]: rng.choices(["succeed"] * 3 + ["skip", {"short_circuit": False}], k=3) for task in tasks}
        _, together = drive([task | {"width": 3, "group": "g", "does": does[task["id"]]} for task in tasks], rng)
        for index in range(3):
            _, alone = drive([task | {"width": None, "does": does[task["id"]][index]} for task in tasks], rng)
            assert {task_id: [own[index]] for task_id, own in together.items()} == alone, seed


def test_each_instance_counts_as_an_upstream():
    flow = Run({"map": [], "all": ["map"], "any": ["map"]}, {"any": "one_success"}, mappings={"map": Mapped("map")})
    assert flow.expand("map", 3).ready == ["map[0]", "map[1]", "map[2]"]
    assert [flow.finish("map", SUCCESS, index=index).ready for index in range(3)] == [["any"], [], ["all"]]


def test_one_item_of_a_group_goes_on_while_another_is_slow_or_has_failed():
    flow = Run({"a": [], "b": ["a"], "end": ["b"]}, {"end": "all_done"}, mappings=dict.fromkeys("ab", Mapped("g")))
    assert flow.expand("g", 3).ready == ["a[0]", "a[1]", "a[2]"]
    assert flow.finish("a", SUCCESS, index=2) == Step(["b[2]"])
    assert flow.finish("a", FAILED, index=1) == Step([], [("b[1]", UPSTREAM_FAILED)])
    assert flow.finish("b", SUCCESS, index=2) == Step()
    assert flow.finish("a", SUCCESS, {"b"}, index=0) == Step(["end"], [("b[0]", SKIPPED)])


@pytest.mark.parametrize(
    ("rule", "runs"),
    [
        ("all_success", True),
        ("none_failed", True),
        ("none_failed_min_one_success", True),
        ("one_failed", True),
        ("all_failed", True),
        ("one_done", True),
        ("one_success", False),
        ("all_skipped", False),
    ],
)
def test_an_allowed_failure_holds_nothing_back_and_is_no_success(rule, runs):
    flow = Run({"a": [], "b": ["a"]}, {"b": rule}, may_fail=["a"])
    assert flow.finish("a", FAILED) == (Step(["b"]) if runs else Step([], [("b", SKIPPED)]))


def test_what_a_stop_skipped_fails_the_run_and_is_no_skip_to_the_rules():
    stopped = {"a": {WHOLE: Instance(SKIPPED, Cause.STOP)}}
    flow = Run({"a": [], "b": ["a"], "c": ["b"]}, {"b": "none_failed", "c": "all_done"}, stopped, may_fail=["a"])
    assert flow.first == Step(["c"], [("b", UPSTREAM_FAILED)])
    flow.finish("c", SUCCESS)
    assert flow.verdict == RunState.FAILED


def test_a_skip_overwrites_upstream_failed_and_the_verdict_follows():
    flow = Run({"gate": [], "side": [], "end": ["gate", "side"]})
    assert flow.finish("side", FAILED).settled == [("end", UPSTREAM_FAILED)]
    assert flow.finish("gate", SUCCESS, {"end"}).settled == [("end", SKIPPED)]
    assert flow.verdict == RunState.SUCCESS


def test_a_skip_spares_a_task_that_is_already_ready():
    flow = Run({"gate": [], "eager": ["gate"]}, {"eager": "always"})
    assert flow.finish("gate", SUCCESS, {"eager"}) == Step()
    assert flow.verdict is None


def test_a_cleared_task_is_skipped_again_by_its_finished_branch():
    states = {"branch": {WHOLE: Instance(SUCCESS, skips=("b",))}}
    assert Run({"branch": [], "a": ["branch"], "b": ["branch"]}, {}, states).first == Step(["a"], [("b", SKIPPED)])


def test_resuming_waits_for_the_instances_that_were_cleared():
    states = {"map": dict(enumerate(map(Instance, [SUCCESS, TaskState.NONE, RUNNING])))}
    flow = Run({"map": [], "sum": ["map"]}, {}, states, mappings={"map": Mapped("map")})
    assert flow.first == Step(["map[1]"])
    assert flow.finish("map", SUCCESS, index=1) == Step()
    assert flow.finish("map", SUCCESS, index=2).ready == ["sum"]


def test_a_task_cannot_finish_twice_or_in_an_unfinished_state():
    flow = Run({"a": []})
    with pytest.raises(ValueError, match="cannot finish as running"):
        flow.finish("a", RUNNING)
    flow.finish("a", SUCCESS)
    with pytest.raises(ValueError, match="no instance left"):
        flow.finish("a", SUCCESS)


def with_teardown():
    upstream = {"up": [], "a": ["up"], "b": ["up"], "join": ["a", "b"], "down": ["up", "join"]}
    return Run(upstream, {"down": "all_done_setup_success"}, setups=["up"], teardowns=["down"])


def test_a_teardown_waits_for_all_the_work_and_does_not_hide_its_failure():
    flow = with_teardown()
    flow.finish("up", SUCCESS)
    assert flow.finish("a", FAILED) == Step([], [("join", UPSTREAM_FAILED)])
    assert flow.finish("b", SUCCESS).ready == ["down"]
    flow.finish("down", SUCCESS)
    assert flow.verdict == RunState.FAILED


@pytest.mark.parametrize(("setup", "teardown"), [(FAILED, UPSTREAM_FAILED), (SKIPPED, SKIPPED)])
def test_a_teardown_needs_its_setup(setup, teardown):
    assert dict(with_teardown().finish("up", setup).settled)["down"] == teardown


def test_work_does_not_run_without_its_setup_whatever_its_rule():
    flow = Run({"up": [], "a": ["up"], "b": ["a"]}, {"b": "all_done"}, setups=["up"])
    assert dict(flow.finish("up", FAILED).settled) == {"a": UPSTREAM_FAILED, "b": UPSTREAM_FAILED}
