"""What the chart installs, refuses, permits and leaves behind, as judged by Helm and a real API server."""

import contextlib
import json
from itertools import product

import pytest
import yaml

from kubedag.kube.access.rights import controllers_rights
from kubedag.kube.config import Config

from .support.environment import CHART, CONTROLLER_NAMESPACE, IMAGE, ROOT
from .support.tools import helm

POSTGRES_URL = "postgresql://kubedag:s3cret@db/kubedag"
OIDC = {"issuer": "https://sso.example.com", "clientId": "kubedag", "existingSecret": "sso"}
CONTROLLER = f"system:serviceaccount:{CONTROLLER_NAMESPACE}:kubedag"


def render(values, *options, chart=CHART):
    text = helm("template", "kubedag", chart, "-n", "kubedag", *options, "-f", "-", input=json.dumps(values)).stdout
    return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document]


def of_kind(kind, documents):
    return [document for document in documents if document["kind"] == kind]


def may(kube, user, verb, resource, namespace=None, name=None):
    """`resource` is spelled as for kubectl auth can-i: pods/log, dags.kubedag.dev."""
    resource, _, subresource = resource.partition("/")
    resource, _, group = resource.partition(".")
    request = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {"user": user, "resourceAttributes": request | {"namespace": namespace, "name": name}}
    return kube.create({"kind": "SubjectAccessReview", "spec": spec})["status"]["allowed"]


@contextlib.contextmanager
def installed_for_one_namespace(kube, **values):
    """A second install, in a namespace that the shared one leaves alone. Yields that namespace."""
    repository, _, tag = IMAGE.rpartition(":")
    with kube.fresh_namespace("solo") as namespace:
        values |= {
            "image": {"repository": repository, "tag": tag},
            "watchNamespaces": [namespace],
            "crds": {"install": False},
            "rbac": {"userRoles": False},
        }
        helm("install", "kubedag", CHART, "-n", namespace, "-f", "-", input=json.dumps(values))
        try:
            yield namespace
        finally:
            helm("uninstall", "kubedag", "-n", namespace, "--no-hooks", "--ignore-not-found")


def test_the_packaged_chart_passes_lint_and_has_every_crd_marked_to_outlive_it(tmp_path):
    helm("package", CHART, "-d", tmp_path)
    [package] = tmp_path.iterdir()
    helm("lint", "--strict", package)
    crds = of_kind("CustomResourceDefinition", render({}, chart=package))
    generated = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in sorted((ROOT / "crds").glob("*.yaml"))]
    assert {crd["metadata"]["name"]: crd["spec"] for crd in crds} == {
        crd["metadata"]["name"]: crd["spec"] for crd in generated
    }
    assert {crd["metadata"]["annotations"]["helm.sh/resource-policy"] for crd in crds} == {"keep"}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicas": 2}, "more than one replica needs PostgreSQL"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"database": {"url": "mysql://db"}}, "/database/url"),
        ({"database": {"url": POSTGRES_URL, "existingSecret": "db"}}, "not both"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"oidc": {"clientId": "kubedag"}}, "needs oidc.issuer"),
        ({"oidc": OIDC | {"existingSecret": ""}}, "needs oidc.existingSecret"),
        ({"oidc": OIDC | {"issuer": "http://sso.example.com"}}, "/oidc/issuer"),
        ({"oidc": OIDC | {"groupsPrefix": "system:"}}, "oidc.groupsPrefix"),
        ({"oidc": OIDC}, "needs baseUrl or an Ingress"),
    ],
)
def test_bad_values_are_refused_by_name(values, complaint):
    with pytest.raises(AssertionError) as refusal:
        render(values)
    assert complaint in str(refusal.value)


def test_sign_in_takes_its_address_from_the_ingress_and_keeps_an_empty_prefix():
    ingress = {"enabled": True, "host": "dags.example.com", "tlsSecret": "tls"}
    [deployment] = of_kind("Deployment", render({"oidc": OIDC | {"groupsPrefix": ""}, "ingress": ingress}))
    env = deployment["spec"]["template"]["spec"]["containers"][0]["env"]
    [secret] = [each["valueFrom"] for each in env if each["name"] == "KUBEDAG_OIDC_CLIENT_SECRET"]
    assert secret == {"secretKeyRef": {"name": "sso", "key": "clientSecret"}}
    values = {each["name"]: each.get("value", "") for each in env}
    oidc = Config.from_env(values | {"KUBEDAG_OIDC_CLIENT_SECRET": "hush"}).oidc
    assert (oidc.origin, oidc.username_prefix, oidc.groups_prefix) == ("https://dags.example.com", "oidc:", "")


