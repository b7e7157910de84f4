"""Tasks on a second node, which dies, reboots, is cut off, is drained or is removed."""

import json
import secrets
from functools import partial
from pathlib import Path

import pytest

from .support.dags import core, dag, dag_run, status
from .support.kube import condition
from .support.nodes import HOSTNAME, preferring
from .support.solo import solo_installed
from .support.tools import kubectl
from .support.waiting import wait_until
from .test_pods import container, endings, python, shell

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# It leaves its try's number in the workspace for as long as it runs, which the test sees even when the node is cut off.
# The first try works until it is let go, and exits 0 if it is told to stop.
WORK = """
me=/workspace/$AIRFLOW_CTX_TASK_ID
trap 'exit 0' TERM
echo up
until echo $AIRFLOW_CTX_TRY_NUMBER >> $me; [ $AIRFLOW_CTX_TRY_NUMBER != 1 -o -e $me.go ]; do sleep 0.3; done
echo $AIRFLOW_CTX_TRY_NUMBER >> $me.done
echo done
"""
SOON = [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}]


class Work:
    """A run whose tasks have their first try on the extra node, and any other on the first node."""

    def __init__(self, solo, node):
        self.solo, self.node, self.name = solo, node, f"work{secrets.token_hex(2)}"
        room = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
        solo.apply(core("PersistentVolumeClaim", self.name, spec=room))
        solo.until("PersistentVolumeClaim", self.name, phase="Bound")
        volume = solo.kube.get("PersistentVolume", solo.get("PersistentVolumeClaim", self.name)["spec"]["volumeName"])
        self.folder = Path(volume["spec"]["hostPath"]["path"])

    def task(self, kind, id, tolerations=(), **fields):
        spec = {
            "nodeSelector": {HOSTNAME: f"{{{{ '{self.node.name}' if ti.try_number == 1 else 'node' }}}}"},
            "tolerations": [self.node.toleration, *tolerations],
            "terminationGracePeriodSeconds": 5,
        }
        return kind(id, WORK, podTemplate={"spec": spec}, retries=1, retryDelay=0, **fields)

    def start(self, *tasks):
        self.solo.apply(dag(self.name, *tasks, workspace={"claim": self.name}), dag_run(self.name, self.name))
        for task in tasks:
            wait_until(lambda id=task["id"]: self.tries(id), "the task to run")
            self.pod(task["id"], lambda pod: condition(pod, "Ready").get("status") == "True")

    def pod(self, id, check=bool):
        pods = partial(
            self.solo.kube.list, "Pod", self.solo.namespace, f"kubedag.dev/run={self.name},kubedag.dev/task={id}"
        )
        return wait_until(lambda: next(filter(check, pods()), None), f"the pod of {id}", 300, interval=1)

    def says(self, text):
        self.solo.kube.wait_for(
            "DagRun", self.name, self.solo.namespace, lambda it: text in json.dumps(status(it)), 300
        )

    def tries(self, name):
        path = self.folder / name
        return path.read_text().split() if path.exists() else []

    def still_runs(self, id):
        """For longer than its pod's grace period."""
        before = len(self.tries(id))
        return wait_until(lambda: len(self.tries(id)) > before + 30, f"{id} to go on")

    def let_go(self, id):
        (self.folder / f"{id}.go").touch()
        wait_until(lambda: self.tries(f"{id}.done"), f"{id} to end")

    def check(self, **expected):
        """The attempts, if they ended so, never overlapped, and each success did its work."""
        attempts = self.solo.attempts(self.name)
        assert endings(attempts) == expected, attempts
        for id, ends in expected.items():
            assert self.tries(id) == sorted(self.tries(id)), f"two attempts of {id} ran at once"
            assert self.tries(f"{id}.done") == ([str(len(ends))] if ends[-1] == "success" else [])
        return attempts


@pytest.fixture(scope="module")
def installed(kube):
    with solo_installed(kube) as solo:
        yield solo


@pytest.fixture
def solo(installed):
    installed.start()
    return installed


@pytest.fixture
def work(solo, extra_node):
    return Work(solo, extra_node)


def is_deleting(pod):
    return "deletionTimestamp" in pod["metadata"]


def test_a_task_on_a_dead_node_is_retried_once_the_node_is_removed_and_not_before(work):
    work.start(work.task(shell, "script"), work.task(container, "plain"), work.task(container, "evicted", SOON))
    work.node.kill()
    work.says(f"The node {work.node.name} does not respond")
    work.pod("evicted", is_deleting)
    assert {each for id in ("script", "plain", "evicted") for each in work.tries(id)} == {"1"}
    work.node.remove()
    again = ["NodeLost", "success"]
    for lost, _ in work.check(script=again, plain=again, evicted=again).values():
        assert lost.log.startswith("up\n") and "[kubedag]" in lost.log


def test_a_task_whose_node_reboots_is_retried_as_lost_with_it(work):
    work.start(work.task(shell, "script"), work.task(container, "plain"))
    work.node.kill()
    work.node.add()
    work.check(script=["NodeLost", "success"], plain=["NodeLost", "success"])


