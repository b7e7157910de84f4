"""The facts in a pod's status that bear on its attempt."""

from datetime import datetime

from kubedag.kube.pods import names
from kubedag.protocol.kinds import KINDS, Kind
from kubedag.resources.values import Json

# The kubelet reports these as terminated, although it has not seen the container's command run and end.
_NOT_A_REAL_END = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")


class PodView:
    def __init__(self, pod: Json) -> None:
        self.pod = pod
        self.metadata: Json = pod["metadata"]
        self.spec: Json = pod["spec"]
        self.status: Json = pod.get("status") or {}
        statuses = (*self.status.get("initContainerStatuses", ()), *self.status.get("containerStatuses", ()))
        self.states: dict[str, Json] = {each["name"]: each.get("state") or {} for each in statuses}
        self.conditions: dict[str, Json] = {each["type"]: each for each in self.status.get("conditions", ())}
        self.main = self.states.get(names.MAIN, {})
        self.sidecar = self.states.get(names.SIDECAR, {})
        self.is_final = self.status.get("phase") in ("Succeeded", "Failed")
        self.is_deleting = "deletionTimestamp" in self.metadata

    @property
    def kind(self) -> str:
        """Anyone who may edit the pod can change the annotation. Without it, nothing is assumed of what runs."""
        named = self.metadata.get("annotations", {}).get(names.KIND_ANNOTATION)
        return str(named) if named in KINDS else "container"

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def node(self) -> str:
        return str(self.spec.get("nodeName", ""))

    @property
    def has_native_sidecar(self) -> bool:
        return any(each["name"] == names.SIDECAR for each in self.spec.get("initContainers", ()))

    @property
    def has_sidecar(self) -> bool:
        return any(each["name"] == names.SIDECAR for each in self.spec["containers"]) or self.has_native_sidecar

    @property
    def needs_result(self) -> bool:
        return self.has_sidecar or bool(self.traits.runner)

    @property
    def ending(self) -> Json | None:
        """How `main` ended, if it ran and has."""
        ending: Json | None = self.main.get("terminated")
        return ending if ending and ending.get("reason") not in _NOT_A_REAL_END else None

    @property
    def has_started(self) -> bool:
        """`main` runs none of the task's code until its sidecar is up."""
        return self.ending is not None or ("running" in self.main and "waiting" not in self.sidecar)

    @property
    def started_at(self) -> float:
        """To the second, by the node's clock. 0 if unknown."""
        return _seconds((self.main.get("running") or self.main.get("terminated") or {}).get("startedAt"))

    @property
    def ended_at(self) -> float:
        return _seconds((self.ending or {}).get("finishedAt"))

    @property
    def disrupted_at(self) -> float:
        """By the control plane's clock, as is `deleted_at`. 0 if it was not."""
        is_disrupted = self.condition_is("DisruptionTarget", "True")
        return _seconds(self.conditions["DisruptionTarget"].get("lastTransitionTime")) if is_disrupted else 0

    @property
    def deleted_at(self) -> float:
        grace: int = self.metadata.get("deletionGracePeriodSeconds", 0)
        return _seconds(self.metadata.get("deletionTimestamp")) - grace if self.is_deleting else 0

    @property
    def timeout(self) -> int | None:
        """A `container` task has certainly passed its timeout if its two times are this far apart."""
        text = self.metadata.get("annotations", {}).get(names.TIMEOUT_ANNOTATION, "")
        return int(text) if text.isdecimal() and len(text) < 12 else None

    @property
    def waits_for_job(self) -> bool:
        """It is an early or a shared pod."""
        return names.USE_ANNOTATION in self.metadata.get("annotations", {})

    @property
    def saves_outputs(self) -> bool:
        """Its sidecar goes on after `main`, for as long as that takes."""
        return names.OUTPUTS_ANNOTATION in self.metadata.get("annotations", {})

    @property
    def is_fetching_inputs(self) -> bool:
        return "running" in self.states.get(names.INPUTS, {})

    @property
    def is_over(self) -> bool:
        """`main` does not run, and never will."""
        return self.is_final or "terminated" in self.main or (self.is_deleting and not self.node)

    @property
    def may_have_a_log(self) -> bool:
        return self.ending is not None or not self.is_over

    @property
    def never_got_to_main(self) -> bool:
        """By the kubelet's word. Where it cannot tell, it reports ContainerStatusUnknown instead."""
        return (
            self.status.get("message", "").startswith("Pod was rejected")
            or self.condition_is("Initialized", "False")
            or (self.is_final and self.main.get("waiting", {}).get("reason") == "PodInitializing")
        )

    @property
    def is_idle(self) -> bool:
        """No container runs, and none will."""
        return self.is_final or (bool(self.states) and all("terminated" in state for state in self.states.values()))

    @property
    def has_bystanders(self) -> bool:
        """Other plain containers still run, which keeps the kubelet from stopping a native sidecar."""
        others = (each["name"] for each in self.spec["containers"] if each["name"] != names.MAIN)
        return any("terminated" not in self.states.get(name, {}) for name in others)

    @property
    def has_own_limits(self) -> bool:
        """The kubelet may stop it for its storage or its deadline, and say so only in an Event."""
        return (
            "activeDeadlineSeconds" in self.spec
            or any("sizeLimit" in (volume.get("emptyDir") or {}) for volume in self.spec.get("volumes", ()))
            or any(
                "ephemeral-storage" in each.get("resources", {}).get("limits", {}) for each in self.spec["containers"]
            )
        )

    def condition_is(self, name: str, status: str) -> bool:
        return bool(self.conditions.get(name, {}).get("status") == status)


def _seconds(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0
