"""A short, seeded slice of `make chaos`."""

from dataclasses import replace

from tests.chaos.audit import audit
from tests.chaos.experiment import Plan, carry_out

FAULTS = [
    "kill the leader: pod created",
    "delete a pod before its work",
    "evict a pod during its work",
    "expire the watches",
    "edit a Dag",
    "delete a pod after its work",
]


def broken(evidence):
    return {promise: breaches for promise, breaches in audit(evidence).items() if breaches}


def test_nothing_is_lost_or_repeated_under_faults(tmp_path):
    evidence = carry_out(Plan(seed=1, tasks=20, faults=FAULTS), tmp_path).evidence
    assert broken(evidence) == {}

    # The audit is not blind to this very evidence.
    assert "no attempt executed twice" in broken(replace(evidence, executions=evidence.executions * 2))
    assert "no XCom lost or changed" in broken(replace(evidence, xcoms={}))
