"""The run's context as a template sees it, with Jinja's own names and without secrets."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from jinja2 import Undefined
from jinja2.defaults import DEFAULT_NAMESPACE

from kubedag.protocol.client import Client
from kubedag.protocol.context import RunContext
from kubedag.protocol.dates import NEIGHBOURS
from kubedag.protocol.record import Record
from kubedag.protocol.sensitive import is_sensitive
from kubedag.templates.dates import fact_of
from kubedag.templates.protocol import TemplateError
from kubedag.templates.strict import Missing, Unknown, guard

Ask = Callable[[str, dict[str, Any]], Any]
_NO_CONNECTIONS = (
    "templates cannot read Connections, which hold secrets. List the id under the task's `connections`, and read it "
    "in the task"
)
_NO_DEFAULT: Any = object()


class Names(RunContext):
    def __init__(self, context: Mapping[str, Any], ask: Ask) -> None:
        def var() -> Record:
            return Record("var", {kind: _Variables(ask, kind) for kind in ("value", "json")})

        super().__init__(context, _Lookups(ask), {"var": var, "conn": lambda: Missing(hint=_NO_CONNECTIONS)})

    def pick(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self._value(name) for name in names}

    def fact(self, key: str) -> Any:
        return fact_of(self.facts, key) if key in NEIGHBOURS else super().fact(key)

    def _value(self, name: str) -> Any:
        if name in self.names:
            return _Namespace(self.get(name)) if name == "namespace" else self.get(name)
        if name in DEFAULT_NAMESPACE:
            return guard(DEFAULT_NAMESPACE[name], name)
        return Unknown(f'"{name}" is undefined', name, self.names)


class _Lookups(Client):
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def ask(self, method: str, /, **arguments: Any) -> Any:
        return self._ask(method, arguments)

    def xcom_push(self, key: str, value: Any) -> None:
        raise TemplateError("a template cannot push an XCom. Push it from the task's own code")

    def _pull(self, task_ids: str | list[str] | None, default: Any, where: dict[str, Any]) -> Any:
        _check("task_ids", task_ids, str, many=True)
        _check("map_indexes", where["map_indexes"], int, many=True)
        for name in ("key", "dag_id", "run_id"):
            _check(name, where[name], str)
        return super()._pull(task_ids, default, where)


class _Namespace(str):
    """`namespace` is both the Dag's namespace and the Jinja function that loops use for counters."""

    def __call__(self, *arguments: Any, **attributes: Any) -> Any:
        return DEFAULT_NAMESPACE["namespace"](*arguments, **attributes)  # type: ignore[operator]


class _Variables:
    __iter__ = None

    def __init__(self, ask: Ask, kind: str) -> None:
        self._ask, self._kind = ask, kind

    def __getitem__(self, key: str) -> Any:
        return self.get(key)

    def __repr__(self) -> str:
        return f"var.{self._kind}"

    def get(self, key: str, default: Any = _NO_DEFAULT) -> Any:
        _check("a Variable's key", str(key), str)
        text = self._ask("variable_get", {"key": str(key)})
        if text is None:
            hint = f'no Variable "{key}". Templates see plain Variables only; a task gets secrets by `secretVariables`'
            return Missing(hint=hint) if default is _NO_DEFAULT else default
        if is_sensitive(str(key)):
            advice = "Keep it as a secret Variable and name it in `secretVariables`, or give it another name"
            raise TemplateError(f'the Variable "{key}" is named like a secret, and templates see none. {advice}')
        try:
            return json.loads(text) if self._kind == "json" else text
        except ValueError as error:
            raise TemplateError(f'the Variable "{key}" is not JSON: {error}') from None


def _check(name: str, value: Any, kind: type, many: bool = False) -> None:
    """Lookups run in the controller, so they get only what a database can compare."""
    for item in value if many and isinstance(value, list) else [] if value is None else [value]:
        if isinstance(item, Undefined):
            item._fail_with_undefined_error()
        if not isinstance(item, kind) or not (item.isprintable() if isinstance(item, str) else abs(item) < 2**31):  # type: ignore[arg-type]
            raise TemplateError(f"{name} must be {'printable text' if kind is str else 'an index'}, not {item!r}")
