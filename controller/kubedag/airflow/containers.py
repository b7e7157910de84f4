"""How a project's Compose file and Dockerfile set up Airflow's containers."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kubedag.airflow.compose_file import items_of, mapping_of, services_with, text_in, texts_of, variables_of
from kubedag.airflow.deployment import READ_ERRORS, dotenv_of, text_of, unreadable
from kubedag.airflow.dockerfile import filled, filled_command, marked, read_dockerfile
from kubedag.airflow.settings_files import COMPOSE_FILES

Exists = Callable[[Path], bool]

_LEFT_OUT = "Its packages and PYTHONPATH are left out"
_QUOTES = "\"'"
_HOME = "/opt/airflow"
_HOMES = (_HOME, "/usr/local/airflow")
_ON_AIRFLOWS_PATH = ("config", "dags", "plugins")
_SUBFOLDERS = ("", "docker", "airflow", "docker/airflow")
_DOCKERFILES = ("Dockerfile", "dockerfile", "Dockerfile.airflow", "airflow.Dockerfile")
# Astro's tags begin with Airflow's version only from Airflow 3 on, and then have a hyphen after it.
_TAG = re.compile(r"airflow:(?:slim-)?([123])\.|runtime:(3)\.\d+-|astro-runtime:\d+\.\d+\.")
_SETS_INDEX = re.compile(
    r"""^[^#\n]*(\b(PIP|UV)_(\w+_)?(INDEX(_URL)?|FIND_LINKS)[=: ](?!""|'')|\bpip\.conf\b|\bconfig .*index-url)""",
    re.MULTILINE,
)


@dataclass
class Containers:
    commands: list[tuple[Path, str]] = field(default_factory=list)  # in their order, each with the file that has it
    places: dict[str, Path] = field(default_factory=dict)  # where the project's files lie in a container
    bases: list[Path] = field(default_factory=list)  # the folders that those files' relative paths start from
    python_path: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    dockerfiles: list[Path] = field(default_factory=list)
    with_index: set[Path] = field(default_factory=set)  # the files whose every `pip install` has an index of its own
    index_variable: Path | None = None  # the file that gives the containers an index in their environment
    notes: list[str] = field(default_factory=list)

    @property
    def airflow_major(self) -> int | None:
        tags = (_TAG.search(image) for image in self.images)
        return next((int(tag[1] or tag[2] or 2) for tag in tags if tag), None)

    def origins(self, path: str) -> Iterator[Path]:
        """The project's files that a path in a container may stand for, the likeliest first."""
        yield from self._placed(posixpath.normpath(posixpath.join(_HOME, path)))
        parts = Path(path.lstrip("/")).parts
        yield from (origin for place, origin in self.places.items() if posixpath.basename(place) in parts[-1:])
        yield from (_joined(base, "/".join(parts[at:])) for at in range(len(parts)) for base in self.bases)

    def import_folders(self, project: Path) -> list[Path]:
        """Those of PYTHONPATH, and those that are mounted where Airflow looks by itself."""
        found: list[Path] = []
        by_itself = [f"{home}/{name}" for home in _HOMES for name in _ON_AIRFLOWS_PATH]
        for entry in [*self.python_path, *by_itself]:
            folders = list(self._placed(entry))[:1]
            if entry in self.python_path:
                found += folders or [_joined(project, entry[len(it) :]) for it in _HOMES if _is_below(entry, it)]
            else:
                found += [folder for folder in folders if folder.name not in _ON_AIRFLOWS_PATH]
            found += [each.parent for place, each in self.places.items() if place == f"{entry}/{each.name}"]
        return list(dict.fromkeys(found))

    def _placed(self, path: str) -> Iterator[Path]:
        for place in sorted(self.places, key=len, reverse=True):
            if _is_below(path, place):
                yield _joined(self.places[place], path[len(place) :])

    def add_variables(self, file: Path, variables: dict[str, str]) -> None:
        if any(value and _SETS_INDEX.search(f"{name}=") for name, value in variables.items()):
            self.with_index.add(file)
            self.index_variable = self.index_variable or file
        if words := [word.strip(_QUOTES) for word in variables.get("_PIP_ADDITIONAL_REQUIREMENTS", "").split()]:
            written = text_of(file)
            words = [word if word in written else marked(word) for word in words]
            self.commands.append((file, f"pip install {shlex.join(words)}"))
        home = {"AIRFLOW_HOME": variables.get("AIRFLOW_HOME") or _HOME}
        entries = filled(variables.get("PYTHONPATH", ""), home).strip(_QUOTES).split(":")
        # It overrides the earlier values, so its modules go first.
        self.python_path[:0] = [posixpath.normpath(posixpath.join(_HOME, it)) for it in entries if it and "$" not in it]

    def add_dockerfile(self, file: Path, context: Path, build: object = None) -> None:
        """`build` is that of one of Airflow's services."""
        text = text_of(file)
        found = read_dockerfile(text, _HOME, _variables(build, "args"), text_in(build, "target"))
        if build or found.is_airflows:
            self.with_index.update([file] if _SETS_INDEX.search(text) else [])
            self.dockerfiles.append(file)
            self.bases += [context, file.parent]
            self.images.append(found.image)
            self.places |= {target: _joined(context, source) for source, target in found.copies}
            self.commands += [(file, command) for command in found.commands]
            self.add_variables(file, found.variables)


