"""Finds what packages need and do not declare, which shows only when old ones are installed beside new ones."""

import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from kubedag.agent import installer, packages

_PYARROW_FOR_NUMPY_2 = 26
_IMPORTS_PKG_RESOURCES = re.compile(rb"^(import|from) pkg_resources\b", re.MULTILINE)
_NOT_IMPORTED = re.compile(r"(^|/)(_?vendor\w*|tests?|testing|examples?|docs?)/|(^|/)setup\.py")


def undeclared_needs(environment: Path, pinned: set[str]) -> Iterator[str]:
    """As requirements. `pinned` are the packages that the project keeps at an old version."""
    added = installer.distributions([site := packages.site_of(str(environment))])
    present = installer.distributions(packages.image_folders()) | added
    numpy, pyarrow = (Version(present[name].version).major if name in present else 0 for name in ("numpy", "pyarrow"))
    if numpy > 1 and any(map(_is_for_numpy_1, added.values())):
        yield "numpy<2"
    if numpy == 1 and pyarrow >= _PYARROW_FOR_NUMPY_2:
        yield f"pyarrow<{_PYARROW_FOR_NUMPY_2}"
    if not any(Path(folder, "pkg_resources").is_dir() for folder in (site, *packages.image_folders())):
        sources = (text for name in pinned & added.keys() for text in _contents(added[name], ".py"))
        if any(b"pkg_resources" in text and _IMPORTS_PKG_RESOURCES.search(text) for text in sources):
            yield "setuptools<81"


def sqlalchemy_users(environment: Path) -> dict[str, list[Requirement]]:
    """The added packages that always need SQLAlchemy, with what they ask of it."""
    users: dict[str, list[Requirement]] = {}
    for name, each in installer.distributions([packages.site_of(str(environment))]).items():
        for asked in (Requirement(line) for line in each.requires or () if installer.name_in(line) == "sqlalchemy"):
            if not asked.marker or asked.marker.evaluate():
                users.setdefault(name, []).append(asked)
    return users


def _is_for_numpy_1(package: metadata.Distribution) -> bool:
    """A compiled module holds the name of the one that it takes NumPy's C functions from, which version 2 renamed."""
    if not any(installer.name_in(line) == "numpy" for line in package.requires or ()):
        return False
    users = (data for data in _contents(package, ".so") if b"_ARRAY_API" in data)
    return b"numpy._core" not in next(users, b"numpy._core")


def _contents(package: metadata.Distribution, suffix: str) -> Iterator[bytes]:
    """The smallest first."""
    files = [file for file in package.files or () if file.suffix == suffix and not _NOT_IMPORTED.search(str(file))]
    return (file.read_binary() for file in sorted(files, key=lambda file: file.size or 0))
