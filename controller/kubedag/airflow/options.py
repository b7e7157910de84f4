"""How Airflow files are to be read, as one value. Cheap to import, since every command that reads files takes it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple


class CompileOptions(NamedTuple):
    dialect: int | None = None  # for files that do not show theirs
    variables: Mapping[str, str] = MappingProxyType({})
    variables_file: Path | None = None  # where they came from. It may hold secrets, so it is no part of the code
    has_all_variables: bool = False  # so that one which is not among them is not set, and a default is its real value
    workspace: Sequence[str] = ()
    requirements: bool = True
    settings_folder: Path | None = None  # stands for the given folder in the search for settings and packages
    has_file: Callable[[Path], bool] | None = None  # which files around that one may be read
    package_index: str | None = None
    image: str | None = None
    pod: str | None = None
    scheduling: bool = True  # if not, Dags are only run by hand, so a schedule that is unclear or unsupported is a note
    for_pods: bool = True  # if not, tasks run here, and find the files that do not ship
    time_limit: float = 30.0  # for each file


DEFAULT_OPTIONS = CompileOptions()
