"""A pod whose node is new, silent or removed, on the virtual clock. tests/e2e/test_nodes.py has real ones."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from kubedag.kube.client import ApiError, Client
from kubedag.kube.config import Config
from kubedag.kube.pods import logs, monitor, names
from kubedag.kube.pods.monitor import PodMonitor
from kubedag.kube.pods.queues import Queues
from kubedag.kube.pods.tracker import Tracked
from tests.engine import virtual_time
from tests.engine.virtual_time import START, now

from .attempts import container

REMOVED = ApiError(404, "NotFound", 'pods "node-2" not found')
SILENT = ApiError(0, "Unreachable", "it has been silent")
REFUSED = ApiError(500, "InternalError", "dial tcp: connection refused")


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


def ended(reason="Completed", code=0):
    return {"terminated": {"reason": reason, "exitCode": code, "startedAt": at(0), "finishedAt": at(10)}}


class Cluster:
    """One `container` task's pod. Each of `events` is the second at which it appears, a reason and a message."""

    def __init__(self, state, events, log_error=REMOVED):
        self.events, self.log_error = events, log_error
        self.pod = {
            "metadata": {"uid": "uid", "resourceVersion": "1", "annotations": {names.KIND_ANNOTATION: "container"}},
            "spec": {"nodeName": "node-2", "containers": [{"name": "main"}]},
            "status": {"containerStatuses": [{"name": "main", "state": state}]},
        }
        self.tracked = Tracked("uid")
        self.tracked.pod, self.tracked.is_watched = self.pod, True

    def set_state(self, state):
        self.pod["status"]["containerStatuses"][0]["state"] = state
        self.tracked.changed.set()

    async def find(self, path):
        return self.pod

    async def request(self, *_, **__):
        return {}

    async def delete(self, *_, **__):
        self.set_state({"terminated": {"reason": "ContainerStatusUnknown"}})

    async def items(self, *_):
        about = {"involvedObject": {"fieldPath": "spec.containers{main}"}}
        return [
            {"metadata": {"resourceVersion": str(number)}, "lastTimestamp": at(second), "reason": reason, **about}
            | {"message": message}
            for number, (second, reason, message) in enumerate(self.events)
            if START + second <= now()
        ][::-1]

    @asynccontextmanager
    async def stream(self, *_, **__):
        await asyncio.sleep(30 if self.log_error is SILENT else 0)
        raise self.log_error
        yield


@pytest.fixture
def outcome_in(monkeypatch):
    for module in logs, monitor:
        monkeypatch.setattr(module, "time", SimpleNamespace(time=now, monotonic=now))

    async def follow(cluster, ends_after=0, is_stranded=lambda pod: False):
        if ends_after:
            asyncio.get_running_loop().call_later(ends_after, cluster.set_state, ended())
        watcher = PodMonitor(cluster, Config(), Queues(), asyncio.Semaphore(), container(), cluster.tracked)
        watcher.is_to_be_replaced = is_stranded
        outcome = await asyncio.wait_for(watcher.run(), 3600)
        return outcome.reason or outcome.verdict

    return lambda cluster, **options: virtual_time.run(follow(cluster, **options))


def failed_pull(second, why):
    error = (second, "Failed", f'Failed to pull image "x": {why}')
    return [(second, "Pulling", ""), error, (second, "Failed", "Error: ErrImagePull"), (second + 1, "BackOff", "")]


@pytest.mark.parametrize("status", ["ErrImagePull", "ImagePullBackOff"])
@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([*failed_pull(0, "pull QPS exceeded"), (10, "Pulling", "")], "success"),
        ([*failed_pull(0, "connection reset by peer"), (10, "Pulling", "")], "success"),
        ([*failed_pull(0, "connection reset by peer"), (10, "Pulling", ""), (55, "Pulled", "")], "success"),
        ([*failed_pull(0, "pull QPS exceeded"), *failed_pull(30, "pull QPS exceeded")], "success"),
        (failed_pull(0, "429 Too Many Requests"), "success"),
        ([*failed_pull(0, "pull QPS exceeded"), *failed_pull(30, "not found")], "ImagePullFailed"),
        ([*failed_pull(0, "pull QPS exceeded"), (10, "Pulling", ""), *failed_pull(99, "denied")], "ImagePullFailed"),
        ([], "ImagePullFailed"),
    ],
)
def test_a_pulls_error_ends_the_task_only_if_it_still_holds(outcome_in, status, events, expected):
    assert outcome_in(Cluster({"waiting": {"reason": status}}, events), ends_after=300) == expected


