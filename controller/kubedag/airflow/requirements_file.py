"""Reads an Airflow project's lists of packages into the fields of a Dag, less what was meant for another Airflow."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

from kubedag.agent.installer import AIRFLOW_ITSELF, PROVIDERS, name_in
from kubedag.airflow.containers import Exists
from kubedag.airflow.pip_commands import names_an_index
from kubedag.airflow.project_setup import PackageList, ProjectSetup
from kubedag.airflow.readings import some
from kubedag.resources.addresses import may_hold_token
from kubedag.resources.requirements import MAX_REQUIREMENTS, check_requirement

_MAX_BYTES = 2**20
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_INCLUDES = {"-r": False, "--requirement": False, "-c": True, "--constraint": True}  # whether it has constraints
_PARTS = re.compile(r"([\w.-]+\s*(?:\[[^\]]*\])?)([^;]*?)\s*(;.*?)?(?:\s+--hash.*)?")
_AIRFLOW_CONSTRAINTS = re.compile(r"apache/airflow/.*?constraints-(\d)?")
_LOCAL_FILE = re.compile(r"^[./~\\]|^[A-Za-z]:\\|(^|[\s@+])file:|^[^:]*(/|\.(whl|zip|tar\.gz)$)")


class BadFile(Exception):
    pass


@dataclass
class ProjectRequirements:
    file: Path
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    airflow_major: int | None = None  # of the Airflow that the file was written for, where it says
    is_for_another: bool = False  # Airflow than ours
    freed: list[str] = field(default_factory=list)  # the lines whose versions went with that one
    origins: dict[str, Path] = field(default_factory=dict)  # the file that lists each package

    def file_of(self, name: str) -> str:
        return self.origins.get(name, self.file).name


def fetch_included(listed: PackageList, fetch: Exists) -> None:
    """Calls `fetch` for each file that it includes, before that is read. A fault is left for `read_lists`."""
    with suppress(BadFile):
        list(_lines(listed.file, False, set(), fetch, listed.text))


def read_lists(setup: ProjectSetup, has_old_dags: bool, has_index: bool = False) -> ProjectRequirements:
    """Raises BadFile."""
    file = setup.lists[0].file if setup.lists else Path("requirements.txt")
    found = ProjectRequirements(file)
    for listed in setup.lists:
        _add(found, listed, setup.exists)
    has_index = has_index or names_an_index(" ".join(found.requirements).split())
    if setup.index_file and found.requirements and not has_index:
        raise BadFile(
            f"{setup.index_file} gives pip an index of its own, and in the public one the names in {file.name} could "
            f"be a stranger's packages. Name that index in {file.name}, or with --package-index or packageIndex"
        )
    found.airflow_major = found.airflow_major or setup.airflow_major
    is_old = has_old_dags if found.airflow_major is None else found.airflow_major < 3
    for lines in (found.requirements, found.constraints):
        lines[:] = dict.fromkeys(filter(None, (_for_our_airflow(line, is_old, found.freed) for line in lines)))
        if len(lines) > MAX_REQUIREMENTS:
            raise BadFile(f"{file}: it lists over {MAX_REQUIREMENTS:,} packages")
    freed = set(map(name_in, found.freed))
    found.is_for_another = is_old or bool(setup.airflow_major) or any(name in AIRFLOW_ITSELF for name in freed)
    if freed:
        version = metadata.version("apache-airflow")
        names = some(sorted(freed))
        note = f"tasks run on Airflow {version}, so the versions that it gives for {names} do not apply"
        found.notes.append(f"{found.file_of(min(freed))}: {note}")
    return found


def airflow_major_of(setup: ProjectSetup) -> int | None:
    """Of the Airflow that its lists or its image name. A fault is left for `read_lists`."""
    found = ProjectRequirements(Path())
    with suppress(BadFile):
        for listed in setup.lists:
            _add(found, listed, setup.exists)
    return found.airflow_major or setup.airflow_major


def _add(found: ProjectRequirements, listed: PackageList, exists: Exists) -> None:
    """As with one `pip install` after another, its versions replace those of the lists before it."""
    new, faults = ProjectRequirements(listed.file), []
    try:
        for place, line, is_constraint in _lines(listed.file, False, set(), exists, listed.text):
            try:
                if kept := _kept(new, line):
                    (new.constraints if is_constraint else new.requirements).append(_checked(kept))
            except ValueError as error:
                if names_an_index(line.split()) and not listed.is_strict:  # its names could be a stranger's packages
                    found.notes.append(f"{place}: {error}. The whole list is left out")
                    return
                faults.append(f"{place}: {error}")
    except BadFile as error:
        faults.append(str(error))
    if faults and listed.is_strict:
        raise BadFile(faults[0])
    pinned = {name_in(line) for line in new.requirements if without_version(line) != line}
    for lines, more in ((found.requirements, new.requirements), (found.constraints, new.constraints)):
        lines[:] = [without_version(line) if name_in(line) in pinned else line for line in lines] + more
    found.origins = dict.fromkeys(map(name_in, new.requirements + new.constraints), listed.file) | found.origins
    found.origins |= dict.fromkeys(pinned, listed.file)
    found.airflow_major = new.airflow_major or found.airflow_major
    found.notes += [f"{listed.file.name}: {note}" for note in new.notes]
    found.notes += [f"{fault}. What cannot be read is left out" for fault in faults[:1]]


def _checked(line: str) -> str:
    if may_hold_token(check_requirement(line)):
        raise ValueError(
            "has a token in an address, where all who can read the Dag would see it. Write ${NAME} there, "
            "or pass --package-index"
        )
    return line


def _lines(
    file: Path, is_constraint: bool, seen: set[tuple[Path, bool]], exists: Exists, text: str | None = None
) -> Iterator[tuple[str, str, bool]]:
    """Each with its place, and with those of the files that it includes. `text` stands for the file's own."""
    if (file.resolve(), is_constraint) in seen:
        return
    seen.add((file.resolve(), is_constraint))
    line = ""
    for number, written in enumerate([*(text or _text(file)).splitlines(), ""], 1):
        line += re.sub(r"(^|\s)#.*", "", written).strip()
        if line.endswith("\\"):
            line = f"{line[:-1]} "
            continue
        whole, line = " ".join(line.split()), ""
        option = _OPTION.fullmatch(whole)
        if option and option[1] in _INCLUDES and "://" not in option[2]:
            other = file.parent / option[2].strip("\"'").replace("\\", "/")
            if not (exists(other) and other.is_file()):
                raise BadFile(f"{file}:{number}: there is no file {option[2]}")
            yield from _lines(other, is_constraint or _INCLUDES[option[1]], seen, exists)
        elif whole:
            yield f"{file}" if text else f"{file}:{number}", whole, is_constraint


