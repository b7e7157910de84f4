"""The release crashed with runs in every state (write_history.py). This version takes over its data and pods."""

import asyncio
import json
from collections import Counter
from types import SimpleNamespace

import pytest
from sqlalchemy import MetaData, select

from kubedag.engine.ports.runtime import Outcome, Verdict
from kubedag.resources.requests import BackfillSpec
from kubedag.store.database import connect
from kubedag.store.store import Store
from tests.engine import virtual_time
from tests.engine.virtual_time import now
from tests.engine.world import NS, Pod
from tests.upgrade.release import DATA

LEFT = json.loads((DATA / "cluster.json").read_text())
# The pods that each open run had yet to get. No other task may run, and none of these twice.
STILL_TO_RUN = {
    "running": ["c"],
    "retrying": ["b", "c"],
    "each": ["b[3]", "c"],
    "sensor": ["b", "b", "c"],
    "waiting": ["c"],
    "parent": ["c"],
    "child": ["c"],
    "branch": ["join"],
    "teardown": ["c"],
    "cleared": ["b"],
    "git": ["a"],
    "backfilled": ["a", "a"],
    "scheduled": ["a", "a"],
}
FAILED = {"failed", "timed-out", "cancelled", "cancelled-each", "marked", "hooks", "stopping"}


def upgraded(test):
    """Runs an async test once the new engine has started on what the release left."""

    def run(world):
        async def main():
            await asyncio.sleep(LEFT["crashed_at"] + 1 - now())
            bring_back_the_cluster(world)
            await world.start()
            try:
                await test(world)
            finally:
                await world.engine.close()

        virtual_time.run(main())

    return run


def bring_back_the_cluster(world):
    world.specs = {(NS, name): spec for name, spec in LEFT["specs"].items()}
    world.pools = dict(LEFT["pools"])
    world.backfills = {name: BackfillSpec.model_validate(spec) for name, spec in LEFT["backfills"].items()}
    for each in LEFT["pods"]:
        world.cluster._seen[each["run"], each["task_id"], each["map_index"]] += 1
        if each["exists"]:
            run = SimpleNamespace(id=each["run"])
            pod = Pod(each["name"], run, each["task_id"], each["map_index"], {}, each["started_at"])
            world.cluster.pods[pod.name] = pod
            outcome = Outcome(
                Verdict(each["verdict"]), xcoms={key: text.encode() for key, text in each["xcoms"].items()}
            )
            asyncio.get_running_loop().call_later(each["ended_at"] - now(), pod.end, outcome)


def new_pods(world):
    """Those since the last call, by Dag."""
    found = {}
    for pod in world.cluster.ledger:
        found.setdefault(pod.run.dag, []).append(pod.task_id + f"[{pod.map_index}]" * (pod.map_index >= 0))
    world.cluster.ledger.clear()
    return found


def run_of(world, dag):
    return world.rows("runs", dag=dag)[0]


def contents(url):
    database, schema = connect(url), MetaData()
    with database.connect() as sql:
        schema.reflect(sql)
        found = {
            name: [row._asdict() for row in sql.execute(select(table).order_by(*table.primary_key))]
            for name, table in schema.tables.items()
        }
    database.dispose()
    return found


def test_the_migration_keeps_every_row_and_what_users_see_of_it(database_url):
    before = contents(database_url)
    Store.open(database_url).close()
    after = contents(database_url)
    assert before.pop("alembic_version") != after["alembic_version"]
    for table, rows in before.items():
        assert len(after[table]) == len(rows), table
        for old, new in zip(rows, after[table], strict=True):
            # These are for the engine alone, which may keep them in another form.
            kept = old.keys() - {"detail", "extra", "updated_assets"}
            assert {column: new[column] for column in kept} == {column: old[column] for column in kept}, table


@upgraded
async def test_open_runs_finish_with_no_task_repeated(world):
    await world.idle()
    assert new_pods(world) == STILL_TO_RUN
    assert world.cluster.pods == {}
    runs = [run for run in world.rows("runs") if run.dag in LEFT["specs"]]
    assert [run.dag for run in runs if run.state != ("failed" if run.dag in FAILED else "success")] == []
    counts = Counter(run.dag for run in runs)
    assert {dag: count for dag, count in counts.items() if count > 1} == {"cleared": 2, "backfilled": 4, "scheduled": 4}
    assert world.xcom(run_of(world, "each").id, "b") == [1, 2, 3, 4]
    assert world.states(run_of(world, "branch").id)["after"] == "skipped"
    assert [(each.succeeded, each.is_finished) for each in world.rows("backfills")] == [(4, True)]


@pytest.mark.parametrize(
    ("dag", "again"),
    [
        ("cancelled", ["b", "c"]),
        ("cancelled-each", ["b[1]", "b[2]", "b[3]", "c"]),
        ("marked", ["b", "c"]),
        ("stopping", ["b", "c"]),
        ("timed-out", ["b", "c"]),
        ("failed", ["a", "b"]),
    ],
)
def test_clearing_a_run_that_failed_under_the_release_runs_what_was_left_undone(world, dag, again):
    @upgraded
    async def clear(world):
        await world.idle()
        new_pods(world)
        if dag == "timed-out":
            world.apply(*LEFT["specs"][dag]["tasks"], name=dag)
        await world.engine.clear(run_of(world, dag).id, None, only_failed=True, latest=dag == "timed-out")
        await world.idle()
        assert (new_pods(world), run_of(world, dag).state) == ({dag: again}, "success")

    clear(world)


@upgraded
async def test_cancelling_a_parent_stops_the_child_that_it_started_under_the_release(world):
    await asyncio.sleep(5)
    await world.engine.cancel_run(run_of(world, "parent").id)
    await world.idle()
    assert (run_of(world, "child").state, "child" in new_pods(world)) == ("failed", False)


@upgraded
async def test_cancelling_a_run_whose_setup_ran_under_the_release_runs_its_teardown(world):
    await world.engine.cancel_run(run_of(world, "teardown").id)
    await world.idle()
    assert world.states(run_of(world, "teardown").id) == {"a": "success", "b": "failed", "c": "success"}


@upgraded
async def test_an_asset_update_from_before_the_upgrade_still_counts(world):
    assert world.rows("runs", dag="consumer") == []
    await world.trigger("other-producer")
    await world.idle()
    assert run_of(world, "consumer").state == "success"


@upgraded
async def test_a_deleted_dag_finds_its_history_when_it_comes_back(world):
    await world.run({"id": "a", "empty": {}}, name="deleted")
    assert [run.state for run in world.rows("runs", dag="deleted")] == ["success", "success"]
