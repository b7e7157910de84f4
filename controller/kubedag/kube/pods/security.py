"""Security defaults that pass the `restricted` Pod Security level, and step aside where a task asks for root."""

from dataclasses import dataclass
from typing import Self

from kubedag.kube.pods import names
from kubedag.resources.values import IMAGE_USER, Json

USER = 65532
_PASSWD = "/etc/passwd"
_PASSWD_VOLUME = {
    "name": names.PASSWD_VOLUME,
    "downwardAPI": {
        "items": [{"path": "passwd", "fieldRef": {"fieldPath": f"metadata.annotations['{names.PASSWD_ANNOTATION}']"}}]
    },
}


@dataclass(frozen=True, slots=True)
class Ids:
    """What a pod runs as unless it says otherwise."""

    user: int = USER
    group: int = USER
    volume_group: int = USER

    @classmethod
    def of_namespace(cls, namespace: Json) -> Self:
        """OpenShift gives each namespace ranges of its own, and its images expect the group 0."""
        annotations = namespace["metadata"].get("annotations", {})
        if not (users := annotations.get("openshift.io/sa.scc.uid-range")):
            return cls()
        groups = annotations.get("openshift.io/sa.scc.supplemental-groups", users)
        user, group = (int(each.replace("-", "/").partition("/")[0]) for each in (users, groups))
        return cls(user, 0, group)


def secure(metadata: Json, spec: Json, ids: Ids, own_images: tuple[str, ...], has_seccomp: bool = True) -> None:
    """Fills in what the pod's and its containers' security contexts leave open."""
    wanted = context_of(spec)
    defaults: Json = {"seccompProfile": {"type": "RuntimeDefault"}} if has_seccomp else {}
    # fsGroup changes the group of every file on a volume, so only a workspace brings it about.
    if any(volume["name"] == names.WORKSPACE_VOLUME for volume in spec["volumes"]):
        defaults |= {"fsGroup": ids.volume_group, "fsGroupChangePolicy": "OnRootMismatch"}
    spec["securityContext"] = defaults | wanted
    for container in spec["containers"] + spec["initContainers"]:
        own, is_ours = context_of(container), container["name"] in (names.SIDECAR, names.INPUTS)
        offered = _container_defaults(wanted | own, None if keeps_image_user(metadata) and not is_ours else ids)
        inherited = {field: value for field, value in offered.items() if field not in wanted}
        container["securityContext"] = inherited | own
        is_known = is_ours or (ids.user == USER and container.get("image") in own_images)
        if "runAsUser" in inherited.keys() - own.keys() and not is_known:
            _name_user(metadata, spec, container, ids)


def keeps_image_user(metadata: Json) -> bool:
    return (metadata.get("annotations") or {}).get(IMAGE_USER) == "true"


def _name_user(metadata: Json, spec: Json, container: Json, ids: Ids) -> None:
    """The image does not know the user that we chose. ssh needs its entry, and the runtime takes HOME from there."""
    mounts = container.get("volumeMounts") or []
    if any(each["mountPath"].rstrip("/") in ("/etc", _PASSWD) for each in mounts):
        return
    metadata["annotations"][names.PASSWD_ANNOTATION] = (
        f"root:x:0:0::/root:/bin/sh\nkubedag:x:{ids.user}:{ids.group}::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
    )
    mount = {"name": names.PASSWD_VOLUME, "mountPath": _PASSWD, "subPath": "passwd", "readOnly": True}
    container["volumeMounts"] = [*mounts, mount]
    spec["volumes"] = [each for each in spec["volumes"] if each["name"] != names.PASSWD_VOLUME] + [_PASSWD_VOLUME]


def context_of(owner: Json) -> Json:
    """A null would erase a default, and leave the pod unconfined without saying so."""
    return {field: value for field, value in (owner.get("securityContext") or {}).items() if value is not None}


def _container_defaults(wanted: Json, ids: Ids | None) -> Json:
    """With no `ids`, the image's user stays."""
    # Kubernetes refuses to forbid escalation to a container that is given everything.
    if wanted.get("privileged") or "SYS_ADMIN" in ((wanted.get("capabilities") or {}).get("add") or ()):
        return {}
    defaults: Json = {"allowPrivilegeEscalation": False}
    may_be_root = ids is None and not (wanted.get("runAsUser") or wanted.get("runAsNonRoot"))
    if may_be_root or wanted.get("runAsUser") == 0 or wanted.get("runAsNonRoot") is False:
        return defaults
    defaults |= {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}}
    # Without a number here, the kubelet would refuse every image whose own user is root.
    return defaults | ({"runAsUser": ids.user, "runAsGroup": ids.group} if ids else {})
