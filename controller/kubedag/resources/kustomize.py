"""Writes where kustomize finds images and names in our resources: `python -m kubedag.resources.kustomize FILE`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from kubedag.resources.catalog import RESOURCES
from kubedag.resources.values import GROUP, Json

# A path of kustomize's cannot repeat itself, so each level of groups is spelled out.
MAX_NESTED_GROUPS = 3
IMAGE = "image"

Paths = dict[str, str]  # the kind of resource that is named at each, or IMAGE


def _below(prefix: str, paths: Paths) -> Paths:
    return {f"{prefix}/{path}": kind for path, kind in paths.items()}


_VALUE_FROM = {"configMapKeyRef/name": "ConfigMap", "secretKeyRef/name": "Secret"}
_ENV_FROM = {"configMapRef/name": "ConfigMap", "secretRef/name": "Secret"}
# kustomize finds the image of whatever is in a list of containers by itself.
_CONTAINER = _below("env/valueFrom", _VALUE_FROM) | _below("envFrom", _ENV_FROM)
_POD = {
    "serviceAccountName": "ServiceAccount",
    "priorityClassName": "PriorityClass",
    "imagePullSecrets/name": "Secret",
    "volumes/configMap/name": "ConfigMap",
    "volumes/secret/secretName": "Secret",
    "volumes/persistentVolumeClaim/claimName": "PersistentVolumeClaim",
    "volumes/projected/sources/configMap/name": "ConfigMap",
    "volumes/projected/sources/secret/name": "Secret",
    **_below("containers", _CONTAINER),
    **_below("initContainers", _CONTAINER),
}
# By the name of a field, in whichever model.
NAMES = {
    "image": IMAGE,
    "dag": "Dag",
    "uses": "TaskGroup",
    "pool": "Pool",
    "configMap": "ConfigMap",
    "secret": "Secret",
    "claim": "PersistentVolumeClaim",
    "storageClass": "StorageClass",
}
_OF_KUBERNETES = {"valueFrom": _VALUE_FROM, "envFrom": _ENV_FROM, "podTemplate": _below("spec", _POD)}
# No text has fields, so kustomize stops at this path and quotes it, where it would else leave the deeper names wrong.
_TOO_DEEP = f"id/kubedag-renames-within-{MAX_NESTED_GROUPS}-nested-groups-at-most"


def _paths(schema: Json, definitions: Json, path: str) -> Iterator[tuple[str, str]]:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if path.split("/").count("tasks") > MAX_NESTED_GROUPS + 1:
        yield from ((f"{path}/{_TOO_DEEP}", kind) for kind in (IMAGE, "Dag"))
        return
    for inner in filter(None, [*schema.get("anyOf", ()), schema.get("items")]):
        yield from _paths(inner, definitions, path)
    for name, field in schema.get("properties", {}).items():
        if name in NAMES:
            yield f"{path}/{name}", NAMES[name]
        yield from _below(f"{path}/{name}", _OF_KUBERNETES.get(name, {})).items()
        yield from _paths(field, definitions, f"{path}/{name}")


def configuration() -> str:
    """A path holds for all our kinds, since none gives it another meaning."""
    found: dict[str, set[str]] = defaultdict(set)
    for resource in RESOURCES.values():
        schema = resource.spec.model_json_schema()
        for path, kind in _paths(schema, schema.get("$defs", {}), "spec"):
            found[kind].add(path)

    def specs(kind: str) -> list[str]:
        return [f"  - {{group: {GROUP}, path: {path}}}" for path in sorted(found[kind])]

    lines = ["# Generated from the models by `make crds`. Do not edit.", "images:", *specs(IMAGE), "nameReference:"]
    for kind in sorted(found.keys() - {IMAGE}):
        lines += [f"- kind: {kind}", *[f"  group: {GROUP}"] * (kind in RESOURCES), "  fieldSpecs:", *specs(kind)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(configuration(), encoding="utf-8")
