"""Images that a node really pulls, from the test cluster's registries."""

import base64
import json
import os

import pytest

from .support.dags import core, dag, dag_run, status
from .support.environment import BUSYBOX_IMAGE
from .support.kube import condition
from .support.nodes import cluster
from .support.solo import solo_installed
from .test_pods import container, endings, shell

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def new_image(tmp_path):
    """On the first node alone, and too large for a throttled node to pull within a test."""
    name = f"unpushed.invalid/image:{os.getpid()}"
    cluster("small", tmp_path)
    (tmp_path / "filler").write_bytes(os.urandom(30 << 20))
    cluster("load", name, tmp_path)
    yield name
    cluster("ctr", "images", "remove", name)


def test_a_slow_pull_is_waited_for_even_after_one_that_failed_and_a_missing_image_is_not(kube, extra_node, new_image):
    with solo_installed(kube, tasks={"imagePullTimeout": 45}) as solo:
        image = f"registry.example.com/{solo.namespace}"

        def start(name, image):
            task = container(name, image=image, podTemplate={"spec": extra_node.placement})
            solo.apply(dag(name, task), dag_run(name, name))

        def says(name, text):
            def has_news(run):
                return text in json.dumps(status(run)) or condition(run, "Finished").get("status") == "True"

            assert text in json.dumps(status(kube.wait_for("DagRun", name, solo.namespace, has_news)))

        solo.start()
        start("missing", f"{image}:never")
        start("late", f"{image}:late")
        says("late", "not found")
        extra_node.throttle()
        for tag in "late", "slow":
            cluster("push", new_image, f"{image}:{tag}")
        says("late", "is pulling its images")
        start("slow", f"{image}:slow")
        says("slow", "is pulling its images")
        extra_node.reconnect()
        attempts = solo.attempts("missing", "late", "slow")
    assert endings(attempts) == {"missing": ["ImagePullFailed"], "late": ["success"], "slow": ["success"]}
    assert f"{image}:never: not found" in attempts["missing"][0].message


def test_a_private_image_needs_its_secret_from_the_task_or_from_the_service_account(kube):
    with solo_installed(kube, tasks={"imagePullTimeout": 20}) as solo:

        def run(name, **fields):
            """A name of its own, since the node would have it after one pull."""
            image = f"private.example.com/{solo.namespace}:{name}"
            cluster("push", BUSYBOX_IMAGE, image)
            solo.apply(dag(name, shell(name, image=image, **fields)), dag_run(name, name))
            solo.finished(name)

        login = {"auths": {"private.example.com": {"auth": base64.b64encode(b"tester:secret").decode()}}}
        data = {".dockerconfigjson": json.dumps(login)}
        solo.apply(core("Secret", "login", type="kubernetes.io/dockerconfigjson", stringData=data))
        secrets = {"imagePullSecrets": [{"name": "login"}]}
        solo.start()
        run("without")
        run("own", podTemplate={"spec": secrets})
        solo.apply(core("ServiceAccount", "default", **secrets))
        run("inherited")
        attempts = solo.attempts("without", "own", "inherited")
    assert endings(attempts) == {"without": ["ImagePullFailed"], "own": ["success"], "inherited": ["success"]}
    assert "401 Unauthorized" in attempts["without"][0].message
