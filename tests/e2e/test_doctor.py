"""`kubedag doctor` on a healthy install, and on installs that are really broken in each way that it knows."""

import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kubedag.cli.doctor.examination import CHECKS

from .support import users
from .support.dags import core, dag
from .support.environment import AIRFLOW_IMAGE, HOST_IP, KUBECONFIG, free_port
from .support.kube import condition
from .support.object_stores import seaweedfs
from .support.solo import solo_installed
from .support.tools import kubectl, kubedag, run
from .support.waiting import wait_until

slow = pytest.mark.slow
MISSING_IMAGE = "localhost/missing:1"


class Report(dict):
    def having(self, state):
        return {check for check, finding in self.items() if finding["state"] == state}

    def says(self, check, state, message="", fix=""):
        finding = self[check]
        return finding["state"] == state and message in finding["message"] and fix in finding["fix"]


def doctor(*options):
    done = kubedag("doctor", "-o", "json", *options, check=False)
    print(done.stdout, done.stderr)  # shown if the test failed
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted(each["check"] for each in findings) == sorted(CHECKS)
    report = Report({each["check"]: each for each in findings})
    assert done.returncode == bool(report.having("failed"))
    assert all(report[check]["fix"] for check in report.having("failed") | report.having("warning"))
    return report


def of(solo, *options):
    return doctor(*solo.options, *options)


def left_in(kube, namespace):
    return [each for kind in ("Dag", "DagRun") for each in kube.list(kind, namespace)] + kube.list(
        "Pod", namespace, "kubedag.dev/task"
    )


@contextlib.contextmanager
def serving(kube, **values):
    values["tasks"] = {"airflowImage": AIRFLOW_IMAGE, "imagePullTimeout": 5} | values.get("tasks", {})
    with solo_installed(kube, **values) as solo:
        solo.start()
        solo.wait_until_it_answers()
        yield solo


def drop_packets(solo, port):
    """A firewall in the network namespace of this install's own pod."""
    container = solo.pods()[0]["status"]["containerStatuses"][0]["containerID"].partition("://")[2]

    def is_inside(cgroup):
        with contextlib.suppress(OSError):
            return container in cgroup.read_text()

    pid = min(int(each.parent.name) for each in Path("/proc").glob("[0-9]*/cgroup") if is_inside(each))
    run("nsenter", "-t", pid, "-n", "iptables-legacy", "-A", "INPUT", "-p", "tcp", "--dport", port, "-j", "DROP")


def change_pod(solo, **spec):
    solo.kube.patch("Deployment", "kubedag", solo.namespace, {"spec": {"replicas": 1, "template": {"spec": spec}}})


def test_an_editor_finds_a_healthy_install_healthy_and_leaves_nothing(kube, namespace, tmp_path):
    report = doctor("--kubeconfig", users.kubeconfig(kube, tmp_path, namespace, "editor", "token"))
    assert report.having("not_checked") == {"controller", "volume", "storage-class"}
    assert (report.having("failed"), report.having("warning")) == (set(), {"backup"})
    wait_until(lambda: not left_in(kube, namespace), "its pods to go")


@slow
def test_a_viewer_and_a_stranger_are_told_what_they_lack(kube, namespace, tmp_path):
    viewer = users.kubeconfig(kube, tmp_path, namespace, "viewer", "certificate")
    report = doctor("--kubeconfig", viewer)
    assert report.says("your-rights", "warning", "create, patch, delete dags", "kubedag-editor")
    assert report.says("task-api", "not_checked", "you may not create") and report.says("database", "ok")
    report = doctor("--kubeconfig", viewer, "-n", "kube-system")
    assert report.having("failed") == {"your-rights"} and report.says("database", "not_checked")


@slow
def test_a_controller_that_is_absent_or_down(kube, tmp_path):
    with solo_installed(kube) as solo:
        report = doctor("--controller", f"{solo.namespace}/other", "-n", solo.namespace)
        assert report.says("controller", "failed", "no Deployment") and report.says("api", "failed", "no kubedag")
        report = of(solo)
        assert report.says("controller", "failed", "scaled to 0") and report.says(
            "api", "failed", "no controller leads"
        )
        assert {"volume", "namespace", "controller-rights"} <= report.having("ok")
        assert {"database", "task-api"} <= report.having("not_checked")
        report = of(solo, "--kubeconfig", users.kubeconfig(kube, tmp_path, solo.namespace, "editor", "token"))
        assert report.says("api", "failed", "no controller leads", "administrator")
        assert {"controller", "namespace", "controller-rights", "task-image"} <= report.having("not_checked")


@slow
@pytest.mark.parametrize(
    ("values", "message", "fix"),
    [
        ({"image": MISSING_IMAGE}, f"cannot pull {MISSING_IMAGE}", "image.repository"),
        (
            {"database": {"url": f"postgresql://nobody@{HOST_IP}:{free_port()}/none"}},
            "cannot open the database",
            "logs",
        ),
    ],
    ids=["image", "crash"],
)
def test_a_controller_that_cannot_start(kube, values, message, fix):
    with solo_installed(kube, **values) as solo:
        change_pod(solo)
        wait_until(lambda: any("containerStatuses" in pod["status"] for pod in solo.pods()), "the kubelet", 400)
        wait_until(lambda: of(solo).says("controller", "failed", message, fix), "the cause", interval=3)


