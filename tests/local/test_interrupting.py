"""What Ctrl-C does to `kubedag run`."""

import json
import signal

import pytest

from tests.e2e.support.waiting import wait_until

from .harness import dag


def guarded(folder, teardown):
    return dag(
        {"id": "up", "role": "setup", "bash": "true"},
        {"id": "work", "upstream": ["up"], "bash": f"touch {folder}/working; sleep 600"},
        {"id": "after", "upstream": ["work"], "bash": "true"},
        {"id": "down", "role": "teardown", "upstream": ["after"], "bash": teardown},
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_gets_its_teardown(project, number):
    with project.start(guarded(project.folder, "echo {{ task.task_id }}"), options=["-o", "json"]) as process:
        wait_until((project.folder / "working").exists, "the work", interval=0.05)
        process.send_signal(number)
        result = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, result["state"]) == (128 + number, "failed")
    assert (result["tasks"]["after"]["state"], result["tasks"]["down"]["xcom"]) == ("skipped", {"return_value": "down"})


def test_interrupting_again_stops_the_teardown(project):
    with project.start(guarded(project.folder, f"touch {project.folder}/removing; sleep 600")) as process:
        wait_until((project.folder / "working").exists, "the work", interval=0.05)
        process.send_signal(signal.SIGINT)
        wait_until((project.folder / "removing").exists, "the teardown", interval=0.05)
        wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, "the end", interval=1)
        assert "teardowns too" in process.communicate()[0]
    assert process.returncode in (130, -signal.SIGINT)


def test_a_slip_in_the_conf_of_one_dag_starts_none(project):
    first = dag({"id": "a", "bash": f"touch {project.folder}/ran"}, name="first")
    second = dag({"id": "a", "bash": "true"}, name="second", params={"target": "prod"})
    assert project.run(first, second, options=["--conf", '{"tagret": "staging"}']) is None
    assert ('"target"' in project.log, "running for" in project.log) == (True, False)
