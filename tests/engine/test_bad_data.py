"""What the database refuses, or gives back unreadable, fails its own run and stops nothing else."""

import asyncio
from dataclasses import replace

import pytest
from sqlalchemy import text

from kubedag.engine.errors import Conflict
from tests.engine import world as scripted
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

HOURLY = {"schedule": "@hourly", "startDate": "2024-01-10T09:00", "catchup": True}


def execute(world, *statements):
    with world.store.database.begin() as sql:
        for statement in statements:
            sql.exec_driver_sql(statement.replace("%", "%%") if sql.dialect.name == "postgresql" else statement)


def refuse_poison(world, table, column):
    """Stands for any limit that we do not know of."""
    if world.store.database.dialect.name == "sqlite":
        when = f"instr(CAST(NEW.{column} AS TEXT), 'poison')"
        execute(world, f"CREATE TRIGGER t BEFORE INSERT ON {table} WHEN {when} BEGIN SELECT RAISE(ABORT, 'no'); END")
    else:
        value = "encode(value, 'escape')" if table == "xcoms" else column
        execute(world, f"ALTER TABLE {table} ADD CHECK ({value} NOT LIKE '%poison%')")


async def beside_a_good_run(world, *tasks, conf=None, **fields):
    """The two share their commits."""
    world.apply(task("a"), task("b", upstream="a"), name="good")
    world.apply(*tasks, **fields)
    good, bad = await asyncio.gather(world.trigger("good"), world.trigger(conf=conf))
    await world.idle(within=600)
    assert world.states(good) == {"a": "success", "b": "success"} and world.xcom(good, "b")
    assert (world.cluster.pods, world.engine.parts.slots.used) == ({}, 0)
    await world.restart()
    return bad


@pytest.mark.parametrize("after", [[], [task("next", upstream=["first"])]])
@scenario
async def test_a_task_whose_xcom_is_refused_has_failed_and_nothing_follows_its_success(world, caplog, after):
    refuse_poison(world, "xcoms", "value")
    first = task("first", 'return="poison"', onSuccess={"bash": "ok"})
    run = await beside_a_good_run(world, first, *after, onSuccess={"bash": "ok"}, onFailure={"bash": "alert"})
    assert (world.run_row(run).state, world.run_row(run).reason) == ("failed", "Unstorable")
    assert world.task_row(run, "first").state == "failed" and "success" not in world.run_row(run).counts
    assert [pod.task_id for pod in world.cluster.ledger if pod.run.id == run] == ["first", ":onFailure:1"]
    assert "poison" not in world.run_row(run).message
    caplog.clear()


@pytest.mark.parametrize(
    ("table", "column", "fields", "conf"),
    [
        ("runs", "conf", {}, {"k": "poison"}),
        ("tasks", "detail", {"forEach": ["fine", "poison"]}, None),
        ("tasks", "detail", {"onSuccess": {"bash": "poison"}}, None),
    ],
)
@scenario
async def test_a_run_that_cannot_be_stored_whole_fails_and_is_never_run_without_what_it_lost(
    world, caplog, table, column, fields, conf
):
    refuse_poison(world, table, column)
    run = await beside_a_good_run(world, task("first", **fields), conf=conf)
    assert (world.run_row(run).state, world.run_row(run).reason) == ("failed", "Unstorable")
    assert "poison" not in str([pod.job for pod in world.cluster.ledger])
    with pytest.raises(Conflict, match="Trigger a new one"):
        await world.engine.clear(run, None, latest=True)
    caplog.clear()


@scenario
async def test_a_number_too_large_for_its_column_fails_its_run_alone(world, caplog, monkeypatch):
    script = scripted._scripted

    def odd(pod, words, count):
        return replace(script(pod, words, count), exit_code=2**64 if "odd" in words else 0)

    monkeypatch.setattr(scripted, "_scripted", odd)
    run = await beside_a_good_run(world, task("first", "odd"))
    assert world.run_row(run).reason == "Unstorable"
    caplog.clear()


@pytest.mark.parametrize(("table", "column"), [("versions", "spec"), ("dags", "summary")])
@scenario
async def test_a_dag_that_cannot_be_stored_stalls_until_it_is_edited(world, caplog, table, column):
    refuse_poison(world, table, column)
    world.apply(task("a"), name="good")
    world.apply(task("a"), description="poison")
    await world.engine.settled()
    assert [world.seen.dags[name].problem_reason for name in ("good", "d")] == [None, "Unstorable"]
    assert world.run_row(await world.run(task("a"))).state == "success"
    caplog.clear()


@scenario
async def test_whoever_sets_a_variable_that_is_refused_is_told(world, caplog):
    refuse_poison(world, "variables", "value")
    with pytest.raises(Conflict, match="refused"):
        await world.engine.set_variable(NS, "k", "poison")
    await world.engine.set_variable(NS, "k", "fine")
    assert await world.engine.parts.variables.get(NS, "k") == "fine"
    caplog.clear()


