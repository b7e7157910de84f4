import json
from dataclasses import dataclass

from ..support.environment import ROOT
from ..support.tools import kubedag

EXAMPLES = ROOT / "dags" / "airflow"
DATE = "2024-03-01T02:00:00Z"


@dataclass
class Ran:
    runs: list[dict]
    log: str

    @property
    def tasks(self):
        return self.runs[0]["tasks"]

    @property
    def states(self):
        return {name: task["state"] for name, task in self.tasks.items()}

    def result(self, task):
        return self.tasks[task]["xcom"].get("return_value")


def run(path, *options, exit_code=0, **env):
    done = kubedag("run", path, "--logical-date", DATE, "-o", "json", *options, env=env, check=False)
    assert done.returncode == exit_code, done.stderr
    return Ran([json.loads(line) for line in done.stdout.splitlines()], done.stderr)
