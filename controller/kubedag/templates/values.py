"""Turns values into JSON: that of a lone `{{ expression }}`, so that it keeps its type, and those of `tojson`."""

import json
import math
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from datetime import date, time, timedelta
from typing import Any

from jinja2 import Undefined

from kubedag.agent import xcom
from kubedag.templates.protocol import TemplateError
from kubedag.templates.strict import printable


def as_typed(value: Any) -> str:
    """For a field that takes any value. What JSON has no type for, such as a date, is the text that it prints as."""
    return _dump(value, lambda other: str(printable(other)))


def as_json(value: Any) -> str:
    """For a field that needs JSON, such as `forEach`."""
    return _dump(value, _date_or_list)


def dumps_with_dates(value: Any, **options: Any) -> str:
    """For `tojson`. Dates, times and spans are written as in a function's XCom, also where they are keys."""

    def convert(value: Any) -> Any:
        if isinstance(value, Undefined):
            value._fail_with_undefined_error()
        if isinstance(value, date | time | timedelta):
            return json.loads(xcom.encode("", value))
        if isinstance(value, dict):
            converted = {convert(key): convert(item) for key, item in value.items()}
            if len(converted) < len(value):
                raise TemplateError("a mapping has two keys that JSON would write alike")
            return converted
        return [convert(item) for item in value] if isinstance(value, list | tuple) else value

    return json.dumps(convert(value), **options)


def _dump(value: Any, convert_other: Callable[[Any], Any]) -> str:
    def convert(value: Any) -> Any:
        if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, dict):
            return convert_mapping(value)
        if isinstance(value, list | tuple | set | range | KeysView | ValuesView | ItemsView | Iterator):
            return [convert(item) for item in value]
        return convert(convert_other(value))

    def convert_mapping(mapping: dict[Any, Any]) -> dict[str, Any]:
        converted: dict[str, Any] = {}
        for key, item in mapping.items():
            name = plain if isinstance(plain := convert(key), str) else json.dumps(plain)
            if name in converted:
                raise TemplateError(f"a mapping has two keys that JSON would both write as {name!r}")
            converted[name] = convert(item)
        return converted

    return json.dumps(convert(value), ensure_ascii=False)


def _date_or_list(value: object) -> object:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TemplateError(f"the result is not JSON: it holds {value!r}")