def test_a_pull_that_never_ends_fails_at_the_start_timeout(outcome_in):
    events = [*failed_pull(0, "pull QPS exceeded"), (10, "Pulling", "")]
    assert outcome_in(Cluster({"waiting": {"reason": "ErrImagePull"}}, events)) == "StartTimeout"


STARTED = [(0, "Started", "")]
STOPPED = [*STARTED, (0, "Killing", "")]


@pytest.mark.parametrize("log_error", [REMOVED, SILENT, REFUSED])
@pytest.mark.parametrize(
    ("events", "disruption", "deleted_at", "expected"),
    [
        (STARTED, None, 70, "success"),
        (STARTED, ("EvictionByEvictionAPI", 12), 12, "success"),
        (STARTED, ("DeletionByTaintManager", 400), 400, "success"),
        (STOPPED, None, 70, "PodDeleted"),
        (STOPPED, ("EvictionByEvictionAPI", 12), 12, "Evicted"),  # by a clock that is ahead of the node's
        (STARTED, None, 11, "PodDeleted"),  # the Event of its stop was lost with the node
        (STARTED, ("EvictionByEvictionAPI", 10), 70, "Evicted"),
        ([], None, 70, "PodDeleted"),  # its Events have expired
    ],
)
def test_exit_zero_on_a_lost_node_is_a_success_only_if_no_stop_came_first(
    outcome_in, log_error, events, disruption, deleted_at, expected
):
    cluster = Cluster(ended(), events, log_error)
    cluster.pod["metadata"]["deletionTimestamp"] = at(deleted_at)
    if disruption:
        condition = {"reason": disruption[0], "lastTransitionTime": at(disruption[1])}
        cluster.pod["status"]["conditions"] = [{"type": "DisruptionTarget", "status": "True", **condition}]
    assert outcome_in(cluster) == expected


def test_a_log_that_the_node_itself_has_removed_shows_a_stop(outcome_in):
    cluster = Cluster(ended(), STARTED, ApiError(404, "NotFound", "the node has removed it"))
    cluster.pod["metadata"]["deletionTimestamp"] = at(70)
    assert outcome_in(cluster) == "PodDeleted"


def test_a_container_that_a_reboot_ended_was_lost_with_its_node(outcome_in):
    assert outcome_in(Cluster(ended("Unknown", 255), STARTED)) == "NodeLost"


class Scheduling(Cluster):
    """Its pod has no node, as far as the watch has shown."""

    def __init__(self, is_bound):
        super().__init__({}, STARTED)
        self.is_bound, self.pod["spec"]["nodeName"] = is_bound, ""

    def bind(self):
        self.pod["metadata"]["resourceVersion"], self.pod["spec"]["nodeName"] = "2", "node-2"

    delete = Client.delete

    async def request(self, method, path, body=None, **_):
        if method != "DELETE":
            return {}
        if self.is_bound:
            self.bind()
        if body["preconditions"].get("resourceVersion") not in (None, self.pod["metadata"]["resourceVersion"]):
            raise ApiError(409, "Conflict", "the object might have been modified")
        self.pod["metadata"]["deletionTimestamp"] = at(0)
        self.set_state({"terminated": {"reason": "ContainerStatusUnknown"}} if self.is_bound else {})
        return {}


@pytest.mark.parametrize(("is_bound", "expected"), [(False, "Unschedulable"), (True, "success")])
def test_a_stranded_pod_is_replaced_unless_it_has_just_got_a_node(outcome_in, is_bound, expected):
    assert outcome_in(Scheduling(is_bound), ends_after=10, is_stranded=lambda pod: not pod.node) == expected
