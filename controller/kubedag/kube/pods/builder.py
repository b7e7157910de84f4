"""From an attempt to its pod, with no I/O.

The layers, lowest first: our defaults, the install's podDefaults, the task's fields, its podTemplate, and last what
kubedag depends on, which nothing can remove.
"""

import math
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import orjson

from kubedag.agent.layout import STARTUP_PROBE, Layout, Part, Use, lay_out
from kubedag.engine.ports.runtime import Launch, PodOwner, Refused
from kubedag.kube.config import Config
from kubedag.kube.pods import names, secret_copies
from kubedag.kube.pods.security import Ids, context_of, keeps_image_user, secure
from kubedag.protocol import paths
from kubedag.protocol.kinds import AIRFLOW_IMAGE, KINDS, OWN_IMAGE, Kind
from kubedag.protocol.limits import DEFAULT_GRACE
from kubedag.protocol.objects import ENV_OWNERS
from kubedag.resources.merge import merge
from kubedag.resources.values import GROUP, Json

_MAX_STRING_BYTES = 128 * 1024 - 1  # the kernel's limit on one argument or variable
_DEFAULTS: Json = {
    "metadata": {
        "annotations": {
            "kubectl.kubernetes.io/default-container": names.MAIN,
            "autopilot.gke.io/primary-container": names.MAIN,  # gets what Autopilot adds to reach its minimums
            "karpenter.sh/do-not-disrupt": "true",
        }
    },
    "spec": {"enableServiceLinks": False},
}
# Autopilot would give such a pod a node of its own, and refuse it a workspace.
_DEFAULTS_OFF_AUTOPILOT = merge(
    _DEFAULTS, {"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}}
)
_SIDECAR_RESOURCES = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}}
_OWN_ANNOTATIONS = (names.USE_ANNOTATION, names.TIMEOUT_ANNOTATION, names.OUTPUTS_ANNOTATION)
TOKEN_VOLUME = {
    "name": names.TOKEN_VOLUME,
    "projected": {"sources": [{"serviceAccountToken": {"audience": names.AUDIENCE, "path": "token"}}]},
}


@dataclass(frozen=True, slots=True)
class Claim:
    """The volume behind a workspace."""

    name: str
    is_on_one_node: bool
    uid: str | None = None  # if it is the run's own


@dataclass(frozen=True, slots=True)
class Platform:
    """What admission has shown of the place where a pod goes."""

    ids: Ids
    is_autopilot: bool
    has_seccomp: bool = True  # OpenShift's anyuid allows no profile


_ORDINARY = Platform(Ids(), is_autopilot=False)


def build_pod(
    attempt: PodOwner,
    launch: Launch,
    config: Config,
    api: str,
    owner: Json | None,
    claim: Claim | None,
    use: Use = Use.LATE,
    platform: Platform = _ORDINARY,
) -> Json:
    """`api` is the task API's HOST:PORT. Raises Refused."""
    try:
        wanted = _DEFAULTS if platform.is_autopilot else _DEFAULTS_OFF_AUTOPILOT
        for layer in (config.pod_defaults, _task_fields(launch), launch.pod_template):
            wanted = merge(wanted, layer) if layer else wanted
        spec = _spec(dict(wanted["spec"]), with_grace(launch, config), config, api, use, attempt.name)
        metadata = _metadata(wanted["metadata"], attempt, launch, config, owner, use)
        if "timeout" in launch.job and KINDS[launch.job["kind"]].runs_image_as_is:
            _enforce_timeout(metadata, spec, launch.job["timeout"])
        if KINDS[launch.job["kind"]].creates_object:
            _equip_for_object(spec, wanted["spec"], owner, claim)
        elif claim and launch.workspace:
            _attach_workspace(metadata, spec, launch, claim)
        if names.OUTPUTS_ANNOTATION in metadata["annotations"]:
            _run_sidecar_as_main(metadata, spec)
        secure(metadata, spec, platform.ids, (config.image, config.airflow_image), platform.has_seccomp)
    except (TypeError, ValueError, AttributeError, KeyError) as error:
        problem = f"podTemplate does not have the shape of a pod's metadata and spec ({error!r})"
        raise Refused("InvalidPod", problem) from error
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def with_grace(launch: Launch, config: Config) -> Launch:
    """A task that has timed out gets as long to stop as one whose pod is deleted."""
    if "timeout" not in launch.job:
        return launch
    specs = [(layer or {}).get("spec") or {} for layer in (launch.pod_template, config.pod_defaults)]
    given = (spec.get("terminationGracePeriodSeconds") for spec in specs)
    return replace(
        launch, job=launch.job | {"grace": next((each for each in given if each is not None), DEFAULT_GRACE)}
    )


