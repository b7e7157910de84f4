"""Security defaults that pass the `restricted` Pod Security level, and step aside where a task asks for root."""

from kubedag.kube.pods.names import WORKSPACE_VOLUME
from kubedag.resources.values import Json

USER = 65532


def secure(spec: Json) -> None:
    """Fills in what the pod's and its containers' security contexts leave open."""
    wanted = _context_of(spec)
    defaults: Json = {"seccompProfile": {"type": "RuntimeDefault"}}
    # fsGroup changes the group of every file on a volume, so only a workspace brings it about.
    if any(volume["name"] == WORKSPACE_VOLUME for volume in spec["volumes"]):
        defaults |= {"fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch"}
    spec["securityContext"] = defaults | wanted
    for container in spec["containers"] + spec["initContainers"]:
        own = _context_of(container)
        inherited = {field: value for field, value in _container_defaults(wanted | own).items() if field not in wanted}
        container["securityContext"] = inherited | own


def _context_of(owner: Json) -> Json:
    """A null would erase a default, and leave the pod unconfined without saying so."""
    return {field: value for field, value in (owner.get("securityContext") or {}).items() if value is not None}


def _container_defaults(wanted: Json) -> Json:
    # Kubernetes refuses to forbid escalation to a container that is given everything.
    if wanted.get("privileged") or "SYS_ADMIN" in ((wanted.get("capabilities") or {}).get("add") or ()):
        return {}
    defaults: Json = {"allowPrivilegeEscalation": False}
    if wanted.get("runAsUser") == 0 or wanted.get("runAsNonRoot") is False:
        return defaults
    # Without a number here, the kubelet would refuse every image whose own user is root.
    return defaults | {"runAsNonRoot": True, "runAsUser": USER, "runAsGroup": USER, "capabilities": {"drop": ["ALL"]}}
