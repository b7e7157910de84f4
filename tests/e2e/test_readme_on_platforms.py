"""The README's cluster commands, on two nodes and under each platform's rules.

These tests replace the shared install and change the whole cluster, so nothing may run beside them.
"""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from .support import platforms
from .support.dags import Tenant, dag, dag_run
from .support.environment import CHART, CONTROLLER_NAMESPACE, IMAGE, KUBECONFIG, ROOT
from .support.nodes import cluster
from .support.tools import helm, kubectl, run
from .support.waiting import wait_until

pytestmark = pytest.mark.slow

[BLOCK] = re.findall(r"```sh\n(docker build.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
COMMANDS = [shlex.split(each, comments=True) for each in re.split(r"\n|&&", BLOCK.replace("\\\n", "").strip())]
NAMESPACES = [CONTROLLER_NAMESPACE, "default"]


def ordinary(kube, namespaces):
    return contextlib.nullcontext()


def uninstall(kube):
    kubectl("delete", "dags,dagruns", "--all", "-n", "default")
    helm("uninstall", "kubedag", "-n", CONTROLLER_NAMESPACE, "--ignore-not-found", "--no-hooks")
    kubectl("delete", "configmap", "kubedag-history", "-n", "default", "--ignore-not-found")
    kubectl("delete", "namespace", CONTROLLER_NAMESPACE, "--ignore-not-found")


@pytest.fixture(scope="module", autouse=True)
def shared_install_restored(kube):
    yield
    uninstall(kube)
    run(ROOT / "tests/cluster/deploy")


@pytest.fixture
def empty_cluster(kube):
    uninstall(kube)
    # A platform's rules are given to a namespace, so it must be there first.
    kubectl("create", "namespace", CONTROLLER_NAMESPACE)
    wait_until(lambda: kube.get("ServiceAccount", "default", CONTROLLER_NAMESPACE), "its account")


@contextlib.contextmanager
def cordoned(node):
    kubectl("cordon", node)
    try:
        yield
    finally:
        kubectl("uncordon", node)


def open_pages(words):
    env = os.environ | {"KUBECONFIG": KUBECONFIG, "BROWSER": "true", "XDG_STATE_HOME": str(ROOT / ".cluster/state")}
    with subprocess.Popen([Path(sys.executable).parent / words[0], *words[1:]], env=env, stdout=subprocess.PIPE) as ui:
        try:
            page = requests.get(ui.stdout.readline().decode().strip(), timeout=60)
            assert page.ok and "kubedag" in page.text
        finally:
            ui.terminate()


def type_in(words):
    match words:
        case ["docker", "build", *_]:
            pass  # there is no Docker here: `make cluster` has built the same Dockerfile
        case ["docker", "push", name]:
            cluster("push", IMAGE, name)
        case ["kubedag", "ui"]:
            open_pages(words)
        case _:
            run(*words)


@pytest.mark.parametrize(
    "platform", [ordinary, platforms.eks, platforms.private_gke, platforms.autopilot, platforms.openshift]
)
def test_the_commands_work_as_written(kube, empty_cluster, extra_node, platform):
    extra_node.untaint()
    after_install = next(index for index, words in enumerate(COMMANDS, 1) if words[0] == "helm")
    with platform(kube, NAMESPACES):
        # The controller goes to one node, and its tasks to the other.
        with cordoned("node"):
            for words in COMMANDS[:after_install]:
                type_in(words)
        with cordoned(extra_node.name):
            for words in COMMANDS[after_install:]:
                type_in(words)
            tenant = Tenant(kube, "default")
            write = {"id": "write", "bash": "date >/workspace/note"}
            read = {"id": "read", "upstream": ["write"], "bash": "cat /workspace/note"}
            tenant.apply(dag("files", write, read, workspace={}), dag_run("once", "files"))
            seen = tenant.finished("once")
            assert seen["state"] == "success", seen
            kubectl("delete", "dags,dagruns", "--all", "-n", "default")
            helm("uninstall", "kubedag", "-n", CONTROLLER_NAMESPACE)


def test_with_no_class_to_choose_the_install_says_so_at_once(kube, empty_cluster):
    def complaint():
        return helm("install", "kubedag", CHART, "-n", CONTROLLER_NAMESPACE, "--dry-run=server", check=False).stderr

    with platforms.volumes_only_of(kube, "fast"):
        assert "no default StorageClass" in complaint()
        with platforms.storage_class(kube, "gp2", "kubernetes.io/aws-ebs"):
            assert "aws-ebs-csi-driver" in complaint()
        with platforms.storage_class(kube, "fast", "a.example"), platforms.storage_class(kube, "slow", "a.example"):
            assert "one of: fast, slow" in complaint()


def test_a_workspace_that_can_get_no_volume_fails_and_says_why(kube, empty_cluster):
    run(ROOT / "tests/cluster/deploy")
    tenant = Tenant(kube, "default")
    with platforms.volumes_only_of(kube, "fast"):
        tenant.apply(dag("files", {"id": "write", "bash": "true"}, workspace={}), dag_run("once", "files"))
        seen = tenant.finished("once")
    assert seen["state"] == "failed" and "no default StorageClass" in str(seen)
