"""The claims behind runs' workspaces."""

import asyncio
import logging

from kubedag.engine.ports.runtime import Refused, RunRef
from kubedag.kube.client import CORE, ApiError, Client, api_path
from kubedag.kube.pods import names
from kubedag.kube.pods.builder import Claim
from kubedag.kube.pods.start_failures import Blocked, Patience, StartFailure, start_failure_in_refusal
from kubedag.resources.dag import Workspace
from kubedag.resources.values import Json

log = logging.getLogger(__name__)

_NO_CLASS = (
    "The workspace's claim {} has no volume, and the cluster has no default StorageClass to make one. "
    "Name a class in workspace.storageClass, or in the chart's tasks.storageClass"
)


class Workspaces:
    def __init__(self, client: Client, storage_class: str) -> None:
        self._client = client
        self._storage_class = storage_class or None
        self._claims: dict[tuple[int, bool], Claim] = {}  # by the run, and whether its DagRun is still there
        self._locks: dict[int, asyncio.Lock] = {}

    async def claim(self, run: RunRef, workspace: Workspace, owner: Json | None) -> Claim:
        """Raises Blocked."""
        key = (run.id, owner is not None)
        async with self._locks.setdefault(run.id, asyncio.Lock()):
            if key not in self._claims:
                try:
                    self._claims[key] = await self._find_or_create(run, workspace, owner)
                except ApiError as error:
                    raise Blocked(start_failure_in_refusal(error, "workspace's claim")) from error
        return self._claims[key]

    async def close(self, run: RunRef, workspace: Workspace, succeeded: bool) -> None:
        """A failed run's claim stays, unless it was made after somebody had deleted the run's DagRun."""
        self._locks.pop(run.id, None)
        self._claims.pop((run.id, True), None)
        is_ownerless = self._claims.pop((run.id, False), None) is not None
        if not workspace.claim and (succeeded or is_ownerless):
            await self.drop(run)

    async def exists(self, run: RunRef) -> bool:
        try:
            claim = await self._client.find(_path(run, claim_name(run)), patience=5)
        except ApiError as error:
            raise Refused(
                "WorkspaceUnknown", f"cannot tell whether the run's workspace is still there: {error}"
            ) from error
        return claim is not None and "deletionTimestamp" not in claim["metadata"]

    async def drop(self, run: RunRef) -> bool:
        try:
            await self._client.delete(_path(run, claim_name(run)), patience=30)
        except ApiError as error:
            log.warning("cannot remove a workspace: namespace=%s run=%s error=%s", run.namespace, run.name, error)
            return False
        return True

    async def _find_or_create(self, run: RunRef, workspace: Workspace, owner: Json | None) -> Claim:
        name = workspace.claim or claim_name(run)
        claim = await self._client.find(_path(run, name), patience=0)
        if claim is None and workspace.claim and not workspace.create_claim:
            raise Blocked(StartFailure("ClaimNotFound", f"The workspace's claim {name} does not exist", Patience.SHORT))
        if claim is None:
            claim = _new_claim(run, workspace, owner, self._class_of(workspace))
            try:
                claim = await self._client.create(_path(run), claim, patience=0)
            except ApiError as error:
                if not (workspace.claim and error.status == 409):  # another run has just made it
                    raise
        owners = [each["uid"] for each in claim["metadata"].get("ownerReferences", ())]
        # One with no owner has outlasted the pruning of its run's earlier DagRun.
        is_foreign = not workspace.claim and owners not in ([], [owner and owner["uid"]])
        lacks_class = not claim["spec"].keys() & {"storageClassName", "volumeName"}
        # It dates from before a class was named, and has never had a volume.
        is_outdated = lacks_class and not (workspace.claim or is_foreign) and bool(self._class_of(workspace))
        if is_outdated:
            await self._client.delete(_path(run, name), claim["metadata"]["uid"], patience=0)
        if is_foreign or is_outdated or "deletionTimestamp" in claim["metadata"]:
            raise Blocked(StartFailure("ClaimInUse", f"An earlier claim named {name} has not gone yet", Patience.LONG))
        if lacks_class:
            raise Blocked(StartFailure("NoStorageClass", _NO_CLASS.format(name), Patience.SHORT))
        is_on_one_node = not {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"])
        return Claim(name, is_on_one_node, None if workspace.claim else claim["metadata"]["uid"])

    def _class_of(self, workspace: Workspace) -> str | None:
        return self._storage_class if workspace.storage_class is None else workspace.storage_class


def claim_name(run: RunRef) -> str:
    return f"{run.name[:200].rstrip('-.')}-workspace-{run.id}"


def _path(run: RunRef, name: str | None = None) -> str:
    return api_path(CORE, "persistentvolumeclaims", run.namespace, name)


def _new_claim(run: RunRef, workspace: Workspace, owner: Json | None, storage_class: str | None) -> Json:
    own = {
        "name": claim_name(run),
        "labels": {names.DAG_LABEL: names.label_value(run.dag), names.RUN_LABEL: names.label_value(run.name)},
        "ownerReferences": [owner] if owner else [],
    }
    return {
        "metadata": {"name": workspace.claim} if workspace.claim else own,
        "spec": {
            "accessModes": [workspace.access_mode],
            "storageClassName": storage_class,
            "resources": {"requests": {"storage": workspace.size}},
        },
    }
