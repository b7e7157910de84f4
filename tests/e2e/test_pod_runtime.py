"""The pod runtime by itself on the real cluster, for the moments that a whole controller cannot be stopped at."""

import asyncio
import contextlib
import re
from dataclasses import replace

import pytest

from kubedag.engine.ports.runtime import Expected, Verdict
from kubedag.kube.client import Client
from kubedag.kube.config import Config
from kubedag.kube.pods import names
from kubedag.kube.pods.builder import build_pod
from kubedag.kube.pods.cleanup import _strip_finalizer, release_pods
from kubedag.kube.pods.cleanup_throttle import STARTING_PODS
from kubedag.kube.pods.runtime import PodRuntime
from kubedag.kube.pods.sent_log import SentLog
from tests.kube.pods.attempts import bash, container

from .support.dags import status
from .support.environment import BUSYBOX_IMAGE, HOST_IP, IMAGE, KUBECONFIG

POLITE = 'trap "exit 0" TERM; echo up; while :; do sleep 0.2; done'
NOWHERE = {"spec": {"nodeSelector": {"kubedag.dev/absent": "true"}}}


class Install:
    def __init__(self, kube, namespace, client):
        self.kube, self.namespace, self.client = kube, namespace, client
        self.config = Config(namespace, watch_namespaces=(namespace,), image=IMAGE, task_image=BUSYBOX_IMAGE)
        stand_in = kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "run"}}, namespace)
        self.owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "run", "uid": stand_in["metadata"]["uid"]}

    @contextlib.asynccontextmanager
    async def leading(self, *keep, may_create=lambda: True, **settings):
        async def owner_of(_):
            return self.owner

        runtime = PodRuntime(self.client, replace(self.config, **settings), (HOST_IP, 9), owner_of, may_create)
        try:
            await runtime.start()
            await runtime.sweep({attempt.name: attempt.name for attempt in keep})
            yield runtime
        finally:
            await runtime.close()

    def create(self, attempt, owner=None, **settings):
        """The pod, as an earlier controller or a stranger would have left it."""
        pod = build_pod(attempt, attempt.what, replace(self.config, **settings), f"{HOST_IP}:9", owner, None)
        return self.kube.create(pod, self.namespace)

    def pod(self, attempt):
        return self.kube.get("Pod", attempt.name, self.namespace)

    async def until(self, check):
        return await asyncio.to_thread(self.kube.wait_until, check)


@pytest.fixture
async def install(kube, namespace):
    async with await Client.connect(KUBECONFIG) as client:
        made = Install(kube, namespace, client)
        yield made
        await release_pods(client, made.config)


async def finish(runtime, attempt):
    outcome = await runtime.execute(attempt)
    await runtime.release(attempt)
    await runtime.discard(attempt)
    return outcome


async def test_a_task_costs_three_writes_and_leaves_nothing(install):
    attempt = bash("echo done", install.namespace)
    async with install.leading() as runtime:
        outcome = await finish(runtime, attempt)
        await install.until(lambda: install.pod(attempt) is None)
    assert (outcome.verdict, outcome.xcoms) == (Verdict.SUCCESS, {"return_value": b'"done"'})
    writes = [method for method, _ in install.client.requests.elements() if method != "GET"]
    assert sorted(writes) == ["DELETE", "PATCH", "POST", "POST"]  # one is the dry run of a controller's first pod


