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
from tests.web.dev import Dev

from .history import manifest, write_history

LIMIT_MS = 200
SAMPLES = 40
READERS = 8
CHAIN = 40
PAGES = {
    "list, a page": "dags",
    "list, all 1,000": "dags?limit=1000&recent=5",
    "list, a search": "dags?search=team-7",
    "grid, 9 tasks": "dags/dag-500/grid",
    "grid, 1,000 tasks": "dags/wide/grid",
    "run, 1,000 tasks": "dags/wide/runs/latest",
    "graph, 1,000 tasks": "dags/wide/graph",
    "runs of all Dags": "runs",
}
COMMANDS = {"kubedag runs": ["runs"], "kubedag runs DAG": ["runs", "dag-500"]}


def prepare(dev: Dev) -> int:
    described = {"description": "Loads a table.", "schedule": "@daily", "paused": True}
    dags = [manifest(f"dag-{n}", 9, tags=[f"team-{n % 20}"], **described) for n in range(998)]
    links = [{"id": f"task_{n}", "bash": "true", "upstream": [f"task_{n - 1}"] * (n > 0)} for n in range(CHAIN)]
    for each in (*dags, manifest("wide", 1000), manifest("chain", 0, tasks=links)):
        (dev.folder / f"{each['metadata']['name']}.json").write_text(json.dumps(each))
    with dev.running():
        pass
    store = Store.open(f"sqlite:///{dev.folder}/.kubedag/kubedag.db")
    with store.database.begin() as connection:
        rows = write_history(connection, runs_each=100)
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
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="kubedag-bench-") as root:
        dev = Dev(Path(root))
        print(f"{prepare(dev):,} task rows", file=sys.stderr)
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
