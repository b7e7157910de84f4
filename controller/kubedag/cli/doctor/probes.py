"""Tries the images and the task API with real tasks. All goes through Kubernetes, so kubedag's API may be cut off."""

import secrets
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from kubedag.cli.doctor.cluster import Cluster, unchecked
from kubedag.cli.remote.api import Api
from kubedag.cli.remote.display import note
from kubedag.cli.remote.transport import Refused
from kubedag.portability import STOPPING_SIGNALS
from kubedag.resources.access import Right
from kubedag.resources.findings import PROBE_PREFIX, Finding, State
from kubedag.resources.values import API_VERSION, Json

CHECKS = ("task-image", "task-api", "airflow-image")

_ROOT = f"/apis/{API_VERSION}"
_UNCLAIMED_AFTER = 30
_REMOVAL_PATIENCE = 60
_CUT_OFF = "the task ran, but cannot use the task API"
_CALL_THE_TASK_API = f"""
from kubedag.agent.errors import Problem
from kubedag.agent.variables import current_session
from kubedag.task import Fail

def main():
    api = current_session().api
    api.patience = 10
    try:
        api.call("store_get")
    except Problem as error:
        raise Fail(f"{_CUT_OFF}: {{error}}")
"""
_PYTHON = {"python": {"source": _CALL_THE_TASK_API}}
_AIRFLOW = {
    "operator": {"class": "airflow.providers.standard.operators.bash.BashOperator", "args": {"bash_command": "true"}}
}
_PULL_FIX = "Push the image, or correct the chart's tasks.{0}. If private, put imagePullSecrets in tasks.podDefaults"
_FIXES = {
    "Unschedulable": "Add a node that fits, or correct resources, nodeSelector or tolerations in tasks.podDefaults",
    "QuotaExceeded": "Raise the namespace's ResourceQuota, or wait until its other pods have ended",
    "PodRefused": "Give tasks what that rule asks for, in the chart's tasks.podDefaults",
}
_OTHER_FIX = "Check the chart's tasks.podDefaults, and that tasks.{0} is built for the nodes' architecture"


def try_tasks(cluster: Cluster, api: Api, timeout: int, is_served: bool) -> Iterator[Finding]:
    """Unless a controller is known to serve the namespace, a run that none takes up is not waited for long."""
    try:
        found = _tried(cluster, api, time.monotonic() + timeout, timeout if is_served else _UNCLAIMED_AFTER)
    except Refused as refusal:
        found = [unchecked(check, refusal) for check in CHECKS]
    yield from found
    why = "it takes a task that runs and reaches the task API"
    yield from (Finding(check, State.NOT_CHECKED, why) for check in CHECKS[len(found) :])


