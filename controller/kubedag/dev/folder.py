"""Notices edits in the folder of `kubedag dev`, and compiles again only the Airflow files that they may affect."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kubedag.airflow.options import CompileOptions
from kubedag.airflow.project_setup import places_of_setup
from kubedag.dev.last_good import LastGood
from kubedag.messages import CliError
from kubedag.project.loading import Project, load_project
from kubedag.project.variables import given_variables
from kubedag.resources.loader import NOTE, SUFFIXES, Finding, files_in
from kubedag.resources.problems import Problem

if TYPE_CHECKING:
    from kubedag.airflow.compiler import FileReport

_WATCHED = (*SUFFIXES, ".py", ".sql", ".sh", "requirements.txt", "constraints.txt")


class Folder:
    def __init__(self, path: Path, home: Path, options: CompileOptions) -> None:
        self._path, self._home = path, home.resolve()
        self._variables_file = options.variables_file
        self.given: dict[str, str] = {}  # the Variables that it held when it could last be read
        self._options = options
        self._last_good = LastGood(path, home / "last-good.json")
        self._stamps: dict[Path, tuple[int, int]] | None = None
        self._setup_files = places_of_setup(path.resolve())
        self._variables: dict[str, str] = {}
        self._changed: set[Path] = set()  # since the last compilation
        self._manifest_files: set[Path] = set()
        self._reports: dict[Path, FileReport] = {}
        self._compiled_with: dict[str, str] | None = None

    def load_if_changed(self, variables: dict[str, str]) -> Project | None:
        """`variables` are for Airflow files that read some when they are imported."""
        stamps = self._look()
        if stamps == self._stamps and variables == self._variables:
            return None
        self._changed |= {file for file, _ in stamps.items() ^ (self._stamps or {}).items()}
        self._stamps, self._variables = stamps, variables
        self._setup_files = places_of_setup(self._path.resolve())
        sources = load_project(self._path, compiler=self._compile)
        self._manifest_files = {manifest.file for manifest, _ in sources.examined if manifest.node}
        for kept in self._last_good.fill_in(sources):
            message = f'the {kept.body["kind"]} "{kept.body["metadata"].get("name")}" stays as it last loaded'
            sources.findings.append(Finding(kept.file, None, Problem((), message, NOTE, is_warning=True)))
        if self._variables_file:
            self._read_variables(sources, self._variables_file)
        return sources

    def _look(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        home = f"{self._path / os.path.relpath(self._home, self._path.resolve())}{os.sep}"
        files = [
            file for file in files_in(self._path) if str(file).endswith(_WATCHED) and not str(file).startswith(home)
        ]
        for file in filter(None, [*files, self._variables_file, *self._setup_files]):
            with suppress(OSError):
                status = file.stat()
                stamps[file] = (status.st_mtime_ns, status.st_size)
        return stamps

    def _read_variables(self, sources: Project, file: Path) -> None:
        try:
            self.given = given_variables(file)
        except (CliError, OSError) as error:
            sources.findings.append(Finding(file, None, Problem((), str(error).removeprefix(f"{file}: "))))

    def _compile(self, paths: list[Path]) -> list["FileReport"]:
        changed = self._changed - self._manifest_files
        is_local = self._compiled_with == self._variables and all(map(self._stands_alone, changed))
        fresh = self._reports_of(sorted(changed)) if is_local and changed else {}
        if is_local and all(file in fresh and fresh[file].root == self._reports[file].root for file in changed):
            self._reports |= fresh
        else:
            self._reports = self._reports_of(paths)
        self._changed, self._compiled_with = set(), self._variables
        return list(self._reports.values())

    def _stands_alone(self, file: Path) -> bool:
        """Whether it is a DAG file that no other file may import."""
        others = (other for other in self._stamps or () if other.suffix == ".py" and other != file)
        try:
            is_named = any(file.stem.encode() in other.read_bytes() for other in others)
        except OSError:
            return False
        return file in self._reports and file.exists() and not is_named

    def _reports_of(self, paths: list[Path]) -> dict[Path, "FileReport"]:
        from kubedag.airflow.compiler import compile_paths

        reports = compile_paths(
            paths, self._options._replace(variables=self._variables, has_all_variables=True, for_pods=False)
        )
        return {report.path: report for report in reports}
