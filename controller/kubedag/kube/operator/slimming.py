"""Takes the large parts off an object as it passes, so that the cache does not grow with them."""

import orjson

from kubedag.memory.sizes import parsed_size
from kubedag.resources.commits import COMMIT_ANNOTATION, REPOSITORY_ANNOTATION
from kubedag.resources.values import Json

_LARGEST = 16 << 10  # of a spec and of metadata, when parsed
_LONGEST_NAME = 1024
_DROPPED = "kubedag.dev/dropped"
_REQUIRED = "kubedag.dev/required-params"
# What reconcilers read of metadata that is too large to keep.
_FIELDS = (
    "namespace",
    "name",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    _REQUIRED,
)
_LABELS = ("app.kubernetes.io/managed-by", "kubedag.dev/run-type", "kubedag.dev/source")
_ANNOTATIONS = [f"kubedag.dev/{name}" for name in ("paused", "accept-store", "original-uid", "sync", "source-file")]
_ANNOTATIONS += [COMMIT_ANNOTATION, REPOSITORY_ANNOTATION]
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def slim(body: Json, largest: int = _LARGEST) -> Json:
    """A copy, since kopf may still be reading the body."""
    metadata = {name: value for name, value in body["metadata"].items() if name != "managedFields"}
    if _LAST_APPLIED in metadata.get("annotations", ()):
        if body.get("kind") == "TaskGroup":
            metadata[_REQUIRED] = _null_params(metadata["annotations"][_LAST_APPLIED])
        metadata["annotations"] = {k: v for k, v in metadata["annotations"].items() if k != _LAST_APPLIED}
    body = body | {"metadata": _least_of(metadata) if parsed_size(orjson.dumps(metadata)) > largest else metadata}
    spec: Json = body.get("spec") or {}
    if not dropped_size(body) and (size := parsed_size(orjson.dumps(spec))) > largest:
        if body.get("kind") == "Pool":  # it is read at every turn, and only its description can be long
            slots = spec.get("slots")
            body["spec"] = _only(spec, "description") | {"slots": slots if isinstance(slots, int) else None}
        else:  # pruning reads these, of DagRuns and of code
            body["spec"] = _only(spec, "dag") | {"code": _only(spec.get("code"), "configMap"), _DROPPED: size}
    return body


def has_all_metadata(body: Json) -> bool:
    return _DROPPED not in body["metadata"]


def dropped_size(body: Json) -> int:
    """What its spec takes when it is parsed, or 0 if it still has that."""
    size = (body.get("spec") or {}).get(_DROPPED)
    return size if isinstance(size, int) else 0


def required_params(body: Json) -> list[str]:
    """Of a TaskGroup. `kubectl apply` drops nulls from the spec, and they are left only in its own annotation."""
    names: list[str] = body["metadata"].get(_REQUIRED, [])
    return names


def _null_params(last_applied: str) -> list[str]:
    try:
        return [name for name, value in orjson.loads(last_applied)["spec"]["params"].items() if value is None]
    except (ValueError, LookupError, TypeError, AttributeError):
        return []


def _least_of(metadata: Json) -> Json:
    owners = [each for each in metadata.get("ownerReferences", ()) if each.get("controller")]
    return {name: metadata[name] for name in _FIELDS if name in metadata} | {
        "labels": _only(metadata.get("labels"), *_LABELS),
        "annotations": _only(metadata.get("annotations"), *_ANNOTATIONS),
        "ownerReferences": [_only(each, "kind", "name") | {"controller": True} for each in owners[:1]],
        _DROPPED: True,
    }


def _only(fields: object, *keys: str) -> Json:
    values = {key: fields.get(key) for key in keys} if isinstance(fields, dict) else {}
    return {key: value[:_LONGEST_NAME] for key, value in values.items() if isinstance(value, str)}
