"""Hosts the API in the controller.

Dags, Backfills and Pools are changed with the controller's account, once a review has shown that the caller could do
the same. ConfigMaps and Secrets are changed only with the caller's own token.
"""

import asyncio
import contextlib
import copy
import re
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from functools import partial
from typing import Literal

import orjson

from kubedag.core.names import slug
from kubedag.kube.access import entry_store
from kubedag.kube.access.reviews import Reviews
from kubedag.kube.backups import Backups
from kubedag.kube.client import KUBEDAG, MERGE_PATCH, ApiError, Client, api_path
from kubedag.kube.health import Health
from kubedag.kube.operator.operator import Operator
from kubedag.kube.operator.tenants import Held
from kubedag.resources.access import Identity, Refusal, Right
from kubedag.resources.checks import parse_spec
from kubedag.resources.dag import PAUSED_ANNOTATION
from kubedag.resources.entries import Edits, Entry, EntryStore
from kubedag.resources.findings import Finding
from kubedag.resources.requests import BackfillSpec, PoolSpec
from kubedag.resources.values import API_VERSION, NAME_PATTERN, Json

_ONLY_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_CATCH_UP_SECONDS = 15


class ClusterHost:
    mode: Literal["cluster", "dev"] = "cluster"

    def __init__(self, operator: Operator, backups: Backups | None = None) -> None:
        self._health = Health(operator.tools, backups)
        self._operator, self._client, self._engine = operator, operator.tools.client, operator.tools.engine
        self._objects = {reconciler.kind: reconciler.objects for reconciler in operator.reconcilers}
        self._own_call = partial(_call, self._client)
        self._reviews = reviews = Reviews(self._client, operator.tools.config.install)
        self.identify, self.allows = reviews.identify, reviews.allows

    async def admit(self, namespace: str) -> None:
        tools = self._operator.tools
        if not tools.config.manages(namespace):
            raise Refusal(404, "NotManaged", f"this kubedag does not serve the namespace {namespace}")
        try:
            await asyncio.wait_for(tools.tenants.confirm(namespace), _CATCH_UP_SECONDS)
        except TimeoutError:
            raise Refusal(503, "ClusterUnavailable", f"cannot read the namespace {namespace}") from None
        except Held as held:
            raise Refusal(held.status, held.reason, str(held)) from None
        except ApiError as error:
            # Only those with rights in the whole cluster can ask about a namespace that is gone.
            if error.status != 404:
                raise Refusal(503, "NamespaceUnconfirmed", str(error)) from None

    async def findings(self, who: Identity, namespace: str) -> list[Finding]:
        reading_logs = Right("get", "pods/log", self._operator.tools.config.namespace, group="")
        return await self._health.findings(namespace, with_errors=await self.allows(who, reading_logs))

    def other_namespaces(self) -> Collection[str]:
        return {namespace for namespace, _ in self._objects.get("DagSource", ())}

    def problems(self, namespaces: Sequence[str]) -> list[Json]:
        return [
            {"namespace": key[0], "file": f"{key[1]}: {error.get('file', '')}", "message": error.get("message", "")}
            for key in self._objects.get("DagSource", ())
            if key[0] in namespaces
            for error in (self._objects["DagSource"].get(key) or {}).get("status", {}).get("errors", ())
        ]

    async def catch_up(self, namespace: str, dag: str) -> None:
        if not re.fullmatch(NAME_PATTERN, dag):
            return
        # If it cannot be read, what the engine has is the best that there is.
        with contextlib.suppress(ApiError):
            path, dags = api_path(KUBEDAG, "dags", namespace, dag), self._operator.dags
            metadata = (await self._client.get(path, accept=_ONLY_METADATA, patience=0, timeout=20))["metadata"]
            if "deletionTimestamp" in metadata:
                return
            if not (await _until(partial(dags.has_applied, metadata)) and await self._has_its_groups(namespace, dag)):
                advice = f"Try again, or see: kubectl describe dag {dag} -n {namespace}"
                raise Refusal(409, "NotLoaded", f'the controller has not taken up the latest Dag "{dag}". {advice}')

    async def _has_its_groups(self, namespace: str, dag: str) -> bool:
        """Waits until the engine has the Dag with its TaskGroups as they are now, which may use others than before."""
        dags, seen = self._operator.dags, set[str]()
        while name := min(dags.linked.get((namespace, dag), {}).keys() - seen, default=None):
            seen.add(name)
            if re.fullmatch(NAME_PATTERN, name):
                live = await self._metadata_of(api_path(KUBEDAG, "taskgroups", namespace, name))
                if not await _until(partial(dags.groups.has_seen, (namespace, name), live)):
                    return False
            if not await _until(partial(dags.has_current_groups, (namespace, dag))):
                return False
        return True

    async def _metadata_of(self, path: str) -> Json | None:
        try:
            return await self._client.get(path, accept=_ONLY_METADATA, patience=0, timeout=20)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def pause(self, namespace: str, dag: str, is_paused: bool) -> None:
        patch = {"metadata": {"annotations": {PAUSED_ANNOTATION: str(is_paused).lower()}}}
        await self._own_call("PATCH", api_path(KUBEDAG, "dags", namespace, dag), patch, MERGE_PATCH)
        await _until(lambda: self._engine.get_dag(namespace, dag).is_paused == is_paused)
        await self._engine.settled()

    async def start_backfill(self, namespace: str, spec: BackfillSpec) -> str:
        body = _manifest("Backfill", {"generateName": f"{slug(spec.dag, 50)}-"}, spec.model_dump(mode="json"))
        metadata = (await self._own_call("POST", api_path(KUBEDAG, "backfills", namespace), body))["metadata"]
        await _until(lambda: metadata["uid"] in self._engine.backfills)
        return str(metadata["name"])

    async def delete_backfill(self, namespace: str, name: str) -> None:
        await self._own_call("DELETE", api_path(KUBEDAG, "backfills", namespace, name))
        known = self._engine.backfills
        await _until(lambda: all((each.namespace, each.name) != (namespace, name) for each in known.values()))

    def pools(self, namespace: str) -> dict[str, PoolSpec]:
        objects = self._objects["Pool"]
        raw = {key[1]: body.get("spec") for key in objects if key[0] == namespace and (body := objects.get(key))}
        return {name: spec for name, each in raw.items() if (spec := parse_spec(PoolSpec, each)[0])}

    async def set_pool(self, namespace: str, name: str, spec: PoolSpec | None) -> None:
        path = api_path(KUBEDAG, "pools", namespace, name)
        if spec is None:
            await self._own_call("DELETE", path)
        elif name in self.pools(namespace):
            await self._own_call("PATCH", path, {"spec": spec.model_dump()}, MERGE_PATCH)
        else:
            body = _manifest("Pool", {"name": name}, spec.model_dump(exclude_none=True))
            await self._own_call("POST", api_path(KUBEDAG, "pools", namespace), body)
        await _until(lambda: _dumped(self.pools(namespace).get(name)) == _dumped(spec))

    async def why_cannot_write_as(self, who: Identity) -> str | None:
        if who.token or (who.id_token and await self._reviews.is_accepted(who.id_token)):
            return None
        instead = "`kubedag ui`, `kubedag variables` or `kubedag connections`"
        if not who.is_sso:
            return f"this token is good only for kubedag's own API. Use {instead}"
        need = "this takes your own Kubernetes credentials"
        if who.id_token:
            return f"{need}, and the cluster does not accept this sign-in. Use {instead}"
        return f"{need}. Use {instead}, or sign in again if the cluster trusts your provider"

    async def read_entries(self, who: Identity, namespace: str, store: EntryStore) -> dict[str, Entry]:
        if store is EntryStore.VARIABLES:
            return await entry_store.read_entries(self._own_call, namespace, store)
        async with self._acting_as(who) as call:
            return await entry_store.read_entries(call, namespace, store)

    async def edit_entries(self, who: Identity, namespace: str, store: EntryStore, edits: Edits) -> None:
        async with self._acting_as(who) as call:
            await entry_store.edit_entries(call, namespace, store, edits)

    @contextlib.asynccontextmanager
    async def _acting_as(self, who: Identity) -> AsyncIterator[entry_store.Call]:
        if why := await self.why_cannot_write_as(who):
            raise Refusal(403, "NeedsOwnCredentials", why)
        own = self._client.configuration
        theirs = copy.copy(own)
        theirs.api_key, theirs.api_key_prefix = {"BearerToken": f"Bearer {who.token or who.id_token}"}, {}
        theirs.refresh_api_key_hook = theirs.cert_file = theirs.key_file = None
        async with Client(theirs) as client:
            yield partial(_call, client)


async def _call(
    client: Client, method: str, path: str, body: Json | None = None, content_type: str = "application/json"
) -> Json:
    try:
        answer: Json = orjson.loads(
            await client.request(method, path, body, content_type=content_type, patience=0, timeout=20)
        )
    except ApiError as error:
        raise Refusal(503 if error.is_transient else error.status, error.reason or "Refused", str(error)) from None
    return answer


def _dumped(spec: PoolSpec | None) -> Json | None:
    return spec.model_dump() if spec else None


def _manifest(kind: str, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


async def _until(has_arrived: Callable[[], bool]) -> bool:
    """Gives the watch a moment to bring a change, so that the caller's next request sees it."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_CATCH_UP_SECONDS):
            while not has_arrived():
                await asyncio.sleep(0.02)
    return has_arrived()