def test_a_node_that_was_cut_off_comes_back_with_its_results_and_stops_what_was_evicted(work):
    patient = [work.task(shell, "script"), work.task(container, "plain")]
    work.start(*patient, work.task(shell, "evicted-script", SOON), work.task(container, "evicted", SOON))
    work.node.cut()
    work.let_go("script")
    work.let_go("plain")
    for id in "evicted", "evicted-script":
        assert work.pod(id, is_deleting) and work.still_runs(id)
    work.node.reconnect()
    again = ["NodeLost", "success"]
    attempts = work.check(script=["success"], plain=["success"], evicted=again, **{"evicted-script": again})
    assert [attempts[id][0].log for id in ("script", "plain")] == ["up\ndone\n"] * 2


def test_a_task_on_a_node_that_stays_cut_off_fails_with_no_retry(kube, extra_node):
    with solo_installed(kube, tasks={"startTimeout": 45}) as solo:
        solo.start()
        work = Work(solo, extra_node)
        work.start(work.task(container, "plain"))
        work.node.cut()
        work.says("has not confirmed that the pod has stopped")
        assert work.solo.finished(work.name)["state"] == "failed"
        assert work.still_runs("plain")
        work.node.reconnect()
        assert "may still run" in work.check(plain=["NodeLost"])["plain"][0].message


def test_a_drain_ends_and_its_tasks_are_retried_elsewhere(work):
    work.start(work.task(shell, "script"), work.task(container, "plain"))
    kubectl("drain", work.node.name, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=180s")
    attempts = work.check(script=["Evicted", "success"], plain=["Evicted", "success"])
    assert all(tries[0].log.startswith("up\n") for tries in attempts.values())


def test_a_node_that_is_removed_while_the_controller_is_away_changes_no_outcome(work, kube):
    limited = {"limits": {"ephemeral-storage": "1Gi"}}
    finished = [work.task(container, id) for id in ("plain", "drained")]
    finished.append(work.task(container, "limited", resources=limited))
    work.start(*finished, work.task(container, "deleted"), work.task(container, "evicted"))
    work.solo.stop()
    for task in finished:
        work.let_go(task["id"])
    work.solo.delete("Pod", work.pod("deleted")["metadata"]["name"])
    for id in ("plain", "drained", "limited", "deleted"):
        work.pod(id, lambda pod: pod["status"]["phase"] == "Succeeded")
    for id in ("evicted", "drained"):
        name = work.pod(id)["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        kube.request("POST", kube.path("Pod", name, work.solo.namespace, "eviction"), eviction)
        work.pod(id, lambda pod: pod["status"]["phase"] == "Succeeded")
    work.node.remove()
    work.pod("plain", is_deleting)
    work.solo.start()
    once = {task["id"]: ["success"] for task in finished}
    attempts = work.check(**once, deleted=["PodDeleted", "success"], evicted=["Evicted", "success"])
    assert f"its node {work.node.name} has been removed" in attempts["plain"][0].log


def test_a_workspace_files_and_xcoms_pass_between_nodes(solo, extra_node):
    here, there = {"spec": {"nodeSelector": {HOSTNAME: "node"}}}, {"spec": extra_node.placement}
    send = 'head -c 3000000 /dev/urandom | tee "$KUBEDAG_OUTPUTS/data" > /workspace/data; echo sent'
    turn = 'cmp "$KUBEDAG_INPUTS/send/data" /workspace/data && cp /workspace/data "$KUBEDAG_OUTPUTS"'
    call = """
import socket
def main(ti):
    assert ti.xcom_pull(task_ids="send") == "sent"
    print(socket.create_connection(("kubedag", 8081)).getpeername()[0])
"""
    tasks = [
        shell("send", send, outputs=True, podTemplate=here),
        container("turn", turn, outputs=True, inputs=["send"], upstream=["send"], podTemplate=there),
        python("call", call, upstream=["turn"], podTemplate=there),
        shell("back", "cmp $KUBEDAG_INPUTS/turn/data /workspace/data", inputs=["turn"], upstream=["call"]),
    ]
    solo.apply(dag("across", *tasks, workspace={}), dag_run("across", "across"))
    attempts = solo.attempts("across")
    ran = {id: [each.verdict for each in tries if each.verdict != "not_started"] for id, tries in attempts.items()}
    assert ran == {task["id"]: ["success"] for task in tasks}, attempts
    assert attempts["call"][-1].log.split() == [solo.get("Service", "kubedag")["spec"]["clusterIP"]]


def test_tasks_that_share_a_workspace_for_one_node_run_on_one_node(solo, extra_node):
    """Each would rather be on a node of its own, and ends only when it has met the other."""
    meet = "echo $NODE > /workspace/$NODE.$HOSTNAME; until [ $(ls /workspace | wc -l) = 2 ]; do sleep 0.3; done"
    node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}

    def task(id, wish):
        spec = extra_node.preference | {"affinity": preferring(wish)}
        return container(id, f"{meet}; echo $NODE", env=[node], podTemplate={"spec": spec})

    for mode, name in ("ReadWriteOnce", "once"), ("ReadWriteMany", "many"):
        tasks = task(f"{name}-a", "node"), task(f"{name}-b", extra_node.name)
        solo.apply(dag(name, *tasks, workspace={"accessMode": mode}), dag_run(name, name))
    nodes = {id: tries[-1].log.partition("\n")[0] for id, tries in solo.attempts("once", "many").items()}
    assert nodes["once-a"] == nodes["once-b"] in ("node", extra_node.name)
    assert (nodes["many-a"], nodes["many-b"]) == ("node", extra_node.name)
