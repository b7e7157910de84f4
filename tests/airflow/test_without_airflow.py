import re
import subprocess
import sys

import pytest

from kubedag.airflow.readings import resource_name

from .support import write

# As if the extra were not installed, wherever this runs.
MAIN = "import sys; sys.modules['airflow'] = None; from kubedag.cli.main import main; main()"


@pytest.mark.parametrize("command", ["compile", "run", "validate"])
def test_a_python_file_gets_the_install_command(tmp_path, command):
    file = write(tmp_path, {"dag.py": "from airflow import DAG"}) / "dag.py"
    done = subprocess.run([sys.executable, "-c", MAIN, command, file], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[airflow]'" in done.stdout + done.stderr


def test_any_dag_id_gives_a_valid_name_of_its_own():
    ids = ["My_First.DAG", "_", "__", "매출", "주문", "x" * 250, "x" * 249, "-a-"]
    names = list(map(resource_name, ids))
    assert names[0] == "my-first-dag"
    assert len(set(names)) == len(ids)
    assert all(re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in names)
