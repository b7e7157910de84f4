"""Answers a file that reads Variables and Connections while it is compiled, and remembers what it was told."""

import ast
import builtins
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import yaml
from airflow.sdk import Connection, Variable
from airflow.sdk.exceptions import AirflowNotFoundException, ErrorType
from airflow.sdk.execution_time import context, task_runner
from airflow.sdk.execution_time.comms import ErrorResponse, VariableResult

from kubedag.airflow.library.secrets import parsed, secrets_in
from kubedag.airflow.readings import GOOGLE_CREDENTIALS, MISSING, PLACEHOLDER, Reading, Variation, some
from kubedag.airflow.translate.guesses import environment, guesses
from kubedag.airflow.translate.order import Order
from kubedag.airflow.translate.placeholders import Extra, Placeholder, Placeholders
from kubedag.protocol.sensitive import is_sensitive

_SHORTEST = 4  # anything shorter turns up in innocent text
_CACHES = ("cosmos_cache__",)  # Variables in which a library keeps what it can also compute


class Lookups:
    def __init__(self, reading: Reading, order: Order, root: Path, variation: Variation | None) -> None:
        """With a `variation`, `reading` already holds what the first reading found, and nobody is asked again."""
        self.reading = reading
        self.placeholders: dict[str, str] = {}  # by the Variable's key
        self._given, self._is_first = order.variables, variation is None
        self._doubts_defaults = not order.has_all_variables
        self._hides_defaults = self._doubts_defaults and variation is Variation.WATCHED
        self.maker = Placeholders(reading, root, variation)
        self._unset: list[str] = []
        self._missed: list[str] = []
        self._secrets = {value for name, value in os.environ.items() if _is_secret_name(name)}
        self._find_variable, self._find_connection = Variable.get, context._get_connection
        task_runner.SUPERVISOR_COMMS = self
        Variable.get = self._variable
        context._get_connection = self._connection
        vars(json)["loads"], vars(ast)["literal_eval"] = _passing(json.loads), _passing(ast.literal_eval)
        vars(yaml)["safe_load"], vars(builtins)["eval"] = _passing(yaml.safe_load), Placeholders.eval
        self._watch_environment()
        if GOOGLE_CREDENTIALS in reading.shapes:
            self._stand_in_for_google()

    @property
    def count(self) -> int:
        return len(self.maker.used) + len(self._missed)

    def describe_unset(self, error: BaseException) -> str:
        is_cause = self._unset and "None" in str(error)
        return f". It found no value for {some(list(dict.fromkeys(reversed(self._unset))))}" if is_cause else ""

    def guesses(self, error: BaseException) -> list[tuple[str, str]]:
        return guesses(error, self.maker.used, self._unset, self._missed)

    def send(self, msg: Any) -> Any:
        kind = type(msg).__name__
        if kind == "GetVariable" and msg.key in self._given:
            return VariableResult(key=msg.key, value=self._given[msg.key])
        if kind in ("PutVariable", "DeleteVariable") and not msg.key.startswith(_CACHES):
            self.reading.notes.append(f'it writes the Variable "{msg.key}" when it is imported, so every task will')
        return ErrorResponse(error=ErrorType.GENERIC_ERROR)

    def is_secret(self, value: object) -> bool:
        return _mentions(value, self._secrets) or PLACEHOLDER in str(value).lower()

    def redact(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST else text
        return text

    def unmark(self, text: str) -> str:
        """Names what each placeholder in an error stands for."""
        text = text.replace("name 'kubedag' is not defined", "it runs a value that is not known here as code")
        for index, name in enumerate(self.reading.unknown):
            text = re.sub(
                rf"(?i){PLACEHOLDER}-[a-z0-9-]*?-{index}x[12]+(-\w+-)*", f"<{name}>".replace("\\", r"\\"), text
            )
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
            is_local = any(name.startswith(environment("")) for name in self.reading.unknown)
            rest = "tasks need the real values in their environment" if is_local else "tasks get the real values"
            self.reading.notes.append(f"placeholders stood for {names}; {rest}")
        if unset := [name for name in dict.fromkeys(self._unset) if name.startswith(environment(""))]:
            self.reading.notes.append(f"it found no value for {some(unset)}. Give tasks the same environment as this")

    def _variable(self, key: str, *default: Any, deserialize_json: bool = False, **named: Any) -> Any:
        text = self._find_variable(key, None) if self._is_first else self.reading.variables.get(key)
        deserialize_json = deserialize_json or any(default[1:])
        if text is not None:
            self.reading.variables[key] = text
            self._secrets.update(secrets_in(parsed(text), key))
            return json.loads(text) if deserialize_json else text
        name, defaults = f'the Variable "{key}"', (*default[:1], *named.values())
        if key.startswith(_CACHES):
            return self._find_variable(key, *defaults)
        shape = self.reading.shapes.get(name)
        if not self._hides_defaults and (shape == MISSING or (defaults and not shape)):
            if self._doubts_defaults and name not in self.reading.defaults:
                self.reading.defaults.append(name)
            self._unset.append(name)
            return defaults[0] if defaults else self._find_variable(key)  # which raises as in a task
        self.maker.note_asker()
        placeholder = self.maker.make(name, key)
        self.placeholders[key] = f"{placeholder}"
        return placeholder

    def _connection(self, conn_id: str) -> Any:
        try:
            if conn_id in self.reading.connections:
                found = Connection.from_json(self.reading.connections[conn_id], conn_id=conn_id)
            else:
                found = self._find_connection(conn_id)
        except AirflowNotFoundException:
            self.maker.note_asker()
            text = self.maker.make(f'the Connection "{conn_id}"', conn_id)
            fields = dict.fromkeys(("host", "schema", "login", "password"), text) | {"extra": Extra.of(text)}
            return Connection(conn_id=conn_id, conn_type="generic", port=self.maker.number, **fields)
        self.reading.connections[conn_id] = found.as_json()
        self._secrets.update([found.password or "", *secrets_in(found.extra_dejson)])
        return found

    def _stand_in_for_google(self) -> None:
        """A client can then be made. A call fails before it is sent."""
        auth, credentials, method = (
            cast(Any, import_module(f"google.{name}"))
            for name in ("auth", "auth.credentials", "api_core.gapic_v1.method")
        )

        def refuse(*_: Any, **__: Any) -> None:
            raise RuntimeError("it calls Google's API when it is imported, and there are no credentials here")

        anonymous = credentials.AnonymousCredentials()
        anonymous.before_request = method._GapicCallable.__call__ = refuse
        auth.default = lambda *_, **__: (anonymous, self.maker.make(GOOGLE_CREDENTIALS, "project"))

    def _watch_environment(self) -> None:
        """A variable that is not set stays so, unless an earlier try showed that the file cannot load without it."""
        lookups, find = self, type(os.environ).__getitem__

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, key: str) -> Any:
                try:
                    return find(self, key)
                except KeyError:
                    if environment(key) in lookups.reading.shapes:
                        return lookups.maker.make(environment(key), key)
                    lookups._missed.append(key)
                    raise

            def get(self, key: str, default: Any = None) -> Any:
                value, caller = super().get(key, default), sys._getframe(1)
                caller = (caller.f_code is os.getenv.__code__ and caller.f_back) or caller
                if value in (None, "") and lookups.maker.is_own(caller):
                    lookups._unset.append(environment(key))
                return value

        os.environ.__class__ = Watched


def _passing(parse: Callable[..., Any]) -> Callable[..., Any]:
    def passing(*text: Any, **rest: Any) -> Any:
        return text[0] if text and isinstance(text[0], Placeholder) else parse(*text, **rest)

    return passing


def _is_secret_name(name: str) -> bool:
    return name.startswith("AIRFLOW_CONN_") or (is_sensitive(name) and name not in ("PWD", "OLDPWD"))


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
