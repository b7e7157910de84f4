"""What becomes of the folders that a DAG file names by their old paths. Those of code ship, and data does not."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kubedag.airflow.folder import CodeFolder
from kubedag.airflow.ignore_files import visible_files
from kubedag.airflow.import_scan import OLD_PATH, ImportScan, Source, dags_folder
from kubedag.airflow.mounts import MOUNTS, named_folders
from kubedag.airflow.project_setup import ProjectSetup
from kubedag.airflow.settings_files import dags_above

_OF_CODE = re.compile(r"\.(bash|cfg|conf|hql|ini|ipynb|j2|jar|jinja2?|py|[rR]|scala|sh|sql|toml|ya?ml)")
Judge = Callable[[Path, Path], bool | None]


def is_for_code(folder: Path, start: Path) -> bool | None:
    """None if it has no files. Tasks write into a folder of data, also in ways that cannot be led elsewhere."""
    files = [path for path in visible_files(folder, named=start) if path.suffix != ".md"]
    if not files:
        return None
    is_dbts = any(path.name == "dbt_project.yml" for path in files)
    return is_dbts or 2 * sum(bool(_OF_CODE.fullmatch(path.suffix)) for path in files) > len(files)


@dataclass(frozen=True)
class OldFolders:
    code: dict[str, Path]  # by their places
    data: dict[str, Path]

    @classmethod
    def of(
        cls, file: Path, start: Path, setup: ProjectSetup, other: Path | None, scan: ImportScan, judge: Judge
    ) -> Self:
        """A DagSource has its settings in an `other` folder, and can see nothing outside `start`."""
        mounts = {at: Path(os.path.normpath(start / os.path.relpath(it, other or start))) for at, it in setup.mounts}
        dags = dags_above(file) or start / "dags"
        found = named_folders(scan.with_helpers(file, min(dags.parent, start)), mounts, dags)
        seen = {place: it for place, it in found.items() if not other or it.is_relative_to(start)}
        return cls(*({at: it for at, it in seen.items() if judge(it, start) is kind} for kind in (True, False)))

    def variable(self, code: CodeFolder) -> dict[str, str]:
        pairs = [f"{place}={it.relative_to(code.root)}" for place, it in self.code.items() if code.holds(it)]
        return {MOUNTS: ":".join(pairs)} if pairs else {}

    def lacking(self, sources: list[Source], code: CodeFolder) -> Iterator[str]:
        paths = {folder: _described(place) for place, folder in self.code.items()} | _spelled_out(sources, code)
        for folder, path in paths.items():
            if not code.holds(folder) and any(visible_files(folder)):
                yield f"{path} would lack the files of {folder} in a pod. To ship them, compile a folder that holds it"

    def notes(self, sources: list[Source], code: CodeFolder) -> Iterator[str]:
        spelled_out = _spelled_out(sources, code) if self.data else {}
        for place, folder in self.data.items():
            if folder not in spelled_out:
                yield f"{_described(place)} starts without the files of {folder}. Move those that tasks read into dags"


def _spelled_out(sources: list[Source], code: CodeFolder) -> dict[Path, str]:
    """The folders beside `dags` that it names by a whole path, such as /opt/airflow/data."""
    dags = dags_folder(code.root, sources[0].path)
    paths = {match[1].partition("/")[0]: match[0] for source in sources for match in OLD_PATH.finditer(source.text)}
    found = {dags.parent / name: path for name, path in paths.items() if name not in ("dags", "logs")}
    return {folder: path for folder, path in found.items() if folder.is_dir()}


def _described(place: str) -> str:
    return place if place.startswith("/") else f"{place} in Airflow's home"
