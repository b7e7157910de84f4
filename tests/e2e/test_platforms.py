"""Tasks run where the image or the platform has rules of its own."""

import pytest

from .support import platforms
from .support.dags import Tenant, core, dag, dag_run
from .support.environment import BUSYBOX_IMAGE
from .support.solo import solo_installed

WITH_A_HOME = 'mkdir -p "$HOME/.config/tool" && echo "$(id -u) $(whoami)"'
IMAGE_USER = {"metadata": {"annotations": {"kubedag.dev/image-user": "true"}}}


def container(id, script, **fields):
    return {"id": id, "image": BUSYBOX_IMAGE, "container": {"command": ["sh", "-c", script]}, **fields}


def succeeds(tenant, *tasks, **spec):
    tenant.apply(dag("it", *tasks, **spec), dag_run("once", "it"))
    seen = tenant.finished("once")
    assert seen["state"] == "success", seen


def test_another_image_gets_a_user_with_a_name_and_a_home(kube, namespace, cli):
    tasks = [{"id": "script", "image": BUSYBOX_IMAGE, "bash": WITH_A_HOME}, container("container", WITH_A_HOME)]
    # This namespace's level refuses the image's own user, so that task gets ours too.
    succeeds(Tenant(kube, namespace), *tasks, container("refused", WITH_A_HOME, podTemplate=IMAGE_USER))
    for task in ("script", "container", "refused"):
        assert "65532 kubedag" in cli.log("it", task)


def test_a_task_keeps_its_images_user_where_the_namespace_allows_it(kube, namespace):
    kube.patch(
        "Namespace", namespace, None, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}
    )
    succeeds(Tenant(kube, namespace), container("root", 'test "$(id -u)" = 0', podTemplate=IMAGE_USER))


def test_on_openshift_a_task_runs_as_a_user_of_its_namespace(kube, namespace):
    check = f'test "$({WITH_A_HOME})" = "{platforms.FIRST_ID} kubedag" && touch /workspace/$$'
    with platforms.openshift_rules(kube, [namespace]):
        succeeds(Tenant(kube, namespace), {"id": "ours", "bash": check}, container("theirs", check), workspace={})


@pytest.mark.slow
def test_on_autopilot_no_task_asks_for_a_node_and_the_account_in_pod_defaults_gives_its_token(kube):
    defaults = {"spec": {"serviceAccountName": "tasks"}}
    with (
        solo_installed(kube, tasks={"podDefaults": defaults}) as solo,
        platforms.autopilot_rules(kube, [solo.namespace]),
    ):
        account = core("ServiceAccount", "tasks")
        account["metadata"]["annotations"] = {"kubedag.dev/allow-tasks": "true"}
        solo.apply(account)
        solo.start()
        check = "test -s /var/run/secrets/kubernetes.io/serviceaccount/token"
        succeeds(solo, *[{"id": id, "bash": check} for id in "abc"], workspace={})
