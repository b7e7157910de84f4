"""What a pod's status means for its attempt, with no I/O and no clock."""

from dataclasses import replace
from typing import NamedTuple

from kubedag.engine.ports.outcomes import outcome_of
from kubedag.engine.ports.runtime import TIMEOUT, Outcome, Verdict
from kubedag.kube.pods import names
from kubedag.kube.pods.view import PodView
from kubedag.protocol.result import NOT_STARTED, Result, decode
from kubedag.protocol.usage import Meter
from kubedag.resources.values import Json


class Cause(NamedTuple):
    """Why a pod was told to stop."""

    reason: str
    message: str


DELETED = Cause("PodDeleted", "The pod was deleted")
EVICTED = Cause("Evicted", "The kubelet stopped the pod and removed it, as it does at a limit on storage")
UNTOLD = Cause("NodeLost", "The node was lost before it could tell whether it had stopped the task")
_REBOOTED = Cause("NodeLost", "The node, or its container runtime, was restarted while the task ran")
_DELETION_IS_CONFIRMED_WITHIN = 30  # seconds. The pods of a removed node are deleted after 40 at the earliest
_DISRUPTIONS = {
    "PreemptionByScheduler": "Preempted",
    "DeletionByTaintManager": "NodeLost",
    "DeletionByPodGC": "NodeLost",
}
# The kubelet's words for a node that shuts down, and for making room for a critical pod.
_KUBELET_REASONS = {"Terminated": "NodeShutdown", "Shutdown": "NodeShutdown", "Preempting": "Preempted"}


def cause_in_status(pod: PodView) -> Cause | None:
    if reason := pod.status.get("reason"):
        message = pod.status.get("message") or f"The pod was stopped: {reason}"
        return Cause(_KUBELET_REASONS.get(reason) or reason, message)
    if pod.condition_is("DisruptionTarget", "True"):
        disruption = pod.conditions["DisruptionTarget"]
        reason = _DISRUPTIONS.get(disruption.get("reason", ""), "Evicted")
        return Cause(reason, f"The pod was evicted: {disruption.get('message') or disruption.get('reason')}")
    return DELETED if pod.is_deleting else None


def cause_in_events(events: list[Json]) -> Cause | None:
    """The kubelet records `Killing` only for a container that still ran."""
    for event in events:
        if event.get("reason") in ("Evicted", "DeadlineExceeded"):
            return Cause(event["reason"], event.get("message", ""))
    if killing := _event_of_main(events, "Killing"):
        return Cause("Terminated", f"The kubelet stopped the task: {killing.get('message')}")
    return None


def may_have_come_after_the_end(pod: PodView) -> bool:
    """Of the cause in its status. A drain evicts finished pods too, and so does a lost node's taint."""
    if pod.status.get("reason") or pod.conditions.get("DisruptionTarget", {}).get("reason") == "TerminationByKubelet":
        return False
    return not pod.condition_is("DisruptionTarget", "True") or pod.disrupted_at > pod.ended_at > 0


def ended_by_itself(pod: PodView, events: list[Json]) -> bool:
    """For Events that record no stop, when the node cannot be asked. Their silence counts if they have not expired."""
    if not _event_of_main(events, "Started"):
        return False
    # A kubelet that stops a deleted pod deletes it once more, which moves that time to just after the end.
    is_deleted_long_after = pod.deleted_at > pod.ended_at + _DELETION_IS_CONFIRMED_WITHIN
    return not pod.is_deleting or is_deleted_long_after or pod.disrupted_at > pod.ended_at


def _event_of_main(events: list[Json], reason: str) -> Json | None:
    about_main = (each for each in events if each["involvedObject"].get("fieldPath", "").endswith("{main}"))
    return next((each for each in about_main if each.get("reason") == reason), None)