def container_named(spec: Json, name: str) -> Json | None:
    return next((each for each in spec["containers"] + spec["initContainers"] if each["name"] == name), None)


def _task_fields(launch: Launch) -> Json:
    # A variable has a value or a source, so the task's one has to erase the other in podDefaults.
    env = [
        {"value": None, "valueFrom": None} | (_variable(each["name"], each["value"]) if each.get("value") else each)
        for each in launch.env
    ]
    fields: Json = {"image": launch.image, "env": env, "envFrom": launch.env_from, "resources": launch.resources}
    if KINDS[launch.job["kind"]].runs_image_as_is:
        for field in ("command", "args"):
            fields[field] = [_literal(text, f"An item of {field}") for text in launch.job["spec"].get(field) or ()]
    return {"spec": {"containers": [{"name": names.MAIN} | {name: value for name, value in fields.items() if value}]}}


def _metadata(wanted: Json, attempt: PodOwner, launch: Launch, config: Config, owner: Json | None, use: Use) -> Json:
    labels = {
        **{name: value for name, value in (wanted.get("labels") or {}).items() if not name.startswith(f"{GROUP}/")},
        names.CONTROLLER_LABEL: names.install_name(config),
        names.DAG_LABEL: names.label_value(attempt.run.dag),
        names.RUN_LABEL: names.label_value(attempt.run.name),
        names.TASK_LABEL: names.label_value(attempt.task_id),
    }
    # With the controller's label, a task in its namespace would receive its Service's traffic.
    if labels.get("app.kubernetes.io/name") == "kubedag":
        del labels["app.kubernetes.io/name"]
    annotations = {
        **{name: value for name, value in (wanted.get("annotations") or {}).items() if name not in _OWN_ANNOTATIONS},
        names.KIND_ANNOTATION: launch.job["kind"],
        names.TASK_ANNOTATION: attempt.task_id,
    }
    if use is not Use.LATE:
        annotations[names.USE_ANNOTATION] = use.value
    if use is not Use.SHARED and "outputs" in launch.job:
        annotations[names.OUTPUTS_ANNOTATION] = "true"
    if use is Use.SHARED:
        del labels[names.TASK_LABEL], annotations[names.TASK_ANNOTATION]
    elif attempt.map_index >= 0:
        annotations[names.MAP_INDEX_ANNOTATION] = str(attempt.map_index)
    return {
        "name": attempt.name,
        "namespace": attempt.run.namespace,
        "labels": labels,
        "annotations": annotations,
        "finalizers": [names.FINALIZER],
        # `kubectl drain` refuses a node that has a pod with no controller.
        "ownerReferences": [owner | {"controller": True}] if owner else [],
    }


def _spec(spec: Json, launch: Launch, config: Config, api: str, use: Use, name: str) -> Json:
    containers = {each["name"]: dict(each) for each in spec["containers"]}
    inits = {each["name"]: dict(each) for each in spec.get("initContainers") or ()}
    main = containers.pop(names.MAIN)
    sidecar = containers.pop(names.SIDECAR, {}) | inits.pop(names.SIDECAR, {})
    _choose_image(main, KINDS[launch.job["kind"]], config)
    theirs, their_volumes = [dict(main), *containers.values(), *inits.values()], spec.get("volumes") or []
    has_secrets = secret_copies.has_secrets(theirs, their_volumes)
    layout = lay_out(
        launch.job | {"attempt": name}, api, own_image=main["image"] == config.image, has_secrets=has_secrets, use=use
    )
    spec["volumes"] = _replace(their_volumes, _volumes(layout), "name")
    if has_secrets and layout.main.command:
        secret_copies.copy_variables(theirs[:1], main, "", may_lack=False)
    spec["containers"] = [_equip(main, layout.main, layout), *containers.values()]
    spec["initContainers"] = list(inits.values())
    spec["restartPolicy"] = "Never"
    if layout.init:
        init = _sidecar({"resources": sidecar["resources"]} if "resources" in sidecar else {}, main, config)
        spec["initContainers"] = _replace(
            inits.values(), [_equip(init | {"name": names.INPUTS}, layout.init, layout)], "name"
        )
    if layout.sidecar:
        sidecar = _equip(_sidecar(sidecar, main, config), layout.sidecar, layout)
        if layout.is_native:
            spec["initContainers"].append(sidecar | {"restartPolicy": "Always", "startupProbe": STARTUP_PROBE})
        else:
            spec["containers"].insert(int(layout.main_is_first), sidecar)
            if has_secrets and layout.main.command:
                for sources, mark in ((theirs[:1], ""), (theirs[1:], paths.OF_OTHERS)):
                    secret_copies.copy_variables(sources, sidecar, mark, may_lack=True)
                    spec["volumes"] += secret_copies.copy_volumes(sources, their_volumes, sidecar, mark)
            if use is Use.SHARED:
                _share_tmp(spec, main, sidecar)
    # A service account is named for its token, which kubedag's own tasks do not need. The policy decides the rest.
    is_ours = KINDS[launch.job["kind"]].image == OWN_IMAGE
    asked = ((launch.pod_template or {}).get("spec") or {}) if is_ours else spec
    if spec.get("automountServiceAccountToken") is None and asked.get("serviceAccountName") in (None, "", "default"):
        spec["automountServiceAccountToken"] = False
    return spec