def test_doctor_knows_the_rights_that_the_chart_gives_the_controller():
    roles = [each for each in render({"watchNamespaces": ["team"]}) if each["kind"] in ("Role", "ClusterRole")]
    own = [role for role in roles if role["metadata"]["name"].endswith((":workloads", ":cluster", ":leader"))]
    rules = [rule for role in own for rule in role["rules"]]
    given = {each for rule in rules for each in product(rule["apiGroups"], rule["resources"], rule["verbs"])}
    assert {(each.group, each.resource, each.verb) for each in controllers_rights("kubedag/kubedag", "team")} == given


@pytest.mark.parametrize(("backups", "kept"), [({}, 7), (None, 7), ({"keep": 0}, 0)])
def test_backups_are_on_unless_none_is_to_be_kept(backups, kept):
    [deployment] = of_kind("Deployment", render({"backups": backups}))
    env = deployment["spec"]["template"]["spec"]["containers"][0]["env"]
    assert Config.from_env({each["name"]: each.get("value", "") for each in env}).backups_kept == kept


def test_sqlite_never_has_two_controllers_and_uses_the_claim_that_it_is_given():
    documents = render({"persistence": {"existingClaim": "mine"}})
    [deployment] = of_kind("Deployment", documents)
    assert deployment["spec"]["strategy"] == {"type": "Recreate"}
    assert deployment["spec"]["template"]["spec"]["volumes"][1]["persistentVolumeClaim"] == {"claimName": "mine"}
    assert not of_kind("PersistentVolumeClaim", documents)


def test_postgres_needs_no_volume_and_its_password_stays_in_a_secret():
    documents = render({"replicas": 2, "database": {"url": POSTGRES_URL}})
    assert "s3cret" not in json.dumps(documents, default=str)
    assert not of_kind("PersistentVolumeClaim", documents)
    [secret], [deployment] = of_kind("Secret", documents), of_kind("Deployment", documents)
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    [source] = [each["valueFrom"] for each in container["env"] if each["name"] == "KUBEDAG_DATABASE_URL"]
    assert source == {"secretKeyRef": {"name": secret["metadata"]["name"], "key": next(iter(secret["data"]))}}


def test_a_managed_database_gets_its_ca_and_its_proxy():
    volume, mount = {"name": "ca", "configMap": {"name": "ca"}}, {"name": "ca", "mountPath": "/etc/database"}
    proxy = {"name": "proxy", "image": "proxy", "restartPolicy": "Always"}
    values = {"volumes": [volume], "volumeMounts": [mount], "initContainers": [proxy]}
    [deployment] = of_kind("Deployment", render(values | {"database": {"url": POSTGRES_URL}}))
    pod = deployment["spec"]["template"]["spec"]
    assert (pod["volumes"][-1], pod["containers"][0]["volumeMounts"][-1]) == (volume, mount)
    assert pod["initContainers"] == [proxy]


def test_a_restricted_namespace_admits_the_charts_pods_and_optional_objects(kube, namespace):
    documents = render(
        {
            "replicas": 2,
            "database": {"existingSecret": "db"},
            "ingress": {"enabled": True, "host": "dags.example.com", "tlsSecret": "tls", "className": "nginx"},
            "imagePullSecrets": [{"name": "registry"}],
            "tolerations": [{"operator": "Exists"}],
            "env": [{"name": "TZ", "value": "UTC"}],
        }
    )
    [deployment], [job] = of_kind("Deployment", documents), of_kind("Job", documents)
    [ingress], [budget] = of_kind("Ingress", documents), of_kind("PodDisruptionBudget", documents)
    pods = [
        {"kind": "Pod", "spec": owner["spec"]["template"]["spec"] | {"serviceAccountName": "default"}}
        for owner in (deployment, job)
    ]
    for manifest in (*pods, ingress, budget):
        manifest["metadata"] = {"name": "trial"}
        assert kube.create(manifest, namespace, dryRun="All", fieldValidation="Strict")["metadata"]["uid"]


def test_monitoring_scrapes_a_port_that_the_service_has():
    documents = render({"monitoring": {"enabled": True}})
    [monitor], [service] = of_kind("ServiceMonitor", documents), of_kind("Service", documents)
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
    assert of_kind("PrometheusRule", documents)


