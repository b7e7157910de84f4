"""Installs an Airflow project's packages on this machine, since its files import them when they are compiled."""

import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kubedag.agent import installer, local_packages, packages
from kubedag.agent.connection import Connection
from kubedag.agent.errors import Problem
from kubedag.agent.secrets import CONNECTION_PREFIX, env_name, look_up
from kubedag.airflow.import_scan import Source
from kubedag.airflow.project_setup import ProjectSetup
from kubedag.airflow.requirements_file import BadFile, is_tied, read_lists
from kubedag.airflow.unmet import Installed, Unmet
from kubedag.airflow.wheels import IMAGE_PYTHON
from kubedag.airflow.working_set import OLD_SQLALCHEMY, install_for_old_files, install_working_set
from kubedag.protocol.job import Install
from kubedag.resources.values import Json

_FOUND = "working-set.json"
_NO_WHEEL = f"has no wheel for the image's Python {IMAGE_PYTHON}"


@dataclass(frozen=True)
class ProjectPackages:
    wanted: Install
    environment: Path | None = None
    unmet: list[Unmet] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    installed: Installed = field(default_factory=lambda: Installed(None))

    @property
    def python(self) -> str:
        return packages.python_of(str(self.environment)) if self.environment else sys.executable


class Project:
    """`index` names a Connection in our environment. Raises BadFile."""

    def __init__(self, setup: ProjectSetup, has_old_dags: bool, index: str | None, is_for_our_image: bool) -> None:
        self._found = read_lists(setup, has_old_dags, bool(index or os.environ.get("UV_DEFAULT_INDEX")))
        self._notes = [*setup.notes, *self._found.notes]
        self._index, self._is_for_our_image = index, is_for_our_image
        self._names_in_cache: list[str] = []
        wanted = Install(requirements=self._found.requirements, constraints=self._found.constraints, airflow=True)
        self._what = ", ".join(dict.fromkeys(str(each.file) for each in setup.lists))
        self._written, self._has_old_dags = ProjectPackages(wanted), has_old_dags
        self._listed = (
            self._provide(wanted, self._written, self._what, has_old_dags) if _has_packages(wanted) else self._written
        )

    def lacking(self, providers: list[str]) -> tuple[str, ...]:
        return tuple(name for name in providers if name not in self._listed.installed.by_name)

    def packages(self, providers: tuple[str, ...], is_old: bool) -> ProjectPackages:
        """Those that the project lists, and these."""
        shared = self._with(providers, self._listed, self._has_old_dags)
        if is_old or OLD_SQLALCHEMY not in shared.wanted["requirements"]:
            return shared
        listed = self._listed
        if OLD_SQLALCHEMY in listed.wanted["requirements"]:
            listed = self._provide(self._written.wanted, self._written, self._what, False)
        return self._with(providers, listed, False)

    def _with(self, providers: tuple[str, ...], listed: ProjectPackages, is_old: bool) -> ProjectPackages:
        if not providers:
            return listed
        wanted = listed.wanted.copy()
        wanted["requirements"] = [*wanted["requirements"], *providers]
        return self._provide(wanted, listed, ", ".join(providers), is_old)

    def defaults(self, given: ProjectPackages) -> Json:
        """For the tasks of a Dag."""
        if not _has_packages(given.wanted):
            return {}
        fields: Json = {"requirements": [*given.wanted["requirements"]], "constraints": [*given.wanted["constraints"]]}
        return {name: value for name, value in (fields | {"packageIndex": self._index}).items() if value}

    def notes(self, given: ProjectPackages) -> list[str]:
        notes = [*self._notes]
        for each in given.unmet:
            effect = "is left out" if each.is_left_out else f"becomes {self._instead(each.name, given)}"
            whose = "Airflow decides on its version" if self._is_airflows(each) else "Files that use it are refused"
            notes.append(f"{self._found.file_of(each.name)}: {each.line} cannot be installed, and {effect}. {whose}")
        for line in given.moved:
            name = installer.name_in(line)
            notes.append(f"{self._found.file_of(name)}: {line} {_NO_WHEEL}, and becomes {self._instead(name, given)}")
        return notes

    def has_changes(self, given: ProjectPackages) -> bool:
        return bool(self._found.freed or given.unmet or given.moved)

    def refusals(self, given: ProjectPackages, sources: list[Source]) -> list[str]:
        """`sources` are all that the tasks of one file run."""
        found = []
        for line in self._found.freed + [each.line for each in given.unmet if self._is_airflows(each)]:
            if successor := given.installed.breaking_successor(line, sources):
                found.append(
                    f"it imports {installer.name_in(line)}, whose version is decided by the Airflow that tasks run on, "
                    f"so {line} cannot be kept. If {successor} will do, put that in its place"
                )
        for line in given.moved:
            if successor := given.installed.breaking_successor(line, sources):
                name = installer.name_in(line)
                found.append(
                    f"it imports {name}, but {line} {_NO_WHEEL}. If {successor} will do, ask for that in "
                    f"{self._found.file_of(name)}"
                )
        for each in given.unmet:
            if not self._is_airflows(each) and (use := given.installed.use_of(each, sources)):
                fix = (
                    f"If {self._instead(each.name, given)} will do, ask for that"
                    if not each.is_left_out
                    else "Correct that"
                )
                file = self._found.file_of(each.name)
                found.append(f"{use}, but {each.line} cannot be installed. {fix} in {file}. {each.cause}")
                if each.is_left_out:  # the user may mend this machine instead, as with a compiler
                    local_packages.forget(self._names_in_cache)
        return found

    def _is_airflows(self, unmet: Unmet) -> bool:
        return self._found.is_for_another and is_tied(unmet.name) and not unmet.is_left_out

    def _instead(self, name: str, given: ProjectPackages) -> str:
        found = given.installed.by_name.get(name)
        return f"{name}=={found.version}" if found else name

    def _provide(self, wanted: Install, earlier: ProjectPackages, what: str, is_old: bool) -> ProjectPackages:
        try:
            env = installer.index_variables(_connection(self._index)) if self._index else {}
            # Not the list's own name, which also leads to what was installed for a manifest, or for another list.
            name = f"{local_packages.name_of(wanted, env)}-{IMAGE_PYTHON if self._is_for_our_image else 'any'}"
            name += "-old" * is_old

            def install(folder: Path) -> None:
                print(f"installing {what}", file=sys.stderr)
                choose = install_for_old_files if is_old else install_working_set
                found = choose(wanted, folder, env, self._is_for_our_image)
                (folder / _FOUND).write_text(json.dumps(asdict(found)))

            environment = local_packages.provide(name, install)
            saved = json.loads((environment / _FOUND).read_text())
            met, unmet = saved["wanted"], [Unmet(**each) for each in saved["unmet"]]
            local_packages.add_name(local_packages.name_of(met, env), environment)  # for the tasks of a local run
        except (Problem, OSError) as error:
            raise BadFile(f"{what} cannot be installed: {error}") from None
        self._names_in_cache += [name] * bool(unmet)
        return ProjectPackages(
            met, environment, earlier.unmet + unmet, earlier.moved + saved["moved"], Installed(environment)
        )


def _has_packages(wanted: Install) -> bool:
    return not all(line.startswith("-") for line in wanted["requirements"])


def _connection(name: str) -> Connection:
    if text := look_up(os.environ, CONNECTION_PREFIX, name):
        return Connection(name, text.strip())
    raise Problem(f"the Connection {name!r} is not defined here. Set {env_name(CONNECTION_PREFIX, name)}")
