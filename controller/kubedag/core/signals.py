"""The names of signals."""

import re

MAX_NAME = 250
_TEMPLATE = re.compile(r"\{[{%#].*[}%#]\}", re.DOTALL)


def why_not_a_name(name: str) -> str | None:
    is_name = 0 < len(name) <= MAX_NAME and name.isprintable() and name == name.strip()
    return None if is_name else f"a signal's name is one line of 1 to {MAX_NAME} characters, not {name!r:.80}"


def waiting_for(name: str) -> str:
    return f'waiting for the signal "{name}"'


def asker_of(name: str) -> str:
    """The id of the task whose question has that name."""
    return name.partition("[")[0]


def fixed_parts(written: str) -> tuple[str, str | None]:
    """Of the `signal` of a manifest: the text before its templates, and if it has any, the text after them."""
    start, *end = _TEMPLATE.split(written)
    return start.strip(), end[0].strip() if end else None


def may_become(written: str, name: str) -> bool:
    start, end = fixed_parts(written)
    return name == start if end is None else name.startswith(start) and name.endswith(end)
