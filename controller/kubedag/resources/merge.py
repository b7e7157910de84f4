"""Lays one piece of a manifest over another, the way people know from Kubernetes' strategic merge."""

from typing import Any

_LIST_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
}


def merge(base: Any, over: Any, field: str = "") -> Any:
    """Mappings merge by key, and a pod's named lists by name. Anything else is replaced. Neither input changes."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {name: merge(base.get(name), value, name) for name, value in over.items()}
    key = _LIST_KEYS.get(field)
    if key and _is_keyed(base, key) and _is_keyed(over, key):
        return list(merge({item[key]: item for item in base}, {item[key]: item for item in over}).values())
    return over


def _is_keyed(items: Any, key: str) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) and isinstance(item.get(key), str) for item in items)
