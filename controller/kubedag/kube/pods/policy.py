"""What a task's pod may not do unless an administrator allows it.

The controller creates pods on behalf of whoever may write a Dag, who may have no right to create pods at all. The
check reads the final pod, so it does not matter how a field got there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from kubedag.engine.ports.runtime import Refused
from kubedag.kube.pods.builder import TOKEN_VOLUME
from kubedag.resources.values import GROUP, Json

ALLOW_TASKS = f"{GROUP}/allow-tasks"
ALLOW_PRIVILEGED = f"{GROUP}/allow-privileged"

# Those of the `restricted` level. The others reach the node, or storage that belongs to no namespace.
_VOLUME_FIELDS = frozenset(
    {"name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim"}
    | {"projected", "secret"}
)
_SELINUX_TYPES = (None, "", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")


@dataclass(frozen=True, slots=True)
class Needs:
    account: str
    uses: dict[str, list[str]]  # what the pod does, by the annotation of the account that would allow it

    def check(self, annotations: Json) -> None:
        """Raises Refused unless these annotations of the service account allow it all."""
        for annotation, uses in self.uses.items():
            if annotations.get(annotation) != "true":
                raise Refused(
                    "PolicyViolation",
                    f"A task may not use {', '.join(dict.fromkeys(uses))}. An administrator can allow it with: "
                    f"kubectl annotate serviceaccount {self.account} {annotation}=true",
                )


def needs_of(pod: Json) -> Needs:
    """Raises Refused for a pod that cannot be understood."""
    spec = pod["spec"]
    account = spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"
    try:
        uses = {ALLOW_PRIVILEGED: list(_privileges(pod)), ALLOW_TASKS: list(_credentials(spec, account))}
    except (TypeError, AttributeError) as error:
        raise Refused("InvalidPod", f"podTemplate does not have the shape of a pod ({error!r})") from error
    return Needs(str(account), {annotation: found for annotation, found in uses.items() if found})


def _credentials(spec: Json, account: str) -> Iterator[str]:
    if account != "default":
        yield f"the service account {account}"
    elif spec.get("automountServiceAccountToken") is not False:
        yield "automountServiceAccountToken"
    for volume in spec["volumes"]:
        sources = (volume.get("projected") or {}).get("sources") or ()
        if volume != TOKEN_VOLUME and any(each.keys() & {"serviceAccountToken", "podCertificate"} for each in sources):
            yield "a projected service account token"


def _privileges(pod: Json) -> Iterator[str]:
    spec = pod["spec"]
    yield from (field for field in ("hostNetwork", "hostPID", "hostIPC") if spec.get(field))
    if (spec.get("priorityClassName") or "").startswith("system-"):  # It would preempt any namespace's pods.
        yield "a system priority class"
    for volume in spec["volumes"]:
        yield from (f"a {field} volume" for field in volume.keys() - _VOLUME_FIELDS if volume[field] is not None)
    for name, value in pod["metadata"]["annotations"].items():
        if name.startswith("container.apparmor.security.beta.kubernetes.io/") and value == "unconfined":
            yield "an unconfined appArmorProfile"
    yield from _loosened(spec["securityContext"])
    for container in spec["containers"] + spec["initContainers"]:
        yield from _loosened(container["securityContext"])
        if any(port.get("hostPort") for port in container.get("ports") or ()):
            yield "hostPort"
        probes = [container.get(name) for name in ("livenessProbe", "readinessProbe", "startupProbe")]
        for probe in filter(None, [*probes, *(container.get("lifecycle") or {}).values()]):
            # The kubelet would send that request from the node's network.
            if isinstance(probe, dict) and any((probe.get(way) or {}).get("host") for way in ("httpGet", "tcpSocket")):
                yield "a probe or hook with a host"


def _loosened(context: Json) -> Iterator[str]:
    yield from (field for field in ("privileged", "allowPrivilegeEscalation") if context.get(field))
    for capability in (context.get("capabilities") or {}).get("add") or ():
        if capability != "NET_BIND_SERVICE":
            yield f"the capability {capability}"
    if context.get("procMount") not in (None, "Default"):
        yield "procMount"
    for field in ("seccompProfile", "appArmorProfile"):
        if (context.get(field) or {}).get("type") == "Unconfined":
            yield f"an unconfined {field}"
    labels = context.get("seLinuxOptions") or {}
    if labels.get("user") or labels.get("role") or labels.get("type") not in _SELINUX_TYPES:
        yield "seLinuxOptions"
    if (context.get("windowsOptions") or {}).get("hostProcess"):
        yield "hostProcess"
