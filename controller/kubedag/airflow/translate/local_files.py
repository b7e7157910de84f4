"""Gives a volume to a DAG whose tasks keep files on the worker's disk, since a pod's own disk ends with its task.

A task can write only to /tmp, to its code folder, to $AIRFLOW_HOME and to what is mounted. The volume backs the first
three, and each other folder that the code names. So a write to a path that was missed here fails, and is not lost.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from kubedag.airflow.import_scan import OLD_PATH
from kubedag.airflow.mounts import given_mounts, mounted_at
from kubedag.airflow.translate.reach import Reach, arguments_of, class_of, code_in, reach_of
from kubedag.airflow.translate.scope import Scope, Untranslatable
from kubedag.resources.values import Json

_CLAIM = "airflow-files"
_MOST_PATHS = 16
_PATH = re.compile(r"(?<![\w:/.}$)*<~-])(?:/[\w.-]+)+/?")
_DATA = r"\.(avro|csv|db|duckdb|feather|gz|h5|html|jpe?g|joblib|jsonl?|log|np[yz]|parquet|pdf|pickle|pkl|png|pt"
_DATA_FILE = re.compile(rf"{_DATA}|sqlite3?|tar|tgz|tsv|txt|xlsx?|xml|zip)\b")
_DATA_FOLDERS = ("data", "mnt", "output", "scratch", "shared", "tmp")
_HOMES = ("home", "media", "opt", "root", "srv", "var")  # the image has files in these, so a mount goes one deeper
_SYSTEM = re.compile(r"/(s?bin|dev|etc|kubedag|lib|proc|run|sys|usr|opt/kubedag|var/(lib|run))(/|$)")
_PROGRAM = re.compile(r"/s?bin(/|$)|\.(py|sh|jar|sql|sock)$")
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|bash)\b")
_FIELDS = ("bash_command", "cwd", "env", "op_args", "op_kwargs", "params", "python_callable", "templates_dict")
_FILE_FIELDS = re.compile(r"filepath|files|filename|src|local_\w*(path|file)\w*")
_TO_BUFFER = re.compile(r"to_(csv|excel|feather|json|parquet|pickle)|write_(csv|json|parquet|table)|dump|save(fig|z)?")
_WRITES = re.compile(r"write_(text|bytes)|makedirs|mkdir|urlretrieve|download_\w*file\w*|extractall|copy(2|file|tree)")
_READS = re.compile(r"open|read_\w+|load(txt)?|listdir|i?glob|exists|isfile|connect|(upload|load)_\w*file\w*")
_MODES = re.compile(r"[wax][bt]?\+?|r\+b?")
_IN_SHELL = re.compile(
    r"(?<![<=-])>>?\s*(?!&|/dev/)[\"'/$~{\w.]|\b(cp|mkdir|mv|tar|tee|touch|unzip|wget)\s|\s(-o|--output)\b"
)
_BUFFERS = {"BytesIO", "StringIO"}
_LASTING_TEMPORARY = {"gettempdir", "mkdtemp", "mkstemp"}


@dataclass
class _Use:
    """What one task seems to do with files."""

    paths: set[PurePosixPath]
    writes: bool
    is_elsewhere: bool  # in a place that it computes, or among the code


def share_files(scope: Scope) -> Json | None:
    """The Dag's workspace. It also tells the scope what the tasks are to prepare there."""
    given, wish = scope.order.workspace, scope.file.workspace
    uses = [_use_of(task, scope) for task in scope.dag.tasks] if wish != "none" else []
    mounts, folders = set(), set()
    is_needed = any(use.is_elsewhere for use in uses)
    for use in uses:
        for path in use.paths:
            folder = path.parent if path.suffix else path
            if (inside := _among_code(path, scope)) is not None:
                is_data = use.writes or (_DATA_FILE.search(path.name) and not (scope.file.root / inside).exists())
                is_needed |= bool(is_data)
                folders.update([str(inside.parent if path.suffix else inside)] if is_data else [])
            elif path.is_relative_to(os.environ["AIRFLOW_HOME"]):
                is_needed = True
                folders.add(f"$AIRFLOW_HOME/{folder.relative_to(os.environ['AIRFLOW_HOME'])}")
            elif mount := _mount_for(folder, use, scope):
                mounts.add(mount)
                folders.update([] if folder.is_relative_to("/tmp") else [str(folder)])
    if not (is_needed or mounts):
        return {"paths": given} if given else None
    paths = list(given or [_home_mount(scope)])
    for mount in sorted(mounts | {PurePosixPath("/tmp")}):
        paths += [] if any(map(mount.is_relative_to, paths)) else [str(mount)]
    if len(paths) > _MOST_PATHS:
        raise Untranslatable(
            f"its tasks keep files in over {_MOST_PATHS} folders. Name a few above them with --workspace"
        )
    scope.folders = sorted(folders | {"."})
    if given:
        return {"paths": paths}
    scope.note(
        f"its tasks use local files, so the claim {wish or _CLAIM} keeps {', '.join(paths[1:])} and what they write "
        "among the code"
    )
    return {"paths": paths, "claim": wish or _CLAIM, "createClaim": True, "containers": False, "size": "10Gi"}


