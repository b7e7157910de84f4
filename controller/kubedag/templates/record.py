"""The objects that templates see, such as `ti`: a fixed set of members and nothing behind them."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kubedag.templates.dialect import Missing


class Record:
    """Jinja falls back from `record.name` to `record["name"]`. Members in `lazy` are computed when asked for."""

    __iter__ = None

    def __init__(
        self, label: str, members: Mapping[str, Any], lazy: Mapping[str, Callable[[], Any]] | None = None
    ) -> None:
        self._label, self._members, self._lazy = label, members, lazy or {}

    def __getitem__(self, name: str) -> Any:
        if name in self._members:
            return self._members[name]
        if name in self._lazy:
            return self._lazy[name]()
        return _Unknown(f'{self._label} has no "{name}"', str(name), [*self._members, *self._lazy])

    def __repr__(self) -> str:
        return self._label


class _Unknown(Missing):
    """Looks for a similar name only if it comes to an error."""

    __slots__ = ("_known",)

    def __init__(self, problem: str, name: str, known: Iterable[str]) -> None:
        super().__init__(hint=problem, name=name)
        self._known = known

    @property
    def _undefined_message(self) -> str:
        close = difflib.get_close_matches(str(self._undefined_name), self._known, n=1, cutoff=0.7)
        return f'{self._undefined_hint}. Did you mean "{close[0]}"?' if close else str(self._undefined_hint)


def unknown_name(name: str, known: Iterable[str]) -> Missing:
    return _Unknown(f'"{name}" is undefined', name, known)