def _tried(cluster: Cluster, api: Api, deadline: float, unclaimed_after: float) -> list[Finding]:
    verbs = ("create", "get", "delete")
    if cluster.lacking([Right(verb, each, cluster.namespace) for each in ("dags", "dagruns") for verb in verbs]):
        raise Refused(403, "Forbidden", f"you may not create and delete Dags and DagRuns in {cluster.namespace}")
    note("Running two small tasks. The first pull of an image can take minutes.")
    with ExitStack() as stack:
        python, airflow = _Probe(cluster, api), _Probe(cluster, api)
        for probe in python, airflow:
            stack.callback(probe.wait_until_gone)
        for probe, action in (python, _PYTHON), (airflow, _AIRFLOW):
            stack.callback(probe.delete)
            try:
                probe.start(action)
            except Refused as refusal:
                fix = "Check that the namespace exists, and that its quotas and policies admit Dags and DagRuns"
                return [Finding("task-image", State.FAILED, f"its Dag or its run cannot be created: {refusal}", fix)]
        ran = Finding("task-image", State.OK, f"a task ran in {cluster.namespace}")
        if _CUT_OFF in (failure := python.failure(deadline, unclaimed_after)):
            fix = "Let task pods reach the controller's port 8081, in the NetworkPolicies of both namespaces"
            return [ran, Finding("task-api", State.FAILED, failure[failure.index(_CUT_OFF) :], fix)]
        if failure:
            return [Finding("task-image", State.FAILED, failure, _fix(failure, "image"))]
        found = [ran, Finding("task-api", State.OK, "that task called the controller")]
        if failure := airflow.failure(deadline, unclaimed_after):
            fix = f"Only Airflow's tasks need it. {_fix(failure, 'airflowImage')}"
            return [*found, Finding("airflow-image", State.WARNING, failure, fix)]
        return [*found, Finding("airflow-image", State.OK, "an Airflow operator ran")]


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Else a Dag could come into being just after the try at deleting it."""
    received: list[int] = []
    handlers = {each: signal.signal(each, lambda number, _: received.append(number)) for each in STOPPING_SIGNALS}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        if received:
            signal.raise_signal(received[0])


def _fix(failure: str, value: str) -> str:
    reason = failure.partition(":")[0]
    if reason == "NotEnded":
        return "Mend what it waits for. If the image is still being pulled, raise --timeout"
    if reason == "NotStarted":
        return "Have an administrator run `kubedag doctor`: the controller is down, or does not watch this namespace"
    return _FIXES.get(reason, _PULL_FIX if "Image" in reason else _OTHER_FIX).format(value)


class _Probe:
    """A Dag of one task, and a run of it."""

    def __init__(self, cluster: Cluster, api: Api) -> None:
        self._cluster, self._api, self._name = cluster, api, PROBE_PREFIX + secrets.token_hex(4)
        self._dags, self._runs = (cluster.path(_ROOT, plural) for plural in ("dags", "dagruns"))

    @_signals_deferred()
    def start(self, action: Json) -> None:
        spec = {"description": "Made by kubedag doctor", "history": {"maxAge": "1m"}, "tasks": [{"id": "try"} | action]}
        dag = self._cluster.ask("POST", self._dags, self._manifest("Dag", spec))
        run = self._manifest("DagRun", {"dag": self._name})
        owner = {"apiVersion": API_VERSION, "kind": "Dag", "name": self._name, "uid": dag["metadata"]["uid"]}
        run["metadata"]["ownerReferences"] = [owner]
        self._cluster.ask("POST", self._runs, run)

    def failure(self, deadline: float, unclaimed_after: float) -> str:
        """As REASON: MESSAGE, and empty after a success."""
        unclaimed_at = min(time.monotonic() + unclaimed_after, deadline)
        while True:
            status = self._cluster.ask("GET", f"{self._runs}/{self._name}").get("status", {})
            if status.get("state") == "success":
                return ""
            if status.get("state") == "failed":
                return status["message"].partition("try: ")[2] or f"{status['reason']}: {status['message']}"
            if not status and time.monotonic() > unclaimed_at:
                return "NotStarted: no controller has taken the run up"
            if time.monotonic() > deadline:
                return f"NotEnded: the task has not ended in time. {self._why() or status['message']}"
            time.sleep(0.3)

    @_signals_deferred()
    def delete(self) -> None:
        for path in self._runs, self._dags:
            try:
                self._cluster.ask("DELETE", f"{path}/{self._name}")
            except Refused as refusal:
                if refusal.status != 404:
                    note(f"warning: run `kubectl delete dag {self._name} -n {self._cluster.namespace}`: {refusal}")

    def wait_until_gone(self) -> None:
        """Its pod goes all the same for a user who may not see pods."""
        pods = f"{self._cluster.path('/api/v1', 'pods')}?labelSelector=kubedag.dev/dag%3D{self._name}"
        deadline = time.monotonic() + _REMOVAL_PATIENCE
        with suppress(Refused):
            while self._cluster.ask("GET", pods)["items"] and time.monotonic() < deadline:
                time.sleep(0.3)

    def _why(self) -> str:
        with suppress(Refused):
            return " ".join(self._api.get(self._api.path("dags", self._name, "runs", self._name, "why"))["lines"])
        return ""

    def _manifest(self, kind: str, spec: Json) -> Json:
        return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": self._name}, "spec": spec}
