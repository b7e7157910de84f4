"""Makes a DagSource's Dags, TaskGroups and Pools match what its pod found, and touches nothing of others.

Code goes into ConfigMaps, as `kubedag compile` puts it, so that a Dag needs neither the source nor the database to run.
"""

import orjson

from kubedag.core.names import digest
from kubedag.engine.ports.configmap_code import CODE_LABEL, config_maps_of
from kubedag.kube.client import CORE, JSON_PATCH, KUBEDAG, METADATA_LIST, ApiError, api_path
from kubedag.kube.operator.objects import BOOKKEEPING, Objects, annotation
from kubedag.kube.operator.reconciler import Tools
from kubedag.kube.operator.slimming import has_all_metadata
from kubedag.kube.pods.names import label_value
from kubedag.kube.watch import key_of
from kubedag.resources.commits import annotations_of
from kubedag.resources.status import SourceError
from kubedag.resources.supply import Supplied, Supply
from kubedag.resources.values import API_VERSION, GROUP, Json

SOURCE_LABEL = f"{GROUP}/source"
FILE_ANNOTATION = f"{GROUP}/source-file"
KEYS_ANNOTATION = f"{GROUP}/source-keys"  # the labels and annotations that came from the file, to take them away again
_CHUNK_BYTES = 900_000


class UploadGone(Exception):
    def __str__(self) -> str:
        return "the database does not have what it names. The files will be compiled again"


class _Refused(Exception):
    pass


def reference_to(source: Json) -> Json:
    name, uid = source["metadata"]["name"], source["metadata"]["uid"]
    return {"apiVersion": API_VERSION, "kind": "DagSource", "name": name, "uid": uid, "controller": True}


