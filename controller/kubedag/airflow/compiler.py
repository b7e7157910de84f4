"""Turns Airflow DAG files into manifests. This module imports no Airflow: a child process does."""

import importlib.util
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from kubedag.airflow.dialect import Dialect, choose_dialect
from kubedag.airflow.findings import NOT_SHIPPED, links_not_followed, policies, withheld
from kubedag.airflow.folder import CodeFolder, code_folder, dag_files, looks_like_dag_file
from kubedag.airflow.ignore_files import visible_files
from kubedag.airflow.import_scan import DEFINES_DAG, IMPORT_FOLDERS, ImportScan, Source
from kubedag.airflow.old_folders import OldFolders, is_for_code
from kubedag.airflow.options import DEFAULT_OPTIONS, CompileOptions
from kubedag.airflow.oversize import Contents
from kubedag.airflow.project_packages import Project, ProjectPackages
from kubedag.airflow.project_setup import ProjectSetup, is_readable, setup_of
from kubedag.airflow.providers import providers_of
from kubedag.airflow.reader_process import CompileError, Readers
from kubedag.airflow.readings import DagReading, Reading, resource_name, some
from kubedag.airflow.requirements_file import BadFile, airflow_major_of
from kubedag.airflow.settings_files import dags_above, project_folders
from kubedag.airflow.translate.order import FileOrder, Order
from kubedag.portability import IS_POSIX, NEEDS_POSIX
from kubedag.resources.values import API_VERSION, Json

__all__ = ["CompileError", "FileReport", "MissingExtra", "compile_paths", "looks_like_dag_file"]


class MissingExtra(CompileError):
    def __init__(self) -> None:
        super().__init__(
            "Airflow DAG files need the extra kubedag[airflow]. In kubedag's source folder, run: "
            "pip install '.[airflow]'"
            if IS_POSIX
            else f"Reading Airflow files {NEEDS_POSIX}"
        )


@dataclass(slots=True)
class FileReport:
    path: Path
    code: CodeFolder
    manifests: list[Json] = field(default_factory=list)  # Dags, with no `code` yet, and their Pools
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dialect: str = ""  # which was chosen, and why

    @property
    def root(self) -> Path:
        """The folder that tasks start in and import from."""
        return self.code.root


