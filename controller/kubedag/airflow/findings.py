"""What a project's files show, without being run, that tasks in pods would lack."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kubedag.airflow.import_scan import COMMENT_LINE, Source, dags_folder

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
_COMPUTED_ENV = r"""([*?}]|%s|\$\w+|\+ ['"])\.env\b"""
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
    causes = {it: _LEADS_OUT for it, target in links.items() if not target and it.exists() and "logs" not in it.parts}
    causes |= dict.fromkeys(secrets, _SECRET)
    text = "\n".join(source.text for source in sources) if causes else ""
    for path, cause in causes.items():
        if path.name in text or (path.suffix == ".env" and ".env" in text):
            use = re.compile(_use_of(path))
            is_used = any(use.search(COMMENT_LINE.sub("", source.code)) for source in sources)
            is_common = _COMMON_NAME.fullmatch(path.name)
            if is_used or ((path.suffix or is_common) and re.search(rf"(?<![\w.-]){re.escape(path.name)}\b", text)):
                yield f"{path} is not shipped, since it {cause}", is_used and not is_common


def _use_of(path: Path) -> str:
    """How code reads it, and does not only speak of it. A name with no suffix is also a plain word."""
    name, folder = rf"{re.escape(path.name)}(?![\w.-])", re.escape(path.parent.name)
    if not path.suffix:
        in_a_path = rf"""(\}}|\b{folder})/{name}|["' ]{name}/|(/ |\b(open|join)\(.{{0,200}})["']{name}["']"""
        return rf"\bsource {name}|{in_a_path}"
    uses = [rf"(\b(source|cat)|[\s\"']\.|\s-[\w-]+)[ =]{name}", rf"""["'/]{name}"""]
    if path.suffix == ".env":
        uses += [rf"""(?<![\w.-]){name}["']""", _COMPUTED_ENV]
    return "|".join(uses)
