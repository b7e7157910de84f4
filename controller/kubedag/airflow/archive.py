"""Packs a code folder into ConfigMaps, the same bytes for the same content."""

import gzip
import hashlib
import io
import stat
import tarfile
from pathlib import Path

from kubedag.airflow.folder import CodeFolder
from kubedag.engine.ports.configmap_code import config_maps_of
from kubedag.protocol.limits import MAX_ARCHIVE_BYTES
from kubedag.resources.values import Json

# Client-side `kubectl apply` copies an object into an annotation of at most 256 KiB.
CHUNK_BYTES = 180_000


class TooLarge(Exception):
    pass


def pack(code: CodeFolder, leave_out: Path | None = None) -> bytes:
    """A tar.gz of the folder."""
    files = [path for path in code.files() if leave_out is None or path.resolve() != leave_out.resolve()]
    if sum(path.lstat().st_size for path in files) > MAX_ARCHIVE_BYTES:
        largest = max(files, key=lambda path: path.lstat().st_size)
        raise TooLarge(
            f"{code.root} holds more than {MAX_ARCHIVE_BYTES // 2**20} MiB of files to ship, such as {largest}. "
            "List what tasks do not need in .gitignore"
        )
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path in files:
            data = path.read_bytes()
            entry = tarfile.TarInfo(path.relative_to(code.root).as_posix())
            entry.size, entry.mode = len(data), 0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), mtime=0)


def config_maps(archive: bytes) -> list[Json]:
    """The first is the one that `code.configMap` names."""
    return config_maps_of(archive, f"code-{hashlib.sha256(archive).hexdigest()[:20]}", CHUNK_BYTES)
