"""Variables and Connections as a Python task sees them, with the spellings of Airflow 2 and 3."""

from __future__ import annotations

import json

from kubedag.agent.errors import NotDefined, Problem
from kubedag.agent.session import Session
from kubedag.protocol.sensitive import is_sensitive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from kubedag.agent import connection

_NO_DEFAULT: Any = object()


def current_session() -> Session:
    if Session.current is None:
        raise Problem("This works only inside a running kubedag task")
    return Session.current


class Accessor:
    """Looks a name up as `.name`, `[name]` or `.get(name, default)`."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find

    def __getitem__(self, name: str) -> Any:
        return self._find(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._find(name)

    def get(self, name: str, default: Any = _NO_DEFAULT) -> Any:
        try:
            return self._find(name)
        except NotDefined:
            if default is _NO_DEFAULT:
                raise
            return default


def _parsed(key: str, value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError as error:
        raise Problem(f"The Variable {key!r} is not JSON: {error}") from None


def _serialized(value: Any, as_json: bool) -> str:
    return json.dumps(value, indent=2) if as_json else str(value)


class Variable:
    """Also the context's `var`."""

    value = Accessor(lambda key: Variable.get(key))
    json = Accessor(lambda key: Variable.get(key, deserialize_json=True))

    @staticmethod
    def get(
        key: str, default: Any = _NO_DEFAULT, deserialize_json: bool = False, default_var: Any = _NO_DEFAULT
    ) -> Any:
        value = current_session().get_variable(key)
        if value is not None:
            return _parsed(key, value) if deserialize_json else value
        if default is _NO_DEFAULT and default_var is _NO_DEFAULT:
            raise NotDefined(f"The Variable {key!r} is not defined. A secret one must be named in `secretVariables`")
        return default_var if default is _NO_DEFAULT else default

    @staticmethod
    def set(key: str, value: Any, description: str | None = None, serialize_json: bool = False) -> None:
        text = _serialized(value, serialize_json)
        if is_sensitive(key):
            current_session().mask(text)
        current_session().set_variable(key, text, description)

    @staticmethod
    def delete(key: str) -> None:
        current_session().delete_variable(key)


class Connection:
    @staticmethod
    def get(conn_id: str) -> connection.Connection:
        return current_session().get_connection(conn_id)