@slow
def test_a_claim_and_workspaces_with_a_class_that_does_not_exist(kube):
    with solo_installed(kube, persistence={"storageClass": "none-such"}, tasks={"storageClass": "none-such"}) as solo:
        change_pod(solo)
        wait_until(lambda: any(condition(pod, "PodScheduled") for pod in solo.pods()), "the scheduler")
        report = of(solo)
        assert report.says("volume", "failed", "Pending, with the StorageClass none-such", "persistence.storageClass")
        assert report.says("controller", "failed", "no node can take")
        assert report.says("storage-class", "failed", "none-such")


@slow
def test_missing_rights_and_a_namespace_that_is_not_watched(kube, tmp_path):
    with serving(kube) as solo, kube.fresh_namespace("solo") as other:
        report = of(solo, "-n", other)
        assert report.having("failed") == {"namespace"} and report.says("task-image", "not_checked")

        role = solo.get("Role", f"kubedag:{solo.namespace}:workloads")
        rules = [rule for rule in role["rules"] if rule["resources"] != ["persistentvolumeclaims"]]
        kube.patch("Role", role["metadata"]["name"], solo.namespace, {"rules": rules})
        lack = ("controller-rights", "failed", "may not get, create, delete persistentvolumeclaims")
        assert of(solo, "--no-tasks").says(*lack)

        solo.delete("RoleBinding", "kubedag-api")
        report = of(solo, "--kubeconfig", users.kubeconfig(kube, tmp_path, solo.namespace, "editor", "token"))
        assert report.says("api", "failed", "services/proxy", "rbac.proxyGroups") and report.says("task-api", "ok")
        solo.stop()
        assert of(solo).says(*lack)


@slow
def test_firewalls_before_the_api_and_the_task_api(kube):
    with serving(kube) as solo:
        drop_packets(solo, 10250)
        drop_packets(solo, 8081)
        report = of(solo)
        assert report.says("api", "failed", "cannot reach the controller's pod", "10250")
        assert report.says("task-api", "failed", "cannot use the task API", "8081")
        assert report.says("task-image", "ok") and report.says("controller", "ok")
        assert not left_in(kube, solo.namespace)


@slow
@pytest.mark.parametrize(
    ("value", "check", "state"), [("image", "task-image", "failed"), ("airflowImage", "airflow-image", "warning")]
)
def test_an_image_that_cannot_be_pulled(kube, value, check, state):
    with serving(kube, tasks={value: MISSING_IMAGE}) as solo:
        report = of(solo)
        assert report.says(check, state, MISSING_IMAGE, f"tasks.{value}") and report.having("failed") <= {check}
        assert not left_in(kube, solo.namespace)


@slow
def test_tasks_that_cannot_start_hold_it_only_until_its_timeout_or_a_signal(kube):
    with serving(kube, tasks={"podDefaults": {"spec": {"nodeSelector": {"none": "such"}}}}) as solo:
        assert of(solo, "--timeout", "15").says("task-image", "failed", "No node can take")
        where = ["--kubeconfig", KUBECONFIG, *solo.options]
        with subprocess.Popen([sys.executable, "-m", "kubedag", "doctor", *where]) as process:
            wait_until(lambda: len(kube.list("DagRun", solo.namespace)) == 2, "its runs")
            process.send_signal(signal.SIGTERM)
        assert process.returncode == 143
        wait_until(lambda: not left_in(kube, solo.namespace), "its pods to go")


@slow
def test_a_bucket_that_refuses_and_then_takes_the_controllers_key(kube):
    with seaweedfs() as store:
        values = {"storage": {"url": store.url}, "envFrom": [{"secretRef": {"name": "bucket"}}]}
        with solo_installed(kube, **values) as solo:
            for key, state in ("wrong", "failed"), (store.env["AWS_SECRET_ACCESS_KEY"], "ok"):
                solo.apply(core("Secret", "bucket", stringData=store.env | {"AWS_SECRET_ACCESS_KEY": key}))
                solo.start()
                solo.wait_until_it_answers()
                wait_until(lambda state=state: {"object-store", "backup"} <= of(solo, "--no-tasks").having(state))
                solo.stop()
        assert [key.partition("/")[0] for key in store.keys()] == ["_backups"]  # noqa: SIM118


@slow
def test_a_volume_that_fills_up(kube):
    small = {"name": "database", "emptyDir": {"medium": "Memory", "sizeLimit": "40Mi"}}
    with solo_installed(kube) as solo:
        change_pod(solo, volumes=[{"name": "tmp", "emptyDir": {}}, small])
        solo.wait_until_it_answers()

        def fill():
            command = "cat /dev/zero >> /var/lib/kubedag/foreign"
            kubectl("exec", "-n", solo.namespace, "deploy/kubedag", "--", "sh", "-c", command, check=False)

        fill()
        assert of(solo, "--no-tasks").says("database", "warning", "nearly full", "persistence.size")
        for number in range(20):
            solo.apply(dag(f"large-{number}", params={"text": "x" * 400_000}))
            fill()
            if of(solo, "--no-tasks").says("database", "failed", "is full", "persistence.size"):
                return
        pytest.fail("the database never counted as full")
