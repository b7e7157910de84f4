"""Runs a task of kind `airflow` or `operator`. The agent calls `run`, in the task's own process."""

import importlib.util
import os
import sys
from pathlib import Path

from kubedag.agent.errors import Problem
from kubedag.agent.session import Session
from kubedag.protocol import paths


def run(session: Session) -> None:
    if session.code in sys.path:
        sys.path.remove(session.code)  # it goes last, so that no DAG file hides a library
    found = importlib.util.find_spec("airflow")
    if found is None or found.origin is None:
        raise Problem(
            "This task needs Airflow. Run it in kubedag's Airflow image or, on your machine, install the extra "
            "kubedag[airflow] in kubedag's source folder: pip install '.[airflow]'"
        )
    from kubedag.airflow.library.start import start_airflow, use_code

    # Files keep their data below $AIRFLOW_HOME, so the tasks of a run share it if they share anything.
    workspace = os.environ.get(paths.ENV_WORKSPACE)
    home = Path(workspace, ".airflow") if workspace else Path(session.folder.path, "airflow")
    start_airflow(home)
    if session.code:
        use_code(Path(session.code), home)
    from kubedag.airflow.runner.attempt import run_attempt

    run_attempt(session)