def judge_ended(pod: PodView, result: Result | None, cause: Cause | None) -> Outcome:
    """For a pod whose `main` ran and ended. A `container` task's cause must be one that came while it ran."""
    assert pod.ending
    exit_code = pod.ending.get("exitCode", 0) if result is None or result.exit_code is None else result.exit_code
    outcome = outcome_of(pod.kind, exit_code, result, needs_result=pod.needs_result)
    if not (outcome.usage or pod.waits_for_job):
        outcome = replace(outcome, usage=_usage_in_status(pod))
    if result is None and pod.ending.get("reason") == "Unknown":  # its exit code and its end are made up
        return Outcome(Verdict.FAILED, *(cause or _REBOOTED))
    if pod.timeout is not None and outcome.usage.get("seconds", 0) >= pod.timeout:
        return replace(outcome, verdict=Verdict.FAILED, reason=TIMEOUT)
    # Only our wrappers record a SIGTERM. Without one, a task that handles it and exits 0 reads as a success.
    if cause and pod.traits.runs_image_as_is:
        return replace(outcome, verdict=Verdict.FAILED, reason=cause.reason, message=cause.message)
    if outcome.verdict is Verdict.FAILED and pod.ending.get("reason") == "OOMKilled":
        return replace(outcome, reason="OOMKilled", message=_out_of_memory(pod))
    if cause and (outcome.verdict is Verdict.NOT_STARTED or outcome.reason in ("Terminated", "Killed", "ResultLost")):
        return replace(outcome, reason=cause.reason, message=cause.message)
    sidecar = pod.sidecar.get("terminated") or {}
    if outcome.reason in ("ResultLost", "NoSidecar") and sidecar.get("exitCode"):
        detail = f"{sidecar.get('reason', 'Error')}, exit code {sidecar['exitCode']}"
        return replace(outcome, message=f"{outcome.message}: the sidecar ended with {detail}")
    return outcome


def judge_unfinished(pod: PodView, *, was_blocked: bool, had_started: bool) -> Outcome:
    """For a pod that is over, although `main` was not seen to run and end.

    `was_blocked` says that the last news before this was of something that kept `main` from starting.
    """
    ending = pod.main.get("terminated") or {}
    if ending.get("reason") in ("StartError", "ContainerCannotRun") and not pod.is_deleting:
        message = f"The container could not start: {ending.get('message', '')}"
        return Outcome(Verdict.FAILED, "StartError", message, ending.get("exitCode"))
    cause = cause_in_status(pod)
    if cause is None:
        if refusal := decode((pod.states.get(names.INPUTS, {}).get("terminated") or {}).get("message")):
            is_free = refusal.outcome == NOT_STARTED
            return Outcome(Verdict.NOT_STARTED if is_free else Verdict.FAILED, refusal.reason, refusal.message)
        for name, state in pod.states.items():
            ending = state.get("terminated") or {}
            if name not in (names.MAIN, names.SIDECAR) and ending.get("exitCode") and not had_started:
                message = f"The container {name} exited with code {ending['exitCode']} before the task had started"
                return Outcome(Verdict.FAILED, "InitFailed", message)
        cause = Cause("PodLost", "The node lost track of the task's container")
    # A container whose status is unknown may have run, and a lost node may not have told all. Only proof counts.
    never_ran = not pod.node or (cause.reason != "NodeLost" and (was_blocked or pod.never_got_to_main))
    is_free = never_ran and not had_started and cause.reason != "DeadlineExceeded"
    return Outcome(Verdict.NOT_STARTED if is_free else Verdict.FAILED, *cause)


def _usage_in_status(pod: PodView) -> dict[str, float]:
    """Its times are to the second. A script with no sidecar leaves a sample of its counters too."""
    assert pod.ending
    meter = Meter()
    meter.add(pod.ending.get("message", "") if pod.traits.is_script else "")
    times = {"started_at": pod.started_at, "seconds": max(0, pod.ended_at - pod.started_at)}
    return meter.usage() | times if pod.started_at else {}


def _out_of_memory(pod: PodView) -> str:
    main = next(each for each in pod.spec["containers"] if each["name"] == names.MAIN)
    if limit := main.get("resources", {}).get("limits", {}).get("memory"):
        return f"The task ran out of memory at its limit of {limit}. Raise resources.limits.memory"
    return "The node ran out of memory and killed the task. Set resources.requests.memory to what it needs"
