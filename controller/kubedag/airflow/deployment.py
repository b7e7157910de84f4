"""Airflow's settings as a project's Compose file, Dockerfile, .env or Helm values give them."""

import io
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import yaml
from dotenv import dotenv_values

from kubedag.airflow.dockerfile import assignments, filled, instructions
from kubedag.airflow.settings_files import COMPOSE_FILES

UNKNOWN = "${?}"
_VARIABLE = re.compile(r"AIRFLOW__(\w+?)__(\w+)")
_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_Pairs = Iterator[tuple[str, str]]
READ_ERRORS = (OSError, ValueError, yaml.YAMLError, RecursionError)


def for_pyyaml(text: str) -> str:
    """Compose takes a tab at the end of a line."""
    return re.sub(r"\t(?=[ \t]{0,80}(#|$))", " ", text, flags=re.MULTILINE)


def unreadable(file: Path, error: Exception) -> str:
    """Without the error's own text, which may quote a secret."""
    mark = getattr(error, "problem_mark", None)
    cause = f"line {mark.line + 1} is not valid YAML" if mark else getattr(error, "strerror", type(error).__name__)
    return f"{file} cannot be read: {cause}"


def settings_in(file: Path, keys: Collection[str]) -> _Pairs:
    """Those of these keys that it gives a value. One that it names in a way that cannot be followed is UNKNOWN."""
    text = text_of(file)
    bare = _COMMENT.sub("", text)
    named = {key for name in _VARIABLE.finditer(bare) if (key := _key(name[0])) in keys}
    is_chart = file.name == "values.yaml" and "config:" in bare
    in_config = {key for key in keys if is_chart and all(f"{part}:" in bare for part in key.split("."))}
    if not (named or in_config):
        return
    found = [(key, value) for name, value in _variables(file, text) if (key := _key(name)) in keys]
    for key, value in [*found, *((key, UNKNOWN) for key in named - dict(found).keys())]:
        if value:
            yield key, UNKNOWN if re.search(r"\$\{|\$\w|\{\{", value) else value


def variables_in(file: Path) -> set[str]:
    """The names of the environment variables that it gives a value."""
    with suppress(*READ_ERRORS):
        return {name for name, value in _variables(file, text_of(file)) if name.isupper() and filled(value, {})}
    return set()


def env_files(compose: Path) -> list[Path]:
    """Those whose variables its containers get. A fault is left for `settings_in`."""
    with suppress(*READ_ERRORS):
        if "env_file" in (text := text_of(compose)):
            given = [child for node in _nodes(text) if (child := _children(node).get("env_file"))]
            items = [item for each in given for item in (each.value if isinstance(each, yaml.SequenceNode) else [each])]
            names = [_children(item).get("path", item).value for item in items]
            return [Path(os.path.normpath(compose.parent / filled(it, {}))) for it in names if isinstance(it, str)]
    return []


def _key(name: str) -> str:
    return f"{match[1]}.{match[2]}".lower() if (match := _VARIABLE.fullmatch(name)) else ""


def text_of(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace")


def _variables(file: Path, text: str) -> _Pairs:
    if file.name == "Dockerfile":
        yield from (pair for keyword, rest in instructions(text) if keyword == "ENV" for pair in assignments(rest))
    elif file.name == "values.yaml":
        yield from _in_yaml(text)
        for node in _nodes(text):  # the official chart's `config`, also as a subchart's
            for section, keys in _children(_children(node).get("config")).items():
                yield from ((f"AIRFLOW__{section}__{key}", value) for key, value in _texts(keys).items())
    elif file.name in COMPOSE_FILES:
        beside = file.with_name(".env")
        known = (dotenv_of(text_of(beside)) if os.access(beside, os.R_OK) and beside.is_file() else {}) | os.environ
        yield from ((name, filled(value, known) if value else known.get(name, "")) for name, value in _in_yaml(text))
    else:
        yield from dotenv_of(text).items()


@lru_cache(16)  # each of a project's DAG files asks
def dotenv_of(text: str) -> dict[str, str]:
    return {name: value or "" for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items()}


def _in_yaml(text: str) -> _Pairs:
    """As `NAME: value`, as `- NAME=value`, as an entry of a container's `env`, or as such YAML in a string."""
    for node in _nodes(text):
        if isinstance(node, yaml.SequenceNode):
            yield from (item.value.partition("=")[::2] for item in node.value if isinstance(item, yaml.ScalarNode))
        elif (texts := _texts(node)).keys() >= {"name", "value"}:
            yield texts["name"], texts["value"]
        else:
            yield from texts.items()
            if "AIRFLOW__" in texts.get("extraEnv", ""):
                with suppress(yaml.YAMLError):  # it is a template, so what it names stays unknown
                    yield from list(_in_yaml(texts["extraEnv"]))


@lru_cache(16)  # each of a project's DAG files asks
def _nodes(text: str) -> list[yaml.Node]:
    """Each once, however many aliases it has."""
    pending = list(yaml.compose_all(for_pyyaml(text)))
    found: dict[yaml.Node, None] = {}
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            pending += node.value if isinstance(node, yaml.SequenceNode) else _children(node).values()
    return list(found)


def _children(node: yaml.Node | None) -> dict[str, yaml.Node]:
    return {str(key.value): child for key, child in node.value} if isinstance(node, yaml.MappingNode) else {}


def _texts(node: yaml.Node) -> dict[str, str]:
    scalars = ((key, child) for key, child in _children(node).items() if isinstance(child, yaml.ScalarNode))
    return {key: "" if child.tag.endswith(":null") else child.value for key, child in scalars}
