"""Replaces secrets in text, and in streams whose chunks may end in the middle of one."""

from __future__ import annotations

import json
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

MASK = b"***"
# Masking anything shorter would shred the log, and so give the secret away.
MIN_LENGTH = 4


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.on_add: Callable[[str], None] | None = None
        self._spellings: set[bytes] = set()
        self._pattern: re.Pattern[bytes] | None = None
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Each line counts by itself, since logs put prefixes between lines. So do its escaped forms."""
        texts = {line.strip() for line in secret.splitlines() if len(line.strip()) >= MIN_LENGTH}
        for text in list(texts):
            texts |= {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1]}
        spellings = {text.encode(errors="surrogateescape") for text in texts}
        if not spellings <= self._spellings:
            self._spellings |= spellings
            self._pattern = None
            if self.on_add:
                self.on_add(secret)

    def hide_text(self, text: str) -> str:
        return self.hide(text.encode(errors="replace"))[0].decode(errors="replace")

    def hide(self, data: bytes, is_complete: bool = True) -> tuple[bytes, bytes]:
        """The masked data, and an end of it that may be the start of a secret: give that again, before what follows."""
        if not self._spellings:
            return data, b""
        if self._pattern is None:
            longest_first = sorted(self._spellings, key=len, reverse=True)
            self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))
        undecided = len(data) if is_complete else self._first_unfinished(data)
        parts, position = [], 0
        for match in self._pattern.finditer(data):
            if match.start() >= undecided:
                break
            parts += [data[position : match.start()], MASK]
            position = match.end()
        end = max(position, undecided)
        return b"".join([*parts, data[position:end]]), data[end:]

    def _first_unfinished(self, data: bytes) -> int:
        first = len(data)
        last_line = data.rfind(b"\n") + 1
        for secret in self._spellings:
            at = data.find(secret[:1], max(last_line, len(data) - len(secret) + 1), first)
            while at >= 0 and not secret.startswith(data[at:]):
                at = data.find(secret[:1], at + 1, first)
            if at >= 0:
                first = at
        return first
