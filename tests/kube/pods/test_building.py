import json
import random
import re

import pytest

from kubedag.engine.ports.runtime import Refused
from kubedag.kube.config import Config, ConfigError
from kubedag.kube.pods import names
from kubedag.kube.pods.builder import Claim, build_pod, container_named
from kubedag.kube.pods.policy import ALLOW_PRIVILEGED, ALLOW_TASKS, needs_of
from kubedag.resources.dag import Workspace

from .attempts import attempt_of, bash, container

IMAGES = {"image": "own", "task_image": "task", "airflow_image": "airflow"}


def build(attempt, claim=None, **settings):
    return build_pod(attempt, attempt.what, Config(**IMAGES, **settings), "api:1", {"uid": "u"}, claim)


def main_of(pod):
    return container_named(pod["spec"], "main")


def main_with(**fields):
    return {"containers": [{"name": "main", **fields}]}


def test_any_id_gives_a_valid_and_distinct_label():
    rng = random.Random(1)
    ids = {"".join(rng.choices("aB9-_. 한/\n", k=rng.choice([1, 2, 5, 63, 64, 250]))) for _ in range(3000)}
    labels = {names.label_value(id) for id in ids}
    assert len(labels) == len(ids)
    assert all(re.fullmatch(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", label, re.ASCII) for label in labels)
    assert names.label_value("load_Sales.2") == "load_Sales.2"


@pytest.mark.parametrize(
    ("attempt", "plain", "init"),
    [
        (bash(), [names.SIDECAR, "main"], []),
        (bash(xcom=False), ["main"], []),
        (container(), ["main"], []),
        (container(xcom=True), ["main"], [names.SIDECAR]),
    ],
)
def test_each_shape_has_its_containers_and_needs_no_permission(attempt, plain, init):
    defaults = {"spec": {"containers": [{"name": names.SIDECAR, "resources": {"limits": {"memory": "1Gi"}}}]}}
    pod = build(attempt, pod_defaults=defaults)
    assert [[each["name"] for each in pod["spec"][key]] for key in ("containers", "initContainers")] == [plain, init]
    assert needs_of(pod).uses == {}
    if sidecar := container_named(pod["spec"], names.SIDECAR):
        assert sidecar["resources"] == {"limits": {"memory": "1Gi"}}


@pytest.mark.parametrize(
    ("kind", "named", "image"),
    [
        ("python", None, "task"),
        ("python", "mine", "mine"),
        *((kind, None, "airflow") for kind in ("operator", "airflow", "sync")),
        *((kind, "mine", "own") for kind in ("notify", "git")),
    ],
)
def test_the_image_follows_the_kind(kind, named, image):
    assert main_of(build(attempt_of(kind, {"connection": "chat"}, image=named)))["image"] == image


def test_a_pod_template_cannot_remove_what_kubedag_depends_on():
    variable = {"name": "KUBEDAG_JOB", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    spec = main_with(command=["x"], args=["y"], terminationMessagePath="/z", volumeMounts=None)
    spec["containers"].append({"name": names.SIDECAR, "image": "other", "command": ["x"], "env": [variable]})
    spec |= {"restartPolicy": "Always", "volumes": [{"name": "kubedag", "configMap": {"name": "s"}}]}
    labels = {names.CONTROLLER_LABEL: "other", names.TASK_LABEL: None, "app.kubernetes.io/name": "kubedag"}
    labels["kubedag.dev/leader"] = "true"
    metadata = {"name": "x", "namespace": "y", "finalizers": [], "ownerReferences": [], "labels": labels}
    plain = bash()
    meddling = bash(pod_template={"metadata": metadata, "spec": spec})
    meddling.what.job["attempt"] = plain.name
    assert build(meddling) == build(plain)


def test_the_task_goes_over_the_installs_defaults_and_its_template_over_both():
    defaults = {"spec": main_with(image="a", workingDir="/a", env=[{"name": "A", "value": "a"}]) | {"hostname": "a"}}
    attempt = container(image="b", env=[{"name": "B", "value": "b"}], pod_template={"spec": {"hostname": "c"}})
    pod = build(attempt, pod_defaults=defaults)
    assert (main_of(pod)["image"], main_of(pod)["workingDir"], pod["spec"]["hostname"]) == ("b", "/a", "c")
    assert [each["name"] for each in main_of(pod)["env"][:2]] == ["A", "B"]


def test_a_value_replaces_a_default_that_comes_from_elsewhere():
    defaults = {"spec": main_with(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}])}
    variable = main_of(build(container(env=[{"name": "A", "value": "a"}]), pod_defaults=defaults))["env"][0]
    assert (variable["value"], variable.get("valueFrom")) == ("a", None)


@pytest.mark.parametrize("value", ["x" * 128 * 1024, "a\0b"], ids=["long", "nul"])
def test_text_that_linux_cannot_pass_on_is_refused_by_name(value):
    with pytest.raises(Refused, match="The variable BIG"):
        build(bash(env=[{"name": "BIG", "value": value}]))


def test_a_large_script_comes_through_the_task_api():
    pod = build(bash("#" * 200_000, xcom=False))
    assert len(str(pod)) < 20_000
    assert names.TOKEN_VOLUME in str(container_named(pod["spec"], names.SIDECAR)["volumeMounts"])
    assert needs_of(pod).uses == {}


@pytest.mark.parametrize("context", [{"runAsUser": 0}, {"runAsNonRoot": False}])
def test_asking_for_root_lifts_the_defaults_that_would_forbid_it(context):
    for spec in ({"securityContext": context}, main_with(securityContext=context)):
        pod = build(bash(pod_template={"spec": spec}))
        effective = pod["spec"]["securityContext"] | main_of(pod)["securityContext"]
        assert {key: effective[key] for key in effective if key.startswith(("runAs", "cap"))} == context


def test_a_null_does_not_erase_a_security_default():
    nulls = dict.fromkeys(["seccompProfile", "allowPrivilegeEscalation", "capabilities", "runAsNonRoot", "runAsUser"])
    plain, nulled = (
        build(bash()),
        build(bash(pod_template={"spec": main_with(securityContext=nulls) | {"securityContext": nulls}})),
    )
    assert nulled["spec"]["securityContext"] == plain["spec"]["securityContext"]
    assert main_of(nulled)["securityContext"] == main_of(plain)["securityContext"]


def test_only_a_claim_for_one_node_ties_a_runs_pods_together():
    attempt = bash(workspace=Workspace(paths=["/a", "/a/b"]))
    tied, free = (build(attempt, Claim("claim", is_on_one_node)) for is_on_one_node in (True, False))
    [term] = tied["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["labelSelector"]["matchLabels"].items() <= tied["metadata"]["labels"].items()
    assert "affinity" not in free["spec"]
    assert [it["subPath"] for it in main_of(free)["volumeMounts"] if it["name"] == names.WORKSPACE_VOLUME] == [
        "a",
        "a%2Fb",
    ]


API_TOKEN = {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}


@pytest.mark.parametrize(
    ("annotation", "spec"),
    [
        *((ALLOW_PRIVILEGED, {field: True}) for field in ("hostNetwork", "hostPID", "hostIPC")),
        *((ALLOW_PRIVILEGED, {"volumes": [{"name": "v", kind: {}}]}) for kind in ("hostPath", "gitRepo", "nfs")),
        (ALLOW_PRIVILEGED, main_with(ports=[{"containerPort": 80, "hostPort": 80}])),
        (ALLOW_PRIVILEGED, main_with(securityContext={"capabilities": {"add": ["SYS_ADMIN"]}})),
        (ALLOW_PRIVILEGED, main_with(securityContext={"allowPrivilegeEscalation": True})),
        (ALLOW_PRIVILEGED, main_with(lifecycle={"postStart": {"httpGet": {"host": "elsewhere", "port": 80}}})),
        (ALLOW_PRIVILEGED, {"securityContext": {"seccompProfile": {"type": "Unconfined"}}}),
        (ALLOW_PRIVILEGED, {"initContainers": [{"name": "i", "securityContext": {"privileged": True}}]}),
        (ALLOW_PRIVILEGED, {"containers": [{"name": names.SIDECAR, "securityContext": {"privileged": True}}]}),
        (ALLOW_PRIVILEGED, {"priorityClassName": "system-node-critical"}),
        (ALLOW_TASKS, {"serviceAccountName": "admin"}),
        (ALLOW_TASKS, {"serviceAccount": "admin"}),
        (ALLOW_TASKS, {"automountServiceAccountToken": True}),
        (ALLOW_TASKS, {"volumes": [{"name": "v", **API_TOKEN}]}),
        (ALLOW_TASKS, {"volumes": [{"name": names.TOKEN_VOLUME, **API_TOKEN}]}),
    ],
)
def test_what_reaches_beyond_the_namespace_needs_its_own_annotation(annotation, spec):
    # With a sidecar, our own token would replace a volume of its name.
    needs = needs_of(build(bash(pod_template={"spec": spec}, xcom="volumes" not in spec)))
    with pytest.raises(Refused, match=f"{annotation}=true"):
        needs.check(dict.fromkeys({ALLOW_PRIVILEGED, ALLOW_TASKS} - {annotation}, "true"))
    needs.check({annotation: "true"})


def test_a_pod_template_of_any_shape_is_built_or_refused():
    rng = random.Random(2)
    keys = ["containers", "initContainers", "volumes", "securityContext", "name", "env", "projected", "sources"]
    keys += ["affinity", "podAffinity", "resources", "labels", "annotations", "ports", "capabilities", "add", "image"]

    def junk(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice([None, True, 1, "main", "x", [], {}])
        mapping = {key: junk(depth - 1) for key in rng.sample(keys, 2)}
        return mapping if rng.random() < 0.5 else [{"name": rng.choice(["main", "x"])} | mapping]

    refusals = 0
    for _ in range(3000):
        template = {rng.choice(["spec", "spec", "metadata"]): junk(4)}
        try:
            needs_of(build(bash(pod_template=template, workspace=Workspace()), Claim("claim", True)))
        except Refused:
            refusals += 1
    assert 0 < refusals < 3000


def test_settings_come_from_the_environment():
    environment = {"WATCH_NAMESPACES": "a, b-1", "EXCLUDE_NAMESPACES": "b-*", "START_TIMEOUT": "2m", "LOG_URL": ""}
    config = Config.from_env({f"KUBEDAG_{name}": value for name, value in environment.items()})
    assert (config.scopes, config.start_timeout, config.log_url) == (("a", "b-1"), 120, None)
    assert [config.manages(namespace) for namespace in ("a", "b-1", "c")] == [True, False, False]


@pytest.mark.parametrize("setting", ["MAX_PODS=0", "POD_DEFAULTS=[1]", "POD_DEFAULTS={", "START_TIMEOUT=soon"])
def test_a_bad_setting_is_named(setting):
    name, value = f"KUBEDAG_{setting}".split("=")
    with pytest.raises(ConfigError, match=name):
        Config.from_env({name: value})


def test_a_resource_task_gets_its_accounts_token_only_as_the_policy_allows():
    attempt = bash()
    attempt.what.job.update(kind="resource", spec={"manifest": {}})
    pod = build(attempt)
    assert {"name": "KUBEDAG_OWNERS", "value": '[{"uid":"u"}]'} in main_of(pod)["env"]
    with pytest.raises(Refused, match=f"serviceaccount default {ALLOW_TASKS}"):
        needs_of(pod).check({})


@pytest.mark.parametrize(("uid", "owners"), [("c", ["u", "c"]), (None, ["u"])])
def test_an_object_also_belongs_to_the_runs_own_claim_which_outlasts_a_pruned_run(uid, owners):
    attempt = bash(workspace=Workspace())
    attempt.what.job.update(kind="resource", spec={"manifest": {}})
    env = {each["name"]: each.get("value") for each in main_of(build(attempt, Claim("claim", True, uid)))["env"]}
    assert [each["uid"] for each in json.loads(env["KUBEDAG_OWNERS"])] == owners


def has_own_passwd(pod):
    return any(each["name"] == names.PASSWD_VOLUME for each in main_of(pod)["volumeMounts"])


def test_only_a_user_that_kubedag_chose_for_another_image_replaces_its_passwd():
    assert has_own_passwd(build(bash(image="theirs"))) and has_own_passwd(build(bash()))
    assert not has_own_passwd(build(bash(image="own"))) and not has_own_passwd(build(bash(image="airflow")))
    for spec in (
        {"securityContext": {"runAsUser": 65532}},
        main_with(securityContext={"runAsUser": 1000}),
        main_with(securityContext={"runAsNonRoot": False}),
        main_with(volumeMounts=[{"name": "mine", "mountPath": "/etc/passwd"}]),
    ):
        assert not has_own_passwd(build(bash(image="theirs", pod_template={"spec": spec})))


@pytest.mark.parametrize("context", [{}, {"runAsNonRoot": True}])
def test_a_pod_may_keep_its_images_user(context):
    template = {"metadata": {"annotations": {"kubedag.dev/image-user": "true"}}, "spec": {"securityContext": context}}
    pod = build(container(image="theirs", xcom=True, pod_template=template))
    assert not main_of(pod)["securityContext"].keys() & {"runAsUser", "runAsGroup", "runAsNonRoot"}
    assert container_named(pod["spec"], names.SIDECAR)["securityContext"]["runAsUser"] == 65532


def test_the_account_in_pod_defaults_gives_its_token_to_users_tasks_only():
    defaults = {"spec": {"serviceAccountName": "tasks"}}
    pod = build(bash(), pod_defaults=defaults)
    assert "automountServiceAccountToken" not in pod["spec"] and ALLOW_TASKS in needs_of(pod).uses
    fetch = build(attempt_of("git", {"url": "https://a.example"}), pod_defaults=defaults)
    assert fetch["spec"]["automountServiceAccountToken"] is False
