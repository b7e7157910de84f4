"""Packs a code folder into ConfigMaps, the same bytes for the same content."""

import gzip
import hashlib
import io
import stat
import tarfile
from collections import Counter
from pathlib import Path

from kubedag.airflow.folder import CodeFolder
from kubedag.airflow.named_files import INSTALLED
from kubedag.engine.ports.configmap_code import config_maps_of
from kubedag.protocol.limits import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_ENTRIES, MAX_UNPACKED_BYTES
from kubedag.resources.values import Json

# Client-side `kubectl apply` copies an object into an annotation of at most 256 KiB.
CHUNK_BYTES = 180_000


class TooLarge(Exception):
    pass


def pack(code: CodeFolder, leave_out: Path | None = None) -> bytes:
    """A tar.gz of the folder."""
    files = [path for path in code.files() if leave_out is None or path.resolve() != leave_out.resolve()]
    missing = sorted(path for path in code.left_out if INSTALLED not in path.relative_to(code.root).parts)
    if len(files) + len(missing) > MAX_ARCHIVE_ENTRIES:
        top, count = Counter(path.relative_to(code.root).parts[0] for path in files + missing).most_common(1)[0]
        raise TooLarge(
            f"{code.root} holds more than {MAX_ARCHIVE_ENTRIES:,} files, of which {count:,} are in {code.root / top}. "
            "List what tasks do not need in .gitignore"
        )
    # A task that lists their folder after all then fails at a broken link, where it would quietly read less.
    links = {path: f"{path.name[:50]}.was-too-large-to-ship" for path in missing}
    links |= code.shipped_links(files)
    if sum(path.stat().st_size for path in files) <= MAX_UNPACKED_BYTES:
        data = _packed(files, links, code.root)
        if len(data) <= MAX_ARCHIVE_BYTES:
            return data
    largest = max(files + missing, key=lambda path: path.stat().st_size)
    raise TooLarge(
        f"{code.root} holds more than {MAX_ARCHIVE_BYTES // 2**20} MiB of files to ship, such as {largest}. "
        "List what tasks do not need in .gitignore"
    )


def _packed(files: list[Path], links: dict[Path, str], root: Path) -> bytes:
    buffer = io.BytesIO()
    compressor = gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6, mtime=0)
    with compressor, tarfile.open(fileobj=compressor, mode="w") as archive:
        for path in files:
            entry, status = tarfile.TarInfo(path.relative_to(root).as_posix()), path.stat()
            entry.size, entry.mode = status.st_size, 0o755 if status.st_mode & stat.S_IXUSR else 0o644
            with path.open("rb") as file:
                archive.addfile(entry, file)
        for path, target in links.items():
            entry = tarfile.TarInfo(path.relative_to(root).as_posix())
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()


def config_maps(archive: bytes) -> list[Json]:
    """The first is the one that `code.configMap` names."""
    return config_maps_of(archive, f"code-{hashlib.sha256(archive).hexdigest()[:20]}", CHUNK_BYTES)
