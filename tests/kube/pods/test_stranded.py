"""A pod that waits for its workspace to leave another node."""

import pytest

from kubedag.kube.config import Config
from kubedag.kube.pods import names
from kubedag.kube.pods.tracker import Tracker
from kubedag.kube.pods.view import PodView

from .attempts import bash

TURNED_DOWN = {"type": "PodScheduled", "status": "False", "message": "1 node(s) didn't match pod affinity rules"}


def pod(uid, workspace="run", terms=1, version=1, **status):
    metadata = {"uid": uid, "namespace": "team", "resourceVersion": str(version)}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{}] * terms}}
    return {
        "metadata": metadata | {"labels": {names.WORKSPACE_LABEL: workspace}},
        "spec": {"containers": [], "affinity": affinity},
        "status": status,
    }


def tracking(*pods):
    tracker = Tracker(None, Config(), seen=lambda _: None, freed=lambda _: None)
    for each in pods:
        tracker._changed(each)
        tracker.pods[each["metadata"]["uid"]].changed.clear()
    return tracker


@pytest.mark.parametrize("is_deleted", [False, True])
def test_it_is_replaced_when_the_last_pod_of_its_workspace_ends_but_not_without_end(is_deleted):
    waiting, attempt = pod("waiting", conditions=[TURNED_DOWN]), bash()
    tracker = tracking(waiting, pod("holder", phase="Running"), pod("stranger", "other", phase="Running"))
    assert not tracker.stranded.take_replacement(attempt, PodView(waiting))
    tracker._deleted(pod("holder")) if is_deleted else tracker._changed(pod("holder", version=2, phase="Succeeded"))
    assert tracker.pods["waiting"].changed.is_set()
    assert [tracker.stranded.take_replacement(attempt, PodView(waiting)) for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize(
    "pods",
    [
        [pod("waiting", conditions=[TURNED_DOWN]), pod("about-to-be-bound", phase="Pending")],
        [pod("waiting", conditions=[TURNED_DOWN], terms=2)],
        [pod("waiting", conditions=[TURNED_DOWN | {"message": "1 Insufficient cpu"}])],
    ],
)
def test_it_stays_if_a_new_pod_would_fare_no_better(pods):
    assert not tracking(*pods).stranded.take_replacement(bash(), PodView(pods[0]))