async def test_a_new_leader_finds_out_what_happened_while_there_was_none(install):
    kube, namespace = install.kube, install.namespace
    attempts = {
        "unrecorded": bash("echo kept", namespace),
        "script deleted after": bash("echo kept", namespace),
        "container deleted after": container("echo kept", namespace),
        "script deleted during": bash(POLITE, namespace, xcom=False),
        "container deleted during": container(POLITE, namespace),
    }
    for name, attempt in attempts.items():
        uid = install.create(attempt, install.owner)["metadata"]["uid"]
        attempt.is_resumed, attempt.handle = True, None if name == "unrecorded" else uid
    for name, attempt in attempts.items():
        phase = "Running" if "during" in name else "Succeeded"
        kube.wait_for("Pod", attempt.name, namespace, lambda it, phase=phase: status(it)["phase"] == phase)
        if "during" in name:
            kube.wait_until(lambda attempt=attempt: "up" in kube.logs(attempt.name, namespace, "main"))
        if "deleted" in name:
            kube.delete("Pod", attempt.name, namespace)
    for attempt in attempts.values():
        kube.wait_for("Pod", attempt.name, namespace, lambda it: status(it)["phase"] == "Succeeded")
    attempts["vanished"] = replace(bash("true", namespace), is_resumed=True, handle="a-uid")

    async with install.leading(*attempts.values()) as runtime:
        outcomes = {name: await finish(runtime, attempt) for name, attempt in attempts.items()}
    assert {name: outcome.reason or outcome.verdict for name, outcome in outcomes.items()} == {
        "unrecorded": "success",
        "script deleted after": "success",
        "container deleted after": "success",
        "script deleted during": "PodDeleted",
        "container deleted during": "PodDeleted",
        "vanished": "PodLost",
    }
    assert outcomes["script deleted after"].xcoms == {"return_value": b'"kept"'}
    assert attempts["container deleted after"].log.data == b"kept\n"
    assert not any(method == "POST" for method, _ in install.client.requests)
    await install.until(lambda: not kube.list("Pod", namespace))


@pytest.mark.slow
async def test_a_log_that_was_followed_across_a_restart_is_whole_and_has_no_line_twice(install):
    script = (
        'trap "stop=1" TERM; i=0; until [ "$stop" ]; do i=$((i+1)); echo $i; sleep 0.05 || :; done; printf "end $i"'
    )
    attempt = container(script, install.namespace)
    async with install.leading() as runtime:
        execution = asyncio.create_task(runtime.execute(attempt))
        await install.until(lambda: attempt.log.data)
        execution.cancel()
    attempt.is_resumed, saved = True, len(attempt.log.data)
    async with install.leading(attempt) as runtime:
        execution = asyncio.create_task(finish(runtime, attempt))
        await install.until(lambda: len(attempt.log.data) > saved)
        attempt.stop_requested.set()
        assert (await execution).verdict is Verdict.FAILED
    *numbers, end = attempt.log.data.decode().split("\n")
    assert numbers == [str(number) for number in range(1, int(end.removeprefix("end ")) + 1)]


async def test_a_look_alike_pod_supplies_no_result_and_has_no_use_for_its_token(install):
    kube, namespace = install.kube, install.namespace
    fresh, resumed, replaced = (bash("echo forged", namespace, pod_template=NOWHERE) for _ in range(3))
    real = bash("true", namespace, pod_template=NOWHERE)
    resumed.is_resumed = replaced.is_resumed = True
    replaced.handle = "the-uid-of-the-real-pod"

    def token(pod, audience=names.AUDIENCE):
        bound = {"apiVersion": "v1", "kind": "Pod", "name": pod.name}
        request = {"spec": {"audiences": [audience], "boundObjectRef": bound}}
        path = kube.path("ServiceAccount", "default", namespace, "token")
        return kube.request("POST", path, request).json()["status"]["token"]

    async with install.leading(fresh, resumed, replaced) as runtime:
        install.create(fresh, install.owner)
        install.create(resumed)
        install.create(replaced, install.owner)
        reasons = [(await runtime.execute(attempt)).reason for attempt in (fresh, resumed, replaced)]
        assert reasons == ["NameTaken", "NameTaken", "PodLost"]
        assert not await runtime.authenticate(replaced, token(replaced))

        execution = asyncio.create_task(finish(runtime, real))
        await install.until(lambda: real.handle)
        for wrong in (token(fresh), token(real, "other"), kube.token("default", namespace, [names.AUDIENCE]), "x", ""):
            assert not await runtime.authenticate(real, wrong)
        assert await runtime.authenticate(real, right := token(real))
        real.stop_requested.set()
        await execution
        assert not await runtime.authenticate(real, right)


async def test_a_pod_that_no_node_takes_says_so_and_then_fails(install):
    attempt = bash("true", install.namespace, pod_template=NOWHERE)
    async with install.leading(start_timeout=5) as runtime:
        outcome = await finish(runtime, attempt)
    assert (outcome.verdict, outcome.reason) == (Verdict.FAILED, "Unschedulable")
    assert "selector" in outcome.message
    assert any("selector" in why for why in attempt.waits)
    assert install.pod(attempt) is None