def compile_paths(
    paths: list[Path], options: CompileOptions = DEFAULT_OPTIONS, readers: Readers | None = None
) -> list[FileReport]:
    """A report for each DAG file among these files and folders."""
    spec = importlib.util.find_spec("airflow")
    if not IS_POSIX or spec is None or spec.origin is None:  # a folder named airflow would pass for a package
        raise MissingExtra
    sources, contents = ImportScan(), cache(partial(Contents, variables=options.variables))
    find_setup = cache(partial(setup_of, exists=options.has_file or is_readable))
    find_major, judge = cache(airflow_major_of), cache(is_for_code)
    setups: dict[Path, ProjectSetup] = {}
    old: dict[Path, OldFolders] = {}
    orders: dict[Path, FileOrder] = {}
    reports: list[tuple[FileReport, Dialect, bool]] = []
    for given in paths:
        path = given.resolve()
        files = dag_files(path) if path.is_dir() else [path]
        start = path if path.is_dir() else path.parent
        for file in files:
            setups[file], sources.import_folders[file] = _setup(start, file, options, find_setup)
            old[file] = OldFolders.of(file, start, setups[file], options.settings_folder, sources, judge)
        code = code_folder(files, start, sources, {folder for file in files for folder in old[file].code.values()})
        for file in files:
            if file not in orders:
                texts = sources.with_helpers(file, code.root)
                chosen = choose_dialect(texts, options.dialect, find_major(setups[file]))
                other = options.settings_folder
                projects = project_folders(other or code.root, other / file.relative_to(path) if other else file)
                orders[file] = FileOrder.of(texts, code.root, chosen.version, projects)
                orders[file].settings.env |= _import_variable(sources.import_folders[file], code.root)
                orders[file].settings.env |= old[file].variable(code)
                report = FileReport(given / file.relative_to(path), code)
                reports.append((report, chosen, file == path))
    needs: dict[Path, set[Path]] = {}
    readings: dict[Path, Reading] = {}
    for (report, _, _), file in zip(reports, orders, strict=True):
        folder = contents(report.code)
        needs[file] = (
            folder.needed_by(_with_scripts(orders[file], sources, folder.sizes)) if options.for_pods else set()
        )
        if (refusal := folder.refusal(needs[file])) and DEFINES_DAG.search(file.read_bytes()):
            readings[file] = Reading(error=refusal)  # with no wait for its packages
    variables, workspace = dict(options.variables), list(options.workspace)
    has_all = options.has_all_variables or not options.scheduling  # nothing is paused for a run by hand
    unread = [each for each in orders.values() if each.path not in readings]
    order = Order(unread, variables, workspace, options.image, options.time_limit, has_all, options.scheduling)
    readings |= _read_by_project(order, setups, options, readers or Readers(), sources)
    owners: dict[str, str] = {}
    kept: dict[Path, FileReport] = {}
    for (report, chosen, is_named), file in zip(reports, orders, strict=True):
        reading, folder = readings[file], contents(report.code)
        if reading.dags or reading.error:
            shipped, opened = folder.sizes.keys(), set(map(folder.shipped_as, {file, *reading.opened}))
            needs[file] |= opened & shipped
            if options.for_pods and reading.dags and (refusal := folder.refusal(needs[file])):
                reading.refusals.append(refusal)
            for dag in reading.dags if options.pod else ():
                dag.spec["defaults"] = dag.spec.get("defaults", {}) | {"pod": options.pod}
            texts = sources.with_helpers(file, report.root)
            lacking = [*old[file].lacking(texts, report.code)]
            reading.notes += old[file].notes(texts, report.code)
            if folder.shipped_as(file) not in shipped:
                lacking.append(NOT_SHIPPED)
            elif left := sorted(map(str, opened - shipped - orders.keys())):
                lacking.append(
                    f"it reads {some(left)} when it is imported, which tasks in pods would lack. Move its values "
                    "into Variables or the environment or, unless it is hidden or secret, the file into the folder"
                )
            settings = orders[file].settings
            with_scripts = _with_scripts(orders[file], sources, shipped)
            reading.notes += settings.notes
            for text, is_needed in withheld(with_scripts, report.code.withheld, folder.links):
                (lacking if is_needed else reading.notes).append(text)
            (reading.refusals if options.for_pods else reading.notes).extend(lacking + settings.lacking)
            unfollowed = links_not_followed(with_scripts)
            reading.refusals += [*dict.fromkeys([*policies(report.root, file), *unfollowed]), *settings.refusals]
            _fill(report, reading, chosen, options.scheduling, owners)
        elif is_named and len(paths) == 1:
            report.errors.append("it defines no DAG")
        else:
            continue
        kept[file] = report
    for code in dict.fromkeys(report.code for report in kept.values() if options.for_pods):
        _fit(contents(code), {file: it for file, it in kept.items() if it.code == code and it.manifests}, needs)
    return list(kept.values())


def _setup(
    start: Path, file: Path, options: CompileOptions, find: Callable[[Path, Path | None], ProjectSetup]
) -> tuple[ProjectSetup, list[Path]]:
    """With the folders that it adds for imports. A DagSource has none but those in its own folder."""
    other = options.settings_folder or start
    setup = find(other, dags_above(other / file.relative_to(start)))
    folders = list(setup.import_folders)
    if options.settings_folder:
        folders = [start / folder.relative_to(other) for folder in folders if folder.is_relative_to(other)]
    return setup, list(filter(os.path.isdir, folders))


def _import_variable(folders: list[Path], root: Path) -> dict[str, str]:
    names = [str(folder.relative_to(root)) for folder in folders if folder.is_relative_to(root)]
    return {IMPORT_FOLDERS: ":".join(names)} if names else {}


def _fit(folder: Contents, reports: dict[Path, FileReport], needs: dict[Path, set[Path]]) -> None:
    told = set()
    for file, share in folder.shares({file: needs[file] for file in reports}).items():
        reports[file].code = share
        if share.left_out and share not in told:
            reports[file].notes.append(folder.note(share))
            told.add(share)


