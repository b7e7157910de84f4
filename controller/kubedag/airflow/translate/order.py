"""What the compiler asks of the process that has Airflow loaded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kubedag.airflow.import_scan import OLD_PATH, OLD_PROGRAM, Source, dags_folder
from kubedag.airflow.lean import is_lean
from kubedag.airflow.project_settings import ProjectSettings, settings_of

_CHANGEFUL = re.compile(r"\b(now|utcnow|today|yesterday|tomorrow|days_ago|time\(\)|strftime|uuid[14]|random)\b")
_WORKSPACE = re.compile(r"^# *kubedag: *workspace *= *(\S+)", re.MULTILINE)
# A path below `dags`, or the template of a script, which may have one.
_MAY_BE_OLD_PATH = re.compile(r"""["'](\./|/|\{[^{}]*\}/)?dags[/"']|\.(ba)?sh["']""")


@dataclass(frozen=True)
class FileOrder:
    path: Path
    root: Path
    dags: Path  # what was Airflow's dags_folder
    dialect: int
    imports: list[str]
    may_change: bool  # from one day to the next
    has_old_paths: bool
    helpers: list[Path]
    workspace: str | None  # the claim for its local files, or "none", if a comment in it says
    is_lean: bool
    settings: ProjectSettings

    @classmethod
    def of(cls, sources: list[Source], root: Path, dialect: int, projects: list[Path]) -> Self:
        imports = [name for source in sources for name in source.imports]
        may_change = any(_CHANGEFUL.search(each.text) for each in sources)
        has_old_paths = any(
            it.search(each.text) for each in sources for it in (OLD_PATH, OLD_PROGRAM, _MAY_BE_OLD_PATH)
        )
        helpers, wish = [each.path for each in sources[1:]], _WORKSPACE.search(sources[0].text)
        path, dags = sources[0].path, dags_folder(root, sources[0].path)
        lean = is_lean(each.text for each in sources)
        claim, settings = wish and wish[1], settings_of(sources, projects, dialect)
        return cls(path, root, dags, dialect, imports, may_change, has_old_paths, helpers, claim, lean, settings)


@dataclass(frozen=True)
class Order:
    files: list[FileOrder]
    variables: dict[str, str]
    workspace: list[str]
    image: str | None
    time_limit: float
    has_all_variables: bool
    scheduling: bool = True
