"""Records what Airflow makes of each instance in a file: `python -m tests.e2e.airflow.record_groups FILE OUTPUT`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def record(file: str) -> dict:
    """For each DAG, the state of its run and of each task's instances, with their results."""
    from airflow.dag_processing.dagbag import DagBag
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session

    recorded = {}
    for dag_id, dag in DagBag(file).dags.items():
        run, tasks = dag.test(), {}
        with create_session() as session:
            rows = session.query(XComModel).filter_by(dag_id=dag_id, run_id=run.run_id, key="return_value")
            results = {(row.task_id, row.map_index): row.value for row in rows}
        for ti in sorted(run.get_task_instances(), key=lambda ti: (ti.task_id, ti.map_index)):
            result = results.get((ti.task_id, ti.map_index))
            tasks.setdefault(ti.task_id, []).append(ti.state if result is None else f"{ti.state} {json.dumps(result)}")
        recorded[dag_id] = {"state": run.state, "tasks": {task: "; ".join(each) for task, each in tasks.items()}}
    return recorded


if __name__ == "__main__":
    file, output = map(os.path.abspath, sys.argv[1:])
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"AIRFLOW_HOME": home, "AIRFLOW__CORE__DAGS_FOLDER": file, "AIRFLOW__CORE__LOAD_EXAMPLES": "0"}
        subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], capture_output=True, check=True)
        Path(output).write_text(json.dumps(record(file), indent=2) + "\n")
