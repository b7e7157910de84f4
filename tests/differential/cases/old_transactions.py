"""Which rows SQLAlchemy 1.4 saves, for seeded mixes of writes, transactions, savepoints and sessions."""
# case: airflow: [2]

import random
import sqlite3
import tempfile
import warnings
from contextlib import closing, suppress
from datetime import UTC, datetime

from airflow import DAG
from airflow.decorators import task
from observed import note

SEEDS = 150


def on_a_connection(engine, sa, table, choose):
    conn, begun = engine.connect(), []
    ways = [
        lambda n: conn.execute(f"INSERT INTO t VALUES ({n})"),
        lambda n: conn.execute(table.insert(), n=n),
        lambda n: conn.execute(f"/* no write, to 1.4 */ INSERT INTO t VALUES ({n})"),
        lambda n: conn.execution_options(autocommit=False).execute(table.insert(), n=n),
        lambda n: conn.execution_options(autocommit=True).execute(f"/**/ INSERT INTO t VALUES ({n})"),
        lambda _: conn.execute("SELECT * FROM t").fetchall(),
        lambda _: begun.append(conn.begin()),
        lambda _: begun.append(conn.begin_nested()),
        lambda _: begun and begun.pop().commit(),
        lambda _: begun and begun.pop().commit(),
        lambda _: begun and begun.pop().rollback(),
        lambda _: begun and begun.pop().close(),
        lambda _: fails(sa, conn),
    ]
    with conn:
        take_steps(ways, choose)
        while begun:
            begun.pop().commit()


def in_a_session(engine, sa, table, choose):
    class Item(sa.orm.declarative_base()):
        __table__ = table

    session = sa.orm.scoped_session(sa.orm.sessionmaker(engine))
    ways = [
        lambda n: session.add(Item(n=n)),
        lambda n: session.add(Item(n=n)),
        lambda n: session.execute(f"INSERT INTO t VALUES ({n})"),
        lambda n: session.execute(f"INSERT INTO t SELECT {n * 100} + count(*) FROM t"),
        lambda n: session.execute(table.insert().from_select(["n"], sa.select([sa.func.count(table.c.n) + n * 100]))),
        lambda n: session.add(Item(n=n * 100 + session.query(Item).count())),
        lambda _: session.flush(),
        lambda _: session.begin_nested(),
        lambda _: session.commit(),
        lambda _: session.commit(),
        lambda _: session.rollback(),
        lambda _: fails(sa, session),
    ]
    with closing(session):
        take_steps(ways, choose)


def take_steps(ways, choose):
    for n in range(1, 11):
        choose(ways)(n)


def fails(sa, on):
    with suppress(sa.exc.OperationalError):
        on.execute("INSERT INTO absent VALUES (1)")


def saved(way, seed, sa):
    table = sa.Table("t", sa.MetaData(), sa.Column("n", sa.Integer, primary_key=True))
    with tempfile.NamedTemporaryFile() as file, closing(sqlite3.connect(file.name)) as other:
        engine, outcome = sa.create_engine(f"sqlite:///{file.name}"), "done"
        sa.event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA synchronous = OFF"))
        table.create(engine)
        try:
            way(engine, sa, table, random.Random(seed).choice)
        except sa.exc.InvalidRequestError:
            outcome = "refused"
        return f"{outcome}: {sorted(n for (n,) in other.execute('SELECT n FROM t'))}"


with DAG("old_transactions", schedule=None, start_date=datetime(2024, 1, 1, tzinfo=UTC)):

    @task
    def mixes(**context):
        import sqlalchemy as sa
        import sqlalchemy.orm

        warnings.simplefilter("ignore")
        for way in (on_a_connection, in_a_session):
            note(context, way.__name__, [saved(way, seed, sa) for seed in range(SEEDS)])

    mixes()