def containers_of(folders: list[Path], exists: Exists) -> Containers:
    """From the nearest files in these folders that set up an Airflow. The first folder is the project's."""
    found, places = Containers(), [(folder, folder / name) for folder in folders for name in _SUBFOLDERS]
    for _, place in places:
        if not found.bases and (files := list(filter(exists, map(place.joinpath, COMPOSE_FILES)))):
            try:
                _add_compose(found, files, folders[0], exists)
            except READ_ERRORS as error:  # in a file that they name
                found.notes.append(f"{unreadable(files[0], error)}. {_LEFT_OUT}")
    composed, found.commands = found.commands, []
    overriding, found.python_path = found.python_path, []
    for folder, file in ((folder, place / name) for folder, place in places for name in _DOCKERFILES):
        if not found.dockerfiles and exists(file):
            found.add_dockerfile(file, folder)
    found.commands += composed
    found.python_path[:0] = overriding
    return found


def _add_compose(found: Containers, files: list[Path], project: Path, exists: Exists) -> None:
    def variables_in(path: Path) -> dict[str, str]:
        return dotenv_of(text_of(path)) if exists(path) else {}

    services: dict[str, Any] = {}
    for file in files:
        try:
            services = services_with(services, file)
        except READ_ERRORS as error:
            found.notes.append(f"{unreadable(file, error)}. {_LEFT_OUT}")
    file = files[0]
    known = variables_in(file.with_name(".env"))
    ours = [each for name, each in services.items() if _is_airflows(name, mapping_of(each))]
    ours = [each for each in ours if not each.get("profiles")] or ours  # the others start only when asked for
    mounts = {
        posixpath.normpath(target): _joined(file.parent, source)
        for each in ours
        for source, target in _mounts(each, known | {"PWD": "."})
    }
    is_mounted = any(path.is_relative_to(project) or project.is_relative_to(path) for path in mounts.values())
    if not (ours and (is_mounted or found.bases or file.is_relative_to(project))):
        return
    for build in (each["build"] for each in ours if "build" in each):
        context = _joined(file.parent, filled(build if isinstance(build, str) else text_in(build, "context"), known))
        dockerfile = _joined(context, filled(text_in(build, "dockerfile"), known) or "Dockerfile")
        if dockerfile not in found.dockerfiles and exists(dockerfile):
            arguments = {name: filled(it or f"${name}", known) for name, it in _variables(build, "args").items()}
            arguments = {name: value for name, value in arguments.items() if "$" not in value}
            target = filled(text_in(build, "target"), known)
            found.add_dockerfile(dockerfile, context, {"args": arguments, "target": target})
    if any(_SETS_INDEX.search(text_of(each)) for each in files) or found.with_index:
        found.with_index.add(file)
    found.bases.append(file.parent)
    found.places |= mounts
    # Several images install a file that is mounted under this name.
    found.commands += [(file, f"pip install -r {path}") for path in mounts if path.endswith("/requirements.txt")]
    for each in ours:
        found.images.append(filled(text_in(each, "image"), known))
        variables: dict[str, str] = {}
        for entry in items_of(each.get("env_file")):
            if name := entry if isinstance(entry, str) else text_in(entry, "path"):
                variables |= variables_in(_joined(file.parent, filled(name, known)))
        for name, value in _variables(each, "environment").items():
            variables[name] = filled(value, known) if value else known.get(name, "")
        found.add_variables(file, variables)
        for command in filter(None, (each.get("entrypoint"), each.get("command"))):
            words = [filled_command(text, known) for text in texts_of(command)]
            found.commands.append((file, words[0] if isinstance(command, str) else shlex.join(words)))


def _is_airflows(name: object, service: dict[str, Any]) -> bool:
    is_named = "airflow" in f"{name} {text_in(service, 'image')}".lower() and bool(service)
    return is_named or any(variable.startswith("AIRFLOW__") for variable in _variables(service, "environment"))


def _mounts(service: dict[str, Any], known: dict[str, str]) -> Iterator[tuple[str, str]]:
    for volume in items_of(service.get("volumes")):
        text = volume if isinstance(volume, str) else f"{text_in(volume, 'source')}:{text_in(volume, 'target')}"
        source, target, *_ = [*filled(text, known).split(":"), ""]
        is_relative = source.startswith(".") or (text_in(volume, "type") == "bind" and source[:1].isalnum())
        if is_relative and target.startswith("/"):
            yield source, target


def _variables(mapping: object, key: str) -> dict[str, str]:
    return variables_of(mapping_of(mapping).get(key))


def _is_below(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _joined(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(f"{folder}/{name}"))
