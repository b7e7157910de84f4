"""Tasks that wait for an answer from a person or another system."""

import asyncio

import pytest

from kubedag.engine.errors import Conflict, NotFound
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

BUILD, SHIP = task("build", "sleep=10"), task("ship") | {"upstream": ["ask"]}
ASK = {"id": "ask", "wait": {"signal": "go"}, "upstream": ["build"]}


def waiting(world):
    return [(each.label, each.signal) for each in world.engine.waiting_for_signals(NS)]


async def start(world, *tasks, after=20, **fields):
    world.apply(*tasks or (BUILD, ASK, SHIP), **fields)
    run = await world.trigger()
    await asyncio.sleep(after)
    return run


@scenario
async def test_a_wait_outlasts_a_restart_and_a_month_and_gives_the_data(world):
    run = await start(world)
    await world.restart()
    await asyncio.sleep(30 * 86400)
    assert (waiting(world), world.states(run)["ship"]) == ([("ask", "go")], "none")
    assert not (await world.engine.signal(run, "go", "ann", {"version": 7})).is_early
    await world.restart()
    await world.idle()
    assert (world.xcom(run, "ask"), world.xcom(run, "ask", "signalled_by")) == ({"version": 7}, "ann")
    assert (world.run_row(run).state, waiting(world), len(world.cluster.ran())) == ("success", [], 2)


@pytest.mark.parametrize(("script", "ending"), [("sleep=10", "success"), ("sleep=10 fail=1", "upstream_failed")])
@scenario
async def test_an_early_signal_is_kept_and_passes_no_upstream(world, script, ending):
    run = await start(world, task("build", script), ASK, SHIP, after=1)
    assert (await world.engine.signal(run, "go", "ann")).is_early
    await world.restart(after=2)
    await asyncio.sleep(2)
    assert world.states(run)["ask"] == "none"
    await world.idle()
    assert world.states(run)["ship"] == ending


@scenario
async def test_a_rejection_is_not_retried_and_a_clear_asks_again(world):
    run = await start(world, defaults={"retries": 3})
    await world.engine.signal(run, "go", "ann", reject=True)
    await world.idle()
    row = world.task_row(run, "ask")
    assert (row.state, row.reason, row.message, row.tries) == ("failed", "Rejected", 'ann rejected "go"', 1)
    for cleared in ("ask", "build"):  # an approval of the old build must not ship the new one
        await world.engine.clear(run, [cleared], downstream=True)
        await asyncio.sleep(100)
        assert waiting(world) == [("ask", "go")]
        await world.engine.signal(run, "go", "bob")
        await world.idle()
        assert world.run_row(run).state == "success"


@scenario
async def test_of_two_answers_at_once_one_stands(world):
    run = await start(world)
    sends = world.engine.signal(run, "go", "ann", reject=True), world.engine.signal(run, "go", "bob")
    first, second = await asyncio.gather(*sends, return_exceptions=True)
    assert (first.is_early, str(second).partition(".")[0]) == (False, 'ann has already rejected "go"')
    await world.idle()
    await world.engine.signal(run, "go", "ann", reject=True)
    assert world.states(run)["ask"] == "failed"


@scenario
async def test_each_item_has_its_own_signal(world):
    run = await start(world, {"id": "ask", "forEach": ["kr", "jp"], "wait": {"signal": "go-{{ item }}"}}, after=0)
    await world.engine.signal(run, "go-jp", "ann", 2)
    while waiting(world) != [("ask[0]", "go-kr")]:
        await asyncio.sleep(0.1)
    with pytest.raises(Conflict, match="no task of run"):
        await world.engine.signal(run, "go-us", "ann")
    await world.engine.signal(run, "go-kr", "ann", 1)
    await world.idle()
    await world.engine.clear(run, ["ask"], map_index=1)
    await world.engine.settled()
    assert [row.name for row in world.rows("signals")] == ["go-kr"]


@scenario
async def test_a_signal_that_nothing_can_take_is_refused(world):
    run = await start(world, BUILD, ASK | {"timeout": 60}, task("other", "sleep=200"))
    with pytest.raises(NotFound, match='Did you mean "go"'):
        await world.engine.signal(run, "Go", "ann")
    with pytest.raises(Conflict, match="over 64 KiB"):
        await world.engine.signal(run, "go", "ann", "a" * 70_000)
    await asyncio.sleep(100)
    assert world.task_row(run, "ask").reason == "Timeout"
    with pytest.raises(Conflict, match="no task of run"):
        await world.engine.signal(run, "go", "ann")
    await world.idle()
    with pytest.raises(Conflict, match="has ended"):
        await world.engine.signal(run, "go", "ann")
    assert world.rows("signals") == []


@pytest.mark.parametrize("written", ["go", "g{{ 'o' }}"])
@pytest.mark.parametrize(("cleared", "after", "is_kept"), [("build", 1, False), (None, 20, False), ("other", 5, True)])
@scenario
async def test_an_early_signal_does_not_approve_work_that_is_done_again(world, written, cleared, after, is_kept):
    ask = ASK | {"wait": {"signal": written}}
    run = await start(world, task("build", "sleep=10 fail=1"), ask, task("other"), after=0.5)
    await world.engine.signal(run, "go", "ann")
    await asyncio.sleep(after)
    await world.engine.clear(run, cleared and [cleared])
    await world.engine.settled()
    assert len(world.rows("signals")) == is_kept


@scenario
async def test_a_wait_keeps_its_name_when_its_run_moves_to_another_version(world):
    run = await start(world, BUILD, ASK, task("other"))
    world.apply(BUILD, ASK | {"wait": {"signal": "ok"}}, task("other"))
    await world.engine.clear(run, ["other"], latest=True)
    await world.engine.signal(run, "go", "ann")
    await world.idle()
    assert world.run_row(run).state == "success"
