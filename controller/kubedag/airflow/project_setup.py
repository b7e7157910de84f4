"""Where a project gives Airflow its packages and modules. A DagSource fetches the same files that `compile` reads."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kubedag.airflow.containers import Containers, Exists, containers_of
from kubedag.airflow.mounts import place_of
from kubedag.airflow.pip_commands import names_an_index, pip_installs, requirement_lines
from kubedag.airflow.settings_files import dags_above

_FILE = "requirements.txt"
_OWN_FOLDER = f"requirements/{_FILE}"  # as projects for Amazon's MWAA have it
_LEVELS_UP = 3
_WITH_INDEX = (
    "a `pip install` with an index of its own is left out, since its names could be a stranger's packages in the "
    f"public one. Move them to {_FILE}, and name that index there or with --package-index"
)
_WITH_TOKEN = f"an address is left out, since it may hold a token. List it in {_FILE}, with ${{NAME}} for any token"
_PLAIN = re.compile(r"(/[\w.-]+)+")
_MAY_HOLD_TOKEN = re.compile(r"://([^/]*@|.*[?$])")


@dataclass(frozen=True)
class PackageList:
    file: Path
    text: str | None = None  # if the file is not such a list itself
    is_strict: bool = False  # a bad line is an error, since the file can be meant for nothing but these DAGs


@dataclass(frozen=True)
class ProjectSetup:
    lists: tuple[PackageList, ...] = ()  # in the order in which they were installed
    import_folders: tuple[Path, ...] = ()
    airflow_major: int | None = None  # of its image
    notes: tuple[str, ...] = ()
    index_file: Path | None = None  # which has the first list installed from an index that the list may not name
    mounts: tuple[tuple[str, Path], ...] = ()  # what is mounted or copied into its containers, by its place there
    exists: Exists = field(default=os.path.isfile, compare=False)  # for the files that the lists include


def setup_of(given: Path, dags: Path | None, exists: Exists) -> ProjectSetup:
    """For those files of the given folder that lie in this `dags`, or in none."""
    project = dags.parent if dags else given
    folders = list(
        dict.fromkeys([project, *_folders_above(project, bool(dags)), *[given] * (given in project.parents)])
    )
    near = [given] * given.is_relative_to(project) + [dags or project / "dags", project]
    own = next(filter(exists, [*(folder / _FILE for folder in near), project / _OWN_FOLDER]), None)
    containers = containers_of(folders, exists)
    notes = containers.notes
    lists = list(dict.fromkeys(_lists(containers, own, exists, notes)))
    index_file = None
    if own and all(each.file != own for each in lists):
        lists.insert(0, PackageList(own, is_strict=True))
        index_file = next(_with_index_for(own, containers, exists), containers.index_variable)
    if all(each.text for each in lists) and not containers.with_index:
        above = (folder / name for folder in folders[1:] for name in (_FILE, _OWN_FOLDER))
        lists[:0] = [PackageList(file)] if (file := next(filter(exists, above), None)) else []
    imports, major = tuple(containers.import_folders(project)), containers.airflow_major
    mounts = tuple((place_of(path), origin) for path, origin in containers.places.items() if _PLAIN.fullmatch(path))
    return ProjectSetup(tuple(lists), imports, major, tuple(dict.fromkeys(notes)), index_file, mounts, exists)


def places_of_setup(given: Path) -> list[Path]:
    """The files that decide it, or would if they were there."""
    asked: list[Path] = []

    def exists(path: Path) -> bool:
        asked.append(path)
        return is_readable(path)

    setup_of(given, dags_above(given), exists)
    return asked


def is_readable(path: Path) -> bool:
    """A list of packages counts in any case, so that it is reported."""
    return os.path.isfile(path) and (path.suffix == ".txt" or os.access(path, os.R_OK))


def _folders_above(project: Path, has_dags: bool) -> list[Path]:
    """Up to the root of its repository. With none, one folder, unless any user may write there."""
    folders = [project, *project.parents]
    if top := next((folder for folder in folders if os.path.exists(folder / ".git")), None):
        return folders[1 : folders.index(top) + 1][:_LEVELS_UP]
    return [folder for folder in folders[1 : 1 + has_dags] if not folder.stat().st_mode & stat.S_IWOTH]


def _with_index_for(own: Path, containers: Containers, exists: Exists) -> Iterator[Path]:
    """For a list that no `pip install` takes from the public index. Wheels that the build fetches come from there."""
    fetches = any(re.search(r"pip3? (wheel|download) ", command) for _, command in containers.commands)
    for file, command in containers.commands:
        for arguments in pip_installs(command):
            is_installed = any(_names_list(containers, line, own, exists) for line in requirement_lines(arguments))
            if is_installed and (file in containers.with_index or not (fetches and "--no-index" in arguments)):
                yield file


def _names_list(containers: Containers, line: str, own: Path | None, exists: Exists) -> bool:
    return bool(own) and line.startswith("-r ") and next(filter(exists, containers.origins(line[3:])), None) == own


def _lists(containers: Containers, own: Path | None, exists: Exists, notes: list[str]) -> Iterator[PackageList]:
    for file, command in containers.commands:
        for arguments in pip_installs(command):
            # In the public index, its names could be a stranger's packages.
            if names_an_index(arguments) or file in containers.with_index:
                if any(not _names_list(containers, line, own, exists) for line in requirement_lines(arguments)):
                    notes.append(f"{file.name}: {_WITH_INDEX}")
                continue
            lines = []
            for line in requirement_lines(arguments):
                option, _, path = line.partition(" ")
                if option == "-c" and "apache/airflow/" in path:
                    lines.append(line)
                elif _MAY_HOLD_TOKEN.search(line) or (option in ("-r", "-c") and "://" in path):
                    notes.append(f"{file.name}: {_WITH_TOKEN}")
                elif option not in ("-r", "-c") and "$" in line:
                    notes.append(f"{file.name}: {line} is left out, since its value is not known. List it in {_FILE}")
                elif option not in ("-r", "-c"):
                    lines.append(line)
                elif not (found := next(filter(exists, containers.origins(path)), None)):
                    notes += [f"{file.name}: {path} is left out, since the project has no such file"] * (option == "-r")
                elif option == "-r":
                    yield PackageList(found, is_strict=found == own)
                else:
                    lines.append(f"-c {found}")
            if lines:
                yield PackageList(file, "\n".join(lines))
