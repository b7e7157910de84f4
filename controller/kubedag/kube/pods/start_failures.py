"""Why a pod cannot be created or does not start, and how long that is worth waiting for. No I/O and no clock."""

import re
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto

from kubernetes.utils.quantity import parse_quantity

from kubedag.engine.ports.runtime import Outcome, Verdict
from kubedag.kube.client import ApiError
from kubedag.kube.config import Config
from kubedag.kube.pods import names
from kubedag.kube.pods.view import PodView
from kubedag.resources.values import Json, format_duration


class Patience(Enum):
    NONE = auto()  # it can never work
    SHORT = auto()  # probably a mistake, but it may be a hiccup or about to be applied
    LONG = auto()
    QUEUE = auto()  # as LONG, counted from when another waiting task of the namespace last got through

    def seconds(self, config: Config) -> float:
        if self is Patience.NONE:
            return 0
        return config.image_pull_timeout if self is Patience.SHORT else config.start_timeout


@dataclass(frozen=True, slots=True)
class StartFailure:
    reason: str
    message: str
    patience: Patience

    @property
    def may_be_stale(self) -> bool:
        """The kubelet reports a pull's error until its next try has ended, however long that takes."""
        return self.reason == "ImagePullFailed" and self.patience is Patience.SHORT

    @property
    def lacks_common_room(self) -> bool:
        """Whether it waits for something that an early pod takes too, unlike a GPU."""
        return bool(re.search("Insufficient (cpu|memory|ephemeral-storage)|Too many pods", self.message))

    def outcome(self, config: Config) -> Outcome:
        """For when the patience has run out."""
        seconds = self.patience.seconds(config)
        message = f"{self.message} (gave up after {format_duration(seconds)})" if seconds else self.message
        return Outcome(Verdict.FAILED, self.reason, message, may_retry=self.reason != "NamespaceTerminating")


class Blocked(Exception):
    def __init__(self, start_failure: StartFailure) -> None:
        super().__init__(start_failure.message)
        self.start_failure = start_failure


_WAITING = {
    "InvalidImageName": ("InvalidImageName", Patience.NONE),
    "ErrImageNeverPull": ("ImagePullFailed", Patience.NONE),
    "ErrImagePull": ("ImagePullFailed", Patience.SHORT),
    "ImagePullBackOff": ("ImagePullFailed", Patience.SHORT),
    "ImageInspectError": ("ImagePullFailed", Patience.SHORT),
    "RegistryUnavailable": ("ImagePullFailed", Patience.SHORT),
    "SignatureValidationFailed": ("ImagePullFailed", Patience.SHORT),
    "CreateContainerConfigError": ("CreateContainerConfigError", Patience.SHORT),
    "CreateContainerError": ("CreateContainerError", Patience.SHORT),
    "CrashLoopBackOff": ("InitFailed", Patience.SHORT),
}
# The kubelet's Events on the way to a container's start.
_PROGRESS = ("Pulling", "Pulled", "Created", "Started")
_SETBACKS = ("Failed", "BackOff", "InspectFailed")
_IS_THROTTLED = re.compile("pull QPS exceeded|too ?many ?requests", re.IGNORECASE)


def start_failure_in_status(pod: PodView) -> StartFailure | None:
    # The node controller turns Ready off by itself when the kubelet stops reporting.
    is_silent = pod.condition_is("Ready", "False") and pod.condition_is("ContainersReady", "True")
    if is_silent and pod.conditions["Ready"].get("reason") != "ReadinessGatesNotReady":
        return StartFailure("NodeLost", f"The node {pod.node} does not respond", Patience.LONG)
    if (failure := pod.sidecar.get("terminated") or {}).get("reason") == "StartError":
        return StartFailure("StartError", f"The sidecar could not start: {failure.get('message')}", Patience.NONE)
    if failure.get("exitCode") and not pod.has_native_sidecar and not pod.is_deleting:
        # The task would go on, with nobody to take its result.
        detail = f"{failure.get('reason', 'Error')}, exit code {failure['exitCode']}"
        return StartFailure("ResultLost", f"The task was stopped, since its sidecar ended with {detail}", Patience.NONE)
    if pod.has_started:
        return None
    if pod.condition_is("PodScheduled", "False"):
        message = pod.conditions["PodScheduled"].get("message", "")
        patience = Patience.QUEUE if re.search("Insufficient|Too many pods", message) else Patience.LONG
        return StartFailure("Unschedulable", f"No node can take the pod: {message}", patience)
    for name, state in pod.states.items():
        waiting = state.get("waiting") or {}
        if waiting.get("reason") in _WAITING:
            reason, patience = _WAITING[waiting["reason"]]
            what = "The task" if name == names.MAIN else f"The container {name}"
            return StartFailure(reason, f"{what} cannot start: {waiting.get('message') or waiting['reason']}", patience)
    return None


