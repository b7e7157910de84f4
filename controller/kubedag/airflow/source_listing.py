"""Copies what a DagSource reads and does not ship: settings, and requirements with the files they include."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kubedag.agent.errors import BadCode
from kubedag.airflow.project_setup import setup_of
from kubedag.airflow.settings_files import CONFIG_FILES, dags_above, deployment_files, project_folders


@dataclass
class Listing:
    root: Path  # stands for that of the repository or the volume
    read: Callable[[str], bytes | None]  # by the path from there
    digests: dict[str, str] = field(default_factory=dict)  # of all that was copied

    def fetch_for(self, folder: Path, inner: set[Path], with_packages: bool) -> None:
        """For the files of these folders in `folder`."""

        @cache
        def fetch_if_readable(file: Path) -> bool:
            with suppress(BadCode):
                return self.fetch(file)
            return False

        @cache
        def fetch_setup(file: Path) -> bool:
            """Without its packages, a folder would compile to other Dags."""
            return (with_packages and self.fetch(file)) if file.suffix == ".txt" else fetch_if_readable(file)

        (self.root / ".git").mkdir(parents=True)  # the search for a project's files ends at the root of a repository
        top = self.root / folder
        for projects in {tuple(project_folders(top, top / each)) for each in inner}:
            list(deployment_files(list(projects), fetch_if_readable))
            for file in (project / name for project in projects for name in CONFIG_FILES):
                self.fetch(file)
        for dags in {dags_above(top / each) for each in inner}:
            for listed in setup_of(top, dags, fetch_setup).lists:
                from kubedag.airflow.requirements_file import fetch_included

                fetch_included(listed, self.fetch)

    def has(self, file: Path) -> bool:
        return os.path.relpath(file, self.root) in self.digests

    def fetch(self, file: Path) -> bool:
        name = os.path.relpath(file, self.root)
        if name.startswith("../") or (data := self.read(name)) is None:
            return False
        (copy := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
        self.digests[name] = hashlib.sha256(data).hexdigest()
        return True
