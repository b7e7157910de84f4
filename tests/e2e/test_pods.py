"""Tasks on real pods, through Dags and DagRuns. Each test has many tasks, since a run costs more than a task."""

import pytest

from .support.dags import Tenant, dag, dag_run, status
from .support.environment import BUSYBOX_IMAGE, HOST_IP, free_port
from .support.history import attempts_in
from .support.kube import RESTRICTED
from .support.repository import Repository

POLITE = 'trap "echo bye; exit 0" TERM; echo up; while :; do sleep 0.2; done'
PROXY = {"spec": {"containers": [{"name": "proxy", "image": BUSYBOX_IMAGE, "command": ["sleep", "3600"]}]}}
HOLD = {"spec": {"initContainers": [{"name": "hold", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", POLITE]}]}}


def shell(id, script="true", **fields):
    return {"id": id, "bash": script, "image": BUSYBOX_IMAGE, **fields}


def container(id, script="true", **fields):
    return {"id": id, "container": {"command": ["sh", "-c", script]}, "image": BUSYBOX_IMAGE, **fields}


def python(id, source, **fields):
    return {"id": id, "python": {"source": source}, **fields}


def main_with(**fields):
    return {"spec": {"containers": [{"name": "main", **fields}]}}


class User(Tenant):
    def __init__(self, kube, namespace, controller):
        super().__init__(kube, namespace)
        self.controller = controller

    def start(self, *tasks, **spec):
        self.apply(dag("pods", *tasks, **spec), dag_run("run", "pods"))

    def attempts(self):
        """Once the run has ended and left no pod, and so no finalizer."""
        self.finished("run")
        self.no_task_pods()
        return attempts_in(self.controller, self.namespace)

    def make(self, kind, name, **fields):
        self.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} | fields)

    def pod_once_up(self, task, container="main"):
        """The name of the task's pod, once that container has said `up`."""

        def find():
            for pod in self.kube.list("Pod", self.namespace, f"kubedag.dev/task={task}"):
                name, found = pod["metadata"]["name"], status(pod)
                states = found.get("containerStatuses", []) + found.get("initContainerStatuses", [])
                is_running = any(each["name"] == container and "running" in each["state"] for each in states)
                if is_running and "deletionTimestamp" not in pod["metadata"]:
                    return "up" in self.kube.logs(name, self.namespace, container) and name
            return None

        return self.kube.wait_until(find, f"the task {task} to run", interval=1)

    def evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.kube.request("POST", self.kube.path("Pod", pod, self.namespace, "eviction"), eviction)


@pytest.fixture
def user(kube, namespace, controller):
    return User(kube, namespace, controller)


def endings(attempts):
    return {task: [each.reason or each.verdict for each in tries] for task, tries in attempts.items()}


def test_xcoms_of_every_size_arrive_intact_from_every_shape_of_pod(user):
    # The unit is 16 bytes of UTF-8.
    values = 'UNIT = "한글 $$ $(HO)\'"\nSIZES = {"tiny": "한글$$ab", "medium": UNIT * 6250, "large": UNIT * 393216}\n'
    check = """
def main(ti):
    assert [len(value.encode()) for value in SIZES.values()] == [10, 100_000, 6 * 2**20]
    for task, value in SIZES.items():
        assert ti.xcom_pull(task_ids=task) == value, task
    assert ti.xcom_pull(task_ids="busybox") == "a $$ $(HOME) 한글"
    assert ti.xcom_pull(task_ids="files", key="answer") == {"is": 42}
    assert ti.xcom_pull(task_ids="proxied", key="wide") == "x" * 30000
    assert ti.xcom_pull(task_ids=["silent", "plain"]) in ([], [None, None])
"""
    wide = "(printf '\"'; head -c 30000 /dev/zero | tr '\\0' x; printf '\"') >/kubedag/xcom/wide.json"
    tasks = [
        *(python(size, f"{values}def main():\n    return SIZES['{size}']") for size in ("tiny", "medium", "large")),
        shell("busybox", 'echo first; echo "$TEXT"', env=[{"name": "TEXT", "value": "a $$ $(HOME) 한글"}]),
        shell("silent", "echo unseen", xcom=False),
        container("plain", "printf '%s' '$$ $(HOSTNAME)'"),
        container("files", "echo '{\"is\": 42}' >/kubedag/xcom/answer.json", xcom=True),
        container("proxied", wide, xcom=True, podTemplate=PROXY),
        shell("proxied-script", podTemplate=PROXY),
    ]
    user.start(
        *tasks,
        python("check", values + check, upstream=[task["id"] for task in tasks]),
        python("too-large", "def main():\n    return 'x' * 7 * 2**20"),
    )
    attempts = user.attempts()
    too_large = attempts.pop("too-large")[0]
    assert endings(attempts) == {task["id"]: ["success"] for task in [*tasks, {"id": "check"}]}, attempts
    assert (too_large.verdict, too_large.reason) == ("failed", "BadXCom")
    assert "6 MiB" in too_large.message
    assert attempts["busybox"][0].log == "first\na $$ $(HOME) 한글\n"
    assert attempts["silent"][0].log == "unseen\n"
    assert attempts["plain"][0].log == "$$ $(HOSTNAME)"


def test_each_way_to_fail_ends_in_its_own_reason(user):
    missing_volume = main_with(volumeMounts=[{"name": "key", "mountPath": "/key"}])
    missing_volume["spec"]["volumes"] = [{"name": "key", "secret": {"secretName": "absent"}}]
    user.start(
        shell("retry", "echo try {{ ti.try_number }}; [ {{ ti.try_number }} = 2 ]", retries=1, retryDelay=0),
        shell("timeout", POLITE, timeout="2s"),
        python("oom", "def main():\n    return len(b'x' * 2**29)", resources={"limits": {"memory": "64Mi"}}),
        shell("bad-image", image="localhost/absent:1"),
        shell("impossible-image", image="NOT::AN IMAGE"),
        shell("no-secret", envFrom=[{"secretRef": {"name": "absent"}}]),
        shell("no-volume", podTemplate=missing_volume),
        shell("typo", podTemplate={"spec": {"nodeSelectr": {}}}),
        python("no-python", "def main(): pass", image=BUSYBOX_IMAGE),
    )
    attempts = user.attempts()
    assert endings(attempts) == {
        "retry": ["Error", "success"],
        "timeout": ["Timeout"],
        "oom": ["OOMKilled"],
        "bad-image": ["ImagePullFailed"],
        "impossible-image": ["InvalidImageName"],
        "no-secret": ["CreateContainerConfigError"],
        "no-volume": ["FailedMount"],
        "typo": ["InvalidPod"],
        "no-python": ["StartError"],
    }
    assert [each.log for each in attempts["retry"]] == ["try 1\n", "try 2\n"]
    assert "bye" in attempts["timeout"][0].log
    details = {"oom": "64Mi", "bad-image": "absent:1", "no-secret": '"absent"', "typo": "nodeSelectr"}
    for task, detail in (details | {"no-volume": '"absent"', "no-python": "python3"}).items():
        assert detail in attempts[task][0].message


def test_a_task_that_is_told_to_stop_and_exits_zero_does_not_succeed(user):
    handler = "import os, signal, time\ndef main():\n    signal.signal(15, lambda *_: os._exit(0))\n"
    fill = "head -c 5000000 /dev/zero >/tmp/fill; "
    user.start(
        shell("evicted", POLITE),
        shell("deleted", POLITE, xcom=False),
        python("evicted-python", f"{handler}    print('up')\n    time.sleep(600)"),
        container("deleted-container", POLITE),
        container("evicted-container", POLITE, xcom=True),
        container("over-storage", fill + POLITE, resources={"limits": {"ephemeral-storage": "1Mi"}}),
    )
    for task in ("evicted", "evicted-python", "evicted-container"):
        user.evict(user.pod_once_up(task))
    for task in ("deleted", "deleted-container"):
        user.delete("Pod", user.pod_once_up(task))
    attempts = user.attempts()
    assert endings(attempts) == {task: ["PodDeleted" if "deleted" in task else "Evicted"] for task in attempts}
    assert {each.verdict for [each] in attempts.values()} == {"failed"}
    assert len(attempts) == 6
    assert attempts["deleted-container"][0].log == "up\nbye\n"


@pytest.mark.slow
def test_a_pod_that_is_removed_before_its_task_starts_costs_no_retry(user):
    user.start(shell("unschedulable", resources={"requests": {"cpu": 999}}), shell("held", podTemplate=HOLD))
    user.kube.wait_for("DagRun", "run", user.namespace, lambda it: "Insufficient cpu" in str(status(it)))
    [first] = user.kube.list("Pod", user.namespace, "kubedag.dev/task=unschedulable")
    user.delete("Pod", first["metadata"]["name"])
    user.evict(user.pod_once_up("held", "hold"))

    def are_repeated():
        return sum(pod["metadata"]["name"].endswith("-2") for pod in user.kube.list("Pod", user.namespace)) == 2

    user.kube.wait_until(are_repeated, "second pods")
    user.delete("DagRun", "run")
    user.no_task_pods()
    attempts = attempts_in(user.controller, user.namespace)
    assert {task: (first.verdict, first.reason, again.try_number) for task, (first, again) in attempts.items()} == {
        "unschedulable": ("not_started", "PodDeleted", 1),
        "held": ("not_started", "Evicted", 1),
    }


def test_quota_is_a_wait_unless_the_pod_can_never_fit(user):
    least = {"type": "Container", "min": {"cpu": "20m"}, "default": {"cpu": "1"}, "defaultRequest": {"cpu": "20m"}}
    user.make("LimitRange", "no-small-sidecars", spec={"limits": [least]})
    user.make("ResourceQuota", "small", spec={"hard": {"pods": "1", "requests.cpu": "1"}})
    user.kube.wait_for("ResourceQuota", "small", user.namespace, lambda it: status(it).get("used"))
    holder = {"name": "holder", "image": BUSYBOX_IMAGE, "securityContext": RESTRICTED}
    user.make("Pod", "holder", spec={"schedulerName": "none", "containers": [holder]})
    user.start(*map(shell, "abc"), shell("huge", resources={"requests": {"cpu": 2}, "limits": {"cpu": 2}}))
    user.kube.wait_for("DagRun", "run", user.namespace, lambda it: "quota has no room" in str(status(it)))
    user.kube.delete("Pod", "holder", user.namespace)
    attempts = user.attempts()
    assert endings(attempts) == {"a": ["success"], "b": ["success"], "c": ["success"], "huge": ["QuotaExceeded"]}
    assert "more than the whole quota" in attempts["huge"][0].message


def test_the_sidecar_takes_no_gpu_and_the_accounts_pull_secret_stays(user):
    user.make("LimitRange", "no-small-sidecars", spec={"limits": [{"type": "Container", "min": {"cpu": "20m"}}]})
    user.make("ServiceAccount", "default", imagePullSecrets=[{"name": "of-account"}])
    resources = {"limits": {"cpu": "100m", "example.com/gpu": 1}}
    user.start(shell("train", resources=resources, podTemplate={"spec": {"imagePullSecrets": [{"name": "own"}]}}))
    (pod,) = user.kube.wait_until(lambda: user.kube.list("Pod", user.namespace), "the pod")
    limits = {each["name"]: set(each["resources"]["limits"]) for each in pod["spec"]["containers"]}
    assert limits == {"main": {"cpu", "example.com/gpu"}, "kubedag-sidecar": {"cpu"}}
    assert pod["spec"]["imagePullSecrets"] == [{"name": "own"}, {"name": "of-account"}]


def test_the_fetch_from_git_fits_a_quota_that_wants_every_amount(user, tmp_path):
    hard = {"requests.cpu": "2", "requests.memory": "2Gi", "limits.cpu": "2", "limits.memory": "2Gi"}
    user.make("ResourceQuota", "strict", spec={"hard": hard})
    user.kube.wait_for("ResourceQuota", "strict", user.namespace, lambda it: status(it).get("used"))
    (repository := Repository(tmp_path / "code")).commit({"a.txt": "a"})
    with repository.served(HOST_IP, free_port()) as url:
        reading = {"id": "read", "bash": "cat a.txt", "resources": {"limits": {"cpu": "200m", "memory": "128Mi"}}}
        user.start(reading, code={"git": {"url": url}})
        assert user.finished("run")["state"] == "success"


def test_the_policy_holds_wherever_a_field_came_from_and_without_pod_security(user):
    labels = {"pod-security.kubernetes.io/enforce": None}
    user.kube.patch("Namespace", user.namespace, None, {"metadata": {"labels": labels}})
    user.make("ServiceAccount", "closed")
    user.make("ServiceAccount", "open", metadata={"name": "open", "annotations": {"kubedag.dev/allow-tasks": "true"}})
    token = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    refused = {
        "host-network": {"spec": {"hostNetwork": True}},
        "host-path": {"spec": {"volumes": [{"name": "host", "hostPath": {"path": "/tmp"}}]}},
        "privileged": main_with(securityContext={"privileged": True}),
        "automount": {"spec": {"automountServiceAccountToken": True}},
        "closed-account": {"spec": {"serviceAccountName": "closed"}},
    }
    user.start(
        *(shell(id, podTemplate=template) for id, template in refused.items()),
        shell("open-account", f"test -s {token}", podTemplate={"spec": {"serviceAccountName": "open"}}),
        shell("root", "id -u", podTemplate={"spec": {"securityContext": {"runAsUser": 0}}}),
        shell(
            "default", f"id -u; test ! -e {token}", onSuccess=[{"bash": "true", "podTemplate": refused["host-path"]}]
        ),
    )
    attempts = user.attempts()
    assert endings(attempts) == {
        **{id: ["PolicyViolation"] for id in [*refused, "default:onSuccess:1"]},
        **{id: ["success"] for id in ("open-account", "root", "default")},
    }
    assert [attempts[id][0].log for id in ("root", "default")] == ["0\n", "65532\n"]
    assert "kubectl annotate serviceaccount closed" in attempts["closed-account"][0].message
