"""What the renderer and its workers share: one JSON array a line, the limits, and the error."""

import json
from typing import Any

CPU_SECONDS = 2
MEMORY_MIB = 512
OUTPUT_MIB = 8
MAX_LOOKUPS = 5000
LOOKUPS_MIB = 64
MAX_FRAME_BYTES = 4 * OUTPUT_MIB * 2**20


class TemplateError(Exception):
    """A template cannot be rendered. The text is one line for its author."""


def encode(*message: Any) -> bytes:
    # Not orjson: big integers and NaN must arrive as they are, and lone surrogates must reach their check.
    return json.dumps(message, default=str).encode() + b"\n"


def one_line(text: str, limit: int = 400) -> str:
    """Errors quote users' values, which may be long or unprintable."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:limit])
    return shown + "..." if len(text) > limit else shown
