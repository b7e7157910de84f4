"""Environments of packages on the user's machine, which `compile`, `run` and `dev` keep from one start to the next.

Each is a folder that never changes. Links with other names lead to it.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

from kubedag.agent import packages
from kubedag.protocol.installs import deciding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from kubedag.protocol.job import Install

_KEPT_SECONDS = 30 * 86400


def home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kubedag", "packages").absolute()


def name_of(wanted: Install, env: Mapping[str, str]) -> str:
    """Changes with all that could give other versions, but not with a password."""
    env = {**os.environ, **env}
    settings = {name: env[name] for name in deciding(env, wanted["requirements"] + wanted["constraints"])}
    facts = [wanted["requirements"], wanted["constraints"], wanted["airflow"], settings]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def find(name: str) -> Path | None:
    """Counts as a use."""
    try:
        os.utime(path := _link(name).resolve())
    except OSError:
        return None
    return path


def find_locked(key: str, lock: str) -> Path | None:
    return find(f"{key}-{lock}")


def provide(name: str, install: Callable[[Path], None], again: bool = False) -> Path:
    """Calls `install` with a new folder, unless there is one by that name. Other processes wait for it."""
    import fcntl  # Windows has none, and loads this module to validate a folder

    home().mkdir(parents=True, exist_ok=True)
    with open(home() / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not again and (found := find(name)):
            return found
        _prune()
        folder = home().resolve() / os.urandom(8).hex()
        try:
            install(folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        add_name(name, folder)
        return folder


def add_name(name: str, folder: Path) -> None:
    draft = home() / os.urandom(8).hex()
    draft.symlink_to(folder.name)
    draft.replace(_link(name))


def forget(names: list[str]) -> None:
    for name in names:
        _link(name).unlink(missing_ok=True)


def _link(name: str) -> Path:
    return home() / f"{name}-{packages.platform()}"


def _prune() -> None:
    for path in home().iterdir():
        if path.is_dir() and not path.is_symlink() and path.stat().st_mtime < time.time() - _KEPT_SECONDS:
            shutil.rmtree(path, ignore_errors=True)
    for path in home().iterdir():
        if not path.exists():
            path.unlink(missing_ok=True)
