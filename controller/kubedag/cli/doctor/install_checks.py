"""The checks that read the install's own objects. They need no controller, but rights in its namespace."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from kubedag.cli.doctor.cluster import Cluster
from kubedag.cli.remote.transport import Refused
from kubedag.kube.access.rights import controllers_rights, of_controllers_rights
from kubedag.kube.config import Config
from kubedag.resources.findings import Finding, State, of_watching
from kubedag.resources.values import Json

_DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


class Install:
    """Each check raises Refused where it cannot be made."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._install = cluster, cluster.transport.install
        self._home, _, self._name = self._install.partition("/")
        self._core = f"/api/v1/namespaces/{self._home}"

    def controller(self) -> Finding:
        try:
            deployment = self._deployment
        except Refused as refusal:
            if refusal.status != 404:
                raise
            fix = "Install the chart. If it is installed elsewhere, pass --controller NAMESPACE/SERVICE"
            return Finding("controller", State.FAILED, f"there is no Deployment {self._install}", fix)
        if not deployment["spec"]["replicas"]:
            fix = f"kubectl scale deploy/{self._name} -n {self._home} --replicas 1"
            return Finding("controller", State.FAILED, "it is scaled to 0", fix)
        selector = ",".join(map("=".join, deployment["spec"]["selector"]["matchLabels"].items()))
        pods = self._cluster.ask("GET", f"{self._core}/pods?{urlencode({'labelSelector': selector})}")["items"]
        pods = [pod for pod in pods if not _has_ended(pod)]
        unready = [pod for pod in pods if _condition(pod, "Ready").get("status") != "True"]
        leaders = [pod for pod in pods if pod not in unready and "kubedag.dev/leader" in pod["metadata"]["labels"]]
        if unready:
            return Finding("controller", State.WARNING if leaders else State.FAILED, *self._trouble(unready[0]))
        if leaders:
            return Finding(
                "controller", State.OK, f"{leaders[0]['metadata']['name']} is ready, and leads {self._install}"
            )
        if pods:
            return Finding("controller", State.FAILED, "no replica leads", self._see_log(pods[0]))
        why = _condition(deployment, "ReplicaFailure").get("message", "none has been created yet")
        fix = f"Mend what refuses it. See: kubectl describe replicasets -n {self._home}"
        return Finding("controller", State.FAILED, f"it has no pod: {why}", fix)

    def volume(self) -> Finding:
        volumes = {each["name"]: each for each in self._pod_spec.get("volumes", ())}
        if not (name := volumes.get("database", {}).get("persistentVolumeClaim", {}).get("claimName")):
            return Finding("volume", State.OK, "the database needs none")
        if not (claim := self._cluster.find(f"{self._core}/persistentvolumeclaims/{name}")):
            fix = "Run `helm upgrade` to create it, or correct the chart's persistence.existingClaim"
            return Finding("volume", State.FAILED, f"the claim {name} does not exist", fix)
        if (phase := claim["status"]["phase"]) == "Bound":
            return Finding("volume", State.OK, f"the claim {name} is bound")
        wanted = claim["spec"].get("storageClassName")
        why = f"with the StorageClass {wanted}" if wanted else "and has no StorageClass"
        fix = (
            f"See `kubectl describe pvc {name} -n {self._home}`. For another class, delete the claim, and set the "
            "chart's persistence.storageClass to one of `kubectl get storageclasses`"
        )
        return Finding("volume", State.FAILED, f"the claim {name} is {phase}, {why}", fix)

    def storage_class(self) -> Finding:
        listed = self._cluster.ask("GET", "/apis/storage.k8s.io/v1/storageclasses")["items"]
        classes = {each["metadata"]["name"]: each["metadata"].get("annotations", {}) for each in listed}
        chosen = self._env.get("KUBEDAG_STORAGE_CLASS")
        defaults = [name for name, notes in classes.items() if "true" in map(notes.get, _DEFAULT_CLASS)]
        if chosen in classes or (defaults and not chosen):
            return Finding("storage-class", State.OK, f"workspaces get {chosen or ' or '.join(defaults)}")
        fix = f"Set the chart's tasks.storageClass to one of {', '.join(classes)}"
        fix = fix if classes else "Install a volume provisioner, such as your cloud's CSI driver, and a StorageClass"
        if chosen:
            return Finding("storage-class", State.FAILED, f"there is no StorageClass {chosen} for workspaces", fix)
        return Finding("storage-class", State.WARNING, "none is the default, so a workspace may get no volume", fix)

    def watching(self) -> Finding:
        config = Config.from_env({name: value for name, value in self._env.items() if name.endswith("_NAMESPACES")})
        return of_watching(self._cluster.namespace, config.manages(self._cluster.namespace))

    def rights(self, is_watched: bool) -> Finding:
        user = f"system:serviceaccount:{self._home}:{self._pod_spec['serviceAccountName']}"
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{self._home}"]
        needed = controllers_rights(self._install, self._cluster.namespace if is_watched else None)
        return of_controllers_rights(self._cluster.lacking(needed, {"user": user, "groups": groups}))

    @cached_property
    def _deployment(self) -> Any:
        return self._cluster.ask("GET", f"/apis/apps/v1/namespaces/{self._home}/deployments/{self._name}")

    @property
    def _pod_spec(self) -> Any:
        return self._deployment["spec"]["template"]["spec"]

    @property
    def _env(self) -> dict[str, str]:
        return {each["name"]: each.get("value", "") for each in self._pod_spec["containers"][0].get("env", ())}

    def _trouble(self, pod: Json) -> tuple[str, str]:
        """What keeps the pod from being ready, and the fix."""
        name = pod["metadata"]["name"]
        describe = f"See: kubectl describe pod {name} -n {self._home}"
        if (scheduled := _condition(pod, "PodScheduled")).get("status") == "False":
            fix = "See `volume` below, or change the chart's resources, nodeSelector or tolerations"
            return f"no node can take {name}: {scheduled.get('message')}", fix
        status = {each["name"]: each for each in pod["status"].get("containerStatuses", ())}.get("controller", {})
        waiting = status.get("state", {}).get("waiting", {})
        ended = status.get("state", {}).get("terminated") or status.get("lastState", {}).get("terminated")
        if waiting.get("reason") in _CANNOT_PULL:
            fix = "Push the image, or correct the chart's image.repository, image.tag or imagePullSecrets"
            return f"the node cannot pull {status['image']}: {waiting.get('message', waiting['reason'])}", fix
        if ended and ended.get("reason") == "OOMKilled":
            return f"{name} ran out of memory", "Raise the chart's resources.limits.memory"
        if ended or "running" in status.get("state", {}):
            what = f"ended with exit code {ended['exitCode']}" if ended else "is not ready"
            return f"{name} {what}{self._last_error(name, bool(ended))}", self._see_log(pod)
        return f"{name} has not started: {waiting.get('message') or waiting.get('reason') or 'it is new'}", describe

    def _last_error(self, pod: str, has_ended: bool) -> str:
        for previous in ("false", "true") if has_ended else ("false",):
            with suppress(Refused):
                log = self._cluster.transport.read_kubernetes(
                    f"{self._core}/pods/{pod}/log?container=controller&tailLines=20&previous={previous}"
                )
                for line in reversed(log.splitlines()):
                    with suppress(ValueError, LookupError, TypeError):
                        return f": {json.loads(line)['error']}"
        return ""

    def _see_log(self, pod: Json) -> str:
        return f"Mend what its log names: kubectl logs {pod['metadata']['name']} -n {self._home}"


def _has_ended(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"] or pod["status"]["phase"] in ("Failed", "Succeeded")


def _condition(resource: Json, kind: str) -> Json:
    return next((each for each in resource.get("status", {}).get("conditions", ()) if each["type"] == kind), {})
