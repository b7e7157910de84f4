"""Turns a DagSource's folder into the resources that it supplies, and stores them with their code."""

import asyncio
import base64
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kubedag.agent.errors import BadCode
from kubedag.agent.secrets import CONNECTION_PREFIX, env_name
from kubedag.agent.session import Session
from kubedag.airflow.archive import TooLarge, pack
from kubedag.airflow.compiler import CompileError, compile_paths
from kubedag.airflow.findings import withheld
from kubedag.airflow.folder import CodeFolder, dag_files
from kubedag.airflow.import_scan import ImportScan, Source
from kubedag.airflow.options import CompileOptions
from kubedag.airflow.source_listing import Listing
from kubedag.engine.ports.configmap_code import archive_of
from kubedag.engine.ports.runtime import Refused
from kubedag.resources.check_manifest import check_manifest
from kubedag.resources.check_uses import UNKNOWN_GROUP
from kubedag.resources.loader import Finding, Manifest, load
from kubedag.resources.problems import Problem
from kubedag.resources.reuse import TaskGroups
from kubedag.resources.status import SourceError
from kubedag.resources.supply import MAX_RESOURCES, Supplied, Supply
from kubedag.resources.values import Json

_Contents = tuple[list[Path], dict[str, list[Path]]]  # a folder's withheld files, and its scripts by their stems


def upload_supply(session: Session, folder: Path, variables: dict[str, str], listing: Listing, path: Path) -> str:
    """Returns the digest under which the controller finds it. `folder` is a copy of the source's `path`."""
    reader = _Reader(session, folder, listing)
    try:
        reader.read_manifests()
        if dag_files(folder):
            reader.compile(variables, path)
    except (CompileError, TooLarge) as error:
        raise BadCode(str(error).replace(f"{folder}/", "").replace(f"{listing.root}/", "")) from None
    if len(reader.resources) > MAX_RESOURCES:
        raise BadCode(f"The folder defines over {MAX_RESOURCES:,} resources. Split it among several DagSources")
    supply = Supply(resources=list(reader.resources.values()), errors=reader.errors, warnings=reader.warnings)
    return reader.upload(supply.model_dump_json().encode())


def _contents_of(folder: Path) -> _Contents:
    code, scripts = CodeFolder(folder), defaultdict(list)
    for path in code.files():
        if path.suffix in (".py", ".sh"):
            scripts[path.stem].append(path)
    return code.withheld, scripts


