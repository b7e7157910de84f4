import asyncio
import contextlib
import random
import time

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, select, text

from kubedag.store import schema, tables
from kubedag.store.database import StoreError, connect
from kubedag.store.journal import Journal
from kubedag.store.reads_origins import parent_of
from kubedag.store.store import Fenced, Store


@pytest.fixture
def open_store(database_url):
    stores = []

    def open_store():
        stores.append(Store.open(database_url))
        return stores[-1]

    yield open_store
    for store in stores:
        store.close()


def variable(key, value="v", description=None):
    return {"namespace": "n", "key": key, "value": value, "description": description, "updated_at": 0}


def keys(sql):
    return sql.scalars(select(tables.variables.c.key).order_by("key")).all()


def test_the_migrations_build_the_same_schema_as_the_tables(database_url):
    database = connect(database_url)
    with database.begin() as connection:
        config = schema.alembic_config(connection)
        command.upgrade(config, "head")
        assert ScriptDirectory.from_config(config).get_current_head() == schema.HEAD
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    database.dispose()


@contextlib.contextmanager
def adding_rows_under(revision, database_url):
    database = connect(database_url)
    with database.begin() as connection:
        command.upgrade(schema.alembic_config(connection), revision)
        old = MetaData()
        old.reflect(connection)

        def add(table, **values):
            blank = {each.name: each.type.python_type() for each in old.tables[table].c if not each.nullable}
            connection.execute(old.tables[table].insert().values(blank | values))

        yield add
    database.dispose()


def test_an_upgrade_links_a_child_to_its_parent(database_url, open_store):
    with adding_rows_under("0010", database_url) as add:
        for run, parent in (1, None), (2, 1), (3, 99):
            add("runs", id=run, name=f"run-{run}", parent_run=parent)
    with open_store().database.connect() as sql:
        assert [(parent_of(sql, run) or {}).get("name") for run in (1, 2, 3)] == [None, "run-1", None]


def test_an_upgrade_keeps_what_was_known_of_deleted_dags_and_of_dagruns(database_url, open_store):
    with adding_rows_under("0001", database_url) as add:
        add("dags", name="deleted", is_present=False)
        add("dags", name="present", is_present=True)
        for run, uid in enumerate([None, "of a user's DagRun", None]):
            add("runs", id=run, uid=uid, is_open=True)
        add("attempts", run=2, handle="pod")
    with open_store().database.connect() as sql:
        assert sql.scalars(select(tables.dags.c.name).where(tables.dags.c.forget_at > time.time())).all() == ["deleted"]
        assert sql.scalars(select(tables.runs.c.has_dag_run).order_by("id")).all() == [False, True, True]


def test_a_database_newer_than_the_code_is_refused(open_store):
    with open_store().database.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer"):
        open_store()


@pytest.mark.parametrize("url", ["nonsense", "mysql://host/db", "sqlite://"])
def test_an_unusable_url_is_refused(url):
    with pytest.raises(StoreError, match="database"):
        Store.open(url)


async def test_a_deposed_leader_cannot_write_and_run_ids_go_on(open_store):
    old, new = open_store(), open_store()
    await old.take_over()
    first = old.new_run_id()
    await old.commit([(tables.variables, [tuple(variable("before").values())])])
    await new.take_over()
    with pytest.raises(Fenced):
        await old.commit([(tables.variables, [tuple(variable("after").values())])])
    assert await new.read(keys) == ["before"]
    assert (new.id, new.new_run_id()) == (old.id, first + 1)


async def test_a_group_keeps_the_order_of_its_writes_and_takes_any_text(open_store):
    store = open_store()
    await store.take_over()
    journal = Journal(store)
    writer = asyncio.create_task(journal.run())
    journal.put(tables.variables, variable("dropped"))
    journal.execute(tables.variables.delete())
    journal.put(tables.variables, variable("kept", "first"))
    journal.put(tables.variables, variable("kept", "second", "nul \0 and half a pair \ud800"))
    await journal.committed()
    writer.cancel()
    [row] = await store.read(lambda sql: sql.execute(select(tables.variables)).all())
    assert (row.key, row.value, row.description) == ("kept", "second", "nul \ufffd and half a pair ?")


@pytest.mark.parametrize("largest", [10, 100_000, 5_000_000])
async def test_rows_of_any_number_and_size_come_back_exactly(open_store, largest):
    store, chance = open_store(), random.Random(largest)
    await store.take_over()
    texts = ["", "null", '"\\u0000', "%s %% :pack ?", "\n\t\x01\x7f'", "한😀\u2028"]
    times = [0.1, 1e-300, 1e300, 1798883766.1234567]
    archives = [("n", f"{n:04}{texts[n % 6]}", times[n % 4], chance.randbytes(n % 9)) for n in range(1200)]
    archives.append(("n", "large", 0.0, chance.randbytes(largest)))
    variables = [("n", "k", "x" * largest, None, 0.0), *(("n", f"l{n}", texts[n], texts[n], 0.0) for n in range(6))]
    await store.commit([(tables.archives, [(*archives[0][:3], b"replaced"), *archives]), (tables.variables, variables)])
    for table, rows in (tables.archives, archives), (tables.variables, variables):
        assert sorted(map(tuple, await store.read(lambda sql, table=table: sql.execute(select(table)).all()))) == rows


async def test_a_connection_that_has_become_read_only_is_replaced(open_store):
    """As after a failover that leaves the old primary up."""
    store = open_store()
    await store.take_over()
    with store.database.begin() as connection:
        is_sqlite = connection.dialect.name == "sqlite"
        connection.exec_driver_sql("PRAGMA query_only = 1" if is_sqlite else "SET default_transaction_read_only = on")
    await asyncio.wait_for(store.commit([(tables.variables, [tuple(variable("after").values())])]), 60)
    assert await store.read(keys) == ["after"]


async def test_of_many_rows_in_a_commit_the_last_for_each_key_holds_with_its_text_made_fit(open_store):
    chance, store = random.Random(1), open_store()
    await store.take_over()
    texts = {None: None, "": "", "plain": "plain", "é": "é", "a\0b": "a\ufffdb", "\ud800": "?"}
    for count in (1, 99, 100, 101, 777):
        pool = list(texts)[: chance.choice([3, 6])]
        rows = [variable(f"k{chance.randrange(60)}", description=chance.choice(pool)) for _ in range(count)]
        values = [tuple(row[name] for name in tables.variables.c.keys()) for row in rows]  # noqa: SIM118
        await store.commit([(tables.variables.delete(), None), (tables.variables, values)])
        query = select(tables.variables.c.key, tables.variables.c.description)
        stored = await store.read(lambda sql, query=query: dict(sql.execute(query).all()))
        assert stored == {row["key"]: texts[row["description"]] for row in rows}
