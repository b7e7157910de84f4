"""The `sync` job: reads a DagSource, and compiles it if it has changed.

Most syncs find no change, so this module imports little, and stops at the first sign of that.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kubedag.agent import archive, git, xcom
from kubedag.agent.errors import BadCode
from kubedag.agent.secrets import read_mount
from kubedag.agent.session import Session
from kubedag.airflow.folder import CodeFolder
from kubedag.airflow.secret_files import is_always_withheld
from kubedag.protocol import limits


def run(session: Session) -> None:
    spec, known = session.spec, session.spec.get("known", {})
    variables = read_mount(spec["variables"])
    source = spec.get("git")
    glance = _digest(git.glance(session, source), variables) if source else None
    if glance and glance == known.get("glance"):
        session.xcom_push(xcom.RETURN_VALUE, known)
        return

    from kubedag.airflow.source_listing import Listing

    # A folder named `dags` keeps that name, since its files may import from `dags`.
    inner = Path(os.path.normpath(f"/{source.get('path', '')}" if source else spec["folder"]).lstrip("/"))
    scratch = Path(session.folder.path).resolve()
    copy = scratch / "source" / ("dags" if inner.name == "dags" else "files")
    read: Callable[[str], bytes | None]
    if source:
        repository = git.fetch(session, source)
        with open(repository.export(source.get("path", "")), "rb") as plain:
            archive.unpack_from(plain, str(copy), "r:")
        commit, read = repository.commit, repository.read
    else:
        _copy(Path(spec["folder"]), copy)  # so that what is compiled is what is shipped, whatever is written meanwhile
        commit, read = None, partial(_read_from_volume, Path(spec["folder"]).resolve())
    shipped = _files(code := CodeFolder(copy))
    files = [(str(path.relative_to(copy)), _describe(path)) for path in shipped]
    files += [(str(path.relative_to(copy)), (text, False)) for path, text in code.shipped_links(shipped).items()]
    listing = Listing(scratch / "listing", read)
    listing.fetch_for(inner, {Path(name).parent for name, _ in files}, spec.get("requirements", True))
    withheld = [str(path.relative_to(copy)) for path in code.withheld]
    content = _digest(files, withheld, variables, listing.digests)
    if content == known.get("content"):
        supply = known["supply"]
    else:
        from kubedag.airflow.supply import upload_supply

        supply = upload_supply(session, copy, variables, listing, inner)
    receipt = {"glance": glance, "content": content, "revision": commit or _digest(files)[:12], "supply": supply}
    session.xcom_push(xcom.RETURN_VALUE, receipt)


def _files(code: CodeFolder) -> list[Path]:
    """Those that are shipped, and those that only decide which are loaded, and how."""
    files, folder = code.files(), code.root
    folders = {folder / parent for path in files for parent in path.relative_to(folder).parents}
    files += sorted(path for each in folders if (path := each / ".airflowignore").is_file())
    if not files:  # more likely a volume that has yet to be filled than a wish to delete every Dag
        raise BadCode("The folder holds no files")
    if sum(path.stat().st_size for path in files) > limits.MAX_UNPACKED_BYTES:
        raise BadCode(
            f"The folder holds over {limits.MAX_UNPACKED_BYTES >> 20} MiB. "
            "Name a smaller one, or list some in .gitignore"
        )
    return files


def _copy(folder: Path, target: Path) -> None:
    try:
        files = _files(code := CodeFolder(folder.resolve(strict=True)))
        links = code.shipped_links(files)
        # As in a checkout, the withheld files are there, so that code which needs one is refused.
        for path in [*files, *links, *(path for path in code.withheld if not path.is_symlink())]:
            copy = target / path.relative_to(code.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path in links:
                copy.symlink_to(links[path])
            elif is_always_withheld(path):
                copy.touch()  # a database may be large
            else:
                shutil.copyfile(path, copy)
                copy.chmod(0o755 if _is_executable(path) else 0o644)
    except OSError as error:
        raise BadCode(f"The volume cannot be read: {error}") from None


def _read_from_volume(folder: Path, path: str) -> bytes | None:
    """What lies outside the volume is the pod's own."""
    volume, file = next(filter(os.path.ismount, (folder, *folder.parents))), Path(os.path.realpath(f"/{path}"))
    try:
        return file.read_bytes() if file.is_relative_to(volume) and file.is_file() else None
    except OSError as error:
        raise BadCode(f"The volume cannot be read: {error}") from None


def _describe(path: Path) -> tuple[str, bool]:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest(), _is_executable(path)


def _is_executable(path: Path) -> bool:
    return bool(os.stat(path).st_mode & 0o100)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
