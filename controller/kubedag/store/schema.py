"""Creates the schema, or brings an older one up to date."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Column, Connection, Engine, MetaData, String, Table, func, insert, inspect, select

from kubedag.store import tables
from kubedag.store.database import StoreError

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "0011"
_LOCK = 0x6B756265646167

_stamp = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def revision(connection: Connection) -> str | None:
    return connection.scalar(select(_stamp)) if inspect(connection).has_table(_stamp.name) else None


def migrate(database: Engine) -> None:
    """All or nothing. Alembic is slow to import, so a new or current database does without it."""
    with database.begin() as connection:
        if revision(connection) == HEAD:
            return
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each CREATE by itself
        else:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")  # to import Alembic
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))  # replicas start together
        found = revision(connection)
        if found is None:
            _create(connection)
        elif found > HEAD:
            raise StoreError(f"the database has schema {found}, newer than this kubedag's {HEAD}. Upgrade kubedag")
        elif found < HEAD:
            from alembic import command

            command.upgrade(alembic_config(connection), HEAD)


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")))
    return config


def _create(connection: Connection) -> None:
    if taken := sorted(tables.metadata.tables.keys() & set(inspect(connection).get_table_names())):
        raise StoreError(f"the database has tables of another program ({', '.join(taken)}). Give kubedag its own")
    tables.metadata.create_all(connection, checkfirst=False)
    _stamp.create(connection, checkfirst=True)
    connection.execute(insert(_stamp).values(version_num=HEAD))
    connection.execute(insert(tables.identity).values(id=secrets.token_hex(8), epoch=0, last_run_id=0))
