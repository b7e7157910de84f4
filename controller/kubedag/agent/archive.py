"""Unpacks a Dag's code. `extractall` has no filter in Python 3.9, and no limit on size in any version."""

from __future__ import annotations

import io
import os
import shutil
import tarfile
import zlib

from kubedag.agent.errors import BadCode
from kubedag.protocol.limits import MAX_ARCHIVE_ENTRIES, MAX_UNPACKED_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal


def unpack(data: bytes, target: str) -> None:
    unpack_from(io.BytesIO(data), target, "r:gz")


def unpack_from(file: io.BufferedIOBase, target: str, mode: Literal["r:", "r:gz"]) -> None:
    # The task may be another user, and may write into its working directory.
    mask = os.umask(0)
    try:
        os.makedirs(target, exist_ok=True)
        with tarfile.open(fileobj=file, mode=mode) as archive:
            _extract(archive, os.path.realpath(target))
    except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError) as error:
        raise BadCode(f"The Dag's code cannot be unpacked: {error}") from None
    finally:
        os.umask(mask)


def _extract(archive: tarfile.TarFile, root: str) -> None:
    size, links = 0, []
    for count, member in enumerate(archive, 1):
        size += member.size
        if size > MAX_UNPACKED_BYTES or count > MAX_ARCHIVE_ENTRIES:
            raise ValueError(f"it is over the limit of {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_ARCHIVE_ENTRIES:,} files")
        path = _inside(root, member.name, member.name)
        os.makedirs(path if member.isdir() else os.path.dirname(path), exist_ok=True)
        if member.issym():
            links.append((path, member))
        elif member.islnk():
            os.link(_inside(root, member.linkname, member.name), path)
        elif member.isfile():
            with open(path, "wb") as file:
                shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), file)
            os.chmod(path, 0o777 if member.mode & 0o100 else 0o666)
        elif not member.isdir():
            raise ValueError(f"{member.name} is not a file, a folder or a link")
    # Links come last, so that nothing is written through one, and are checked once all of them exist.
    for path, member in links:
        os.symlink(member.linkname, path)
    for path, member in links:
        _inside(root, path, member.name)


def _inside(root: str, name: str, entry: str) -> str:
    path = os.path.realpath(os.path.join(root, name))
    if os.path.commonpath([root, path]) != root:
        raise ValueError(f"{entry} leads out of the folder")
    return path
