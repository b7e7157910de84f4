"""What is kept of where a run came from, as runs and Dags change and go."""

import asyncio

import pytest

from kubedag.resources.addresses import without_credentials
from kubedag.resources.commits import commit_at
from kubedag.store import reads_origins, tables
from kubedag.store.asset_events import Window
from kubedag.web.origins import origins_of
from tests.engine.conftest import scenario
from tests.engine.world import NS, task

NOTHING = {"id": "nothing", "empty": {}}


@scenario
async def test_a_link_outlasts_either_run_and_goes_with_the_second(world):
    world.apply(NOTHING, name="child", history={"runs": 1})
    parent = await world.run({"id": "each", "trigger": {"dag": "child"}, "forEach": [1, 2]}, history={"runs": 1})
    await world.trigger("child")
    await asyncio.sleep(60)
    children = await world.engine.store.read(lambda sql: reads_origins.children_of(sql, parent, 10))
    assert [(each["dag"], each["task_id"], each["state"]) for each in children["runs"]] == [("child", "each", None)] * 2
    assert {each["map_index"] for each in children["runs"]} == {0, 1}

    world.apply(NOTHING, name="kept")
    second = await world.run({"id": "one", "trigger": {"dag": "kept"}}, history={"runs": 1})
    name = world.run_row(second).name
    await world.run(NOTHING, history={"runs": 1})
    await asyncio.sleep(60)
    (child,) = world.rows("runs", dag="kept")
    found = await world.engine.store.read(lambda sql: reads_origins.parent_of(sql, child.id))
    assert (found["name"], found["task_id"], found["state"]) == (name, "one", None)
    assert [row.child for row in world.rows("run_links")] == [child.id]


@scenario
async def test_a_run_that_is_triggered_again_and_again_keeps_no_growing_list_of_gone_parents(world):
    child, parents = await world.run(NOTHING, name="child"), []
    for _ in range(4):
        parents.append(await world.run(NOTHING, history={"runs": 2}))
        link = {"parent": parents[-1], "child": child, "task_id": "nothing", "map_index": -1}
        names = dict.fromkeys(("parent_dag", "parent_name", "child_dag", "child_name"), "any")
        world.engine.parts.catalog.journal.put(tables.run_links, link | names)  # as reset_dag_run does
    await asyncio.sleep(60)
    assert [row.parent for row in world.rows("run_links")] == parents[-2:]


@scenario
async def test_a_run_keeps_its_commit_until_it_is_cleared_onto_the_latest_version(world):
    world.engine.set_commit(NS, "d", commit_at("aaa", None))
    run = await world.run(task("a"))
    world.engine.set_commit(NS, "d", commit_at("bbb", None))
    for latest, commit in (False, "aaa"), (True, "bbb"):
        await world.engine.clear(run, None, latest=latest)
        await world.idle()
        assert world.run_row(run).dag_commit["id"] == commit


@scenario
async def test_a_queued_run_takes_the_commit_of_the_version_that_it_starts_with(world):
    world.engine.set_commit(NS, "d", commit_at("aaa", None))
    world.apply(task("old", "sleep=60"), maxActiveRuns=1)
    runs = await world.trigger(), await world.trigger()
    await asyncio.sleep(10)
    world.engine.set_commit(NS, "d", commit_at("bbb", None))
    world.apply(task("new"), maxActiveRuns=1)
    await world.idle()
    ran = [(world.rows("tasks", run=run)[0].task_id, world.run_row(run).dag_commit["id"]) for run in runs]
    assert ran == [("old", "aaa"), ("new", "bbb")]


@scenario
async def test_the_code_that_only_a_late_hook_got_is_not_shown_as_the_runs(world):
    code = {"git": {"url": "https://git.example/dags"}}
    world.apply(task("a", "sleep=300"), maxActiveRuns=1, code=code, deadline=100, onLate={"bash": "alert"})
    runs = await world.trigger(), await world.trigger()
    await asyncio.sleep(200)
    assert len(world.cluster.ran(":onLate:1")) == 2
    spec, rows = world.engine.get_dag(NS, "d").current.spec, list(map(world.run_row, runs))
    shown = await world.engine.store.read(lambda sql: [origins_of(sql, row, spec)["code_commit"] for row in rows])
    assert shown == [commit_at("c1", code["git"]["url"]), None]


@scenario
async def test_an_update_with_no_run_is_listed_with_the_others(world):
    run = await world.run(NOTHING | {"outlets": ["sales"]})
    (event,) = world.rows("asset_events")
    world.engine.parts.catalog.journal.put(tables.asset_events, event._asdict() | {"run": 0, "id": event.id + 1})
    await world.engine.settled()
    found = await world.engine.store.read(lambda sql: reads_origins.updates_in(sql, Window(NS, ["sales"]), 10))
    assert [each["run"] and each["run"]["id"] for each in found["updates"]] == [None, run]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://example.com/a/b.git", "https://example.com/a/b.git"),
        ("https://ann:secret@example.com/a.git", "https://example.com/a.git"),
        ("https://secret@example.com:8443/a.git", "https://example.com:8443/a.git"),
        ("https://ann:sec@ret@example.com/a.git", "https://example.com/a.git"),
        ("https://example.com/a.git?token=secret#secret", "https://example.com/a.git"),
        ("git@example.com:a/b.git", "example.com:a/b.git"),
        ("/srv/git/a", "/srv/git/a"),
        ("https://ann:sec/ret@example.com/a.git", None),
        ("https://example.com/a.git?token=sec@ret", None),
    ],
)
def test_a_repositorys_address_is_shown_without_credentials(url, shown):
    assert without_credentials(url) == shown
