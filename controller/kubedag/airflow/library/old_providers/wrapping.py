"""Puts a function around a provider's own."""

import functools
from collections.abc import Callable
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """The function gets the original before the call's arguments. A version that lacks the name is left alone."""

    def replace(function: Callable[..., Any]) -> None:
        if not (original := getattr(owner, name, None)):
            return

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return function(original, *args, **kwargs)

        # Airflow tells an operator's outermost __init__ by what it wraps.
        wrapper.__wrapped__ = getattr(original, "__wrapped__", original)
        setattr(owner, name, wrapper)

    return replace
