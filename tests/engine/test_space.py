"""The database stays within its room. A volume that is really full is in tests/e2e/test_full_volume.py."""

import asyncio
import gzip
import json
import random

import pytest

from kubedag.engine.errors import Unavailable
from kubedag.engine.ports.runtime import Outcome, Verdict
from kubedag.store import tables
from kubedag.store.logs import log_end
from kubedag.store.tenants import Tenant, aside_name
from tests.engine.conftest import scenario
from tests.engine.test_logs import read_all, save, writer
from tests.engine.test_scheduling import DAILY
from tests.engine.world import NS, task

ROOM = 16 << 20
NOISE = random.Random(0).randbytes(1 << 20)
REMOVED = b"bytes of this log were removed to make room"


def log_sizes(world, by_dag):
    async def release(attempt):
        await attempt.log.write(NOISE[: by_dag[attempt.run.dag]], "end")

    world.cluster.release = release


def log_of(world, run):
    return read_all(world, run=run, attempt=world.rows("attempts", run=run)[0].name)


def stored(world, table, column):
    return sum(len(getattr(row, column) or b"") for row in world.rows(table))


async def run_once(world, name, namespace=NS):
    run = await world.trigger(name, namespace)
    await world.idle()
    return run


@scenario
async def test_a_noisy_dag_loses_its_oldest_logs_visibly_and_quiet_ones_lose_none(world):
    await world.restart(database_size=ROOM)
    log_sizes(world, {"noisy": 500_000, "quiet": 20_000})
    for name, namespace in [("quiet", "other"), ("quiet", NS), ("noisy", NS)]:
        world.apply(task("a"), name=name, namespace=namespace)
    quiet = [await run_once(world, "quiet", namespace) for namespace in ("other", NS)]
    noisy = []
    for _ in range(60):
        noisy.append(await run_once(world, "noisy"))
        assert stored(world, "log_chunks", "data") < 0.6 * ROOM
    assert [log_of(world, run) for run in quiet] == [NOISE[:20_000]] * 2
    kept = [log_of(world, run) == NOISE[:500_000] for run in noisy]
    assert kept == sorted(kept) and 10 < sum(kept) < 20
    assert log_of(world, noisy[0]).startswith(b"[kubedag: 500,000 " + REMOVED)
    assert len(world.rows("runs")) == 62 and world.engine.stats()["removed_log_bytes"] > ROOM


@scenario
async def test_one_log_that_outgrows_the_room_loses_its_head_and_keeps_its_cursor(world):
    await world.restart(database_size=ROOM)
    await world.run(task("a"))
    await save(world, NOISE * 40, log := writer(world))
    mark, _, tail = read_all(world).partition(b"]\n")
    assert REMOVED in mark and (NOISE * 40).endswith(tail) and ROOM / 4 < len(tail) < 0.7 * ROOM
    assert world.query(lambda sql: log_end(sql, 1, "attempt")) == (40 << 20, log.cursor)


@scenario
async def test_many_logs_at_once_cannot_outrun_their_removal(world):
    await world.restart(database_size=ROOM)
    await world.run(task("a"))

    async def flood(log):
        for _ in range(3):
            await log.write(NOISE)
            await world.engine.settled()
            assert stored(world, "log_chunks", "data") < 0.8 * ROOM

    await asyncio.gather(*(flood(writer(world, f"attempt-{number}")) for number in range(30)))
    assert not any(row.gap == "StoreFull" for row in world.rows("log_chunks"))


@scenario
async def test_large_xcoms_cost_their_own_dag_its_oldest_runs_and_why_says_so(world):
    await world.restart(database_size=ROOM)
    execute, value = world.cluster.execute, json.dumps(NOISE[:250_000].hex()).encode()

    async def return_much(attempt):
        outcome = await execute(attempt)
        return Outcome(Verdict.SUCCESS, xcoms={"return_value": value}) if attempt.run.dag == "heavy" else outcome

    world.cluster.execute = return_much
    world.apply(task("a"), name="light")
    world.apply(task("a", "sleep=6"), name="heavy")
    light = [await run_once(world, "light") for _ in range(3)]
    heavy = []
    for _ in range(60):
        heavy.append(await run_once(world, "heavy"))
        if len(heavy) == 42:
            await world.store.vacuum(at_any_size=True)  # as autovacuum may
        if not world.store.volume:
            await asyncio.sleep(150)  # PostgreSQL refills vacuumed pages without growing, which only a timer notices
        assert stored(world, "xcoms", "value") < 0.9 * ROOM
    left = [row.id for row in world.rows("runs", dag="heavy")]
    assert left == heavy[-len(left) :] and len(left) > 10
    assert [row.id for row in world.rows("runs", dag="light")] == light
    assert all(log_of(world, run).startswith(b"log of") for run in light)
    assert f"lost its oldest runs early: {60 - len(left)} of them" in " ".join(world.engine.explain(NS, "heavy"))
    assert "lost" not in " ".join(world.engine.explain(NS, "light"))