@dataclass
class _Reader:
    session: Session
    folder: Path
    listing: Listing
    resources: dict[tuple[str, str], Supplied] = field(default_factory=dict)
    errors: list[SourceError] = field(default_factory=list)
    warnings: list[SourceError] = field(default_factory=list)
    _scan: ImportScan = field(default_factory=ImportScan)
    _contents: Callable[[Path], _Contents] = field(default_factory=lambda: cache(_contents_of))
    _archives: dict[CodeFolder, str] = field(default_factory=dict)

    def read_manifests(self) -> None:
        loaded = load(self.folder)
        for finding in loaded.findings:
            self._report(finding)
        maps = [each for each in loaded.others if each.body.get("kind") == "ConfigMap"]
        named = {
            str(meta.get("name")): each.body for each in maps if isinstance(meta := each.body.get("metadata"), dict)
        }
        manifest_files = {each.file for each in loaded.manifests} | {each.file for each in loaded.findings}
        others = [path for path in CodeFolder(self.folder).files() if path not in manifest_files]
        with_code = {parent for path in others for parent in path.parents}
        groups = TaskGroups(loaded.manifests)
        for manifest in loaded.manifests:
            # A TaskGroup that is not here may have been applied in another way. If not, the Dag's status says so.
            found = check_manifest(manifest.body, groups.specs_for(manifest))[1]
            problems = [each for each in found if each.reason != UNKNOWN_GROUP] or self._objections(manifest.body)
            for problem in problems:  # an error keeps what its file last supplied, so each must name this one
                self._report(
                    manifest.locate(problem) if not problem.in_group else Finding(manifest.file, None, problem)
                )
            if problems or self._needs_withheld(manifest):
                continue
            try:
                self._add(manifest, self._code_of(manifest, named, manifest.file.parent in with_code))
            except (Refused, AttributeError, TypeError, ValueError) as error:
                self._tell(self.errors, manifest.file, f"the ConfigMap with its code cannot be read: {error}")

    def compile(self, variables: dict[str, str], path: Path) -> None:
        spec = self.session.spec
        options = CompileOptions(
            dialect=spec.get("dialect"),
            variables=variables,
            has_all_variables=True,
            workspace=spec.get("workspace", ()),
            requirements=spec.get("requirements", True),
            settings_folder=self.listing.root / path,
            has_file=self.listing.has,
            package_index=spec.get("packageIndex"),
            image=spec.get("image"),
            pod=spec.get("pod"),
        )
        # The image's own folders may be read-only.
        os.environ["XDG_CACHE_HOME"] = self.session.folder / "cache"
        if index := options.package_index:
            os.environ[env_name(CONNECTION_PREFIX, index)] = self.session.secrets.connection_text(index)
        for report in compile_paths([self.folder], options):
            for error in report.errors:
                self._tell(self.errors, report.path, error)
            for note in report.notes:
                self._tell(self.warnings, report.path, note)
            for body in report.manifests:
                is_dag = body["kind"] == "Dag"
                if is_dag and spec.get("env"):  # its tasks import the file again
                    defaults = body["spec"].setdefault("defaults", {})
                    defaults["env"] = spec["env"] + defaults.get("env", [])
                self._add(Manifest(report.path, body), self._archive(report.code) if is_dag else None)

    def upload(self, data: bytes) -> str:
        return str(self.session.api.call("code_put", data=base64.b64encode(data).decode()))

    def _objections(self, body: Json) -> list[Problem]:
        if body["kind"] not in ("Dag", "TaskGroup", "Pool"):
            return [
                Problem(("kind",), "left out: a DagSource applies only Dags, TaskGroups and Pools", is_warning=True)
            ]
        own = self.session.context["namespace"]
        if (body["metadata"].get("namespace") or own) != own:
            return [Problem(("metadata", "namespace"), f"this DagSource supplies only the namespace {own}")]
        return []

    def _needs_withheld(self, manifest: Manifest) -> bool:
        """Tells of each such file of its own folder that a Dag names, or a script that the Dag names."""
        if manifest.body["kind"] != "Dag" or manifest.body["spec"].get("code"):
            return False
        secrets, scripts = self._contents(folder := manifest.file.parent)
        if not secrets:
            return False
        values = re.sub(r'"\w+": |\\[nt]', " ", json.dumps(manifest.body["spec"], ensure_ascii=False, default=str))
        named = [path for word in sorted({*re.findall(r"[\w-]+", values)}) for path in scripts.get(word, ())]
        sources = [source for path in named for source in self._scan.with_helpers(path, folder)]
        found = list(withheld([Source(manifest.file, values, (), frozenset(), (), ()), *sources], secrets, {}))
        for message, is_needed in found:
            self._tell(self.errors if is_needed else self.warnings, manifest.file, message)
        return any(is_needed for _, is_needed in found)

    def _code_of(self, manifest: Manifest, config_maps: dict[str, Json], has_files: bool) -> str | None:
        """As under `kubedag run`: a ConfigMap beside the manifest or, where it names no code, its own folder."""

        async def find(name: str) -> Json | None:
            return config_maps.get(name)

        if manifest.body["kind"] != "Dag":
            return None
        if not (code := manifest.body["spec"].get("code")):
            return self._archive(CodeFolder(manifest.file.parent)) if has_files else None
        if code.get("configMap") in config_maps:
            return self.upload(asyncio.run(archive_of(code["configMap"], find)))
        return None

    def _archive(self, code: CodeFolder) -> str:
        if code not in self._archives:
            self._archives[code] = self.upload(pack(code))
        return self._archives[code]

    def _add(self, manifest: Manifest, archive: str | None) -> None:
        kind, metadata = manifest.body["kind"], manifest.body["metadata"]
        given = {
            name: {key: value or "" for key, value in (metadata.get(name) or {}).items()}
            for name in ("labels", "annotations")
        }
        file, spec = self._name(manifest.file), manifest.body["spec"]
        new = Supplied(file=file, kind=kind, name=metadata["name"], spec=spec, archive=archive, **given)
        first = self.resources.setdefault((kind, new.name), new)
        if first is not new and (kind == "Dag" or first.spec != new.spec):
            self._tell(self.errors, manifest.file, f'the {kind} "{new.name}" is already defined in {first.file}')

    def _report(self, finding: Finding) -> None:
        message = f"line {finding.line}: {finding.problem}" if finding.line else str(finding.problem)
        self._tell(self.warnings if finding.problem.is_warning else self.errors, finding.file, message)

    def _tell(self, found: list[SourceError], file: Path, message: str) -> None:
        message = message.replace(f"{self.folder}/", "").replace(f"{self.listing.root}/", "")
        found.append(SourceError(file=self._name(file), message=message.encode(errors="replace").decode()))

    def _name(self, file: Path) -> str:
        return str(file.relative_to(self.folder)).encode(errors="replace").decode()
