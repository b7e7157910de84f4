"""Times whole commands on this machine, start-up included, on inputs that it generates. It needs no cluster."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE, run

import yaml

from kubedag.resources.values import API_VERSION, Json

from .airflow_file import AIRFLOW_PROGRAMS, airflow_file
from .shapes import Shape, chain, fan

KUBEDAG = Path(sys.executable).with_name("kubedag")
WITH_AIRFLOW = AIRFLOW_PROGRAMS / "kubedag"
XCOM_BYTES = 6 * 2**20
LOG_LINES, LOG_LINE = 10**6, "x" * 99


class Folder:
    """Holds a case's inputs, and is the home of its commands."""

    def __init__(self, root: Path) -> None:
        self.root, self.dags = root, root / "dags"
        self.dags.mkdir()

    def write_dag(self, name: str, tasks: list[Json]) -> None:
        dag = {"apiVersion": API_VERSION, "kind": "Dag", "metadata": {"name": name}, "spec": {"tasks": tasks}}
        (self.dags / f"{name}.yaml").write_text(yaml.safe_dump(dag))

    def write_airflow_file(self, shape: Shape) -> None:
        (self.dags / f"{shape.name}.py").write_text(airflow_file(shape))

    def time(self, *command: str | Path, prints: str = "", times: int = 1) -> float:
        """Seconds. Raises unless it succeeds, and prints that text at least so many times."""
        home = {"HOME": self.root, "AIRFLOW_HOME": self.root, "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
        environment = {"PATH": f"{Path(command[0]).parent}:/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", **home}
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            done = run(command, cwd=self.root, env=environment, stdout=output, stderr=PIPE, timeout=600)
            seconds = time.perf_counter() - started
            output.seek(0)
            printed = (output.read() + done.stderr).decode()
        if done.returncode or printed.count(prints) < times:
            raise RuntimeError(f"exit code {done.returncode}, {times} of {prints!r} wanted:\n{printed[-2000:]}")
        return seconds


Timer = Callable[[], float]


def _varied(count: int) -> list[Shape]:
    """Of 3 to 14 tasks."""
    return [Shape(f"dag-{n}", (chain(3 + n % 11) if n % 2 else fan(1 + n % 12)).upstream) for n in range(count)]


def help_(folder: Folder) -> Timer:
    return lambda: folder.time(KUBEDAG, "--help", prints="validate")


def run_manifest(folder: Folder) -> Timer:
    folder.write_dag("three", chain(3).bash_tasks())
    return lambda: folder.time(KUBEDAG, "run", "dags")


def run_airflow_file(folder: Folder) -> Timer:
    folder.write_airflow_file(chain(3))
    return lambda: folder.time(WITH_AIRFLOW, "run", "dags", "--dialect", "3")


def airflow_dags_test(folder: Folder) -> Timer:
    shape, airflow = chain(3), AIRFLOW_PROGRAMS / "airflow"
    folder.write_airflow_file(shape)
    folder.time(airflow, "db", "migrate")
    return lambda: folder.time(airflow, "dags", "test", shape.name, prints="Returned value was: 3")


def validate(folder: Folder) -> Timer:
    for shape in _varied(500):
        folder.write_dag(shape.name, shape.bash_tasks())
    return lambda: folder.time(KUBEDAG, "validate", "dags", prints="500")


def compile_(folder: Folder) -> Timer:
    for shape in _varied(200):
        folder.write_airflow_file(shape)
    return lambda: folder.time(WITH_AIRFLOW, "compile", "dags", "--dialect", "3", prints="\nkind: Dag\n", times=200)


def xcom(folder: Folder) -> Timer:
    push = f"import os\ndef main():\n    return os.urandom({XCOM_BYTES // 2}).hex()"
    pull = f"def main(ti):\n    assert len(ti.xcom_pull(task_ids='push')) == {XCOM_BYTES}"
    tasks = [
        {"id": "push", "python": {"source": push}},
        {"id": "pull", "upstream": ["push"], "python": {"source": pull}},
    ]
    folder.write_dag("xcom", tasks)
    return lambda: folder.time(KUBEDAG, "run", "dags")


def log(folder: Folder) -> Timer:
    folder.write_dag("log", [{"id": "talk", "bash": f"head -n {LOG_LINES} <(yes {LOG_LINE}); echo done"}])
    return lambda: folder.time(KUBEDAG, "run", "dags", prints=LOG_LINE, times=LOG_LINES)


CASES = {
    "help": help_,
    "run": run_manifest,
    "run-airflow-file": run_airflow_file,
    "airflow-dags-test": airflow_dags_test,
    "validate-500": validate,
    "compile-200": compile_,
    "xcom-6mib": xcom,
    "log-100mb": log,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"no case {min(unknown)!r}; there are {', '.join(CASES)}")
    names = arguments.cases or list(CASES)
    lines = sys.stderr if arguments.output == "json" else sys.stdout
    results: dict[str, dict[str, float]] = {}
    for name in names:
        try:
            with tempfile.TemporaryDirectory(prefix="kubedag-bench-") as root:
                timer = CASES[name](Folder(Path(root)))
                results[name] = {"seconds": statistics.median(timer() for _ in range(arguments.rounds))}
        except Exception as error:
            print(f"{name} failed: {error}", file=sys.stderr)
        else:
            print(f"{name:18}{results[name]['seconds']:8.2f} s", file=lines, flush=True)
    for name in ("run", "run-airflow-file"):
        if name in results and "airflow-dags-test" in results:
            ratio = results[name]["seconds"] / results["airflow-dags-test"]["seconds"]
            results[name]["kubedag/airflow"] = ratio
            print(f"{name:18}{ratio:8.2f} of airflow-dags-test", file=lines)
    if arguments.output == "json":
        print(json.dumps(results))
    return 0 if results.keys() == set(names) else 1


if __name__ == "__main__":
    sys.exit(main())