def start_failure_in_events(pod: PodView, events: list[Json]) -> StartFailure:
    """For a pod that is slow to start and whose status does not say why, as with a missing volume."""
    warnings = [each for each in events if each.get("type") == "Warning" and each.get("reason") != "FailedScheduling"]
    if warnings and not pod.condition_is("PodReadyToStartContainers", "True"):
        latest = max(warnings, key=lambda each: each.get("lastTimestamp") or "")
        message = latest.get("message", "")
        is_missing = latest.get("reason") == "FailedMount" and re.search('" not found|non-existent', message)
        patience = Patience.SHORT if is_missing else Patience.LONG
        return StartFailure(latest.get("reason", "StartTimeout"), f"The pod cannot start: {message}", patience)
    if not pod.node:
        doing = "the scheduler has not placed it"
    elif running := [name for name, state in pod.states.items() if "running" in state and name != names.SIDECAR]:
        doing = f"the container {running[0]} is still running"
    else:
        doing = f"the node {pod.node} is pulling its images or preparing it"
    return StartFailure("StartTimeout", f"The pod has not started: {doing}", Patience.LONG)


def pull_failure_in_events(pod: PodView, reported: StartFailure, events: list[Json]) -> StartFailure:
    """What has become of the pull that the status reports as failed. A kubelet takes a pod's steps one by one."""
    steps = sorted((each for each in events if each.get("reason") in _PROGRESS + _SETBACKS), key=_order_of)
    if steps and steps[-1]["reason"] in _PROGRESS:
        return start_failure_in_events(pod, [])
    # The last one for each container. Before Kubernetes 1.32, the status of a back-off does not repeat it.
    errors = {
        each["involvedObject"].get("fieldPath"): each["message"] if each["reason"] == "Failed" else ""
        for each in steps
        if each["reason"] == "Pulled" or each.get("message", "").startswith("Failed to pull")
    }
    causes = [each for each in errors.values() if each]
    if causes and all(_IS_THROTTLED.search(each) for each in causes):
        return StartFailure(reported.reason, f"The pod cannot start: {causes[-1]}", Patience.LONG)
    return reported


def _order_of(event: Json) -> tuple[str, int]:
    return event.get("lastTimestamp") or "", int(event["metadata"]["resourceVersion"])


def start_failure_in_refusal(error: ApiError, what: str = "pod") -> StartFailure:
    """For the API server's answer to a create."""
    text = str(error).partition(" is forbidden: ")[2] or str(error)
    if error.is_transient or error.status == 409:
        return StartFailure("ApiUnavailable", f"Kubernetes cannot take the {what} now: {text}", Patience.LONG)
    if error.status == 404 or "because it is being terminated" in text:
        return StartFailure("NamespaceTerminating", "The namespace is being deleted", Patience.NONE)
    if text.startswith(("exceeded quota", "status unknown for quota")):
        if _can_never_fit(text):
            return StartFailure(
                "QuotaExceeded", f"The {what} asks for more than the whole quota: {text}", Patience.NONE
            )
        return StartFailure(
            "QuotaExceeded", f"The namespace's quota has no room for the {what}: {text}", Patience.QUEUE
        )
    if "error looking up service account" in text:  # as in a namespace that is seconds old
        return StartFailure("ServiceAccountNotFound", f"The {what} cannot be created: {text}", Patience.SHORT)
    if error.lacks_rights:  # as while the chart is being uninstalled
        return StartFailure("PodRefused", f"The controller may not create the {what}: {text}", Patience.SHORT)
    reason = "PodRefused" if error.status == 403 else "InvalidPod"
    return StartFailure(reason, f"Kubernetes refused the {what}: {text}"[:2000], Patience.NONE)


def _can_never_fit(text: str) -> bool:
    if not (found := re.search(r"requested: (\S+), used: \S+, limited: (\S+)", text)):
        return False
    requested, limited = map(_quantities, found.groups())
    return any(requested.get(name, 0) > limit for name, limit in limited.items())


def _quantities(text: str) -> dict[str, Decimal]:
    return {name: parse_quantity(amount) for name, amount in re.findall(r"([^,=]+)=([^,]+)", text)}  # type: ignore[no-untyped-call]
