"""Through PgBouncer, with nothing special in the URL."""

import asyncio
import contextlib

import psycopg
import pytest
from sqlalchemy import delete, text

from kubedag.store import tables
from kubedag.store.database import StoreError
from kubedag.store.store import Store
from tests.files.conftest import settings, start, storage_url, world  # noqa: F401
from tests.files.test_backup import test_files_come_whole_through_a_backup_and_a_copy  # noqa: F401

from ..support.pgbouncer import pooled
from .test_backup import database_url, other_url, urls  # noqa: F401
from .test_server import (  # noqa: F401
    store,
    test_a_leader_that_froze_inside_a_commit_does_not_keep_the_next_out,
    variables,
)


@pytest.fixture(params=["session", "transaction"])
def postgres(request, postgres):
    with pooled(postgres, request.param) as pooler:
        yield pooler


def end_sessions(postgres):
    """Only new ones get a database's new settings."""
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    postgres.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {others}")


async def test_a_statement_may_be_repeated_often(postgres, store):  # noqa: F811
    for number in range(20):  # psycopg would prepare it at the fifth
        await asyncio.wait_for(store.commit(variables(f"a{number}", f"b{number}")), 60)
    assert postgres.execute("SELECT count(*) FROM variables") == [(40,)]


async def test_each_transaction_has_the_settings_that_the_guarantees_need(postgres):
    postgres.execute(f"ALTER DATABASE {postgres.name} SET synchronous_commit = off")
    end_sessions(postgres)
    names = ("synchronous_commit", "idle_in_transaction_session_timeout", "statement_timeout")
    with contextlib.closing(Store.open(postgres.url)) as opened:
        await opened.vacuum(at_any_size=True)
        with contextlib.ExitStack() as stack:
            for sql in [stack.enter_context(opened.database.connect()) for _ in range(4)]:
                assert [sql.scalar(text(f"SHOW {name}")) for name in names] == ["on", "10s", "0"]


async def test_no_setting_stays_behind_for_the_poolers_next_client(postgres, store):  # noqa: F811
    await store.commit(variables("a"))
    await store.vacuum(at_any_size=True)
    changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name LIKE '%timeout'"
    with contextlib.ExitStack() as stack:
        for other in [stack.enter_context(psycopg.connect(postgres.url)) for _ in range(4)]:
            assert other.execute(changed).fetchall() == []


@pytest.mark.slow
@pytest.mark.parametrize("postgres", ["transaction"], indirect=True)
async def test_a_vacuum_that_takes_too_long_is_given_up(postgres, store, caplog):  # noqa: F811
    postgres.execute(f"ALTER DATABASE {postgres.name} SET vacuum_cost_delay = 100")
    postgres.execute(f"ALTER DATABASE {postgres.name} SET vacuum_cost_limit = 1")
    postgres.execute("ALTER TABLE variables SET (autovacuum_enabled = false)")
    end_sessions(postgres)
    await store.commit([*variables(*map(str, range(20_000))), (delete(tables.variables), None)])
    while "left to autovacuum" not in caplog.text:  # once the server's statistics know of the deletion
        await store.commit([])
        await store.vacuum()
        await asyncio.sleep(0.1)
    assert "canceling statement" in caplog.records[-1].error
    assert await store.read(lambda sql: sql.scalar(text("SELECT 1"))) == 1


@pytest.mark.parametrize("postgres", ["statement"], indirect=True)
def test_a_pooler_that_allows_no_transactions_is_refused(postgres):
    with pytest.raises(StoreError, match="statement pooling mode"):
        Store.open(postgres.url)
