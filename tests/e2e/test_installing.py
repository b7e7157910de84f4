"""What users get from pip, with the newest dependencies that it picks."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.e2e.support.environment import ROOT


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_kubedag_runs_a_dag_from_another_folder(source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    if source == "wheel":
        run(programs / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT)
    run(programs / "pip", "install", "-q", next(tmp_path.glob("*.whl"), f"git+file://{ROOT}"))
    shutil.copy(ROOT / "dags" / "etl.yaml", tmp_path)
    result = json.loads(run(programs / "kubedag", "run", "etl.yaml", "-o", "json", cwd=tmp_path))
    assert result["tasks"]["load"]["xcom"] == {"return_value": "loaded 3 orders worth 450"}
    assert "trigger" in run(programs / "kubectl-dag", "--help")
