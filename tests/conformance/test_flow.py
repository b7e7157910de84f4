from random import Random

import pytest

from kubedag.core.flow import Flow
from kubedag.core.graph import Graph
from kubedag.core.snapshot import WHOLE, Instance
from kubedag.core.states import TaskState
from tests.conformance.recorded import cases
from tests.core.driver import drive

RULE_CASES = cases("rules")


@pytest.mark.parametrize("rule", sorted({case["trigger_rule"] for case in RULE_CASES}))
def test_a_trigger_rule_decides_as_airflow_does(rule):
    for case in (case for case in RULE_CASES if case["trigger_rule"] == rule):
        states = {f"up{index}": {WHOLE: Instance(TaskState(state))} for index, state in enumerate(case["upstream"])}
        graph = Graph({**dict.fromkeys(states, ()), "task": list(states)}, {"task": rule})
        step = Flow(graph, states | {"task": {WHOLE: Instance()}}).advance()
        assert ("run" if step.ready else dict(step.settled).get(("task", WHOLE), "wait")) == case["expected"], case[
            "id"
        ]


@pytest.mark.parametrize("case", cases("graphs"), ids=lambda case: case["id"])
def test_a_graph_ends_as_in_airflow_in_any_order_and_across_restarts(case):
    for seed in range(8):
        verdict, states = drive(case["tasks"], Random(seed), restarts=Random(seed) if seed % 2 else None)
        assert {"run": verdict, "tasks": {task: state for task, (state,) in states.items()}} == case["expected"]
