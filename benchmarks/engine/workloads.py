"""Each workload gets an empty database and a process of its own, checks what was stored, and returns its figures."""

import asyncio
import time
from functools import partial

from sqlalchemy import func, insert, select, text, true

from kubedag.resources.requests import BackfillSpec
from kubedag.store import tables

from .rig import NAMESPACE, InstantPods, chain, open_rig, peak_megabytes


async def _rate(rig, runs=2000):
    before, cpu = await rig.count("xcoms"), time.process_time()
    seconds = await rig.run("chain", runs)
    cpu = time.process_time() - cpu
    assert await rig.count("xcoms") == before + 5 * runs
    return {"tasks_a_second": 5 * runs / seconds, "cpu_ms_a_task": 1000 * cpu / (5 * runs)}


async def throughput(url):
    async with open_rig(url) as rig:
        rig.apply("chain", chain(5), history={"runs": 10**7})
        return await _rate(rig)


async def million(url):
    """The same, with a million finished tasks in the database."""
    async with open_rig(url) as rig:
        rig.apply("chain", chain(5), history={"runs": 10**7})
        await rig.run("chain", 1000)
        last = await rig.store.read(partial(_multiply_history, times=200))
        while rig.store.new_run_id() < last:
            pass
        assert await rig.count("tasks") == 1_000_000
        return await _rate(rig)


def _multiply_history(sql, times):
    step = sql.scalar(select(func.max(tables.runs.c.id)))
    copies = text(
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {times - 1}) SELECT i FROM n"
    )
    copies = copies.columns(i=tables.runs.c.id.type).subquery()
    for table in (tables.runs, tables.tasks, tables.attempts, tables.xcoms, tables.log_chunks):
        run, *rest = table.columns
        if table is tables.runs:  # a name begins with its date, so those of the past do not mingle with new ones
            rest = [func.replace(each, "chain-2", "chain-1") if each.name == "name" else each for each in rest]
        rows = select(run + step * copies.c.i, *rest).select_from(copies.join(table, true()))
        sql.execute(insert(table).from_select(list(table.columns), rows))
    sql.commit()
    return step * times


async def cron(url):
    """5,000 Dags on a cron, of which 1,000 fall due at once. The clock is set to just before the tick."""
    offset = -time.time() % 86400 + 600  # ten past midnight

    def apply_all(rig):
        for number in range(5000):
            rig.apply(f"dag-{number}", chain(5), schedule=f"30 {number % 5} * * *", params={"number": number})

    start, pods = time.perf_counter(), InstantPods()
    pods.is_open.clear()
    async with open_rig(url, pods, apply_all, clock=lambda: time.time() + offset) as rig:
        await rig.engine.settled()
        loaded, cpu = time.perf_counter() - start, time.process_time()
        await asyncio.sleep(15)
        idle = (time.process_time() - cpu) / 15
        tick = rig.engine.get_dag(NAMESPACE, "dag-0").next_run_at
        offset = tick - 1 - time.time()
        rig.engine.parts.timers.at(0, list)  # makes it read the clock again
        await rig.until(lambda: len(rig.started) == 1000)
        late = max(rig.started.values()) - tick
        assert await rig.count("runs") == 1000
    return {"load_seconds": loaded, "idle_percent": 100 * idle, "tick_seconds": late, "peak_mb": peak_megabytes()}


async def _one_run(url, tasks, size):
    async with open_rig(url) as rig:
        before, start = peak_megabytes(), time.perf_counter()
        rig.apply("big", tasks)
        await rig.run("big")
        assert await rig.count("xcoms") == size
        return {"seconds": time.perf_counter() - start, "added_mb": peak_megabytes() - before}


async def layers(url, size):
    """Layers of 50 tasks, each after three of the layer before."""
    tasks = [
        {
            "id": f"t{i}",
            "bash": "echo done",
            "upstream": [f"t{i // 50 * 50 - 50 + (i + k) % 50}" for k in range(3) if i >= 50],
        }
        for i in range(size)
    ]
    return await _one_run(url, tasks, size)


async def for_each(url, size):
    return await _one_run(url, [{"id": "each", "bash": "echo done", "forEach": list(range(size))}], size)


async def restart(url):
    """From opening the database until each of 10,000 running tasks is watched again."""
    for is_restart in (False, True):
        pods, start = InstantPods(), time.perf_counter()
        pods.is_open.clear()
        tasks = [{"id": f"t{i}", "bash": "echo done"} for i in range(10)]
        async with open_rig(url, pods, lambda rig, tasks=tasks: rig.apply("wide", tasks), max_pods=10_000) as rig:
            if not is_restart:
                await asyncio.gather(*(rig.engine.trigger(NAMESPACE, "wide") for _ in range(1000)))
            await rig.until(lambda pods=pods: pods.executed == 10_000)
            seconds = time.perf_counter() - start
            if is_restart:
                pods.is_open.set()
                await rig.until(lambda: rig.closed == 1000)
                assert await rig.count("attempts") == 10_000
    return {"seconds": seconds}


async def backfill(url):
    """A year of an hourly Dag of three tasks."""
    async with open_rig(url) as rig:
        rig.apply("hourly", chain(3), schedule="@hourly", paused=True)
        start = time.perf_counter()
        spec = BackfillSpec.model_validate({"dag": "hourly", "startDate": "2023-01-01", "endDate": "2023-12-31"})
        rig.engine.apply_backfill(NAMESPACE, "year", "uid", spec)
        await rig.until(lambda: rig.closed == 8760)
        return {"seconds": time.perf_counter() - start, "peak_mb": peak_megabytes()}


async def soak(url):
    """100,000 tasks with the default retention: memory and the database's size after each quarter."""
    figures = {}
    async with open_rig(url) as rig:
        rig.apply("chain", chain(5))
        for quarter in range(1, 5):
            for _ in range(25):
                await rig.run("chain", 200)
                await asyncio.sleep(0.5)
            figures |= {f"memory_mb_{quarter}": peak_megabytes(), f"database_mb_{quarter}": await rig.store.read(_size)}
        assert rig.pods.executed == 100_000
    return dict(sorted(figures.items()))


def _size(sql):
    if sql.dialect.name == "sqlite":
        return sql.scalar(text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")) / 2**20
    return sql.scalar(text("SELECT pg_database_size(current_database())")) / 2**20


WORKLOADS = {
    "throughput": throughput,
    "million": million,
    "cron": cron,
    "dag-500": partial(layers, size=500),
    "dag-5000": partial(layers, size=5000),
    "foreach-1000": partial(for_each, size=1000),
    "foreach-10000": partial(for_each, size=10_000),
    "restart": restart,
    "backfill": backfill,
    "soak": soak,
}