class Applier:
    def __init__(self, tools: Tools, supplied: dict[str, Objects], sources: Objects, source: Json) -> None:
        self._tools = tools
        self._client = tools.client
        self._supplied = supplied
        self._sources = sources
        self._namespace, self._name = key_of(source)
        self._owner = reference_to(source)
        self._label = {SOURCE_LABEL: label_value(self._name)}
        # The server drops nulls, so what it holds may never equal what it was given.
        self._written: dict[tuple[str, str], tuple[object, str]] = {}
        self._stored: set[str] = set()  # the code ConfigMaps that were there in whole when last seen
        self._chunks: dict[str, int] = {}

    async def apply(self, supply: Supply, commit: Json | None) -> tuple[int, list[SourceError]]:
        """How many Dags the source has now, and what was refused. Raises UploadGone, or an ApiError that may pass."""
        path = api_path(CORE, "configmaps", self._namespace)
        selector = {"labelSelector": f"{SOURCE_LABEL}={self._label[SOURCE_LABEL]},{CODE_LABEL}"}
        maps = await self._client.items(path, selector, accept=METADATA_LIST, patience=0)
        self._stored = {each["metadata"]["name"] for each in maps}
        refusals = []
        for resource in sorted(supply.resources, key=lambda each: each.kind == "Dag"):
            if not self._is_wanted():
                return 0, []
            if commit and resource.kind == "Dag":
                resource = resource.model_copy(update={"annotations": resource.annotations | annotations_of(commit)})
            try:
                await self._put(resource)
            except (_Refused, ApiError) as error:
                if isinstance(error, ApiError) and error.status not in (400, 403, 413, 422, 500):
                    raise
                refusals.append(SourceError(file=resource.file, message=f'{resource.kind} "{resource.name}": {error}'))
        wanted: set[tuple[str, str]] = {(each.kind, each.name) for each in supply.resources}
        await self._prune(wanted, broken={each.file for each in supply.errors + refusals})
        await self._prune_code(maps)
        return len(self._owned("Dag")), refusals

    def _is_wanted(self) -> bool:
        source = self._sources.get((self._namespace, self._name))
        return source is not None and source["metadata"]["uid"] == self._owner["uid"]

    def _is_ours(self, body: Json) -> bool:
        """By its label, so that a source that is made again takes back what its namesake left."""
        metadata = body["metadata"]
        owners = {
            (each["kind"], each["name"]) for each in metadata.get("ownerReferences", ()) if each.get("controller")
        }
        return self._label.items() <= metadata.get("labels", {}).items() and owners <= {("DagSource", self._name)}

    def _owned(self, kind: str) -> list[Json]:
        objects = self._supplied[kind]
        bodies = (objects.get(key) for key in objects if key[0] == self._namespace)
        return [body for body in bodies if body and self._is_ours(body)]

    async def _put(self, resource: Supplied) -> None:
        objects, key = self._supplied[resource.kind], (self._namespace, resource.name)
        body = objects.get(key)
        if body and not has_all_metadata(body):
            body = await self._client.get(objects.path(key), patience=0)
        if body and not self._is_ours(body):
            raise _Refused("one of that name exists, and is not this DagSource's. Delete it, or rename this one")
        spec = resource.spec
        if resource.archive:
            spec = spec | {"code": {"configMap": await self._put_code(resource.archive)}}
        metadata = self._metadata(resource, body["metadata"] if body else {})
        if body is None:
            if objects.room and not objects.room.fits(self._namespace, 2 * BOOKKEEPING):
                raise _Refused("the controller has no memory for more resources in this namespace")
            identity = {"apiVersion": API_VERSION, "kind": resource.kind}
            new = identity | {"metadata": metadata | {"name": resource.name}, "spec": spec}
            body = await self._client.create(api_path(KUBEDAG, objects.plural, self._namespace), new, patience=0)
            objects.put(body)
        else:
            is_written = self._written.get((resource.kind, resource.name)) == (_generation(body), _digest(spec))
            if (is_written or body.get("spec") == spec) and all(
                body["metadata"].get(k) == v for k, v in metadata.items()
            ):
                return
            # The server then refuses the write if the object is no longer as we saw it: replaced, paused or given away.
            metadata["resourceVersion"] = body["metadata"]["resourceVersion"]
            fields = {f"/metadata/{name}": value for name, value in metadata.items()} | {"/spec": spec}
            patch = [{"op": "add", "path": path, "value": value} for path, value in fields.items()]
            body = await self._client.patch(objects.path(key), patch, JSON_PATCH, patience=0)
            objects.refresh(body)
        self._written[resource.kind, resource.name] = (_generation(body), _digest(spec))

    def _metadata(self, resource: Supplied, before: Json) -> Json:
        """What others have added, such as the annotation that pauses a Dag, stays."""
        dropped = before.get("annotations", {}).get(KEYS_ANNOTATION, "").split()
        labels, annotations = (
            {key: value for key, value in before.get(name, {}).items() if key not in dropped}
            for name in ("labels", "annotations")
        )
        keys = " ".join(sorted({*resource.labels, *resource.annotations}))
        owners = [each for each in before.get("ownerReferences", ()) if not each.get("controller")]
        return {
            "labels": labels | resource.labels | self._label,
            "annotations": annotations | resource.annotations | {FILE_ANNOTATION: resource.file, KEYS_ANNOTATION: keys},
            "ownerReferences": [*owners, self._owner],
        }

    async def _put_code(self, archive: str) -> str:
        # With the UID, since those of a deleted namesake may be on their way out.
        name = f"code-{digest(self._owner['uid'], archive, size=20)}"
        chunks = [name, *(f"{name}-{index}" for index in range(1, self._chunks.get(name, 1)))]
        if not self._stored.issuperset(chunks):
            if (data := await self._tools.engine.syncs.upload(self._namespace, archive)) is None:
                raise UploadGone
            maps = config_maps_of(data, name, _CHUNK_BYTES)
            self._chunks[name] = len(maps)
            for chunk in reversed(maps):  # the first comes last, and so stands for the whole
                if chunk["metadata"]["name"] not in self._stored:
                    chunk["metadata"]["labels"] |= self._label
                    chunk["metadata"]["ownerReferences"] = [self._owner]
                    await self._client.create(api_path(CORE, "configmaps", self._namespace), chunk, patience=0)
                    self._stored.add(chunk["metadata"]["name"])
        return name

    async def _prune(self, wanted: set[tuple[str, str]], broken: set[str]) -> None:
        for kind, objects in self._supplied.items():
            for body in self._owned(kind):
                name = body["metadata"]["name"]
                if (kind, name) not in wanted and annotation(body, FILE_ANNOTATION) not in broken and self._is_wanted():
                    await self._client.delete(objects.path(key_of(body)), body["metadata"]["uid"], patience=0)
                    objects.remove(body)
                    self._written.pop((kind, name), None)

    async def _prune_code(self, maps: list[Json]) -> None:
        """Any Dag of the namespace may name it, and so may a run that has yet to read it."""
        dags = self._supplied["Dag"]
        bodies = [dags.get(key) or {} for key in dags if key[0] == self._namespace]
        used = {body.get("spec", {}).get("code", {}).get("configMap") for body in bodies}
        used |= self._tools.engine.config_maps_in_use(self._namespace)
        for each in filter(self._is_ours, maps):
            metadata = each["metadata"]
            if (name := metadata["labels"][CODE_LABEL]) not in used and self._is_wanted():
                path = api_path(CORE, "configmaps", self._namespace, metadata["name"])
                await self._client.delete(path, metadata["uid"], patience=0)
                self._chunks.pop(name, None)


def _digest(spec: Json) -> str:
    return digest(orjson.dumps(spec, option=orjson.OPT_SORT_KEYS).decode(), size=32)


def _generation(body: Json) -> object:
    return body["metadata"]["uid"], body["metadata"]["generation"]
