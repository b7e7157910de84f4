"""The audit notices each way to break a promise."""

from dataclasses import replace

import pytest

from .audit import Evidence, audit
from .experiment import FAULTS, Plan
from .ledger import Execution
from .workload import PUSHERS, SOURCES


def flawless():
    """A run whose first task was evicted once, and one tick."""
    tasks = {f"run/{id}": id for id in SOURCES} | {"noon/tick": "tick"}
    executions = [Execution(f"{id}-2", 1, f"from {SOURCES.get(id)}", 2, f"from {id}", 3) for id in tasks.values()]
    attempts = [{"task": task, "name": f"{id}-2", "verdict": "success", "reason": ""} for task, id in tasks.items()]
    run = {"name": "run", "dag": "work", "state": "success", "shown": "success", "logical_date": 0}
    return Evidence(
        executions=[*executions, Execution("first-1", 1, "from None", 0, None, 1)],
        runs=[run, run | {"name": "noon", "dag": "ticking", "logical_date": 60}],
        tasks=dict.fromkeys(tasks, "success"),
        attempts=[*attempts, {"task": "run/first", "name": "first-1", "verdict": "failed", "reason": "Evicted"}],
        xcoms={f"run/{id}": f"from {id}" for id in PUSHERS},
        submitted=["run"],
        ticks=[60],
        struck=["first-1"],
        leftovers=[],
    )


def test_a_flawless_record_passes():
    assert not any(audit(flawless()).values())


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda it: it.executions.append(replace(it.executions[-1], began=1, ended=1)), "executed 2 times"),
        (lambda it: it.attempts.pop(), "no attempt on record"),
        (lambda it: it.attempts[-1].update(verdict="not_started"), "repeated for free"),
        (lambda it: it.attempts[-1].update(verdict="success"), "again after its success"),
        (lambda it: setattr(it.executions[-1], "ended", 9), "began before"),
        (lambda it: setattr(it.executions[3], "gave", None), "no successful attempt of it finished"),
        (lambda it: it.tasks.pop("run/last"), "not all its tasks"),
        (lambda it: it.runs[0].update(shown="running"), "says running"),
        (lambda it: it.xcoms.pop("run/large"), "was lost"),
        (lambda it: it.xcoms.update({"run/shell": "other"}), "was changed"),
        (lambda it: setattr(it.executions[3], "got", "other"), "did not get"),
        (lambda it: it.ticks.append(120), "has 0 runs"),
        (lambda it: it.runs.append(it.runs[1]), "has 2 runs"),
        (lambda it: it.submitted.append("forgotten"), "forgotten has 0 runs"),
        (lambda it: setattr(it.executions[3], "edition", 2), "mixed versions"),
        (lambda it: it.struck.clear(), "no fault had stopped it"),
        (lambda it: it.leftovers.append("the pod stray"), "stray"),
    ],
)
def test_each_breach_is_noticed(spoil, complaint):
    spoil(evidence := flawless())
    assert complaint in str(list(audit(evidence).values()))


def test_a_seed_fixes_a_plan_that_has_every_kind_of_fault():
    plan = Plan.full(7, tasks=500, faults=50)
    assert plan == Plan.full(7, tasks=500, faults=50)
    assert plan.faults != Plan.full(8, tasks=500, faults=50).faults
    assert (len(plan.faults), set(plan.faults)) == (50, set(FAULTS))
