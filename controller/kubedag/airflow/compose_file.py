"""Reads the services of a Compose file, and lays an override file's over them."""

from pathlib import Path
from typing import Any

import yaml

from kubedag.airflow.deployment import for_pyyaml, text_of

_JOINED = ("env_file", "volumes")
_OF_VARIABLES = ("args", "environment")


class _WholeMapping(dict[str, Any]):
    """One with the tag `!override`."""


class _WholeList(list[Any]):
    """One with the tag `!override`."""


class _Loader(yaml.SafeLoader):
    """Takes Compose's tags, and keeps each value as it is written."""

    def construct_whole(self, node: yaml.Node) -> object:
        if isinstance(node, yaml.MappingNode):
            return _WholeMapping({str(key): value for key, value in self.construct_mapping(node, deep=True).items()})
        if isinstance(node, yaml.SequenceNode):
            return _WholeList(self.construct_sequence(node, deep=True))
        return node.value


for _tag in ("!override", *(f"tag:yaml.org,2002:{name}" for name in ("bool", "float", "int", "timestamp", "value"))):
    _Loader.add_constructor(_tag, _Loader.construct_whole)
_Loader.add_constructor("!reset", lambda loader, node: None)


def services_with(earlier: dict[str, Any], file: Path) -> dict[str, Any]:
    """Raises one of READ_ERRORS."""
    for document in yaml.load_all(for_pyyaml(text_of(file)), _Loader):
        earlier = mapping_of(_merged(earlier, mapping_of(mapping_of(document).get("services"))))
    return earlier


def _merged(old: object, new: object, key: str = "", depth: int = 0) -> object:
    # Nothing deeper than a build's arguments is read, and aliases can make what lies there huge.
    if old is None or new is None or depth > 3 or isinstance(new, _WholeMapping | _WholeList):
        return new
    if key in _JOINED:
        return items_of(old) + items_of(new)
    if key in _OF_VARIABLES:
        return variables_of(old) | variables_of(new)
    if key == "build":
        old, new = ({"context": each} if isinstance(each, str) else each for each in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _merged(old.get(name), value, name, depth + 1) for name, value in new.items()}
    return new


def variables_of(given: object) -> dict[str, str]:
    listed = dict(each.partition("=")[::2] for each in texts_of(given))
    return listed | {str(name): text_in(given, name) for name in mapping_of(given)}


def mapping_of(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text_in(mapping: object, key: str) -> str:
    return value if isinstance(value := mapping_of(mapping).get(key), str) else ""


def texts_of(value: object) -> list[str]:
    return [each for each in items_of(value) if isinstance(each, str)]


def items_of(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
