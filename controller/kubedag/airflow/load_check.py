"""Finds a package that installs, but then stops Airflow from loading, as an old provider can."""

import os
import subprocess
import tempfile
from pathlib import Path

from kubedag.agent import installer, packages


def breaker_in(environment: Path) -> tuple[str, str] | None:
    """Its name, and the error. Airflow's own providers declare the versions that they work with."""
    site = packages.site_of(str(environment))
    suspects = {
        f"{site}/{point.module.partition('.')[0]}": name
        for name, each in installer.distributions([site]).items()
        for point in each.entry_points
        if point.group == "apache_airflow_provider" and not name.startswith(installer.PROVIDERS)
    }
    if not suspects:
        return None
    with tempfile.TemporaryDirectory() as home:
        command = [packages.python_of(str(environment)), "-P", "-c", "import airflow.settings"]
        done = subprocess.run(command, env=os.environ | {"AIRFLOW_HOME": home}, capture_output=True, check=False)
    errors = done.stderr.decode(errors="replace").strip() if done.returncode else ""
    blamed = (name for module, name in suspects.items() if f"{module}/" in errors or f"{module}.py" in errors)
    return next(((name, errors.rpartition("\n")[2]) for name in blamed), None)
