"""What a project's files show, without being run, that tasks in pods would lack."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from kubedag.airflow.folder import visible_files
from kubedag.airflow.import_scan import OLD_PATH, Source, dags_folder

NO_DATABASE = (
    "kubedag has no Airflow database to query or change. Use Variables, Connections, XComs, or the queries in "
    "docs/airflow-context.md, such as dag_run.get_task_instances()"
)
_POLICY = re.compile(r"^def ((?:task_|dag_)?policy|task_instance_mutation_hook|pod_mutation_hook)\(", re.MULTILINE)
# Code that has one of these names may well mean another file.
_COMMON_NAME = re.compile(r"values\.yaml|requirements\.txt|pyproject\.toml|Dockerfile|(docker-)?compose\.ya?ml")
_LINK = r"""\\?["']?\$?\{?AIRFLOW_HOME\}?"?/(dags|include|plugins)(?!\\?["']?[\w/.-])"""
# These take a link that they are to read for a file, and so find nothing in it.
_ON_THE_LINK = re.compile(
    r"""(?:^|["'`;|&(])[ \t]{0,80}"""
    r"(find|(?:du|rsync)(?: -[a-z]+)*|cp -[fpv]*[arR][fpv]*|tar -?[a-gi-z]{0,9}c[a-gi-z]{0,9} \S{1,300}) " + _LINK
)


def policies(root: Path, file: Path) -> Iterator[str]:
    """Airflow lets these change or refuse any DAG."""
    dags = dags_folder(root, file)
    for folder in (dags.parent / "config", dags.parent / "plugins", root / "config"):
        if (settings := folder / "airflow_local_settings.py").is_file():
            names = _POLICY.findall(settings.read_text(errors="replace"))
            yield from (
                f"the cluster policy {name} in {settings} would not apply. Move its effect into the DAGs"
                for name in names
            )


def links_not_followed(sources: list[Source]) -> Iterator[str]:
    for source in sources:
        lines = [line for line in source.text.splitlines() if "AIRFLOW_HOME" in line and line.lstrip()[:1] != "#"]
        for command, folder in (found for line in lines for found in _ON_THE_LINK.findall(line)):
            yield (
                f"`{command.split()[0]}` in {source.path.name} would not enter $AIRFLOW_HOME/{folder}, "
                "which is a link here. End the path with a slash"
            )


def withheld(sources: list[Source], files: list[Path]) -> Iterator[tuple[str, bool]]:
    """Of those files that the code names, with whether it seems to open them."""
    for path in files:
        name = re.compile(rf"""(?<![\w.-]){re.escape(path.name)}(?![\w-])(["']?)""")
        if quotes := [quote for source in sources if path.name in source.text for quote in name.findall(source.text)]:
            cause = f"{path} is not shipped, since it may hold Airflow's settings, a key, a password or a token"
            is_needed = any(quotes) and bool(path.suffix) and not _COMMON_NAME.fullmatch(path.name)
            yield f"{cause}. Put what tasks read in a file of its own, and secrets in a Secret", is_needed


def left_behind(sources: list[Source], root: Path, shipped: Collection[Path]) -> Iterator[str]:
    dags = dags_folder(root, sources[0].path)
    paths = {match[1].partition("/")[0]: match[0] for source in sources for match in OLD_PATH.finditer(source.text)}
    for name, path in paths.items():
        folder = dags.parent / name
        if name in ("dags", "logs") or not folder.is_dir() or any(each.is_relative_to(folder) for each in shipped):
            continue
        if any(visible_files(folder)):
            yield f"{path} would lack the files of {folder} in a pod. To ship them, compile the folder that holds it"
