"""What a project's files show, without being run, that tasks in pods would lack."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kubedag.airflow.folder import CodeFolder
from kubedag.airflow.import_scan import Source, dags_folder

NO_DATABASE = (
    "kubedag has no Airflow database to query or change. Use Variables, Connections, XComs, or the queries in "
    "docs/airflow-context.md, such as dag_run.get_task_instances()"
)
NOT_SHIPPED = (
    "tasks in pods would lack this file: it is hidden, Git ignores it, or a link leads to it from outside the "
    "code folder. Compile a folder that holds the file itself"
)
_SECRET = (
    "may hold Airflow's settings, a key, a password or a token. Put what tasks read in a file of its own, and secrets "
    "in a Secret"
)
_LEADS_OUT = "is a link to something that is not. Compile a folder that holds both, or put a copy in its place"
_COMPUTED_ENV = re.compile(r"""([*?}]|%s|\$\w+|\+ ['"])\.env\b""")
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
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


def withheld(
    sources: list[Source], secrets: list[Path], links: Mapping[Path, Path | None]
) -> Iterator[tuple[str, bool]]:
    """Of the files and links that are not shipped, those that the code names, with whether it seems to need them."""
    causes = {path: _LEADS_OUT for path, target in links.items() if not target and path.exists()}
    causes |= dict.fromkeys(secrets, _SECRET)
    text = "\n".join(source.text for source in sources) if causes else ""
    for path, cause in causes.items():
        # A name with no suffix is also a plain word, so it counts only in a path or alone in a string.
        form = r"(?<![\w.-]){}(?![\w-])" if path.suffix else r"""(?<=/){0}(?![\w.-])|(?<=["' ]){0}/|(["']){0}\1"""
        name = re.compile(form.format(re.escape(path.name)))
        patterns = [name, _COMPUTED_ENV] if path.suffix == ".env" else [name]
        if (path.name in text or path.suffix == ".env") and any(each.search(text) for each in patterns):
            is_in_code = any(each.search(_COMMENT.sub("", source.code)) for source in sources for each in patterns)
            yield f"{path} is not shipped, since it {cause}", is_in_code and not _COMMON_NAME.fullmatch(path.name)


def left_behind(named: Mapping[str, Path], code: CodeFolder) -> Iterator[str]:
    for place, folder in named.items():
        if not code.holds(folder):
            path = place if place.startswith("/") else f"{place} in Airflow's home"
            yield f"{path} would lack the files of {folder} in a pod. To ship them, compile the folder that holds it"
