"""Reads the API server's JSON at any depth.

It stores objects that are nested far deeper than Python's parsers go. One such Dag would make every listing of Dags
unreadable, so the depths are cut off. What is left is still too deep to be valid, and that Dag alone is refused.
"""

import re
from typing import Any

import orjson

_KEPT_DEPTH = 100
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}]')


def read_json(data: bytes) -> tuple[Any, bytes]:
    """The value, and a text of it that any parser can read. Raises ValueError if it is no JSON."""
    try:
        value = orjson.loads(data)
        return value, orjson.dumps(value)  # which refuses more than 255 levels
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        shallow = _cut(data)
        return orjson.loads(shallow), shallow


def _cut(data: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _KEPT_DEPTH + 1:
                kept += [data[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            depth -= 1
            if depth == _KEPT_DEPTH:
                start = token.end()
    return b"".join([*kept, data[start:]])
