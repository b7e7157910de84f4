"""Finds a key of a run's conf that is a slip of a declared param. Such a run would quietly use the param's default."""

from collections.abc import Collection, Iterable

_LONGEST = 64
_SHORTEST = 4  # among shorter names, one letter makes another word


class DeclaredParams:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_spelling = {spelling: name for name in sorted(self._names) for spelling in _spellings(name)}

    def find_slip(self, keys: Collection[str]) -> tuple[str, str] | None:
        """The key, and the param that it seems to mean. Keys that differ in their digits are meant to differ."""
        for key in keys:
            for spelling in _spellings(key) if key not in self._names else ():
                name = self._by_spelling.get(spelling)
                if name and name not in keys and _digits(name) == _digits(key):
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


def _digits(name: str) -> list[str]:
    return [each for each in name if each.isdigit()]
