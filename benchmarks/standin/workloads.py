"""Each workload gets an empty database, and checks that every task had exactly one pod."""

import asyncio
import time

from sqlalchemy import func, select

from benchmarks.engine.rig import chain
from kubedag.store import tables
from kubedag.store.database import connect

from .rig import open_rig


def _count(url, table):
    database = connect(url)
    with database.connect() as sql:
        count = sql.scalar(select(func.count()).select_from(table))
    database.dispose()
    return count


async def _until_succeeded(rig, runs):
    left = list(runs)

    def are_done():
        while left and left[-1].get("status", {}).get("state") == "success":
            left.pop()
        return not left and not rig.api.objects["pods"]

    await rig.until(are_done)


async def throughput(url, runs=2000):
    """From applying 2,000 DagRuns of a 5-task chain until all have succeeded and the last pod has gone."""
    async with open_rig(url) as rig:
        dag = rig.apply("Dag", "chain", {"tasks": chain(5), "maxActiveRuns": 1000, "history": {"runs": runs}})
        rig.start()
        await rig.until(lambda: "status" in dag)
        start, cpu, tasks = time.perf_counter(), rig.cpu_seconds(), 5 * runs
        await _until_succeeded(rig, [rig.apply("DagRun", f"run-{i}", {"dag": "chain"}) for i in range(runs)])
        seconds, cpu = time.perf_counter() - start, rig.cpu_seconds() - cpu
        assert rig.api.created["pods"] == _count(url, tables.xcoms) == _count(url, tables.log_chunks) == tasks
        return {"tasks_a_second": tasks / seconds, "cpu_ms_a_task": 1000 * cpu / tasks, "peak_mb": rig.peak_megabytes()}


async def cron(url):
    """5,000 Dags on a cron, 1,000 of them due in the same minute."""
    async with open_rig(url) as rig:
        tick = (time.time() // 60 + 2) * 60
        minute, hour = time.gmtime(tick).tm_min, time.gmtime(tick).tm_hour
        specs = ({"tasks": chain(5), "schedule": f"{minute} {(hour + i % 5) % 24} * * *"} for i in range(5000))
        dags = [rig.apply("Dag", f"dag-{i}", spec) for i, spec in enumerate(specs)]
        start = time.perf_counter()
        rig.start()
        await rig.until(lambda: "status" in dags[-1] and all("status" in dag for dag in dags))
        ready = time.perf_counter() - start
        await asyncio.sleep(5)
        quiet, cpu = tick - 1 - time.time(), rig.cpu_seconds()
        await asyncio.sleep(quiet)
        idle = (rig.cpu_seconds() - cpu) / quiet
        await rig.until(lambda: _count(url, tables.runs) == 1000)
        late = time.time() - tick
        await rig.until(lambda: len(rig.api.objects["dagruns"]) == 1000)
        await _until_succeeded(rig, rig.api.objects["dagruns"].values())
        figures = {"ready_seconds": ready, "idle_percent": 100 * idle, "tick_seconds": late}
        return figures | {"peak_mb": rig.peak_megabytes()}


async def restart(url):
    """With 10,000 pods running, from starting the process again until a new run's pod is created."""
    async with open_rig(url, max_pods=20_000) as rig:
        pods, rig.api.finishes_pods = rig.api.objects["pods"], False
        rig.apply("Dag", "wide", {"tasks": [{"id": f"t{i}", "bash": "echo"} for i in range(10)], "maxActiveRuns": 2000})
        runs = [rig.apply("DagRun", f"run-{i}", {"dag": "wide"}) for i in range(1000)]
        rig.start()
        await rig.until(lambda: len(pods) == 10_000)
        await rig.stop(kill=True)
        start = time.perf_counter()
        runs.append(rig.apply("DagRun", "new", {"dag": "wide"}))
        rig.start()
        await rig.until(lambda: len(pods) > 10_000)
        seconds = time.perf_counter() - start
        await rig.until(lambda: len(pods) == 10_010)
        for pod in list(pods.values()):
            rig.api.finish(pod)
        await _until_succeeded(rig, runs)
        assert _count(url, tables.attempts) == 10_010
        return {"seconds": seconds, "peak_mb": rig.peak_megabytes()}


WORKLOADS = {"throughput": throughput, "cron": cron, "restart": restart}
