"""Compares Airflow's own example DAGs under `kubedag run` and under `dag.test()`: `make airflow-examples`.

They are not our code, so this runs in a network namespace with no route out.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
PATIENCE = int(os.environ.get("PATIENCE", 170))
DATE = "2026-06-03T00:00:00+00:00"
REFERENCE = """
import json, sys, pendulum
from airflow.dag_processing.dagbag import DagBag
file, dag_id, date, output = sys.argv[1:]
run = DagBag(file).dags[dag_id].test(logical_date=pendulum.parse(date))
json.dump([(ti.task_id, ti.state) for ti in run.get_task_instances()], open(output, "w"))
"""


def copy_examples(folder: Path) -> Path:
    package = Path(find_spec("airflow").origin).parent
    for name, source in (("core", "example_dags"), ("standard", "providers/standard/example_dags")):
        shutil.copytree(package / source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def finish(command, env, log: Path) -> str:
    """Its stdout, which is empty if it ran out of time."""
    with log.open("w") as errors:
        process = subprocess.Popen(
            command, env=os.environ | env, stdout=subprocess.PIPE, stderr=errors, process_group=0
        )
    try:
        return process.communicate(timeout=PATIENCE)[0].decode()
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return ""


def of_instances(states: list[str]) -> str:
    """A mapped task's state, as kubedag shows it."""
    return next((state for state in ("failed", "upstream_failed", "success") if state in states), states[0])


def compare(work: Path, file: Path, dag_id: str) -> str:
    home = work / dag_id
    shutil.copytree(work / "home", home)
    settings = {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__DAGS_FOLDER": str(file), "AIRFLOW__CORE__LOAD_EXAMPLES": "0"}
    output = home / "states.json"
    finish([sys.executable, "-c", REFERENCE, file, dag_id, DATE, output], settings, home / "airflow.log")
    if not output.exists():
        return "does not end under dag.test()"
    rows = json.loads(output.read_text())
    expected = {task: of_instances([state for each, state in rows if each == task]) for task, _ in rows}
    command = [sys.executable, "-m", "kubedag", "run", file, "--dag", dag_id, "--logical-date", DATE, "-o", "json"]
    lines = finish(command, {}, home / "kubedag.log").splitlines()
    if not lines:
        return "does not end under kubedag run"
    states = {task: each["state"] for task, each in json.loads(lines[0])["tasks"].items()}
    differences = {task: (state, states.get(task)) for task, state in expected.items() if state != states.get(task)}
    return (
        f"differs (Airflow, kubedag): {differences}"
        if differences
        else "same" + " (fails)" * ("failed" in states.values())
    )


def main(work: Path, only: list[str]) -> None:
    from kubedag.airflow.compiler import compile_paths

    examples = copy_examples(work / "examples")
    reports = compile_paths([examples])
    for report in reports:
        for error in report.errors:
            print(f"{report.path.name}: does not compile: {error}")
    dags = {
        manifest["spec"].get("dagId", manifest["metadata"]["name"]): report.path
        for report in reports
        for manifest in report.manifests
        if manifest["kind"] == "Dag"
    }
    home = {"AIRFLOW_HOME": str(work / "home"), "AIRFLOW__CORE__LOAD_EXAMPLES": "0"}
    subprocess.run(
        [sys.executable, "-m", "airflow", "db", "migrate"], env=os.environ | home, capture_output=True, check=True
    )
    (work / "home" / "airflow.cfg").unlink(missing_ok=True)  # it holds the database's path
    chosen = [dag_id for dag_id in dags if not only or dag_id in only]
    with ThreadPoolExecutor(3) as pool:
        for dag_id, verdict in zip(chosen, pool.map(lambda each: compare(work, dags[each], each), chosen), strict=True):
            print(f"{dag_id}: {verdict}", flush=True)
    print(f"The logs are in {work}")


if __name__ == "__main__":
    if not os.environ.get("KUBEDAG_ISOLATED"):
        os.execvpe(
            "unshare",
            [*ISOLATED, sys.executable, "-m", __spec__.name, *sys.argv[1:]],
            os.environ | {"KUBEDAG_ISOLATED": "1"},
        )
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "this network has a route out"
    main(Path(tempfile.mkdtemp(prefix="airflow-examples-")), sys.argv[1:])
