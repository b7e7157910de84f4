"""Spots tasks that seem to pass files through a local path. That works on one Airflow worker, but not between pods."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from types import CodeType
from typing import Any

from kubedag.airflow.import_scan import OLD_PATH
from kubedag.airflow.readings import some
from kubedag.airflow.translate.scope import Scope

_PATH = re.compile(r"(?<![\w:/.}$)*<-])(?:/[\w.-]+)+/?")
_DATA_FOLDERS = ("data", "home", "mnt", "opt", "output", "root", "scratch", "shared", "srv", "tmp", "var")
_PROGRAMS = re.compile(r"/(s?bin|dev|etc|proc|lib)(/|$)|\.(py|sh|jar|sql|sock)$")
_CODE = re.compile(r"/(dags|include|plugins)(/|$)")
_FIELDS = ("bash_command", "op_args", "op_kwargs", "templates_dict", "filepath", "files", "filename", "src", "env")


def note_shared_paths(scope: Scope) -> None:
    home = os.environ["AIRFLOW_HOME"]
    users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task in scope.dag.tasks:
        for folder in {_folder(path) for text in _texts(task, scope.file.root) for path in _PATH.findall(text)}:
            if folder and not Path(folder).is_relative_to(scope.file.root):
                top = home if folder.startswith(home) else folder.split("/")[1]
                users[top][task.task_id].append(folder)
    for top, tasks in sorted(users.items()):
        shared = os.path.commonpath([folder for folders in tasks.values() for folder in folders])
        is_covered = any(top == home or PurePosixPath(shared).is_relative_to(path) for path in scope.order.workspace)
        if len(tasks) > 1 and not is_covered:
            place, mount = ("$AIRFLOW_HOME", "/workspace") if top == home else (shared, shared)
            scope.note(
                f"{some(list(tasks))} seem to pass files through {place}, but each pod has a disk of its own. "
                f"Compile with --workspace {mount} to give them a shared volume"
            )


def _folder(text: str) -> str | None:
    path = PurePosixPath(text)
    is_file = bool(path.suffix) and not text.endswith("/")
    if _PROGRAMS.search(text) or not (is_file or path.parts[1] in _DATA_FOLDERS):
        return None
    if _CODE.search(text) and (not is_file or os.path.exists(text) or not OLD_PATH.match(text)):
        return None  # it comes with the code
    folder = path.parent if is_file or (text.endswith(("_", "-", ".")) and len(path.parts) > 2) else path
    return str(folder) if len(folder.parts) > 1 else None


def _texts(task: Any, root: Path) -> Iterator[str]:
    arguments = task.partial_kwargs if task.is_mapped else vars(task)
    seen: set[int] = set()
    for value in [*map(arguments.get, _FIELDS), getattr(task, "python_callable", None)]:
        yield from _within(value, root, seen)


def _within(value: Any, root: Path, seen: set[int]) -> Iterator[str]:
    """The text in a value, in a function of the user's, and in what that function names."""
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: list[Any] = []
    if isinstance(value, str | PurePosixPath):
        yield str(value)
    elif isinstance(value, dict):
        parts = [*value.values()]
    elif isinstance(value, list | tuple):
        parts = [*value]
    elif isinstance(value, CodeType):
        parts = [*value.co_consts]
    elif isinstance(code := getattr(value, "__code__", None), CodeType) and code.co_filename.startswith(str(root)):
        parts = [code, value.__defaults__, *map(value.__globals__.get, code.co_names)]
    for part in parts:
        yield from _within(part, root, seen)
