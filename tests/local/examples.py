"""Runs the files in dags/ as their reader would."""

import json
import os
import subprocess
import sys
from pathlib import Path

from kubedag.project.loading import load_project

DAGS = Path(__file__).parents[2] / "dags"
MANIFESTS = [*sorted(DAGS.glob("*.yaml")), DAGS / "kustomize" / "base" / "stock.yaml"]


def kubedag(*arguments, **env):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW_")}
    command = [sys.executable, "-m", "kubedag", *map(str, arguments)]
    return subprocess.run(command, env=inherited | env, capture_output=True, text=True, timeout=240)


def starting_by_themselves(*paths):
    project = load_project(*paths)
    assert project.dags and not project.errors
    return [dag.name for dag in project.dags if dag.spec.schedule and not dag.spec.paused]


def run_example(name, *, date="2024-03-04", conf=None, state="success", **env):
    """Each task's result if it succeeded, and otherwise its state."""
    options = ["--logical-date", date, "--conf", json.dumps(conf or {}), "-o", "json"]
    done = kubedag("run", DAGS / f"{name}.yaml", *options, **env)
    assert done.returncode == {"success": 0, "failed": 1}[state], done.stderr
    tasks = json.loads(done.stdout)["tasks"]
    return {
        task_id: task["xcom"].get("return_value") if task["state"] == "success" else task["state"]
        for task_id, task in tasks.items()
    }