@scenario
async def test_the_longest_and_oddest_names_and_texts_are_stored(world):
    wide = "".join(chr(0x10000 + index * 257) for index in range(250))  # four bytes each, and hard to compress
    world.apply(task(wide, "fail=1 \x7f", onFailure={"bash": "ok"}), name="n" * 253, description="\0", dagId=wide)
    run = await world.trigger("n" * 253, conf={"\0": "\0"})
    await world.engine.set_variable(NS, wide, "\0\ud800", "\0\ud800")
    await world.idle()
    assert (world.run_row(run).reason, world.run_row(run).conf) == ("TaskFailed", {"\0": "\0"})


async def crash_in_mid_run(world):
    world.apply(task("a", "sleep=60"), name="good")
    world.apply(task("each", "sleep=60", forEach=[1, 2]), task("z", upstream=["each"]))
    runs = await world.trigger(), await world.trigger("good")
    await asyncio.sleep(10)
    await world.crash()
    return runs


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE versions SET spec = '{\"fieldOfAnOlderRelease\": 1}' WHERE dag = 'd'",
        "UPDATE versions SET spec = '{' WHERE dag = 'd'",
        "DELETE FROM versions WHERE dag = 'd'",
        "UPDATE runs SET conf = '{' WHERE dag = 'd'",
        "UPDATE runs SET extra = '[]', state = 'odd', run_type = 'odd', counts = '' WHERE dag = 'd'",
        "UPDATE tasks SET detail = '{' WHERE task_id = 'each'",
        "UPDATE tasks SET state = 'odd' WHERE task_id = 'each'",
        "UPDATE tasks SET task_id = 'unknown' WHERE task_id = 'z'",
        "DELETE FROM tasks WHERE task_id = 'each' AND map_index = -1",
        "DELETE FROM tasks WHERE task_id = 'each' AND map_index = 0",
        "DELETE FROM tasks WHERE task_id = 'each' AND map_index = 1",
        "DELETE FROM tasks WHERE task_id = 'z'",
    ],
)
@scenario
async def test_a_run_that_cannot_be_read_fails_alone_and_leaves_no_pod(world, caplog, harm):
    bad, good = await crash_in_mid_run(world)
    execute(world, harm)
    await world.start()
    await world.idle(within=600)
    assert [(row.state, row.reason) for row in map(world.run_row, (bad, good))] == [
        ("failed", "Unreadable"),
        ("success", "Succeeded"),
    ]
    assert (world.cluster.pods, world.engine.parts.slots.used, len(world.cluster.ledger)) == ({}, 0, 3)
    caplog.clear()


@scenario
async def test_a_run_of_an_unreadable_version_runs_again_only_on_the_latest(world):
    run, _ = await crash_in_mid_run(world)
    execute(world, "UPDATE versions SET spec = '{}' WHERE dag = 'd'")
    world.specs[NS, "d"] |= {"description": "a new version"}
    await world.start()
    await world.idle()
    for repair in world.engine.clear(run, None), world.engine.mark(run, "each", "success"):
        with pytest.raises(Conflict, match="latest version"):
            await repair
    await world.engine.clear(run, None, latest=True)
    await world.idle()
    assert (world.run_row(run).state, len(world.cluster.ran("z"))) == ("success", 1)


@scenario
async def test_a_hook_that_cannot_be_read_has_failed(world):
    world.apply(task("a", onSuccess={"bash": "sleep=60"}))
    run = await world.trigger()
    await asyncio.sleep(10)
    await world.crash()
    execute(world, "UPDATE tasks SET detail = '{\"action\": {\"old\": 1}}' WHERE task_id != 'a'")
    await world.start()
    await world.idle()
    assert (world.states(run), world.cluster.pods) == ({"a": "success", "a:onSuccess:1": "failed"}, {})


@pytest.mark.parametrize("cursor", ["{", "{}", "[1]", '{"logical_date": "soon"}'])
@scenario
async def test_a_cursor_that_cannot_be_read_is_taken_from_the_runs(world, cursor):
    world.apply(task("a"), **HOURLY)
    await world.idle()
    await world.crash()
    with world.store.database.begin() as sql:
        sql.execute(text("UPDATE dags SET cursor = :cursor, summary = '{'"), {"cursor": cursor})
    await world.start()
    await asyncio.sleep(3600)
    assert world.dates() == [f"01-10 {hour:02}:00" for hour in range(9, 13)]


@scenario
async def test_a_dag_whose_next_tick_cannot_be_worked_out_stalls_alone(world, caplog):
    for name in "d", "good":
        world.apply(task("a"), name=name, **HOURLY)
    await world.idle()
    await world.crash()
    execute(world, "UPDATE dags SET cursor = replace(cursor, '2024-01-10T12', '9999-12-31T23') WHERE name = 'd'")
    await world.start()
    await asyncio.sleep(3600)
    assert (world.seen.dags["d"].problem_reason, len(world.dates(dag="good"))) == ("InternalError", 4)
    caplog.clear()