def _run_sidecar_as_main(metadata: Json, spec: Json) -> None:
    """It must be able to read outputs that the task has left for its own user only."""
    main, sidecar = (container_named(spec, name) or {} for name in (names.MAIN, names.SIDECAR))
    theirs = context_of(spec) | context_of(main)
    may_be_root = not theirs.get("runAsNonRoot", not keeps_image_user(metadata))
    user = 0 if theirs.get("runAsUser") is None and may_be_root else theirs.get("runAsUser")
    if user is not None:
        own = {"runAsUser": user} | ({} if user else {"runAsNonRoot": False})
        sidecar["securityContext"] = own | (sidecar.get("securityContext") or {})


def _share_tmp(spec: Json, main: Json, sidecar: Json) -> None:
    """The sidecar empties it between attempts, and also /dev/shm, which the containers of a pod have in common."""
    if not spec.get("hostIPC"):
        sidecar["env"].append(_variable(paths.ENV_SHARED_MEMORY, "/dev/shm"))
    if all(each["mountPath"].rstrip("/") != "/tmp" for each in main["volumeMounts"]):
        spec["volumes"].append({"name": names.TMP_VOLUME, "emptyDir": {}})
        main["volumeMounts"].append({"name": names.TMP_VOLUME, "mountPath": "/tmp"})
        sidecar["volumeMounts"].append({"name": names.TMP_VOLUME, "mountPath": f"{paths.FOLDER}/{paths.TMP}"})


def _enforce_timeout(metadata: Json, spec: Json, timeout: float) -> None:
    """Nothing of ours runs in the container, so the kubelet stops it, for a probe that can only fail.

    `activeDeadlineSeconds` would count the image's pull too. The extra second makes up for times that are rounded.
    """
    seconds = min(math.ceil(timeout) + 1, 2**31 - 1)
    metadata["annotations"][names.TIMEOUT_ANNOTATION] = str(seconds)
    probe = {"tcpSocket": {"port": 1}, "initialDelaySeconds": seconds, "periodSeconds": 1, "failureThreshold": 1}
    main = next(each for each in spec["containers"] if each["name"] == names.MAIN)
    main["livenessProbe"] = main.get("livenessProbe") or probe