@scenario
async def test_code_that_changes_with_every_run_goes_with_its_runs(world):
    await world.restart(database_size=ROOM)
    world.apply(task("a"), code={"configMap": "code"})
    for number in range(50):
        world.cluster.code = NOISE[number : number + 600_000]
        await run_once(world, "d")
        await asyncio.sleep(3600)
        assert stored(world, tables.archives.name, "data") < 0.9 * ROOM
    assert {row.archive for row in world.rows("runs")} <= {row.digest for row in world.rows("archives")}


@pytest.mark.parametrize("how", ["refused", "given up", "stored with no answer"])
@scenario
async def test_a_trigger_that_got_no_run_does_not_run_later(world, how):
    world.apply(task("a"), onFailure=[{"bash": "ok"}])
    await world.engine.settled()
    world.store.is_down, world.store.loses_answers = how != "stored with no answer", 14
    with pytest.raises(TimeoutError if how == "given up" else Unavailable):
        await asyncio.wait_for(world.trigger(), 2 if how == "given up" else 30)
    world.store.is_down = False
    await asyncio.sleep(60)
    await world.restart()
    await world.idle()
    assert not (world.cluster.ledger or world.rows("runs") or world.seen.runs)
    assert world.states(await run_once(world, "d")) == {"a": "success"}


@scenario
async def test_a_clear_that_was_refused_does_not_happen_later(world):
    run = await world.run(task("a"))
    world.store.is_down = True
    world.apply(task("a"), name="another")
    with pytest.raises(Unavailable):
        await world.engine.clear(run, None)
    world.store.is_down = False
    await asyncio.sleep(60)
    assert len(world.cluster.ledger) == 1


async def some_runs(world, count):
    world.apply(task("a"))
    return [await run_once(world, "d") for _ in range(count)]


def stuff(world, table, rows):
    with world.store.database.begin() as sql:
        sql.execute(table.insert(), rows)


def stuff_log(world, run, count, size):
    key = {"run": run, "attempt": world.rows("attempts", run=run)[0].name, "size": size, "cursor": ""}
    data = gzip.compress(NOISE[:size])
    stuff(world, tables.log_chunks, [key | {"start": 100 + at * size, "data": data} for at in range(count)])


@pytest.mark.parametrize("filler", ["half-empty pages", "code"])
@scenario
async def test_small_runs_do_not_pay_for_room_that_no_run_holds(world, filler):
    runs = await some_runs(world, 5)
    if filler == "code":
        for at in range(14):
            world.engine.parts.methods.code.keep("noisy", NOISE + bytes([at]))
        await world.engine.settled()
    else:
        stuff_log(world, runs[0], 7000, 2050)
    await world.restart(database_size=ROOM)
    await asyncio.sleep(60)
    assert len(world.rows("runs")) == len(runs)
    assert filler == "code" or ROOM // 5 < stored(world, "log_chunks", "data") < ROOM // 2


@scenario
async def test_logs_that_are_about_to_move_out_are_not_removed_first(world, tmp_path):
    for run in await some_runs(world, 3):
        stuff_log(world, run, 4, len(NOISE))
    await world.restart(database_size=ROOM, log_url=f"file://{tmp_path}/objects")
    while stored(world, "log_chunks", "data") > len(NOISE):
        await asyncio.sleep(1)
    assert world.engine.stats()["removed_log_bytes"] == 0


@scenario
async def test_a_run_that_others_wait_behind_is_needed_before_the_dags_have_been_applied(world):
    world.apply(task("a", "fail_on=2024-01-06", dependsOnPast=True), maxActiveRuns=2, **DAILY)
    await asyncio.sleep(30)
    dag = world.engine.parts.registry.dags[NS, "d"]
    awaited = world.engine.parts.retention.needed(dag).awaited_dates
    dag.current = None
    assert awaited and world.engine.parts.retention.needed(dag).awaited_dates == awaited


@scenario
async def test_a_namespace_that_is_created_again_stores_the_same_code_again(world):
    world.cluster.code = b"archive"
    await world.run(task("a"), code={"configMap": "c"})
    assert await world.engine.tenants.hand_over(Tenant(NS, "second", "cluster", aside_name(NS, "first")))
    await world.run(task("a"), code={"configMap": "c"})
    assert NS in [row.namespace for row in world.rows("archives")]
