"""Leads a path of the old Airflow server, such as /opt/airflow/dags/a.sql, to the same file in the code folder.

It holds for Python's own file functions, for imports and for the command lines that a task starts. Text that goes to
another machine stays as it was written, and so does a path that exists.
"""

import builtins
import functools
import io
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from kubedag.airflow.import_scan import OLD_PATH, OLD_PROGRAM, PATH_REST, PATH_START, dags_folder
from kubedag.airflow.mounts import given_mounts, mounted_at

_stat = os.stat


def redirect_old_paths(root: Path, file: Path) -> None:
    dags, airflow_home = dags_folder(root, file), os.environ["AIRFLOW_HOME"]
    mounts = given_mounts()
    starts = "|".join(map(re.escape, [airflow_home, *(place for place in mounts if place.startswith("/"))]))
    in_mount = re.compile(rf"(\$AIRFLOW_HOME|\$\{{AIRFLOW_HOME\}}|{PATH_START}(?:{starts}))(?![\w.-])({PATH_REST})")

    def target(old: str, inner: str) -> str:
        top, _, rest = inner.partition("/")
        if mounted := mounted_at(old, mounts):
            places, rest = [(root, mounted)], mounted
        elif top == "dags":
            # git-sync put the repository at dags/repo.
            synced = rest.removeprefix("repo/")
            places = [(dags, rest), (dags, synced.removeprefix("dags/")), (root, synced)]
        else:
            places = [(dags.parent if dags != root else root, inner)]
        found = [os.path.join(folder, name) for folder, name in places]
        if not _exists(old):
            for new in filter(_exists, found):
                return new
            if not _exists(os.path.dirname(old)) and rest and _exists(os.path.dirname(found[0])):
                return found[0]
        return old

    def moved(path: Any) -> Any:
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(text, str):
            return path
        if match := OLD_PATH.match(text):
            return target(text, text[match.start(1) :])
        if text.startswith(f"{airflow_home}/dags/repo/") or mounted_at(text, mounts):
            return target(text, text.removeprefix(f"{airflow_home}/"))
        # Airflow ran in the folder above `dags`, and tasks start in the code folder, which may be that one itself.
        inner = text.removeprefix(f"{root}/").removeprefix("./")
        return target(text, inner) if dags == root and inner.partition("/")[0] == "dags" else path

    def in_command(word: Any) -> Any:
        if not isinstance(word, str):
            return moved(word)
        word = OLD_PROGRAM.sub(lambda it: it[0] if _exists(it[0]) else shutil.which(it[1]) or it[0], word)
        word = in_mount.sub(from_mount, word) if mounts else word
        return OLD_PATH.sub(lambda match: target(match[0], match[1]), word)

    def from_mount(match: re.Match[str]) -> str:
        old = (airflow_home if match[1].startswith("$") else match[1]) + match[2]
        return new if (new := moved(old)) != old else match[0]

    vars(builtins)["open"] = vars(io)["open"] = _with_first(moved, open)
    for name in ("access", "chdir", "listdir", "lstat", "mkdir", "remove", "rmdir", "scandir", "stat", "unlink"):
        original = getattr(os, name)
        setattr(os, name, _with_first(moved, original))
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            able.update([getattr(os, name)] if original in able else [])
    for name in ("rename", "replace"):
        setattr(os, name, _with_first(moved, getattr(os, name), 2))
    vars(os)["system"] = _with_first(in_command, os.system)
    start, hooks = subprocess.Popen.__init__, list(sys.path_hooks)

    @functools.wraps(start)
    def popen(self: Any, args: Any, *rest: Any, cwd: Any = None, **options: Any) -> None:
        command = list(map(in_command, args)) if isinstance(args, list | tuple) else in_command(args)
        start(self, command, *rest, **options | ({"cwd": moved(cwd)} if cwd else {}))

    def finder(entry: str) -> Any:
        home = os.path.dirname(dags) if dags != root else str(root)
        is_home = OLD_PATH.fullmatch(f"{entry.rstrip('/')}/x") and not OLD_PATH.match(entry)
        if (new := home if is_home else moved(entry)) != entry:
            for hook in hooks:
                with suppress(ImportError):
                    return hook(new)
        raise ImportError(entry)

    setattr(subprocess.Popen, "__init__", popen)  # noqa: B010
    sys.path_hooks.insert(0, finder)


def _with_first(change: Callable[[Any], Any], function: Callable[..., Any], count: int = 1) -> Callable[..., Any]:
    def changed(*args: Any, **kwargs: Any) -> Any:
        return function(*map(change, args[:count]), *args[count:], **kwargs)

    return functools.partial(changed)  # like a built-in function, it does not bind when a class keeps it


def _exists(path: str) -> bool:
    with suppress(OSError, ValueError):
        return bool(_stat(path))
    return False
