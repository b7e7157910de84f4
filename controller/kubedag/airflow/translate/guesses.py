"""When a file fails to load for want of a value, says what to give it on the next try."""

import json
import linecache
import re
import traceback
from collections.abc import Iterable

from kubedag.airflow.readings import GOOGLE_CREDENTIALS, MISSING, PLACEHOLDER

_MOST_SUSPECTS = 4
# What the error says, and the shape of placeholder that may answer it.
_SHAPES = {
    "date": r"time data|isoformat|ParserError|\bdate\b|datetime string",
    "truth": r"truth value|boolean",
    "list": r"concatenate list|expand\(\) got an unexpected type|\blist\b",
    "url": r"\bur[li]\b|scheme|dsn",
    "number": r"timedelta|\bint\b|\bfloat\b|integer|number",
}


def guesses(error: BaseException, used: list[str], unset: list[str], missed: list[str]) -> list[tuple[str, str]]:
    """Each is a name and a shape, the likeliest first.

    `used` got placeholders, `unset` gave None to the file, and `missed` are all the environment variables that were
    looked for in vain. In each, the latest is last.
    """
    text = f"{type(error).__name__}: {error}"
    if text.startswith("DefaultCredentialsError"):
        return [(GOOGLE_CREDENTIALS, "text")]
    if text.startswith("NoRegionError"):
        return [(environment("AWS_DEFAULT_REGION"), "text")]
    if setting := re.search(r"section/key \[(\w+)/(\w+)\] not found", text):
        return [(environment(f"AIRFLOW__{setting[1]}__{setting[2]}".upper()), "text")]
    if isinstance(error, ImportError | SyntaxError | OSError) and not any(name in text for name in missed):
        return []
    if isinstance(error, KeyError) and PLACEHOLDER in text and (keys := _keys_looked_in(error)):
        return [(name, f"choice {json.dumps(keys)}") for name in _latest(used)]
    words = set(re.findall(r"\w+", text))
    found = [(environment(name), "text") for name in _latest(name for name in missed if name in words)]
    if not found:
        found += [(name, "text") for name in _latest(unset)]
    wording = re.sub(rf"{PLACEHOLDER}[-\w]*", "", text)
    style = re.search(r"does not match format '(.+)'", text)
    shapes = [shape for shape, pattern in _SHAPES.items() if re.search(pattern, wording, re.IGNORECASE)]
    reshaped = [(name, f"date {style[1]}" if style else shape) for name in _latest(used) for shape in shapes]
    # Code that catches the error of a missing Variable may check the value that it gets in its place.
    missing = [(name, MISSING) for name in _latest(name for name in used if name.startswith("the Variable"))]
    return (found + reshaped if "None" in text or not reshaped else reshaped + found) + missing


def environment(name: str) -> str:
    return f"the environment variable {name}"


def _keys_looked_in(error: KeyError) -> list[str]:
    """For a line such as SETTINGS[env]: two keys of that mapping, production's first."""
    *_, (frame, number) = traceback.walk_tb(error.__traceback__)
    names = frame.f_globals | frame.f_locals
    for name in re.findall(r"(\w+)\[", linecache.getline(frame.f_code.co_filename, number)):
        if isinstance(mapping := names.get(name), dict) and (keys := [key for key in mapping if type(key) is str]):
            return sorted(keys, key=lambda key: not key.lower().startswith("prod"))[:2]
    return []


def _latest(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(reversed(list(names))))[:_MOST_SUSPECTS]