def _equip_for_object(spec: Json, wanted: Json, owner: Json | None, claim: Claim | None) -> None:
    """It needs its account's token, even that of `default`. The policy decides whether it may have it."""
    spec["automountServiceAccountToken"] = wanted.get("automountServiceAccountToken") is not False
    main = next(each for each in spec["containers"] if each["name"] == names.MAIN)
    owners = [owner] if owner else []
    if claim and claim.uid:  # pruning a DagRun whose workspace is kept orphans all that it owns
        owners.append({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": claim.name, "uid": claim.uid})
    main["env"] = _replace(main["env"], [_variable(ENV_OWNERS, orjson.dumps(owners).decode())], "name")


def _choose_image(main: Json, kind: Kind, config: Config) -> None:
    if kind.image == OWN_IMAGE:
        main["image"] = config.image
    elif not main.get("image"):
        main["image"] = (config.airflow_image if kind.image == AIRFLOW_IMAGE else config.task_image) or config.image
    if main["image"] in (config.image, config.task_image, config.airflow_image):
        main.setdefault("imagePullPolicy", config.image_pull_policy)


def _sidecar(wanted: Json, main: Json, config: Config) -> Json:
    resources = _SIDECAR_RESOURCES
    # A quota on limits wants one on every container. Otherwise it would only slow the output that the sidecar relays.
    if "cpu" in ((main.get("resources") or {}).get("limits") or {}):
        resources = merge(resources, {"limits": {"cpu": "250m"}})
    defaults = {"resources": resources, "imagePullPolicy": config.image_pull_policy}
    return defaults | wanted | {"name": names.SIDECAR, "image": config.image}


def _equip(container: Json, part: Part, layout: Layout) -> Json:
    mounts: list[Json] = [{"name": "kubedag", "mountPath": paths.FOLDER}] if layout.needs_folder else []
    if layout.sidecar and part is layout.main and not part.command:
        mounts.append({"name": "kubedag", "mountPath": paths.AIRFLOW_XCOM, "subPath": paths.XCOM})
    if part.needs_token:
        mounts.append({"name": names.TOKEN_VOLUME, "mountPath": paths.TOKEN_FILE.rpartition("/")[0], "readOnly": True})
    if part.needs_secrets:
        for index, secret in enumerate(layout.secrets):
            mounts.append({"name": f"{names.SECRET_VOLUME}{index}", "mountPath": secret.path, "readOnly": True})
    container["volumeMounts"] = _replace(container.get("volumeMounts"), mounts, "mountPath")
    container["env"] = _replace(container.get("env"), [_variable(*each) for each in part.env.items()], "name")
    reserved = ["restartPolicy", "restartPolicyRules"]
    if part.command:
        container["command"] = [text.replace("$", "$$") for text in part.command]
        reserved += ["args", "terminationMessagePath", "terminationMessagePolicy"]
    for field in reserved:
        container.pop(field, None)
    return container


def _volumes(layout: Layout) -> list[Json]:
    volumes: list[Json] = [{"name": "kubedag", "emptyDir": {}}] if layout.needs_folder else []
    if any(part and part.needs_token for part in (layout.main, layout.sidecar, layout.init)):
        volumes.append(TOKEN_VOLUME)
    for index, secret in enumerate(layout.secrets):
        items = [{"key": key, "path": key} for key in secret.keys or ()]
        source = {"secretName": secret.secret, "optional": secret.optional, "items": items, "defaultMode": 0o444}
        volumes.append({"name": f"{names.SECRET_VOLUME}{index}", "secret": source})
    return volumes


def _attach_workspace(metadata: Json, spec: Json, launch: Launch, claim: Claim) -> None:
    assert launch.workspace
    folders = launch.workspace.paths
    volume = {"name": names.WORKSPACE_VOLUME, "persistentVolumeClaim": {"claimName": claim.name}}
    mounts = [{"name": volume["name"], "mountPath": path} for path in folders]
    if len(folders) > 1 or not launch.workspace.claim:
        for mount, path in zip(mounts, folders, strict=True):
            mount["subPath"] = quote(path.strip("/"), safe="")
    main = next(each for each in spec["containers"] if each["name"] == names.MAIN)
    main["volumeMounts"] = _replace(main["volumeMounts"], mounts, "mountPath")
    main["env"] = _replace(main["env"], [_variable(paths.ENV_WORKSPACE, folders[0])], "name")
    spec["volumes"] = _replace(spec["volumes"], [volume], "name")
    if claim.is_on_one_node:
        # The scheduler lets the first such pod go anywhere, because it matches the term itself.
        label = {names.WORKSPACE_LABEL: names.label_value(claim.name)}
        metadata["labels"] |= label
        required = "requiredDuringSchedulingIgnoredDuringExecution"
        terms = ((spec.get("affinity") or {}).get("podAffinity") or {}).get(required) or []
        term = {"labelSelector": {"matchLabels": label}, "topologyKey": "kubernetes.io/hostname"}
        spec["affinity"] = merge(spec.get("affinity"), {"podAffinity": {required: [*terms, term]}})


def _replace(theirs: Any, ours: list[Json], key: str) -> list[Json]:
    taken = {each[key] for each in ours}
    return [each for each in theirs or () if each[key] not in taken] + ours


def _variable(name: str, value: str) -> Json:
    return {"name": name, "value": _literal(value, f"The variable {name}", len(name) + 1)}


def _literal(text: str, what: str, overhead: int = 0) -> str:
    """The kubelet expands $(NAME) and halves $$."""
    if len(text.encode(errors="replace")) + overhead > _MAX_STRING_BYTES:
        raise Refused("InvalidPod", f"{what} is over 128 KiB, which Linux cannot pass on. Use a file or an XCom")
    if "\0" in text:
        raise Refused("InvalidPod", f"{what} holds a NUL character, which Linux cannot pass on")
    return text.replace("$", "$$")
