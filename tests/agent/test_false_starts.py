"""A pod that cannot reach the controller before its task has begun, as after a reinstall, spends no retry."""

import pytest

from tests.agent.harness import bash, python

# The pauses between two calls then count for an hour each.
HURRY = """
import time
_skipped, _sleep, _monotonic = [], time.sleep, time.monotonic
time.sleep = lambda seconds: _skipped.append(3600) if seconds == 0.8 else _sleep(seconds)
time.monotonic = lambda: _monotonic() + sum(_skipped)
"""
CODE, INPUTS = {"code": {"archive": "abc"}}, {"inputs": {"a": "abc"}}
PULL = "def main(ti):\n return ti.xcom_pull(task_ids='extract')"


@pytest.mark.parametrize(
    ("job", "caller", "verdict"),
    [
        (python(f"# {'x' * 300_000}", xcom=False), "main", "not_started"),
        (python("", **CODE), "main", "not_started"),
        (bash("true", **CODE), "sidecar", "not_started"),
        (python("", **INPUTS), "sidecar", "not_started"),
        (python(PULL), "main", "failed"),
    ],
    ids=["job", "a function's code", "a script's code", "inputs", "after it has begun"],
)
def test_it_is_a_false_start_unless_the_task_has_begun(pod, job, caller, verdict):
    pod.plan(job)
    pod.api.methods |= dict.fromkeys(["job", "code_get", "blob_info", "xcom_pull"], lambda **_: None)
    for name in ("sidecar", "main"):
        if part := getattr(pod.layout, name):
            pod.start(name, [*part.command[:-1], HURRY + part.command[-1]] if name == caller else None)
    outcome = pod.outcome()
    assert (outcome.verdict, outcome.reason) == (verdict, "TaskApiError")
