"""What the experiment knows of the tasks' pods, without asking the controller."""

from kubedag.agent.layout import Use
from kubedag.kube.pods.names import USE_ANNOTATION
from tests.e2e.support.environment import ROOT
from tests.e2e.support.tools import run

LATE, EARLY, SHARED = Use.LATE, Use.EARLY, Use.SHARED


class Pods:
    def __init__(self):
        self.uses: dict[str, str] = {}
        self.struck: set[str] = set()  # by a fault
        self.draws = None  # an extra node that new pods should go to

    def place(self, pod):
        """As a wish, since the node may be gone by the time that the pod is scheduled."""
        if node := self.draws:
            pod["spec"] |= node.preference

    def note_created(self, pod):
        """A late pod may take the name of an early one that has gone."""
        name = pod["metadata"]["name"]
        self.uses[name] = pod["metadata"].get("annotations", {}).get(USE_ANNOTATION, LATE)
        self.struck.discard(name)


def step_in(use, step) -> str:
    return f"{step} ({use} pod)"


def signal_container(id, name) -> bool:
    """Through the container runtime, since `kubectl exec` takes seconds and cannot kill a process 1.

    False if the container has gone: the pod's status can be seconds behind.
    """
    command = ROOT / "tests" / "cluster" / "cluster", "ctr", "tasks", "kill", "--signal", name, id.partition("://")[2]
    done = run(*command, check=False)
    assert done.returncode == 0 or "not found" in done.stderr or "already finished" in done.stderr, done.stderr
    return done.returncode == 0
