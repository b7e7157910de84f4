"""What a file's text shows that tasks will do, and that cannot work or works differently without Airflow's services."""

import re
from pathlib import Path

from kubedag.airflow.sources import Source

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
    r"""['" =](/opt/airflow|/usr/local/airflow|/home/airflow(/gcs)?)/(dags|include|plugins)\b""": (
        "the code is not at this path in a pod. Tasks start in the code folder, so use a relative path or __file__"
    ),
}


def findings(sources: list[Source], root: Path) -> list[str]:
    notes = []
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


_QUOTES = "'\" =("
