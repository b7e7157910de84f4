"""Turns Airflow DAG files into manifests. This module imports no Airflow: a child process does."""

import importlib.util
from dataclasses import dataclass, field
from pathlib import Path

from kubedag.resources.values import Json


class MissingExtra(Exception):
    def __init__(self) -> None:
        super().__init__(
            "Airflow DAG files need kubedag's airflow extra. In kubedag's source folder, run: pip install '.[airflow]'"
        )


@dataclass(slots=True)
class FileReport:
    path: Path
    root: Path  # the folder that tasks start in and import from
    manifests: list[Json] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def looks_like_dag_file(path: Path) -> bool:
    """Airflow's own test, by which it passes over a folder's helper modules without running them."""
    text = path.read_bytes().lower() if path.suffix == ".py" else b""
    return b"airflow" in text and (b"dag" in text or b"asset" in text)


def compile_paths(paths: list[Path], dialect: int | None = None, variables: Path | None = None) -> list[FileReport]:
    if importlib.util.find_spec("airflow") is None:
        raise MissingExtra
    raise NotImplementedError
