"""Which DAG files would notice that a line of their project's requirements.txt could not be met.

In doubt a file counts as one of them, since its tasks would go on with another version, or with none.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from kubedag.agent import installer, packages
from kubedag.airflow.import_scan import Source
from kubedag.airflow.spellings import MODULES

_SAY_NOTHING = ("apache", "py", "python")  # as the first word of a package's name
_MADE_TO_FIT = ("pendulum", "sqlalchemy")  # by library/old_libraries.py
_HIGHEST = re.compile(r"[^;]*?([=~<]=|<)\s*(\d+)([.\d]*)")
_COUNTS_RELEASES = 20  # a first number from here on is a year or a count, and promises nothing


@dataclass(frozen=True)
class Unmet:
    line: str
    cause: str
    is_left_out: bool  # if not, only its version is

    @property
    def name(self) -> str:
        return installer.name_in(self.line)

    @property
    def is_pinned(self) -> bool:
        return bool(re.match(r"[^;]*[=<>@]", self.line))


class Installed:
    """The packages of an environment, and those of the image below it."""

    def __init__(self, environment: Path | None) -> None:
        self._folders = [packages.site_of(str(environment))] * bool(environment) + packages.image_folders()

    @cached_property
    def by_name(self) -> dict[str, metadata.Distribution]:
        return installer.distributions(self._folders)

    def use_of(self, unmet: Unmet, sources: list[Source]) -> str | None:
        """How these files use the package, if they may."""
        imports = {name for source in sources for name in source.imports}
        uses = self._uses_of_absent(unmet, imports, sources) if unmet.is_left_out else self._users(unmet.name, imports)
        for use in uses:
            return f"it imports {use}"
        for word in self._words(unmet):
            pattern = re.compile(rf"(?<![a-z0-9]){re.escape(word).replace('_', '[-_.]')}(?![a-z0-9])", re.IGNORECASE)
            if source := next((each for each in sources if pattern.search(each.code)), None):
                return f"{source.path.name} names {word}"
        return None

    def breaking_successor(self, line: str, sources: list[Source]) -> str | None:
        """The version that is installed in place of this pin, if it is another major one and these files import it."""
        name, pin = installer.name_in(line), _HIGHEST.match(line)
        if not pin or name.startswith("apache-airflow") or name in _MADE_TO_FIT:
            return None
        if int(pin[2]) >= _COUNTS_RELEASES or name == "pyarrow":  # which has counted its releases from 1
            return None
        highest = int(pin[2]) - (pin[1] == "<" and not pin[3].strip(".0"))
        if not (found := self.by_name.get(name)) or highest >= int(found.version.partition(".")[0]):
            return None
        is_imported = any(self._owner(module) == name for source in sources for module in source.imports)
        return f"{name}=={found.version}" if is_imported else None

    def _uses_of_absent(self, unmet: Unmet, imports: set[str], sources: list[Source]) -> Iterator[str]:
        """Nothing tells its modules, so any import that leads nowhere may be one."""
        own = {part.removesuffix(".py") for source in sources for part in source.path.parts}
        known = {*sys.stdlib_module_names, *MODULES, *self._tops, *own, "kubedag"}
        yield from sorted({name.partition(".")[0] for name in imports} - known)
        yield from sorted(
            name
            for name in imports - MODULES.keys()
            if name.startswith("airflow.providers.")
            and not self._owner(name)
            and name.rpartition(".")[0] not in MODULES
        )

    def _users(self, package: str, imports: set[str]) -> Iterator[str]:
        """What Airflow and its providers depend on is theirs to choose, as their own versions are."""
        for module in sorted(imports):
            if (owner := self._owner(module)) and not module.startswith("airflow"):
                reached, pending = set(), [owner, *self._needs(owner, with_extras=True)]
                while pending:
                    if (name := pending.pop()) not in reached and not name.startswith("apache-airflow"):
                        reached.add(name)
                        pending += self._needs(name, with_extras=False)
                if package in reached or package == owner:
                    yield module if package == owner else f"{module}, which can use it"
            elif owner == package:
                yield module

    def _words(self, unmet: Unmet) -> list[str]:
        """A file may also run the package as a command, or name it to a library, as in engine="openpyxl"."""
        whole = unmet.name.replace("-", "_")
        if not unmet.is_left_out:
            points = each.entry_points if (each := self.by_name.get(unmet.name)) else ()
            return [whole, *(point.name for point in points if point.group == "console_scripts")]
        first = whole.partition("_")[0]
        # Another package may bring the module, as psycopg2-binary does psycopg2, though not in the version asked for.
        words = [whole] * (unmet.is_pinned or whole not in self._tops)
        return words + [first] * (first not in (*self._tops, *_SAY_NOTHING))

    def _needs(self, name: str, with_extras: bool) -> list[str]:
        lines = (each.requires or []) if (each := self.by_name.get(name)) else []
        return [installer.name_in(line) for line in lines if with_extras or "extra ==" not in line]

    def _owner(self, module: str) -> str | None:
        """`module` may end in a name inside one."""
        return self._owners.get(module) or self._owners.get(module.rpartition(".")[0])

    @cached_property
    def _owners(self) -> dict[str, str]:
        owners: dict[str, str] = {}
        for name, each in self.by_name.items():
            for path in re.findall(r"^([\w/]+)\.(?:py|[\w.-]*so),", each.read_text("RECORD") or "", re.MULTILINE):
                owners.setdefault(path.removesuffix("/__init__").replace("/", "."), name)
        return owners

    @cached_property
    def _tops(self) -> set[str]:
        return {module.partition(".")[0] for module in self._owners}
