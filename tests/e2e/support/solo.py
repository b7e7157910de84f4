"""A second install of the chart, for one namespace, which a test may stop, kill and freeze undisturbed."""

import contextlib
import json

from .dags import Tenant
from .environment import CHART, CONTROLLER_LABELS, IMAGE
from .history import attempts_known_to
from .kube import ApiError, condition
from .nodes import cluster
from .tools import helm, kubectl, kubedag
from .waiting import wait_until

# Signals the controller by its id. The pod shares its process namespace, since process 1 would ignore them.
_SIGNAL = """
import os, pathlib, signal, sys
[pid] = [int(path.parent.name) for path in pathlib.Path('/proc').glob('[0-9]*/cmdline')
         if path.read_bytes().endswith(b'kubedag\\0controller\\0')]
os.kill(pid, signal.Signals[sys.argv[1]])
"""


class Solo(Tenant):
    def pods(self):
        return self.kube.list("Pod", self.namespace, CONTROLLER_LABELS)

    def labelled(self):
        return [pod["metadata"]["name"] for pod in self.pods() if "kubedag.dev/leader" in pod["metadata"]["labels"]]

    def leader(self, other_than=None) -> str:
        """The name of the one pod that the Service selects."""
        return wait_until(
            lambda: len(names := self.labelled()) == 1 and names[0] != other_than and names[0], "a leader"
        )

    def start(self, replicas=1) -> str:
        spec = {"replicas": replicas, "template": {"spec": {"shareProcessNamespace": True}}}
        self.kube.patch("Deployment", "kubedag", self.namespace, {"spec": spec})
        wait_until(lambda: sum(condition(pod, "Ready").get("status") == "True" for pod in self.pods()) == replicas)
        return self.leader()

    @property
    def options(self):
        """Those that send a command to this install."""
        return ["--controller", f"{self.namespace}/kubedag", "-n", self.namespace]

    def wait_until_it_answers(self):
        wait_until(lambda: kubedag("list", *self.options, check=False).returncode == 0, "the API", interval=2)

    def stop(self):
        self.kube.patch("Deployment", "kubedag", self.namespace, {"spec": {"replicas": 0}})
        wait_until(lambda: not self.pods(), "the controller to stop")

    def attempts(self, *runs):
        """Of these runs, once they have ended and left no pod. Each has its Dag's name, with no hyphen."""
        for run in runs:
            self.finished(run)
            wait_until(lambda run=run: not self.kube.list("Pod", self.namespace, f"kubedag.dev/run={run}"), "no pods")
        found = attempts_known_to(self.leader(), self.namespace, self.namespace)
        own = {id: [each for each in tries if each.name.partition("-")[0] in runs] for id, tries in found.items()}
        return {id: tries for id, tries in own.items() if tries}

    def signal(self, pod, name):
        # Killing it ends the exec too.
        kubectl("exec", "-n", self.namespace, pod, "--", "python", "-c", _SIGNAL, name, check=name == "SIGSTOP")

    def last_exit_code(self, pod):
        """Once its container has restarted."""
        restarted = self.kube.wait_for(
            "Pod", pod, self.namespace, lambda it: it["status"]["containerStatuses"][0]["lastState"]
        )
        return restarted["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"]

    def uninstall(self, *options):
        helm("uninstall", "kubedag", "-n", self.namespace, "--ignore-not-found", *options)


def _keep_volumes_spare(kube):
    """Each of the test cluster's serves one claim. Another cluster makes its own."""
    spares = [each for each in kube.list("PersistentVolume") if each["metadata"]["name"].startswith("spare-")]
    if spares and sum("claimRef" not in each["spec"] for each in spares) < 12:
        cluster("volumes")


@contextlib.contextmanager
def solo_installed(kube, chart=CHART, image=IMAGE, **values):
    """Installed, and not yet started. The cluster-wide install leaves solo-* alone."""
    _keep_volumes_spare(kube)
    with kube.fresh_namespace("solo") as namespace:
        repository, _, tag = image.rpartition(":")
        values |= {
            "image": {"repository": repository, "tag": tag},
            "watchNamespaces": [namespace],
            "replicas": 0,
            "crds": {"install": False},
            "rbac": {"userRoles": False},
            "resources": {"requests": {"cpu": "10m"}},
        }
        solo = Solo(kube, namespace)
        try:
            helm("install", "kubedag", chart, "-n", namespace, "--values", "-", input=json.dumps(values))
            yield solo
        finally:
            for pod in solo.pods():
                with contextlib.suppress(ApiError):  # a pod that never started has no log
                    print(kube.logs(pod["metadata"]["name"], namespace, tailLines=60))  # shown if the test failed
            solo.uninstall(*[] if kube.list("Pod", namespace, "kubedag.dev/task") else ["--no-hooks"])
