"""Installs the nearest set of packages that works, where a project's own list does not."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from kubedag.agent import installer, packages
from kubedag.agent.errors import Problem
from kubedag.airflow.library import old_sqlalchemy_files
from kubedag.airflow.load_check import breaker_in
from kubedag.airflow.old_dependencies import sqlalchemy_users, undeclared_needs
from kubedag.airflow.requirements_file import with_version, without_version
from kubedag.airflow.unmet import Installed, Unmet
from kubedag.airflow.wheels import Wheels
from kubedag.protocol.job import Install

_MAX_CAUSE = 600
OLD_SQLALCHEMY = f"sqlalchemy=={old_sqlalchemy_files.version()}{installer.FOR_AIRFLOW_2}"
_UNBUILT = re.compile(r"Failed to (?:download and )?build `([a-z0-9-]+)")


@dataclass
class WorkingSet:
    wanted: Install
    unmet: list[Unmet] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)  # the pins that gave way to a version with a wheel


def install_for_old_files(wanted: Install, folder: Path, env: dict[str, str], is_for_our_image: bool) -> WorkingSet:
    """They get SQLAlchemy 1.4, so their packages are chosen to fit it, if that matters and can be done."""
    is_fitted = OLD_SQLALCHEMY in wanted["requirements"]  # as a list is to which providers were added
    plain, fitted = wanted.copy(), wanted.copy()
    plain["requirements"] = [line for line in wanted["requirements"] if line != OLD_SQLALCHEMY]
    fitted["requirements"] = [*plain["requirements"], OLD_SQLALCHEMY]
    if not is_fitted:
        found = install_working_set(plain, folder, env, is_for_our_image)
        asked = [each for requirements in sqlalchemy_users(folder).values() for each in requirements]
        fits = all(old_sqlalchemy_files.version() in each.specifier for each in asked)
        if fits and not any("sqlalchemy" in each.cause for each in found.unmet):
            return found
        shutil.rmtree(folder)
    found = install_working_set(fitted, folder, env, is_for_our_image)
    if OLD_SQLALCHEMY in found.wanted["requirements"]:
        return found
    shutil.rmtree(folder)
    return install_working_set(plain, folder, env, is_for_our_image)


def install_working_set(wanted: Install, folder: Path, env: dict[str, str], is_for_our_image: bool) -> WorkingSet:
    """Gives up the versions that are at fault and, if that does not help, the packages. Raises Problem."""
    wheels = Wheels(wanted["requirements"], env) if is_for_our_image else None
    written: dict[str, str] = {}  # by name, the pins that were moved
    unmet: dict[str, Unmet] = {}
    added: list[str] = []
    if wheels:
        wanted = _moved(wanted, wheels.successors(wanted["requirements"]), written)
    while True:
        rest = _without(wanted, [*unmet.values()])
        lines: list[str] = []
        more: list[str] = []
        try:
            installer.install(rest, folder, env, say=lambda _: None)
        except installer.BadRequirements as error:
            message = " ".join(error.whole.split())
            lines, is_left_out = _culprits(*_blamed(message), rest)
            if more := [line for line in _avoiding_build(message, rest) if line not in added]:
                lines = []
            if not (lines or more):
                raise
            cause = message if len(message) <= _MAX_CAUSE else f"{message[:200]} [...] {message[200 - _MAX_CAUSE :]}"
            cause = f"uv says: {cause}"
        else:
            more = [line for line in _lacking(folder, rest, wheels) if line not in added]
            if not more and not (breaker := breaker_in(folder)):
                return WorkingSet(
                    rest, [*unmet.values()], [line for name, line in written.items() if name not in unmet]
                )
            if not more and breaker:
                cause = f"With {breaker[0]}, Airflow cannot be loaded: {breaker[1][:_MAX_CAUSE]}"
                lines, is_left_out = _culprits({breaker[0]}, {breaker[0]}, rest)
                if not lines:
                    raise Problem(cause)
        for line in lines:
            first = unmet.get(name := installer.name_in(line))
            unmet[name] = Unmet(first.line if first else written.get(name, _bare(line)), cause, is_left_out)
        added += more
        wanted = Install(requirements=wanted["requirements"] + more, constraints=wanted["constraints"], airflow=True)
        shutil.rmtree(folder)


def _bare(line: str) -> str:
    return line.partition(" --hash")[0]


def _moved(wanted: Install, successors: dict[str, str], written: dict[str, str]) -> Install:
    """To the last patch release of each successor."""
    written |= {installer.name_in(line): _bare(line) for line in successors}
    versions = {installer.name_in(line): _series(version) for line, version in successors.items()}
    requirements, constraints = (
        [with_version(line, versions[name]) if (name := installer.name_in(line)) in versions else line for line in each]
        for each in (wanted["requirements"], wanted["constraints"])
    )
    return Install(requirements=requirements, constraints=constraints, airflow=True)


def _series(version: str) -> str:
    return f"~={version}" if re.fullmatch(r"\d+(\.\d+){2,}", version) else f"=={version}"


def _lacking(folder: Path, wanted: Install, wheels: Wheels | None) -> list[str]:
    """Requirements without which what was installed would fail, here or in the image."""
    lines = [line for line in wanted["requirements"] + wanted["constraints"] if re.match(r"[^;]*(==|~=|<)", line)]
    held_back = {*map(installer.name_in, lines), *(sqlalchemy_users(folder) if OLD_SQLALCHEMY in lines else ())}
    found = list(undeclared_needs(folder, held_back))
    if wheels:  # a pin may hold back another package, at a version that has a wheel only for this Python
        installed = installer.distributions([packages.site_of(str(folder))])
        pins = [pin for pin in (folder / installer.LOCK).read_text().splitlines() if "#" not in pin]
        pins = [pin for pin in pins if ".cpython-" in (installed[installer.name_in(pin)].read_text("RECORD") or "")]
        found += [f"{installer.name_in(pin)}>={version}" for pin, version in wheels.successors(pins).items()]
    return found


def _avoiding_build(message: str, wanted: Install) -> list[str]:
    """Another version of what needs the package may do without it, or with one that has a wheel."""
    unbuilt = _UNBUILT.match(message)
    is_indirect = unbuilt and unbuilt[1] not in map(installer.name_in, wanted["requirements"])
    return [f"--only-binary {unbuilt[1]}"] if unbuilt and is_indirect else []


def _without(wanted: Install, unmet: list[Unmet]) -> Install:
    names, left_out = {each.name for each in unmet}, {each.name for each in unmet if each.is_left_out}
    requirements, constraints = (
        [
            without_version(line) if name in names else line
            for line in lines
            if (name := installer.name_in(line)) not in left_out
        ]
        for lines in (wanted["requirements"], wanted["constraints"])
    )
    return Install(requirements=requirements, constraints=constraints, airflow=True)


def _blamed(message: str) -> tuple[set[str], set[str]]:
    """The packages whose versions uv blames, and those that it blames in any version. Not for what a server refuses."""
    if re.search(r"Git operation failed|40[13] (Unauthorized|Forbidden)", message):
        return set(), set()
    if unbuilt := _UNBUILT.match(message):
        names = {unbuilt[1], *re.findall(r"was included because `([a-z0-9-]+)", message)}
        return names, names
    if message.startswith("No solution"):
        versions = set(re.findall(r"([a-z0-9-]+)(?:\[[^]]*\])?[=<>~!]", message))
        return versions, set(re.findall(r"you require ([a-z0-9-]+)(?![a-z0-9=>-])", message))
    return set(), set()


def _culprits(versions: set[str], names: set[str], wanted: Install) -> tuple[list[str], bool]:
    """The lines, and whether more than their versions must go."""
    lines = [line for line in wanted["requirements"] + wanted["constraints"] if installer.name_in(line)]
    # Without its address, a name could be a stranger's package in the public index.
    pins = [line for line in lines if without_version(line) != line and "@" not in line]
    if blamed := [line for line in pins if installer.name_in(line) in versions]:
        return blamed, False
    image = Installed(None).by_name  # a line that is only one of these names is met already
    lines = [line for line in wanted["requirements"] if installer.name_in(line) in names]
    return [line for line in lines if installer.name_in(line) not in image or re.search(r"[\[@]", line)], True
