"""Stand-ins that fail when they are used, where Jinja would write something that nobody meant."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from inspect import isroutine
from typing import Any, NoReturn

from jinja2 import StrictUndefined
from jinja2.runtime import Macro

from kubedag.templates.protocol import TemplateError

_UNREAD = "the result is a sequence that has not been read yet. Add `| list` or `| join`"


class Missing(StrictUndefined):
    """Also an error inside a list or a dict, where Jinja would print `Undefined`."""

    __slots__ = ()
    __repr__ = StrictUndefined._fail_with_undefined_error


class Unknown(Missing):
    """Looks for a similar name only if it comes to an error."""

    __slots__ = ("_known",)

    def __init__(self, problem: str, name: str, known: Iterable[str]) -> None:
        super().__init__(hint=problem, name=name)
        self._known = known

    @property
    def _undefined_message(self) -> str:
        close = difflib.get_close_matches(str(self._undefined_name), self._known, n=1, cutoff=0.7)
        return f'{self._undefined_hint}. Did you mean "{close[0]}"?' if close else str(self._undefined_hint)


class _Uncalled:
    """A function or a method. It can be called and passed on, but is no text, no number and no truth value."""

    __slots__ = ("_function", "_name")

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function, self._name = function, name

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def _refuse(self, *_: object) -> NoReturn:
        _refuse_function(self._name)

    __str__ = __repr__ = __bool__ = __iter__ = __len__ = __int__ = __float__ = __eq__ = _refuse
    __hash__ = object.__hash__


class _Unread:
    """What a lazy filter gives. Joined to text or put in a list, it would otherwise print as Python's description."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items

    def __iter__(self) -> "_Unread":
        return self

    def __next__(self) -> Any:
        return next(self._items)

    def __repr__(self) -> NoReturn:
        raise TemplateError(_UNREAD)


def unprintable_if_lazy(filter_: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(filter_)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        result = filter_(*arguments, **keywords)
        return _Unread(result) if isinstance(result, Iterator) else result

    return wrapper


def guard(value: Any, name: object) -> Any:
    return _Uncalled(value, str(name)) if isroutine(value) else value


def printable(value: Any) -> Any:
    """The value, unless its text would be only Python's description of it."""
    if isinstance(value, type | Macro):
        _refuse_function(value.name if isinstance(value, Macro) else value.__name__)
    if isinstance(value, Iterator):
        raise TemplateError(_UNREAD)
    return value


def _refuse_function(name: str) -> NoReturn:
    raise TemplateError(f'"{name}" is a function, and not a value. To call it, write {name}(...)')
