"""The pod of a task that has files."""

import asyncio

import pytest

from kubedag.kube.config import Config
from kubedag.kube.pods import monitor, names
from kubedag.kube.pods.builder import container_named
from kubedag.kube.pods.judge import judge_unfinished
from kubedag.kube.pods.policy import needs_of
from kubedag.kube.pods.queues import Queues
from kubedag.kube.pods.tracker import Tracked
from kubedag.kube.pods.view import PodView
from kubedag.protocol import result

from .attempts import bash, container
from .test_building import build, main_of, main_with

OUTPUTS, INPUTS = {"outputs": True}, {"inputs": {"a": "0" * 64}}


def build_with(attempt, files):
    attempt.what.job.update(files)
    return build(attempt)


@pytest.mark.parametrize(
    ("attempt", "files", "plain", "init"),
    [
        (bash(xcom=False), INPUTS, [names.SIDECAR, "main"], []),
        (container(), INPUTS, ["main"], [names.INPUTS]),
        (container(xcom=True), INPUTS, ["main"], [names.INPUTS, names.SIDECAR]),
        (container(xcom=True), OUTPUTS, [names.SIDECAR, "main"], [names.INPUTS]),
    ],
)
def test_files_bring_their_containers_and_need_no_permission(attempt, files, plain, init):
    pod = build_with(attempt, files)
    spec = pod["spec"]
    assert [[each["name"] for each in spec[kind]] for kind in ("containers", "initContainers")] == [plain, init]
    mounted = {mount["name"] for each in spec["containers"] + spec["initContainers"] for mount in each["volumeMounts"]}
    assert (
        mounted
        == {volume["name"] for volume in spec["volumes"]}
        == {"kubedag", names.TOKEN_VOLUME, names.PASSWD_VOLUME}
    )
    assert names.TOKEN_VOLUME not in str(main_of(pod)) and not needs_of(pod).uses
    assert PodView(pod).saves_outputs == (files is OUTPUTS)


@pytest.mark.parametrize(("context", "user"), [({}, 65532), ({"runAsUser": 7}, 7), ({"runAsNonRoot": False}, 0)])
def test_the_sidecar_can_read_what_the_task_keeps_to_its_own_user(context, user):
    pod = build_with(container(pod_template={"spec": main_with(securityContext=context)}), OUTPUTS)
    assert container_named(pod["spec"], names.SIDECAR)["securityContext"]["runAsUser"] == user


def test_the_init_container_says_why_there_are_no_inputs():
    said = result.encode(result.Result(result.FAILED, "Clear a", reason="InputsExpired")).decode()
    states = [{"name": names.INPUTS, "state": {"terminated": {"exitCode": 1, "message": said}}}]
    pod = build_with(container(), INPUTS) | {"status": {"phase": "Failed", "initContainerStatuses": states}}
    outcome = judge_unfinished(PodView(pod), was_blocked=False, had_started=False)
    assert (outcome.verdict, outcome.reason, outcome.message) == ("failed", "InputsExpired", "Clear a")


async def test_a_containers_sidecar_is_told_of_its_end_and_gets_as_long_as_it_needs(monkeypatch):
    monkeypatch.setattr(monitor, "_SIDECAR_PATIENCE", 0)
    attempt, tracked, told = container(), Tracked("uid"), asyncio.Queue()
    states = {"main": {"terminated": {"exitCode": 0, "reason": "Completed"}}, names.SIDECAR: {"running": {}}}
    status = {"phase": "Running", "containerStatuses": [{"name": name, "state": each} for name, each in states.items()]}
    tracked.pod, tracked.is_watched, attempt.exited = (
        build_with(attempt, OUTPUTS) | {"status": status},
        True,
        told.put_nowait,
    )
    outcome = asyncio.create_task(monitor.PodMonitor(None, Config(), Queues(), None, attempt, tracked).run())
    assert await told.get() == 0 and not outcome.done()
    said = result.encode(result.Result(result.EXITED, outputs="a" * 64)).decode()
    status["containerStatuses"][1]["state"] = {"terminated": {"exitCode": 0, "message": said}}
    tracked.changed.set()
    assert ((await outcome).verdict, (await outcome).outputs) == ("success", "a" * 64)
