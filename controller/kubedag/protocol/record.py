"""The objects of a run's context, such as `ti`: a fixed set of members and nothing behind them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any


class Record:
    """The members in `lazy` are computed when they are first asked for."""

    def __init__(
        self, label: str, members: Mapping[str, Any], lazy: Mapping[str, Callable[[], Any]] | None = None
    ) -> None:
        self._label, self._lazy = label, lazy or {}
        vars(self).update(members)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._lazy:
            raise AttributeError(f'{self._label} has no "{name}"')
        value = vars(self)[name] = self._lazy[name]()
        return value

    def __dir__(self) -> set[str]:
        return {name for name in (*vars(self), *self._lazy) if not name.startswith("_")}

    def __repr__(self) -> str:
        return self._label