@pytest.mark.slow
async def test_a_pod_on_a_dead_node_ends_in_a_reason(install):
    kube, namespace = install.kube, install.namespace
    on_dead_node = {"spec": {"nodeName": "dead", "terminationGracePeriodSeconds": 1}}
    attempt = container("true", namespace, pod_template=on_dead_node)
    async with install.leading(start_timeout=3) as runtime:
        execution = asyncio.create_task(finish(runtime, attempt))
        await install.until(lambda: attempt.handle)
        # As the node controller leaves it.
        conditions = [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]
        main = {"name": "main", "state": {"running": {}}, "ready": True, "restartCount": 0, "image": "", "imageID": ""}
        silent = {"phase": "Running", "conditions": conditions, "containerStatuses": [main]}
        kube.patch("Pod", attempt.name, namespace, {"status": silent}, "status")
        outcome = await execution
    assert (outcome.verdict, outcome.reason) == (Verdict.FAILED, "NodeLost")
    assert "The node dead does not respond" in attempt.waits
    assert not (install.pod(attempt) or {"metadata": {}})["metadata"].get("finalizers")


async def test_only_the_leader_sweeps_and_only_its_own_installs_strays(install):
    stray, kept, foreign, new = (bash("true", install.namespace, pod_template=NOWHERE) for _ in range(4))
    install.create(stray)
    install.create(kept)
    install.create(foreign, service="another")

    async with install.leading(may_create=lambda: False) as deposed:
        execution = asyncio.create_task(deposed.execute(new))
        await install.until(lambda: new.waits)
        new.stop_requested.set()
        await execution
    assert {method for method, _ in install.client.requests} == {"GET"}

    async with install.leading(kept):
        await install.until(lambda: install.pod(stray) is None)
    assert await release_pods(install.client, install.config) == 1
    assert "finalizers" not in install.pod(kept)["metadata"]
    assert "deletionTimestamp" not in install.pod(kept)["metadata"]
    assert await release_pods(install.client, replace(install.config, service="another")) == 1


async def test_releasing_a_pod_that_has_gone_spares_its_namesake(install):
    attempt = bash("true", install.namespace, pod_template=NOWHERE)
    namesake = install.create(attempt)
    gone = {"metadata": namesake["metadata"] | {"uid": "00000000-0000-0000-0000-000000000000"}}
    await _strip_finalizer(install.client, gone)
    assert install.pod(attempt)["metadata"]["finalizers"] == [names.FINALIZER]


async def test_logs_that_were_held_back_for_starting_pods_arrive_whole(install):
    attempts = [bash(f"echo $AIRFLOW_CTX_TASK_ID {number}", install.namespace) for number in range(STARTING_PODS + 1)]
    async with install.leading() as runtime:
        await asyncio.gather(*(finish(runtime, attempt) for attempt in attempts))
    for number, attempt in enumerate(attempts):
        assert attempt.log.data.decode() == f"{attempt.what.job['context']['task_id']} {number}\n"
    await install.until(lambda: not install.kube.list("Pod", install.namespace))


@pytest.mark.parametrize("use", ["early", "shared"])
async def test_a_task_whose_pod_cannot_reach_the_task_api_runs_in_one_that_need_not(install, use):
    attempt = bash("echo done", install.namespace)
    async with install.leading() as runtime:
        if use == "early":
            runtime.expect(Expected(attempt.name, attempt.run, attempt.task_id), attempt.what)
        else:
            attempt.shared_pods = 1
        outcome = await finish(runtime, attempt)
        await install.until(lambda: not install.kube.list("Pod", install.namespace))
    assert (outcome.verdict, attempt.log.data, attempt.pod) == (Verdict.SUCCESS, b"done\n", None)
    assert sum(method == "POST" for method, _ in install.client.requests.elements()) >= 2


@pytest.mark.parametrize("was_sent", [b"first\n", b"other\n"])
async def test_the_part_of_a_log_that_a_pod_could_not_send_comes_from_its_node(install, was_sent):
    attempt = bash("echo first; printf last", install.namespace)
    await SentLog(attempt.log).take(0, was_sent, is_last=False)
    async with install.leading() as runtime:
        await finish(runtime, attempt)
    if was_sent == b"first\n":
        assert attempt.log.data == b"first\nlast"
    else:
        assert re.fullmatch(rb"other\n\n\[kubedag\] .*missing.*\nfirst\nlast", attempt.log.data)
