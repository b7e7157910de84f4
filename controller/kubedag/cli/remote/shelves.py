"""Variables and Connections for the commands and for `kubedag ui`.

On a cluster they go straight to Kubernetes with the user's own credentials, so no secret passes through the controller.
"""

import asyncio
from typing import Any

from kubedag.cli.remote.api import Api
from kubedag.cli.remote.transport import Refused, ThroughCluster
from kubedag.kube.access import shelves
from kubedag.resources.access import Refusal
from kubedag.resources.entries import Edits, Shelf, shown
from kubedag.resources.values import Json

_MAY_I = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def list_entries(api: Api, shelf: Shelf) -> Any:
    """What the API's Entries holds."""
    cluster = api.transport
    if shelf is Shelf.TASK_VARIABLES or not isinstance(cluster, ThroughCluster):
        return api.get(api.path("entries", shelf))
    entries = _run(shelves.read_entries(_caller(cluster), api.namespace, shelf))
    asked = {"verb": "patch", "resource": shelf.resource, "namespace": api.namespace, "name": shelf.object_name}
    review = cluster.ask_kubernetes("POST", _MAY_I, {"spec": {"resourceAttributes": asked}})
    return {"entries": shown(shelf, entries), "may_edit": review["status"]["allowed"]}


def edit_entries(api: Api, shelf: Shelf, edits: Edits) -> None:
    cluster = api.transport
    if shelf is Shelf.TASK_VARIABLES or not isinstance(cluster, ThroughCluster):
        entries = {key: edit and {"value": edit.value, "description": edit.description} for key, edit in edits.items()}
        api.send("PATCH", api.path("entries", shelf), {"entries": entries})
    else:
        _run(shelves.edit_entries(_caller(cluster), api.namespace, shelf, edits))


def _caller(cluster: ThroughCluster) -> shelves.Call:
    async def call(method: str, path: str, body: Json | None, content_type: str) -> Json:
        try:
            return dict(cluster.ask_kubernetes(method, path, body, content_type))
        except Refused as refused:
            raise Refusal(refused.status, refused.reason, str(refused)) from None

    return call


def _run(work: Any) -> Any:
    try:
        return asyncio.run(work)
    except Refusal as refusal:
        raise Refused(refusal.status, refusal.reason, str(refusal)) from None