def _text(file: Path) -> str:
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise BadFile(f"{file}: it is over {_MAX_BYTES >> 20} MiB")
        data = file.read_bytes()
    except OSError as error:
        raise BadFile(f"{file}: {error.strerror}") from None
    # Only a comment can hold a letter outside ASCII. PowerShell's `>` writes UTF-16.
    return data.decode(json.detect_encoding(data), errors="replace")


def _kept(found: ProjectRequirements, line: str) -> str | None:
    """Leaves out what a pod cannot reach, and notes which Airflow the line speaks of."""
    option = _OPTION.fullmatch(line)
    name, value = option.groups() if option else ("", line)
    if name in _INCLUDES and (theirs := _AIRFLOW_CONSTRAINTS.search(value)):
        found.airflow_major = found.airflow_major or (int(theirs[1]) if theirs[1] else None)
        found.notes.append("Airflow's own constraints are left out: the image has its packages already")
        return None
    if name in _INCLUDES:
        raise ValueError(f"{name} with an address is not supported. Save that file beside this one")
    # The hashes are checked all the same, but Airflow's own lines have none.
    if name in ("--require-hashes", "--prefer-binary", "--use-feature", "--use-deprecated"):
        return None
    if name in ("", "-e", "--editable", "-f", "--find-links") and _LOCAL_FILE.search(value.partition(";")[0]):
        cause = f"{line} is left out, since packages are installed without the project's files"
        found.notes.append(f"{cause}. If tasks need it, move its code into dags or publish it to an index")
        return None
    if name_in(line) in AIRFLOW_ITSELF[:2] and (major := re.search(r"(?:==|~=)\s*(\d+)|<\s*3(\.0)*(?![.\d])", line)):
        found.airflow_major = int(major[1] or 2)
    return value if name in ("-e", "--editable") else line


def _for_our_airflow(line: str, is_old: bool, freed: list[str]) -> str | None:
    """Airflow is the image's. An older one's providers and libraries would not run with it, so their pins go."""
    name = name_in(line)
    is_itself = name in (*AIRFLOW_ITSELF, "kubedag")
    if not ((is_itself or (is_old and is_tied(name))) and (parts := _PARTS.fullmatch(line))):
        return line
    if parts[2].strip() and not (is_itself and parts[2].replace(" ", "") == f"=={_version_of(name)}"):
        freed.append(line.partition(" --hash")[0])
    return None if is_itself and "[" not in parts[1] else without_version(line)


def is_tied(name: str) -> bool:
    """Whether its version goes with Airflow's."""
    return name.startswith(PROVIDERS) or name in _needed_by_airflow()


def without_version(line: str) -> str:
    parts = _PARTS.fullmatch(line) if name_in(line) else None
    return parts[1].strip() + (parts[3] or "") if parts and parts[2].strip() else line


def with_version(line: str, version: str) -> str:
    name, semicolon, marker = without_version(line).partition(";")
    return name.strip() + version + semicolon + marker


def _version_of(name: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=name)), None)


@cache
def _needed_by_airflow() -> set[str]:
    names, pending = set(), ["apache-airflow"]
    while pending:
        if (name := pending.pop()) not in names and _version_of(name):
            names.add(name)
            pending += [name_in(line) for line in metadata.requires(name) or () if "extra ==" not in line]
    return names
