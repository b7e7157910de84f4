"""What the compiler asks of the process that has Airflow loaded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kubedag.airflow.import_scan import OLD_PATH, Source

_CHANGEFUL = re.compile(r"\b(now|utcnow|today|yesterday|tomorrow|days_ago|time\(\)|strftime|uuid[14]|random)\b")
_BELOW_DAGS = re.compile(r"""["'](\./|/|\{[^{}]*\}/)?dags[/"']""")


@dataclass(frozen=True)
class FileOrder:
    path: Path
    root: Path
    dialect: int
    imports: list[str]
    may_change: bool  # from one day to the next
    has_old_paths: bool

    @classmethod
    def of(cls, sources: list[Source], root: Path, dialect: int) -> Self:
        imports = [name for source in sources for name in source.imports]
        may_change = any(_CHANGEFUL.search(each.text) for each in sources)
        has_old_paths = any(OLD_PATH.search(each.text) or _BELOW_DAGS.search(each.text) for each in sources)
        return cls(sources[0].path, root, dialect, imports, may_change, has_old_paths)


@dataclass(frozen=True)
class Order:
    files: list[FileOrder]
    variables: dict[str, str]
    workspace: list[str]
    image: str | None
    time_limit: float
