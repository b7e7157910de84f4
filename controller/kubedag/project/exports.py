"""Reads what `airflow variables export` and `airflow connections export` write: JSON, YAML or a .env file."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from kubedag.agent.secrets import CONNECTION_PREFIX, VARIABLE_PREFIX
from kubedag.local.env_file import BadEnvFile, decoded, has_airflow_names, read_env
from kubedag.messages import CliError
from kubedag.resources.entries import Entry

MAX_FILE_BYTES = 8 << 20
_CONNECTION_FIELDS = ("conn_type", "host", "login", "password", "schema", "port", "extra")


class _Loader(yaml.SafeLoader):
    """Keeps as text what would not read the same again: 0123, 1.10, no, 12:30 and dates."""

    def construct_plain(self, node: yaml.ScalarNode) -> object:
        with suppress(ValueError):
            if json.dumps(value := json.loads(node.value)) == node.value:
                return value
        return node.value

    def construct_document(self, node: yaml.Node) -> object:
        """A key with nothing after it has empty text, and not the word null."""
        for _, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if value.value == "":
                value.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_document(node)


for _kind in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_plain)


def read_variables(path: Path) -> dict[str, Entry]:
    entries = {}
    for key, value in _read(path, VARIABLE_PREFIX).items():
        description = None
        # Airflow writes a Variable that has a description so, and any other as its bare value.
        if isinstance(value, dict) and value.keys() == {"value", "description"}:
            value, description = value["value"], value["description"]
        entries[key] = Entry(_text(value), None if description is None else _text(description))
    return entries


def read_connections(path: Path) -> dict[str, Entry]:
    return {key: _connection(path, key, value) for key, value in _read(path, CONNECTION_PREFIX).items()}


def _connection(path: Path, key: str, value: object) -> Entry:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise CliError(f'{path}: the Connection "{key}" is not valid JSON') from None
    if isinstance(value, str):
        return Entry(value)
    if not isinstance(value, dict) or not (value.get("uri") or value.get("conn_type")):
        raise CliError(f'{path}: the Connection "{key}" must be a URI, or have conn_type or uri')
    description = None if value.get("description") is None else _text(value["description"])
    if value.get("uri"):
        return Entry(_text(value["uri"]), description)
    value = {"extra": value.get("extra_dejson")} | value
    fields = {name: value[name] for name in _CONNECTION_FIELDS if value.get(name) is not None}
    fields |= {name: _text(each) for name, each in fields.items() if name not in ("port", "extra")}
    return Entry(_text(fields), description)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _read(path: Path, prefix: str) -> dict[str, Any]:
    """No error quotes the file, which holds secrets."""
    with open(0 if str(path) == "-" else path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise CliError(f"{path}: it is over {MAX_FILE_BYTES >> 20} MiB")
    try:
        text = decoded(data)
        if not text.strip():
            raise CliError(f"{path}: it is empty")
        if _is_env_file(path, text):
            return _env_lines(path, text, prefix)
        found = json.loads(text) if text.lstrip().startswith("{") or path.suffix == ".json" else _load_yaml(text)
    except BadEnvFile as error:
        raise CliError(str(error)) from None
    except UnicodeDecodeError:
        raise CliError(f"{path}: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise CliError(f"{path}:{error.lineno}: it is not JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        raise CliError(f"{path}:{error.problem_mark.line + 1 if error.problem_mark else 1}: it is not YAML") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise CliError(f"{path}: it is neither JSON nor YAML, or is nested too deeply") from None
    if not isinstance(found, dict):
        raise CliError(f"{path}: it must map keys to values, as Airflow's export does")
    return {str(key): value for key, value in found.items()}


def _load_yaml(text: str) -> object:
    """Aliases can make a small file stand for a huge one, and Airflow writes none."""
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
        raise CliError("YAML aliases cannot be imported. Write the values out")
    return yaml.load(text, _Loader)


def _is_env_file(path: Path, text: str) -> bool:
    """Also `.env.prod`, and standard input, which has no name."""
    name = path.name.lower()
    if name.endswith((".json", ".yaml", ".yml")):
        return False
    return name.endswith(".env") or name.startswith(".env.") or has_airflow_names(text)


def _env_lines(path: Path, text: str, prefix: str) -> dict[str, str]:
    if not has_airflow_names(text):
        if found := read_env(path, text, only_airflow_names=False):
            return found
        raise CliError(f"{path}: it is empty")
    names: dict[str, str] = {}
    values = read_env(path, text, only_airflow_names=True)
    for name in values:
        if name.startswith(prefix) and (first := names.setdefault(name.removeprefix(prefix).lower(), name)) != name:
            raise CliError(f"{path}: {first} and {name} would have one key. Rename one")
    return {key: values[name] for key, name in names.items()}
