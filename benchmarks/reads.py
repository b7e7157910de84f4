"""How quickly the API answers with 1,000 Dags and a million task rows, and what readers cost the scheduler."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from kubedag.store.store import Store
from tests.e2e.support.waiting import wait_until
from tests.web.dev import Dev

from .databases import empty_database
from .history import manifest, write_actions, write_history, write_links

LIMIT_MS = 200
SAMPLES = 40
READERS = 8
CHAIN = 40
WAITING = 500
TRIGGER = "airflow.providers.standard.operators.trigger_dagrun.TriggerDagRunOperator"
# `kubedag dev` has no option for another database.
ON_DATABASE = """
import functools
from kubedag.cli.main import main
from kubedag.dev import server
server.local_session = functools.partial(server.local_session, database_url={url!r})
main()
"""
PAGES = {
    "list, a page": "dags",
    "list, all 1,000": "dags?limit=1000&recent=5",
    "list, a search": "dags?search=team-7",
    "grid, 9 tasks": "dags/dag-500/grid",
    "grid, 1,000 tasks": "dags/wide/grid",
    "run, 1,000 tasks": "dags/wide/runs/latest",
    "graph, 1,000 tasks": "dags/wide/graph",
    "runs of all Dags": "runs",
    "dependencies, 500 Dags": "dependencies",
    "dependencies, their picture": "dependencies.svg",
    "dependencies, of one Dag": "dependencies?dag=dag-252&depth=1",
    "run, started by an asset": "dags/dag-254/runs/latest",
    "children, 997": "dags/wide/runs/latest/children?limit=1000",
    "waiting, 500 tasks": "waiting",
    "audit, a page": "audit",
    "audit, of a Dag": "audit?dag=dag-500",
    "audit, of a run": "audit?run=50000",
}
COMMANDS = {"kubedag runs": ["runs"], "kubedag runs DAG": ["runs", "dag-500"]}


def linked_dags() -> tuple[list[dict], dict[str, list[str]], dict[str, list[str]]]:
    """Half of them are in one graph. Also which Dags each triggers, and which its asset starts.

    In each ten, the first triggers two, and one Dag by a template. The fourth waits for the second, and the third's
    asset starts the last six. dag-0 triggers the first of every ten, and so itself too.
    """
    described = {"description": "Loads a table.", "schedule": "@daily", "paused": True}
    dags = [manifest(f"dag-{n}", 9, tags=[f"team-{n % 20}"], **described) for n in range(997)]
    triggers, assets = {"wide": [f"dag-{n}" for n in range(997)]}, {}

    def replace_task(dag: int, task: int, **kind: object) -> None:
        dags[dag]["spec"]["tasks"][task] = {"id": f"task_{task}", **kind}

    for n in range(0, 500, 10):
        replace_task(n, 0, operator={"class": TRIGGER, "args": {"trigger_dag_id": "{{ params.next }}"}})
        for step in (1, 2):
            replace_task(n, step, trigger={"dag": f"dag-{n + step}"})
        replace_task(n + 3, 0, wait={"dag": f"dag-{n + 1}"})
        replace_task(n + 2, 0, bash="true", outlets=[f"of-dag-{n + 2}"])
        for each in dags[n + 4 : n + 10]:
            each["spec"] |= {"schedule": None, "assets": [f"of-dag-{n + 2}"]}
        dags[0]["spec"]["tasks"].append({"id": f"task_{9 + n // 10}", "trigger": {"dag": f"dag-{n}"}})
        triggers[f"dag-{n}"] = [f"dag-{n + 1}", f"dag-{n + 2}"]
        assets[f"dag-{n + 2}"] = [f"dag-{each}" for each in range(n + 4, n + 10)]
    return dags, triggers, assets


def prepare(dev: Dev, url: str) -> int:
    dags, triggers, assets = linked_dags()
    links = [{"id": f"task_{n}", "bash": "true", "upstream": [f"task_{n - 1}"] * (n > 0)} for n in range(CHAIN)]
    asking = [{"id": "task_0", "wait": {"signal": "item-{{ item }}"}, "forEach": list(range(WAITING))}]
    dags += [manifest("wide", 1000), manifest("chain", 0, tasks=links), manifest("asking", 0, tasks=asking)]
    for each in dags:
        (dev.folder / f"{each['metadata']['name']}.json").write_text(json.dumps(each))
    with dev.running():
        assert dev.get("dags", limit=1)["total"] == len(dags), dev.log.read_text()
    store = Store.open(url)
    with store.database.begin() as connection:
        if connection.dialect.name != "sqlite":  # on a busy machine, making the rows may outlast the store's limits
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        rows = write_history(connection, runs_each=100)
        write_links(connection, triggers, assets)
        write_actions(connection)
        if connection.dialect.name != "sqlite":  # as autovacuum would have done by now
            connection.exec_driver_sql("ANALYZE")
    store.close()
    return rows


def timed(work: Callable[[], object]) -> dict[str, float]:
    samples = []
    for _ in range(SAMPLES + 1):
        began = time.perf_counter()
        work()
        samples.append((time.perf_counter() - began) * 1000)
    first, *rest = samples
    return {"first": first, "median": statistics.median(rest), "p95": statistics.quantiles(rest, n=20)[-1]}


def hops(dev: Dev, readers: int) -> list[float]:
    """Milliseconds from each task's end to the next one's launch, while each reader reloads a page every second."""
    stop = threading.Event()

    def read(number: int) -> None:
        stop.wait(number / readers)
        while not stop.is_set():
            dev.request("GET", [*PAGES.values()][number % len(PAGES)]).raise_for_status()
            stop.wait(1)

    gaps = []
    with ThreadPoolExecutor(READERS) as threads:
        reading = [threads.submit(read, number) for number in range(readers)]
        try:
            for _ in range(3):
                for before, after in pairwise(dev.get(f"{dev.run('chain')}/timeline")["attempts"]):
                    gap = datetime.fromisoformat(after["started_at"]) - datetime.fromisoformat(before["ended_at"])
                    gaps.append(gap.total_seconds() * 1000)
        finally:
            stop.set()
    for each in reading:
        each.result()
    return gaps


def measure(dev: Dev) -> dict[str, dict[str, float]]:
    dev.call("POST", "dags/asking/runs", {})
    wait_until(lambda: dev.get("waiting")["total"] == WAITING, "the tasks to wait")
    figures = {
        name: timed(lambda path=path: dev.request("GET", path).raise_for_status()) for name, path in PAGES.items()
    }
    for name, words in COMMANDS.items():
        command = [sys.executable, "-m", "kubedag", *words]
        figures[name] = timed(lambda command=command: subprocess.check_output(command, env=os.environ | dev.env))
    for readers in (0, READERS):
        gaps = hops(dev, readers)
        figures[f"hop, {readers} readers"] = {
            "median": statistics.median(gaps),
            "p95": statistics.quantiles(gaps, n=20)[-1],
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reads", description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="kubedag-bench-") as root, empty_database(arguments.database) as url:
        dev = Dev(Path(root))
        dev.program = ["-c", ON_DATABASE.format(url=url)]
        print(f"{prepare(dev, url):,} task rows", file=sys.stderr)
        with dev.running():
            figures = measure(dev)
    if arguments.output == "json":
        print(json.dumps(figures))
        return
    columns = ("first", "median", "p95")
    print(f"{'milliseconds':28}", *(f"{column:>9}" for column in columns))
    for name, row in figures.items():
        cells = (f"{row[column]:9.1f}" if column in row else " " * 9 for column in columns)
        print(f"{name:28}", *cells, f"over {LIMIT_MS}" * (row["p95"] > LIMIT_MS))


if __name__ == "__main__":
    main()