def _home_mount(scope: Scope) -> str:
    """It holds $AIRFLOW_HOME and what is written among the code, both of which depend on where `dags` is."""
    return "/airflow-project" if scope.file.dags != scope.file.root else "/airflow-dags"


def _among_code(path: PurePosixPath, scope: Scope) -> PurePosixPath | None:
    """Its place in the code folder, if that is where it leads."""
    root = scope.file.root
    if path.is_relative_to(root):
        return path.relative_to(root)
    if mounted := mounted_at(str(path), given_mounts()):
        return PurePosixPath(mounted)
    home, old = os.environ["AIRFLOW_HOME"], OLD_PATH.match(str(path))
    inner = path.relative_to(home) if path.is_relative_to(home) else PurePosixPath(old[1] if old else "")
    dags = scope.file.dags
    if inner.parts[:1] == ("dags",):
        return PurePosixPath(dags.relative_to(root), *inner.parts[1:])
    project = dags.parent if dags != root else root
    is_shipped = inner.parts and inner.parts[0] != "logs" and (project / inner.parts[0]).exists()
    return PurePosixPath(project.relative_to(root), inner) if is_shipped else None


def _mount_for(folder: PurePosixPath, use: _Use, scope: Scope) -> PurePosixPath | None:
    """A mount hides what an image has there, so a folder that is only read needs a telling name."""
    top, old = "".join(folder.parts[1:2]), OLD_PATH.match(f"{folder}/x")
    is_for_data = top == "tmp" or (not scope.order.image and (old or top in _DATA_FOLDERS))
    if not top or not (use.writes or is_for_data) or (_SYSTEM.match(str(folder)) and not old):
        return None
    if old:
        return PurePosixPath(old[0][: old.start(1)], *PurePosixPath(old[1]).parent.parts[:1])
    if top in _HOMES and len(folder.parts) < 3 and top != "root":
        return None
    return PurePosixPath(*folder.parts[: 3 if top in _HOMES else 2])


