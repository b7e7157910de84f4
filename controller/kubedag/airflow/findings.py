"""What a file's text shows that tasks will do, and that cannot work or works differently without Airflow's services."""

import re
from collections.abc import Iterator
from pathlib import Path

from kubedag.airflow.import_scan import OLD_PATH, Source, dags_folder

NO_DATABASE = (
    "kubedag has no Airflow database to query. Use Variables, Connections, XComs, ti.get_task_states() or "
    "dag_run.get_task_instances()"
)
_FINDINGS = {
    r"\b(provide_session|create_session\(|settings\.(Session|engine)|DagRun\.find\(|DagModel\.|XCom\.get_many\("
    r"|\.query\((DagRun|TaskInstance|XCom|DagModel|Connection|Variable|Log)\b)": f"will fail: {NO_DATABASE}",
    r"\bDockerOperator\(|@task\.docker\b": (
        "a pod has no Docker daemon, so this needs the docker_url of a remote one. Prefer KubernetesPodOperator"
    ),
    r"\btask_state_store\b": "task_state_store lasts for one attempt here, not over retries",
    r"\basset_state_store\b": "will fail: assets have no state store here",
    r"\b(inlet_events|outlet_events|triggering_(asset|dataset)_events|yield Metadata)\b": (
        "an asset's events carry no extra here, and their history is empty"
    ),
}


def findings(sources: list[Source], root: Path, shipped: set[Path]) -> list[str]:
    notes = list(_left_behind(sources, root, shipped))
    for source in sources:
        if "airflow" not in source.text:
            continue
        code = re.sub(r"(?m)^[ \t]*(#|from |import ).*", "", source.text)
        for pattern, note in _FINDINGS.items():
            if match := re.search(pattern, code):
                line = code.count("\n", 0, match.start()) + 1
                where = "line" if source is sources[0] else f"{source.path.relative_to(root)}, line"
                notes.append(f"{where} {line} ({match[0].strip(_QUOTES)}): {note}")
    return notes


def _left_behind(sources: list[Source], root: Path, shipped: set[Path]) -> Iterator[str]:
    dags = dags_folder(root, sources[0].path)
    paths = {match[1].partition("/")[0]: match[0] for source in sources for match in OLD_PATH.finditer(source.text)}
    for name, path in paths.items():
        folder = dags.parent / name
        if name != "dags" and folder.is_dir() and not any(each.is_relative_to(folder) for each in shipped):
            yield f"{path} leads nowhere in a pod. To ship {folder}, compile the folder that holds it"


_QUOTES = "'\" =("