def _read_by_project(
    order: Order, setups: dict[Path, ProjectSetup], options: CompileOptions, readers: Readers, scan: ImportScan
) -> dict[Path, Reading]:
    projects: dict[ProjectSetup, list[FileOrder]] = {}
    for file in order.files:
        projects.setdefault(setups[file.path] if options.requirements else ProjectSetup(), []).append(file)
    readings: dict[Path, Reading] = {}
    try:
        for setup, files in projects.items():
            project = Project(setup, any(file.dialect < 3 for file in files), options.package_index, not options.image)
            readings |= _read_project(project, replace(order, files=files), options.requirements, readers, scan)
    except BadFile as error:
        raise CompileError(str(error)) from None
    return readings


def _read_project(
    project: Project, order: Order, adds_providers: bool, readers: Readers, scan: ImportScan
) -> dict[Path, Reading]:
    """Each file is read with the packages that its tasks get: the project's, and the providers that it imports."""
    find_packages = cache(project.packages)
    groups: dict[Path | None, tuple[ProjectPackages, list[FileOrder]]] = {}
    for file in order.files:
        providers = providers_of(scan.with_helpers(file.path, file.root)) if adds_providers else []
        packages = find_packages(project.lacking(providers), file.dialect < 3)
        groups.setdefault(packages.environment, (packages, []))[1].append(file)
    readings: dict[Path, Reading] = {}
    told: list[str] = []
    for packages, files in groups.values():
        for file, reading in zip(files, readers.read(replace(order, files=files), packages.python), strict=True):
            readings[file.path] = reading
            if not (reading.dags or reading.error):  # it gets no report
                continue
            for dag in reading.dags:
                if defaults := project.defaults(packages):
                    dag.spec["defaults"] = dag.spec.get("defaults", {}) | defaults
            if project.has_changes(packages):
                reading.refusals += project.refusals(packages, _with_scripts(file, scan, visible_files(file.root)))
            notes = [note for note in project.notes(packages) if note not in told]
            reading.notes, told = notes + reading.notes, told + notes
    return readings


def _with_scripts(file: FileOrder, scan: ImportScan, folder: Iterable[Path]) -> list[Source]:
    """The file and its helpers, and the scripts in its folder that they name, which a command may run."""
    sources = scan.with_helpers(file.path, file.root)
    names = {name for source in sources for name in re.findall(r"[\w.-]+\.(?:py|sh|bash)\b", source.text)}
    scripts = sorted(path for path in folder if path.name in names and path.is_file()) if names else []
    return sources + [source for script in scripts for source in scan.with_helpers(script, file.root, file.path)]


def _fill(report: FileReport, reading: Reading, dialect: Dialect, scheduling: bool, owners: dict[str, str]) -> None:
    report.dialect = str(dialect)
    report.notes += reading.notes
    if reading.error:
        report.errors.append(reading.error)
    report.errors += reading.refusals
    for dag in [] if reading.refusals else reading.dags:
        if dialect.is_guess and dag.depends_on_dialect:
            dag.schedule_errors.append(
                f"{dialect.why}, and they read this schedule differently: `ds` moves by one period, and catchup has "
                "another default. Pass --dialect 2 or --dialect 3, or add the line `# kubedag: dialect=2` to the file"
            )
        (dag.errors if scheduling else dag.notes).extend(dag.schedule_errors)
        name, owner = resource_name(dag.dag_id), f"{dag.dag_id} in {report.path}"
        if owners.setdefault(name, owner) != owner:
            dag.errors.append(f'its name "{name}" is taken by {owners[name]}')
        if not dag.errors:
            report.manifests += _manifests(name, dag)
        report.errors += [f"{dag.dag_id}: {error}" for error in dag.errors]
        report.notes += [f"{dag.dag_id}: {note}" for note in dag.notes]


def _manifests(name: str, dag: DagReading) -> list[Json]:
    from kubedag.resources.checks import check_dag

    spec, problems = check_dag(dag.spec)
    for problem in problems:
        (dag.notes if problem.is_warning else dag.errors).append(str(problem))
    if spec is None:
        return []
    tasks = dag.spec.pop("tasks")
    pools = [_resource("Pool", pool, {"slots": slots}) for pool, slots in dag.pools.items()]
    return [*pools, _resource("Dag", name, dag.spec | {"tasks": tasks})]


def _resource(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
