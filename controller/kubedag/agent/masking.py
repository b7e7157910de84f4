"""Replaces secrets in text, and in streams whose chunks may end in the middle of one."""

from __future__ import annotations

import binascii
import json
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

MASK = b"***"
# Masking anything shorter would shred the log, and so give the secret away.
MIN_LENGTH = 4
_MIN_BASE64 = 6
_BASE64_LINE = 76
_URL_SAFE = bytes.maketrans(b"+/", b"-_")


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.on_add: Callable[[str], None] | None = None
        self._secrets: set[str] = set()
        self._unspelled: list[str] = []  # spelling waits for output, so that it does not delay the task's start
        # Spellings by a part that they share. One quick search for that part rules them all out of most chunks.
        self._spellings: dict[bytes, set[bytes]] = {}
        self._by_start: dict[bytes, set[bytes]] = {}
        self._longest = 0
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        if secret not in self._secrets:
            self._secrets.add(secret)
            self._unspelled.append(secret)
            if self.on_add:
                self.on_add(secret)

    def hide_text(self, text: str) -> str:
        return self.hide(text.encode(errors="replace"))[0].decode(errors="replace")

    def hide(self, data: bytes, is_complete: bool = True) -> tuple[bytes, bytes]:
        """The masked data, and an end of it that may be the start of a secret: give that again, before what follows."""
        while data and self._unspelled:
            self._spell(self._unspelled.pop())
        undecided = len(data) if is_complete else self._first_unfinished(data)
        present = [each for part, group in self._spellings.items() if part in data for each in group if each in data]
        present.sort(key=len, reverse=True)
        parts, position = [], 0
        for match in re.finditer(b"|".join(map(re.escape, present)), data) if present else ():
            if match.start() >= undecided:
                break
            parts += [data[position : match.start()], MASK]
            position = match.end()
        end = max(position, undecided)
        return b"".join([*parts, data[position:end]]), data[end:]

    def _spell(self, secret: str) -> None:
        """Each line counts by itself, since logs put prefixes between lines."""
        lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= MIN_LENGTH]
        groups = [set(map(_encoded, _escaped(line))) for line in lines]
        if lines:
            groups += [*_in_base64(_encoded(secret)), *_in_base64(_encoded(secret.strip()))]
        for group in groups:
            shared = max(re.findall(b"[A-Za-z0-9]+", min(group, key=len)), key=len, default=b"")
            for each in group:
                part = shared if len(shared) >= MIN_LENGTH and shared in each else each
                self._spellings.setdefault(part, set()).add(each)
                self._by_start.setdefault(each[:MIN_LENGTH], set()).add(each)
                self._longest = max(self._longest, len(each))

    def _first_unfinished(self, data: bytes) -> int:
        for at in range(max(data.rfind(b"\n") + 1, len(data) - self._longest + 1), len(data)):
            start = data[at : at + MIN_LENGTH]
            if len(start) < MIN_LENGTH:
                if any(each.startswith(start) for each in self._by_start):
                    return at
            elif start in self._by_start:
                rest = data[at:]
                if any(len(each) > len(rest) and each.startswith(rest) for each in self._by_start[start]):
                    return at
        return len(data)


def _encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can hold half of a pair
        return text.encode(errors="replace")


def _escaped(text: str) -> set[str]:
    if text.isascii() and text.replace("_", "").replace("-", "").isalnum():
        return {text}
    # Twice, for JSON in a repr, or a repr in a JSON log.
    literals = {twice for once in _in_literals(text) for twice in _in_literals(once)}
    return {*literals, *_in_shells(text), *_in_urls(text)}


def _in_literals(text: str) -> set[str]:
    as_json = json.dumps(text)[1:-1]
    forms = {text, as_json, json.dumps(text, ensure_ascii=False)[1:-1], as_json.replace("/", "\\/")}
    # Python escapes a `'` only if the whole string also has a `"`, and the secret may be just a part of that string.
    for escaped in (repr(text + '"')[1:-2], repr(_encoded(text) + b'"')[2:-2]):
        forms |= {escaped, escaped.replace("\\'", "'")}
    return forms


def _in_shells(text: str) -> Iterator[str]:
    """As `set -x`, `export -p` and `printf %q` show it. Dash's `set -x` quotes nothing."""
    yield text.replace("'", "'\\''")
    yield text.replace("'", "'\"'\"'")
    # BusyBox takes a run of quotes together, and opens nothing after the last.
    yield re.sub("'+", "'\"\\g<0>\"'", text).strip("'")
    yield re.sub(r'["$`\\]', r"\\\g<0>", text)
    yield re.sub(r"""[ !"$&'()*,;<>?[\\\]^`{|}]""", r"\\\g<0>", text)
    # Bash's $'...', for what it cannot print in its locale.
    inside = re.sub(r"['\\]", r"\\\g<0>", text).replace("\t", "\\t")
    yield inside
    yield "".join(chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}" for byte in _encoded(inside))


def _in_urls(text: str) -> Iterator[str]:
    from urllib.parse import quote

    # What Python, JavaScript and requests each leave as it is.
    for safe in ("", "/", "!'()*", "!#$%&'()*+,/:;=?@[]"):
        quoted = quote(_encoded(text), safe)
        for form in (quoted, re.sub("%[0-9A-F]{2}", lambda match: match[0].lower(), quoted)):
            yield from (form, form.replace("%20", "+"))


def _in_base64(secret: bytes) -> Iterator[set[bytes]]:
    """Inside a longer text, as in Basic authentication, it has one of three spellings, by where it starts."""

    def encode(data: bytes) -> bytes:
        return binascii.b2a_base64(data, newline=False)

    alone = {encode(secret), encode(secret + b"\n")}
    # The characters at either end also depend on the neighbours, and so are left off.
    groups = [{encode(bytes(n) + secret)[(n * 4 + 2) // 3 : (n + len(secret)) * 4 // 3]} for n in range(3)]
    groups[0] |= alone
    # The `base64` command wraps its lines.
    groups += [{each[at : at + _BASE64_LINE] for each in alone} for at in range(0, len(secret) * 4 // 3, _BASE64_LINE)]
    for group in groups:
        if forms := {form for each in group if len(each) >= _MIN_BASE64 for form in (each, each.translate(_URL_SAFE))}:
            yield forms
