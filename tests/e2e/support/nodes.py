"""A node that joins the test cluster for one test, which may then kill it, cut it off or remove it."""

import contextlib
import fcntl
import tempfile
from pathlib import Path

from .environment import ROOT
from .kube import RESTRICTED, condition
from .tools import run

HOSTNAME = "kubernetes.io/hostname"
TAINT = "test-cluster/extra"


def cluster(*arguments, **options):
    return run(ROOT / "tests/cluster/cluster", *arguments, **options)


def preferring(node):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}}


class Node:
    """It has only the images that it pulls, and a taint that keeps other tests' pods off it."""

    def __init__(self, kube, number):
        self.kube, self.number, self.name = kube, number, f"node-{number}"
        self.toleration = {"key": TAINT, "value": self.name}
        # The fields of a pod's spec that put it on this node: always, or if it can be.
        self.placement = {"nodeSelector": {HOSTNAME: self.name}, "tolerations": [self.toleration]}
        self.preference = {"affinity": preferring(self.name), "tolerations": [self.toleration]}

    def _do(self, action, *arguments):
        return cluster("node", action, self.number, *arguments).stdout

    def add(self):
        self._do("add")
        self.wait_until_ready()

    def wait_until_ready(self):
        def takes_pods(node):
            taints = {taint["key"] for taint in node["spec"].get("taints", [])}
            return condition(node, "Ready").get("status") == "True" and taints <= {TAINT}

        self.kube.wait_for("Node", self.name, None, takes_pods)

    def wait_until_missed(self):
        self.kube.wait_for_condition("Node", self.name, None, "Ready", "Unknown", timeout=400)

    def pull(self, image, namespace):
        main = {"name": "main", "image": image, "command": ["true"], "securityContext": RESTRICTED}
        spec = {"restartPolicy": "Never", "containers": [main], **self.placement}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pull-"}, "spec": spec}
        name = self.kube.create(pod, namespace)["metadata"]["name"]
        self.kube.wait_for("Pod", name, namespace, lambda it: it["status"]["phase"] == "Succeeded", 600)
        self.kube.delete("Pod", name, namespace)

    def untaint(self):
        self.kube.patch("Node", self.name, None, {"spec": {"taints": None}})

    def kill(self):
        self._do("kill")

    def cut(self):
        self._do("cut")

    def throttle(self):
        self._do("throttle")

    def reconnect(self):
        self._do("reconnect")

    def remove(self):
        self._do("remove")


@contextlib.contextmanager
def node_added(kube):
    with _free_number() as number:
        node = Node(kube, number)
        node.remove()  # one that a killed test left behind
        for pod in kube.list("Pod", fields=f"spec.nodeName={node.name}"):  # or the new node would run them
            kube.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], grace=0)
        try:
            node.add()
            yield node
        finally:
            node.remove()


@contextlib.contextmanager
def _free_number():
    """2 is left for use by hand."""
    for number in range(3, 10):
        with open(Path(tempfile.gettempdir(), f"test-cluster-node-{number}.lock"), "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield number
            return
    raise AssertionError("every extra node is in use")
