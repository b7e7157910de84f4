"""Names for what the controller creates: readable, distinct, and valid as a DNS label whatever went in."""

import hashlib
import re
from functools import lru_cache


def digest(*parts: object, size: int) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:size]


@lru_cache(maxsize=4096)
def slug(text: str, size: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:size].rstrip("-") or "x"
