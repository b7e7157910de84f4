"""A Dag's runs are ordered by logical date and then by id, whatever the order in which they were made."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import bindparam, delete, insert, update

from benchmarks.history import write_history
from kubedag.store import reads, tables
from kubedag.store.store import Store


@pytest.fixture
def history(database_url):
    """A connection to the Dags a and b. Those of a have the odd ids up to 79, and rising dates."""
    store = Store.open(database_url)
    dag = {"namespace": "n", "version": "v", "is_present": True, "is_paused": False, "created_at": 0}
    dag |= {"summary": {"tasks": 1}, "updated_assets": {}}
    with store.database.begin() as sql:
        sql.execute(insert(tables.dags), [dag | {"name": name, "dag_id": name} for name in "ab"])
        write_history(sql, runs_each=40)
        yield sql
    store.close()


def ids(runs):
    return [run["id"] for run in runs]


@pytest.mark.parametrize("seed", range(5))
def test_every_read_agrees_on_the_order_and_paging_gives_each_run_once(history, seed):
    chance = random.Random(seed)
    dates = {run: datetime(2024, 1, 1, tzinfo=UTC) + timedelta(chance.randrange(12)) for run in range(1, 81, 2)}
    change = update(tables.runs).where(tables.runs.c.id == bindparam("run"))
    history.execute(change, [{"run": run, "logical_date": date, "state": "success"} for run, date in dates.items()])
    expected = sorted(dates, key=lambda run: (dates[run], run), reverse=True)
    history.execute(change, {"run": expected[0], "state": "failed"})

    assert reads.find_run(history, "n", "a", "latest").id == expected[0]
    assert reads.present_dags(history, ["n"])[0]["last_state"] == "failed"
    assert ids(reads.recent_runs(history, "n", ["a", "b"], 7)["a"]) == expected[:7]
    for state, wanted in (None, expected), ("success", expected[1:]):
        found, before = reads.page_of_runs(history, "n", "a", 3, state=state)
        while before:
            page, before = reads.page_of_runs(history, "n", "a", chance.randint(1, 6), before, state)
            found += page
        assert ids(found) == wanted
    assert ids(reads.page_of_runs(history, "n", None, 3, before=50)[0]) == [49, 48, 47]


def test_paging_goes_on_after_the_run_that_it_stopped_at_is_pruned(history):
    _, before = reads.page_of_runs(history, "n", "a", 2)
    history.execute(delete(tables.runs).filter_by(id=before))
    assert ids(reads.page_of_runs(history, "n", "a", 2, before)[0]) == [75, 73]
    history.execute(delete(tables.runs).where(tables.runs.c.id < before))
    assert reads.page_of_runs(history, "n", "a", 2, before) == ([], None)
