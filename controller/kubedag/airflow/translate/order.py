"""What the compiler asks of the process that has Airflow loaded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kubedag.airflow.sources import Source

_CHANGEFUL = re.compile(r"\b(now|utcnow|today|yesterday|tomorrow|days_ago|time\(\)|strftime|uuid[14]|random)\b")


@dataclass(frozen=True)
class FileOrder:
    path: Path
    root: Path
    dialect: int
    imports: list[str]
    may_change: bool  # from one day to the next

    @classmethod
    def of(cls, sources: list[Source], root: Path, dialect: int) -> Self:
        imports = [name for source in sources for name in source.imports]
        return cls(sources[0].path, root, dialect, imports, any(_CHANGEFUL.search(each.text) for each in sources))


@dataclass(frozen=True)
class Order:
    files: list[FileOrder]
    variables: dict[str, str]
    workspace: list[str]
    image: str | None
    time_limit: float