@pytest.mark.parametrize(
    ("values", "size"),
    [
        ({}, "10Gi"),
        ({"persistence": {"existingClaim": "mine"}}, None),
        ({"database": {"url": POSTGRES_URL}}, None),
        ({"database": {"url": POSTGRES_URL, "size": "80Gi"}}, "80Gi"),
    ],
)
def test_the_controller_is_told_only_a_size_that_is_its_databases(values, size):
    [deployment] = of_kind("Deployment", render(values))
    env = {each["name"]: each.get("value") for each in deployment["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert env.get("KUBEDAG_DATABASE_SIZE") == size


def test_the_controller_may_run_pods_but_not_read_secrets_or_enter_pods(kube, namespace):
    assert may(kube, CONTROLLER, "create", "pods", namespace)
    assert may(kube, CONTROLLER, "update", "leases.coordination.k8s.io", CONTROLLER_NAMESPACE, "kubedag")
    assert not may(kube, CONTROLLER, "update", "leases.coordination.k8s.io", CONTROLLER_NAMESPACE, "other")
    for where in (namespace, CONTROLLER_NAMESPACE):
        for verb, resource in [
            ("get", "secrets"),
            ("list", "secrets"),
            ("watch", "secrets"),
            ("create", "pods/exec"),
            ("create", "serviceaccounts/token"),
        ]:
            assert not may(kube, CONTROLLER, verb, resource, where), (verb, resource, where)


def test_the_built_in_view_and_edit_roles_cover_dags(kube, namespace):
    for role in ("view", "edit"):
        binding = {"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": "User", "name": role}]}
        kube.create({"kind": "RoleBinding", "metadata": {"name": role}, **binding}, namespace)
    kube.wait_until(lambda: may(kube, "edit", "create", "dagruns.kubedag.dev", namespace))
    assert may(kube, "view", "list", "dags.kubedag.dev", namespace)
    assert not may(kube, "view", "create", "dagruns.kubedag.dev", namespace)
    assert not may(kube, "edit", "patch", "dagruns.kubedag.dev/status", namespace)


def test_an_install_for_one_namespace_has_no_rights_in_another(kube, namespace):
    with installed_for_one_namespace(kube, replicas=0) as own:
        account = f"system:serviceaccount:{own}:kubedag"
        assert may(kube, account, "create", "pods", own)
        assert not may(kube, account, "create", "pods", namespace)
        assert not may(kube, account, "list", "dags.kubedag.dev", namespace)
        assert not may(kube, account, "list", "pods")


def test_uninstalling_in_the_middle_of_a_run_strands_no_pod_and_keeps_the_database(kube):
    with installed_for_one_namespace(kube) as namespace:
        kube.apply(
            """
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata: {name: slow}
spec: {tasks: [{id: nap, bash: sleep 600}]}
---
apiVersion: kubedag.dev/v1alpha1
kind: DagRun
metadata: {name: slow}
spec: {dag: slow}
""",
            namespace,
        )
        [pod] = kube.wait_until(lambda: kube.list("Pod", namespace, "kubedag.dev/task=nap"), "the task's pod")
        assert pod["metadata"]["finalizers"] == ["kubedag.dev/collect"]

        helm("uninstall", "kubedag", "-n", namespace)

        kube.delete("Pod", pod["metadata"]["name"], namespace)
        kube.wait_until(lambda: not kube.list("Pod", namespace, "kubedag.dev/task"), "the task's pod to go")
        assert "deletionTimestamp" not in kube.get("PersistentVolumeClaim", "kubedag", namespace)["metadata"]
        assert kube.get("Dag", "slow", namespace)


def test_openshift_gets_no_id_that_the_user_has_not_chosen():
    documents = render({"podSecurityContext": {"fsGroup": 1000700000}}, "--api-versions", "security.openshift.io/v1")
    for workload in of_kind("Deployment", documents) + of_kind("Job", documents):
        context = workload["spec"]["template"]["spec"]["securityContext"]
        assert not context.keys() & {"runAsUser", "runAsGroup"}
        assert context["runAsNonRoot"] and context["fsGroup"] == 1000700000


@pytest.mark.parametrize(
    ("version", "chosen", "bound"),
    [
        ("1.33.1", None, ["system:authenticated"]),
        ("1.33.1", [], []),
        ("1.33.1-gke.1", None, []),
        ("1.33.1-gke.1", ["data@example.com"], ["data@example.com"]),
    ],
)
def test_gke_does_not_open_the_route_to_every_google_account(version, chosen, bound):
    bindings = of_kind("RoleBinding", render({"rbac": {"proxyGroups": chosen}}, "--kube-version", version))
    assert [it["name"] for each in bindings for it in each["subjects"] if it["kind"] == "Group"] == bound
