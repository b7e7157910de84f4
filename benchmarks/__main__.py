"""Runs workloads on both sides, turn about so that a noisy machine slows them alike, and prints the medians."""

import argparse
import asyncio
import json
import statistics
import sys

from kubedag.kube.client import Client
from tests.e2e.support.environment import KUBECONFIG
from tests.e2e.support.kube import Kube

from .bed import open_bed
from .kubelet import OFF_THE_NODES
from .sides import Floor, Kubedag
from .workloads import WORKLOADS, Figures

SIDES = {side.name: side for side in (Floor, Kubedag)}
ROUND_TIMEOUT = 900


async def measure(name: str, namespace: str, side_names: list[str], rounds: int) -> dict[str, list[Figures]]:
    workload = WORKLOADS[name]
    samples: dict[str, list[Figures]] = {side: [] for side in side_names}
    async with await Client.connect(KUBECONFIG, patience=60) as client, open_bed(client, namespace) as bed:
        sides = [SIDES[side](bed, workload.shape, {} if workload.has_real_pods else OFF_THE_NODES) for side in samples]
        for side in sides:
            await asyncio.wait_for(side.prepare(), 60)
        for _ in range(rounds):
            for side in sides:
                async with asyncio.timeout(ROUND_TIMEOUT):
                    figures = await workload.measure(side)
                    await bed.pods.emptied()
                samples[side.name].append(figures)
                print(name, side.name, *(f"{key}={value:.2f}" for key, value in figures.items()), file=sys.stderr)
            sides.reverse()
    return samples


def summarize(samples: dict[str, list[Figures]]) -> dict[str, Figures]:
    """For each figure, each side's median, and kubedag's as a multiple of the floor's."""
    summary: dict[str, Figures] = {}
    for side, rounds in samples.items():
        for figure in rounds[0]:
            summary.setdefault(figure, {})[side] = statistics.median(each[figure] for each in rounds)
    for row in summary.values():
        if len(row) == len(SIDES):
            row["ratio"] = row["kubedag"] / row["floor"]
    return summary


def print_table(results: dict[str, dict[str, Figures]]) -> None:
    columns = [*SIDES, "ratio"]
    print(" " * 28, *(f"{column:>9}" for column in columns))
    for name, summary in results.items():
        for figure, row in summary.items():
            cells = (f"{row[column]:9.2f}" if column in row else " " * 9 for column in columns)
            print(f"{name:6} {figure.replace('_', ' '):21}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--only", choices=SIDES, help="measure one side")
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - WORKLOADS.keys():
        parser.error(f"no workload {min(unknown)!r}; there are {', '.join(WORKLOADS)}")
    sides = [arguments.only] if arguments.only else list(SIDES)
    results = {}
    for name in arguments.workloads or WORKLOADS:
        with Kube().fresh_namespace("bench") as namespace:
            results[name] = summarize(asyncio.run(measure(name, namespace, sides, arguments.rounds)))
    if arguments.output == "json":
        print(json.dumps(results))
    else:
        print_table(results)


if __name__ == "__main__":
    main()
