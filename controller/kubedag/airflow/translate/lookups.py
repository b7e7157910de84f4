"""Answers a file that reads Variables and Connections while it is compiled, and remembers what it was told."""

import json
import os
from collections.abc import Iterator
from typing import Any, Self

from airflow.sdk import Connection, Variable
from airflow.sdk._shared.secrets_masker import should_hide_value_for_key
from airflow.sdk.exceptions import AirflowNotFoundException, ErrorType
from airflow.sdk.execution_time import context, task_runner
from airflow.sdk.execution_time.comms import ErrorResponse, VariableResult

from kubedag.airflow.library.secrets import parsed, secrets_in
from kubedag.airflow.readings import PLACEHOLDER, Reading, resource_name

_SHORTEST = 4  # anything shorter turns up in innocent text


class Placeholder(str):
    """Stands for text, a number or JSON, well enough for most files to finish loading."""

    number = 1

    def __getitem__(self, key: Any) -> Any:
        return type(self)(f"{self}-{key}") if isinstance(key, str) else self

    def get(self, key: str, default: Any = None) -> Any:
        return self[key]

    def __iter__(self) -> Iterator[Self]:
        return iter([self])

    def keys(self) -> list[Self]:
        return [self]

    values = keys

    def items(self) -> list[tuple[Self, Self]]:
        return [(self, self)]

    def __int__(self) -> int:
        return self.number

    def __float__(self) -> float:
        return float(self.number)


class _Extra(Placeholder):
    """A Connection's extra. Hooks check their own options, so those keep their defaults."""

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if default is None and not key.startswith("sqlalchemy_") else default


class Lookups:
    def __init__(self, reading: Reading, given: dict[str, str], earlier: Reading | None) -> None:
        self.reading = reading
        self.placeholders: dict[str, str] = {}  # by the Variable's key
        self._given, self._earlier = given, earlier
        self._defaults: dict[str, None] = {}
        self._secrets = {value for name, value in os.environ.items() if _is_secret_name(name)}
        Placeholder.number = 2 if earlier else 1
        self._find_variable, self._find_connection, loads = Variable.get, context._get_connection, json.loads
        task_runner.SUPERVISOR_COMMS = self
        Variable.get = self._variable
        context._get_connection = self._connection
        vars(json)["loads"] = lambda text, **rest: text if isinstance(text, Placeholder) else loads(text, **rest)

    def send(self, msg: Any) -> Any:
        kind = type(msg).__name__
        if kind == "GetVariable" and msg.key in self._given:
            return VariableResult(key=msg.key, value=self._given[msg.key])
        if kind in ("PutVariable", "DeleteVariable"):
            self.reading.notes.append(f'it writes the Variable "{msg.key}" when it is imported, so every task will')
        return ErrorResponse(error=ErrorType.GENERIC_ERROR)

    def is_secret(self, value: object) -> bool:
        return _mentions(value, self._secrets) or PLACEHOLDER in str(value).lower()

    def redact(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST else text
        return text

    def is_private(self, value: object) -> bool:
        """Also true for what any Variable held, since a secret need not have a telling name."""
        held = {text for each in self.reading.variables.values() for text in (each, *_strings(parsed(each)))}
        return self.is_secret(value) or _mentions(value, held)

    def secret_variable_in(self, value: object) -> str | None:
        found = self.reading.variables.items()
        return next((key for key, text in found if _mentions(value, set(secrets_in(parsed(text), key)))), None)

    def explain(self) -> None:
        if self.reading.unknown:
            names = ", ".join(self.reading.unknown)
            self.reading.notes.append(f"placeholders stood for {names}; tasks get the real values")
        if self._defaults:
            self.reading.notes.append(
                f"the defaults of the Variables {', '.join(self._defaults)} were used. If their values decide the "
                "schedule or the graph, give them with --variables FILE"
            )

    def _variable(self, key: str, *default: Any, deserialize_json: bool = False, **named: Any) -> Any:
        text = self._earlier.variables.get(key) if self._earlier else self._find_variable(key, None)
        deserialize_json = deserialize_json or any(default[1:])
        if text is not None:
            self.reading.variables[key] = text
            self._secrets.update(secrets_in(parsed(text), key))
            return json.loads(text) if deserialize_json else text
        for value in (*default[:1], *named.values()):
            self._defaults[key] = None
            return value
        self.placeholders[key] = self._placeholder("Variable", key)
        return self.placeholders[key]

    def _connection(self, conn_id: str) -> Any:
        try:
            if self._earlier and conn_id in self._earlier.connections:
                found = Connection.from_json(self._earlier.connections[conn_id], conn_id=conn_id)
            else:
                found = self._find_connection(conn_id)
        except AirflowNotFoundException:
            text = self._placeholder("Connection", conn_id)
            fields = dict.fromkeys(("host", "schema", "login", "password"), text) | {"extra": _Extra(text)}
            return Connection(conn_id=conn_id, conn_type="generic", port=Placeholder.number, **fields)
        self.reading.connections[conn_id] = found.as_json()
        self._secrets.update([found.password or "", *secrets_in(found.extra_dejson)])
        return found

    def _placeholder(self, kind: str, key: str) -> Placeholder:
        if (name := f'the {kind} "{key}"') not in self.reading.unknown:
            self.reading.unknown.append(name)
        return Placeholder(
            f"{PLACEHOLDER}-{resource_name(key)[:30]}-{self.reading.unknown.index(name)}x{Placeholder.number}"
        )


def _is_secret_name(name: str) -> bool:
    return name.startswith("AIRFLOW_CONN_") or bool(should_hide_value_for_key(name))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
    else:
        yield str(value)


def _mentions(value: object, texts: set[str]) -> bool:
    return any(text in each for each in _strings(value) for text in texts if len(text) >= _SHORTEST)
