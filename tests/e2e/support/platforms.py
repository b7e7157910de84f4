"""The rules of platforms that cannot run here, as their docs state them, for the test cluster to enforce."""

import contextlib
import secrets

from .dags import core
from .environment import BUSYBOX_IMAGE
from .kube import ApiError
from .nodes import cluster
from .tools import run
from .waiting import wait_until

FIRST_ID = 1000680000  # of the range that the simulated OpenShift gives to each namespace
_RANGES = {f"openshift.io/sa.scc.{each}": f"{FIRST_ID}/10000" for each in ("uid-range", "supplemental-groups")}
_PODS = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
_BINDINGS = _PODS | {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["rolebindings", "clusterrolebindings"]}


def _named(group, kind, name=None, **fields):
    metadata = {"name": name or f"platform-{secrets.token_hex(4)}"}
    return {"apiVersion": group, "kind": kind, "metadata": metadata, **fields}


@contextlib.contextmanager
def _applied(kube, *manifests):
    try:
        for each in manifests:
            kube.apply(each)
        yield
    finally:
        for each in reversed(manifests):
            kube.delete(each["kind"], each["metadata"]["name"])


def _policy(way, rule, namespaces, binding, **spec):
    group = "admissionregistration.k8s.io/" + ("v1" if way == "Validating" else "v1beta1")
    names = [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]
    match = {"resourceRules": [rule], "namespaceSelector": {"matchExpressions": names}}
    policy = _named(group, f"{way}AdmissionPolicy", spec={"matchConstraints": match, "failurePolicy": "Fail", **spec})
    return policy, _named(group, f"{policy['kind']}Binding", spec={"policyName": policy["metadata"]["name"], **binding})


def _demand(rule, namespaces, expression, message):
    validations = [{"expression": expression, "message": message, "reason": "Forbidden"}]
    return _policy("Validating", rule, namespaces, {"validationActions": ["Deny"]}, validations=validations)


def _change_pods(namespaces, expression):
    mutations = [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}]
    return _policy("Mutating", _PODS, namespaces, {}, mutations=mutations, reinvocationPolicy="Never")


def _api_group(group, kind):
    names = {"kind": kind, "plural": kind.lower()}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": group, "names": names, "scope": "Cluster", "versions": [version]}
    return _named("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{kind.lower()}.{group}", spec=spec)


def admitted(kube, namespace, annotations=None, **context):
    """What admission makes of a pod that is fit for the `restricted` level, or None if it refuses."""
    own = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    context |= {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    containers = [{"name": "main", "image": BUSYBOX_IMAGE, "securityContext": own}]
    pod = core("Pod", "trial", spec={"containers": containers, "securityContext": context})
    pod["metadata"]["annotations"] = annotations
    with contextlib.suppress(ApiError):
        return kube.create(pod, namespace, dryRun="All")


@contextlib.contextmanager
def openshift_rules(kube, namespaces):
    """restricted-v2: IDs that are left out come from the namespace's range, and no others pass."""
    for each in namespaces:
        kube.patch("Namespace", each, None, {"metadata": {"annotations": _RANGES}})
    user, group = (
        f"{field}: object.spec.?securityContext.?{field}.orValue({FIRST_ID})" for field in ("runAsUser", "fsGroup")
    )
    filled = f"Object{{spec: Object.spec{{securityContext: Object.spec.securityContext{{{user}, {group}}}}}}}"
    in_range = f"""
        object.spec.securityContext.fsGroup == {FIRST_ID} &&
        (object.spec.containers + object.spec.?initContainers.orValue([])).all(each,
            each.?securityContext.?runAsUser.orValue(object.spec.securityContext.runAsUser)
                / 10000 == {FIRST_ID // 10000})
    """
    refusal = "unable to validate against any security context constraint"
    with _applied(kube, *_change_pods(namespaces, filled), *_demand(_PODS, namespaces, in_range, refusal)):
        first = namespaces[0]
        wait_until(lambda: not admitted(kube, first, runAsUser=1000) and admitted(kube, first), "OpenShift's rules")
        yield


@contextlib.contextmanager
def openshift(kube, namespaces):
    with (
        _applied(kube, _api_group("security.openshift.io", "SecurityContextConstraints")),
        openshift_rules(kube, namespaces),
    ):
        yield


@contextlib.contextmanager
def autopilot_rules(kube, namespaces):
    """It marks the pods that it has resized. Here a pod that would get a node of its own is refused."""
    mark, protection = "autopilot.gke.io/resource-adjustment", "cluster-autoscaler.kubernetes.io/safe-to-evict"
    marked = f'Object{{metadata: Object.metadata{{annotations: {{"{mark}": "{{}}"}}}}}}'
    fits = f"""
        object.metadata.annotations[?'{protection}'].orValue('') != 'false' && (size(object.spec.containers) == 1 ||
        object.metadata.annotations[?'autopilot.gke.io/primary-container'].orValue('') == 'main')
    """
    refusal = "Autopilot would give it a node of its own, or pad its sidecar"
    with _applied(kube, *_change_pods(namespaces, marked), *_demand(_PODS, namespaces, fits, refusal)):
        first = namespaces[0]
        wait_until(
            lambda: not admitted(kube, first, {protection: "false"}) and admitted(kube, first), "Autopilot's rules"
        )
        yield


@contextlib.contextmanager
def _firewall():
    """The control plane reaches only 443 and 10250 of a pod. The kubelet shares its network, and needs 9090."""
    nft = ("ip", "netns", "exec", "test-cluster", "nft")
    rules = """table ip platform { chain output { type filter hook output priority 0;
        ip daddr 10.213.0.0/16 ip daddr != 10.213.0.0/24 ip daddr != 10.213.2.0/24 \
            ct state new tcp dport != { 443, 9090, 10250 } drop
    }; }"""
    run(*nft, "-f", "-", input=rules)
    try:
        yield
    finally:
        run(*nft, "delete", "table", "ip", "platform")


@contextlib.contextmanager
def private_gke(kube, namespaces):
    is_narrow = "!object.?subjects.orValue([]).exists(each, each.name == 'system:authenticated')"
    refusal = _demand(_BINDINGS, namespaces, is_narrow, "system:authenticated is any Google account")
    with _applied(kube, *refusal, _api_group("networking.gke.io", "ManagedCertificate")), _firewall():
        yield


@contextlib.contextmanager
def autopilot(kube, namespaces):
    with private_gke(kube, namespaces), autopilot_rules(kube, namespaces):
        yield


def storage_class(kube, name, provisioner):
    fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return _applied(kube, _named("storage.k8s.io/v1", "StorageClass", name, **fields))


@contextlib.contextmanager
def volumes_only_of(kube, name):
    """The spare volumes get this class, so that a claim with none waits for ever."""

    def change(old, new):
        for each in kube.list("PersistentVolume"):
            if each["spec"].get("storageClassName") == old and "claimRef" not in each["spec"]:
                kube.patch("PersistentVolume", each["metadata"]["name"], None, {"spec": {"storageClassName": new}})

    cluster("volumes")
    change(None, name)
    try:
        yield
    finally:
        change(name, None)


@contextlib.contextmanager
def eks(kube, namespaces):
    """Its one class, gp2, is not the default."""
    driver = _named("storage.k8s.io/v1", "CSIDriver", "ebs.csi.aws.com", spec={})
    with (
        _applied(kube, driver),
        storage_class(kube, "gp2", "kubernetes.io/aws-ebs"),
        volumes_only_of(kube, "gp2"),
        _firewall(),
    ):
        yield
