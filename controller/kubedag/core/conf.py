"""Finds a key of a run's conf that is a slip of a declared param. Such a run would quietly use the param's default."""

import re
from collections.abc import Callable, Collection, Iterable

_LONGEST = 64
_SHORTEST = 4  # among shorter names, one letter makes another word


class DeclaredParams:
    def __init__(self, names: Iterable[str], is_read: Callable[[str], bool] = lambda key: False) -> None:
        """`is_read` says whether the Dag's own text names a key, which is then no slip."""
        self._names = set(names)
        self._is_read = is_read
        self._by_spelling = {spelling: name for name in sorted(self._names) for spelling in _spellings(name)}

    def find_slip(self, keys: Collection[str]) -> tuple[str, str] | None:
        """The key, and the param that it seems to mean. Keys that are numbered differently are meant to differ."""
        for key in keys:
            for spelling in _spellings(key) if key not in self._names else ():
                name = self._by_spelling.get(spelling)
                if name and name not in keys and _numbering(name) == _numbering(key) and not self._is_read(key):
                    return key, name
        return None


def _spellings(name: str) -> list[str]:
    """Two names share one if they differ in case and separators, and in one letter added, lost, changed or moved."""
    plain = name.lower().replace("_", "").replace("-", "").strip()
    if len(plain) > _LONGEST:
        return [plain]
    if len(plain) < _SHORTEST:
        return [plain, f"\0{''.join(sorted(plain))}"]
    return [plain, *(plain[:at] + plain[at + 1 :] for at in range(len(plain)))]


def _numbering(name: str) -> list[str]:
    """Its digits, and a last letter that stands alone, as in table_b."""
    return re.findall(r"\d|(?<=[-_])[a-z]$", name.lower())
