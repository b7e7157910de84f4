"""Makes a code folder that is too large to ship fit, by leaving out what no task reads."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from kubedag.airflow.folder import CodeFolder
from kubedag.airflow.import_scan import Source
from kubedag.airflow.named_files import INSTALLED, named_files
from kubedag.airflow.readings import some
from kubedag.protocol.limits import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_ENTRIES, MAX_UNPACKED_BYTES

_LARGE = 2**20
_ENTRY_BYTES = 200  # more than a file's header takes in a compressed archive
_LIMIT = f"{MAX_ARCHIVE_BYTES >> 20} MiB"


class Contents:
    """The files of a code folder. The large ones that no code names go only if all of them do not fit."""

    def __init__(self, code: CodeFolder, variables: Mapping[str, str] | None = None) -> None:
        self._code, self._variables = code, variables or {}
        self.sizes = {path: path.stat().st_size for path in code.files()}
        self.links = code.links(self.sizes)
        self._packed_size = cache(_packed_size)
        self._is_small = self._fits_unpacked(self.sizes)

    def shipped_as(self, path: Path) -> Path:
        """A file that is reached through a link to a folder ships under its own path."""
        return path.resolve() if self.links and any(map(self.links.get, path.parents)) else path

    def needed_by(self, sources: list[Source]) -> set[Path]:
        return set() if self._is_small else named_files(sources, self._code.root, self.sizes, self._variables)

    def refusal(self, needed: set[Path]) -> str | None:
        if self._fits(needed):
            return None
        return (
            f"its code names more files than can be shipped, which is {_LIMIT} when compressed: {self._some(needed)}. "
            "Keep data in a bucket or on a volume, and list what tasks make or do not read in .gitignore"
        )

    def shares(self, needs: dict[Path, set[Path]]) -> dict[Path, CodeFolder]:
        """What to ship for each DAG file: one archive for all, if that holds what they need."""
        if self._is_small:
            return dict.fromkeys(needs, self._code)
        if self._fits(together := {path for needed in needs.values() for path in needed}):
            return dict.fromkeys(needs, self._with(together))
        return {file: self._with(needed) for file, needed in needs.items()}

    def note(self, share: CodeFolder) -> str:
        left_out = self._some(share.left_out)
        return f"the code folder holds over {_LIMIT}, so files that the code does not name are left out: {left_out}"

    def _with(self, needed: set[Path]) -> CodeFolder:
        """Small files fill the room that is left, since a library may read one that no code names."""
        kept = set(needed)
        room = MAX_ARCHIVE_BYTES - sum(self._packed_size(path) + _ENTRY_BYTES for path in needed)
        room = min(room, MAX_UNPACKED_BYTES - sum(self.sizes[path] for path in needed))
        spare = [it for it in self.sizes.keys() - needed if INSTALLED not in it.relative_to(self._code.root).parts]
        if self._fits(needed.union(spare)):
            return replace(self._code, left_out=frozenset(self.sizes.keys() - needed.union(spare)))
        room -= len(spare) * _ENTRY_BYTES  # each is a file or a link
        for path in sorted(spare, key=lambda path: (self.sizes[path], path)):
            room -= self.sizes[path]
            if room < 0 or self.sizes[path] >= _LARGE:
                break
            kept.add(path)
        return replace(self._code, left_out=frozenset(self.sizes.keys() - kept))

    def _fits_unpacked(self, paths: Collection[Path]) -> bool:
        size = sum(self.sizes[path] + _ENTRY_BYTES for path in paths)
        return size <= MAX_ARCHIVE_BYTES and len(paths) <= MAX_ARCHIVE_ENTRIES

    def _fits(self, paths: set[Path]) -> bool:
        if self._fits_unpacked(paths):
            return True
        if len(paths) > MAX_ARCHIVE_ENTRIES or sum(self.sizes[path] for path in paths) > MAX_UNPACKED_BYTES:
            return False
        room = MAX_ARCHIVE_BYTES
        return all((room := room - self._packed_size(path) - _ENTRY_BYTES) >= 0 for path in paths)

    def _some(self, paths: Collection[Path]) -> str:
        largest = sorted(paths, key=lambda path: (-self.sizes[path], path))
        return some([f"{path.relative_to(self._code.root)} ({self.sizes[path] / 2**20:.1f} MiB)" for path in largest])


def _packed_size(path: Path) -> int:
    """It stops counting at the limit."""
    size, compressor = 0, zlib.compressobj()
    with path.open("rb") as file:
        while size <= MAX_ARCHIVE_BYTES and (data := file.read(_LARGE)):
            size += len(compressor.compress(data))
    return size + len(compressor.flush())