def _use_of(task: Any, scope: Scope) -> _Use:
    arguments, cls = arguments_of(task), class_of(task)
    named = [value for name, value in arguments.items() if value and _FILE_FIELDS.fullmatch(name)]
    command = text if isinstance(text := arguments.get("bash_command"), str) else ""
    scripts = [path for word in _SCRIPT.findall(command) if (path := _script(word, scope))]
    command += "".join(f"\n{path.read_text(errors='replace')}" for path in scripts if path.suffix != ".py")
    values = [cls, *map(arguments.get, _FIELDS), *named, command]
    if not cls.__module__.startswith("airflow."):
        values += [value for value in arguments.values() if isinstance(value, str | PurePosixPath)]
    reach = reach_of([*values, *(code_in(path) for path in scripts if path.suffix == ".py")], scope.file)
    writes = _writes(reach) or bool(_IN_SHELL.search(command) or (named and "ToLocal" in cls.__name__))
    touches = writes or named or command or any(map(_READS.fullmatch, reach.names))
    found = [path for text in reach.texts for path in _PATH.findall(text) if touches or path.startswith("/tmp/")]
    paths = {path for path in map(PurePosixPath, found) if _is_data(path, scope) and not _is_mounted(path, task)}
    # A command starts in a folder of its own, as in Airflow, so its relative paths are not shared there either.
    in_home = re.search(r"mktemp|~/|\$\{?(AIRFLOW_)?HOME", command) and (writes or _DATA_FILE.search(command))
    by_name = bool(named) and not found and any(_is_absent(text, scope) for text in reach.texts)
    has_own_folders = any(map((task.executor_config or {}).get, ("outputs", "inputs")))  # whose paths it computes
    return _Use(paths, writes, bool(in_home) or by_name or (_computes_paths(reach, scope) and not has_own_folders))


def _computes_paths(reach: Reach, scope: Scope) -> bool:
    if reach.names & _LASTING_TEMPORARY or ("NamedTemporaryFile" in reach.names and "delete" in reach.texts):
        return True
    if reach.names & {"NamedTemporaryFile", "TemporaryDirectory", "TemporaryFile"}:
        return False  # those end with the task
    reads = reach.names & {"open", "read_csv", "read_parquet"} and not reach.names & _BUFFERS
    return _writes(reach) or bool(reads and any(_is_absent(text, scope) for text in reach.texts))


def _is_absent(text: str, scope: Scope) -> bool:
    """Whether it is the relative name of a data file that does not come with the code, or the end of one."""
    if not (re.fullmatch(r"(/?[\w.-]+|[\w.~-][\w./-]*)", text) and _DATA_FILE.search(text)):
        return False
    return not any(scope.file.root.rglob(f"*{PurePosixPath(text).name}"))


def _writes(reach: Reach) -> bool:
    opens = any("open" in name.lower() or name == "ZipFile" for name in reach.names) and any(
        map(_MODES.fullmatch, reach.texts)
    )
    has_buffer = reach.names & _BUFFERS
    has_name = any(map(_DATA_FILE.search, reach.texts))
    saves = has_name and not has_buffer and any(map(_TO_BUFFER.fullmatch, reach.names))
    connects = has_name and bool(reach.names & {"duckdb", "sqlite3"})
    return opens or saves or connects or any(map(_WRITES.fullmatch, reach.names))


def _is_data(path: PurePosixPath, scope: Scope) -> bool:
    """Not a program, and not the end of a URL or of a path that is joined to another."""
    is_known = (
        path.parts[1] in (*_DATA_FOLDERS, *_HOMES) or OLD_PATH.match(str(path)) or path.is_relative_to(scope.file.root)
    )
    is_file = len(path.parts) > 2 and _DATA_FILE.search(path.name)
    return bool(is_known or is_file) and not _PROGRAM.search(str(path)) and ".." not in path.parts


def _is_mounted(path: PurePosixPath, task: Any) -> bool:
    spec = getattr((task.executor_config or {}).get("pod_override"), "spec", None)
    mounts = [mount for each in getattr(spec, "containers", None) or () for mount in each.volume_mounts or ()]
    return any(path.is_relative_to(mount.mount_path) for mount in mounts)


def _script(word: str, scope: Scope) -> Path | None:
    root, inside = scope.file.root, _among_code(PurePosixPath(word), scope)
    places = [root / inside] if inside else [base / word.lstrip("/") for base in (scope.file.path.parent, root)]
    return next((path for path in places if path.is_file() and path.resolve().is_relative_to(root)), None)
