"""The workloads. Each measures one round on one side, and gives its figures by name."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from .kubelet import StandInKubelet
from .meters import api_writes, controller_usage
from .shapes import Shape, chain, fan
from .sides import Kubedag, Side

Figures = dict[str, float]

BURST_RUNS = 100
IDLE_SECONDS = 0.3


@dataclass(frozen=True)
class Workload:
    shape: Shape
    measure: Callable[[Side], Awaitable[Figures]]
    has_real_pods: bool = True


async def _timed(side: Side, runs: int) -> float:
    started = time.perf_counter()
    await asyncio.gather(*(side.run() for _ in range(runs)))
    return time.perf_counter() - started


async def _one_run(side: Side) -> Figures:
    return {"seconds": await _timed(side, 1)}


async def _burst(side: Side) -> Figures:
    tasks = BURST_RUNS * len(side.shape.upstream)
    before = isinstance(side, Kubedag) and await asyncio.to_thread(controller_usage)
    writes = await api_writes(side.bed.client)
    with StandInKubelet(side.bed, side.shape).serving(expected_pods=tasks):
        seconds = await _timed(side, BURST_RUNS)
        await side.bed.pods.emptied()  # cleaning up is part of the cost
    figures = {
        "tasks_per_second": tasks / seconds,
        "api_writes_per_task": (await api_writes(side.bed.client) - writes) / tasks,
    }
    if before:
        after = await asyncio.to_thread(controller_usage)
        figures["cpu_ms_per_task"] = 1000 * (after.cpu_seconds - before.cpu_seconds) / tasks
        figures["peak_memory_mib"] = after.peak_mebibytes
    return figures


async def _hop(side: Side) -> Figures:
    kubelet = StandInKubelet(side.bed, side.shape, delay=IDLE_SECONDS)
    with kubelet.serving(expected_pods=len(side.shape.upstream)):
        await side.run()
    pods = list(kubelet.created_at)
    hops = [kubelet.created_at[next_pod] - kubelet.finished_at[pod] for pod, next_pod in itertools.pairwise(pods)]
    return {"ms": 1000 * statistics.median(hops)}


WORKLOADS = {
    "chain": Workload(chain(10), _one_run),
    "fan": Workload(fan(30), _one_run),
    "burst": Workload(chain(5), _burst, has_real_pods=False),
    "hop": Workload(chain(21), _hop, has_real_pods=False),
}
