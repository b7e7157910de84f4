"""What a file could count on in the SQLAlchemy 1.4, pandas 2.1 and NumPy 1.26 of Airflow 2's official image."""
# case: airflow: [2]

import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime

from airflow import DAG
from airflow.decorators import task
from observed import note


def unended(engine, sa):
    with engine.connect() as conn:
        conn.execute(sa.text("INSERT INTO t VALUES (:n, 'text')"), {"n": 1})


def never_closed(engine, sa):
    engine.connect().execute("\n  insert into t values (1, 'plain')")


def before_an_error(engine, sa):
    with suppress(sa.exc.OperationalError), engine.connect() as conn:
        conn.execute("INSERT INTO t VALUES (1, 'kept')")
        conn.execute("INSERT INTO absent VALUES (2, 'lost')")


def in_a_transaction(engine, sa):
    with engine.connect() as conn:
        conn.execute("INSERT INTO t VALUES (1, 'before')")
        transaction = conn.begin()
        conn.execute("INSERT INTO t VALUES (2, 'undone')")
        transaction.rollback()
        transaction = conn.begin()
        conn.execute("INSERT INTO t VALUES (3, 'done')")
        transaction.commit()
        conn.execute("INSERT INTO t VALUES (4, 'after')")
        with conn.begin_nested():
            conn.execute("INSERT INTO t VALUES (5, 'nested')")


def in_a_failed_block(engine, sa):
    with suppress(KeyError), engine.begin() as conn:
        conn.execute("INSERT INTO t VALUES (1, 'undone')")
        raise KeyError


def not_taken_for_a_write(engine, sa):
    with engine.connect() as conn:
        conn.execute("WITH x AS (SELECT 1) SELECT * FROM x")
        conn.execute(sa.text("INSERT INTO t VALUES (1, 'held')").execution_options(autocommit=False))


def every_form_of_values(engine, sa):
    put = "INSERT INTO t VALUES (?, ?)"
    engine.execute(put, 1, "spread")
    engine.execute(put, (2, "tuple"))
    engine.execute(put, [3, "list"])
    engine.execute(put, [(4, "many"), [5, "many"]])
    engine.execute(put, (6, "several"), (7, "several"))
    engine.execute("INSERT INTO t VALUES (?, 'one')", 8)
    engine.execute("INSERT INTO t VALUES (:n, 'dict')", {"n": 9})
    engine.execute(sa.text("INSERT INTO t VALUES (:n, 'keyword')"), n=10)
    engine.execute(sa.text("INSERT INTO t VALUES (:n, 'dicts')"), {"n": 11}, {"n": 12})
    return engine.execute("DELETE FROM t WHERE n < 2").rowcount


def tables(engine, sa):
    made = sa.Table("made", sa.MetaData(), sa.Column("n", sa.Integer))
    with engine.connect() as conn:
        made.create(conn)
        conn.execute(made.insert(), n=1)
        conn.execute(made.insert(), [{"n": 2}, {"n": 3}])
    return engine.has_table("made"), engine.table_names(), engine.scalar(sa.select([sa.func.sum(made.c.n)]))


def rows(engine, sa):
    engine.execute("INSERT INTO t VALUES (1, 'a')")
    unread = [engine.execute("SELECT * FROM t") for _ in range(3)]
    row = unread[0].fetchone()
    with engine.connect() as conn:
        count = conn.scalar("SELECT count(*) FROM t")
    return (
        "word" in row,
        row["word"],
        row[0],
        row.n,
        dict(row),
        list(row.keys()),
        list(row.values()),
        list(row.items()),
        count,
    )


def sessions(engine, sa):
    from sqlalchemy.orm import Session

    with Session(engine) as session:
        session.execute("INSERT INTO t VALUES (:n, 'done')", {"n": 1})
        session.commit()
        session.execute("INSERT INTO t VALUES (2, 'undone')")


def past_a_savepoint(engine, sa):
    with sa.orm.Session(engine) as session:
        session.execute("INSERT INTO t VALUES (1, 'before')")
        session.begin_nested()
        session.execute("INSERT INTO t VALUES (2, 'undone')")
        session.rollback()
        session.commit()


def through_a_backref(engine, sa):
    base = sa.orm.declarative_base()

    class Shop(base):
        __tablename__ = "shop"
        n = sa.Column(sa.Integer, primary_key=True)
        tills = sa.orm.relationship("Till", back_populates="shop")

    class Till(base):
        __tablename__ = "till"
        n = sa.Column(sa.Integer, primary_key=True)
        shop_n = sa.Column(sa.ForeignKey("shop.n"))
        shop = sa.orm.relationship(Shop, back_populates="tills")

    class Sale(base):
        __tablename__ = "sale"
        n = sa.Column(sa.Integer, primary_key=True)
        shop_n = sa.Column(sa.ForeignKey("shop.n"))
        shop = sa.orm.relationship(Shop, backref="sales")

    base.metadata.create_all(engine)
    with sa.orm.Session(engine) as session:
        session.add(shop := Shop(n=1))
        session.commit()
        Till(n=2, shop=shop), Sale(n=3, shop=shop)
        session.commit()
        return [[tuple(row) for row in session.query(each.n, each.n / 2)] for each in (Till, Sale)]


def frames(engine, sa):
    import pandas as pd

    with engine.connect() as conn:
        conn.execute(sa.text("SELECT 1"))
        pd.DataFrame({"n": [1], "word": ["frame"]}).to_sql("t", conn, if_exists="append", index=False)
        return pd.read_sql("SELECT * FROM t", conn).to_dict("records")


def beside_a_drivers_commit(engine, sa):
    raw = engine.raw_connection()
    raw.cursor().execute("INSERT INTO t VALUES (1, 'raw')")
    raw.commit()
    with engine.connect() as conn:
        conn.execute("INSERT INTO t VALUES (2, 'plain')")


def with_no_commit_of_its_own(engine, sa):
    with engine.connect() as conn:
        try:
            conn.execute("INSERT INTO t VALUES (1, 'kept')")
            # not here: conn.commit()
        except KeyError:
            conn.rollback()
    conn = engine.raw_connection()
    conn.commit()


def of_the_future(engine, sa):
    with (lambda: sa.create_engine(engine.url, future=True).connect())() as conn:
        conn.execute(sa.text("INSERT INTO t VALUES (1, 'undone')"))


def in_a_session_of_the_future(engine, sa):
    with sa.orm.Session(engine, future=True) as session:
        session.execute(sa.text("INSERT INTO t VALUES (1, 'undone')"))
        session.begin_nested()
        session.rollback()
        session.commit()


def beside_other_commits(engine, sa):
    class Ours:
        def __init__(self):
            self.conn = engine.connect()

    class Theirs:
        def end(self):
            self.conn.commit()

    conn = engine.connect()

    def end(conn):
        conn.commit()

    conn.execute("INSERT INTO t VALUES (1, 'name')")
    Ours().conn.execute("INSERT INTO t VALUES (2, 'attribute')")
    return engine.scalar(sa.select([100 / sa.literal(60)]))


def in_a_script(engine, sa):
    script = f"import sqlalchemy; sqlalchemy.create_engine('{engine.url}').connect().execute(sqlalchemy.text(input()))"
    command = ["env", "PYTHONPATH=/nowhere", sys.executable, "-c", script]
    subprocess.run(command, input=b"INSERT INTO t VALUES (1, 'script')", check=True)
    subprocess.run(command, input=b"INSERT INTO t VALUES (2, 'bare')", check=True, env={})


def written_for_both_versions(engine, sa):
    with engine.connect() as conn:
        conn.execute(sa.text("INSERT INTO t VALUES (1, 'after')"))
        if sa.__version__.startswith("2"):
            conn.commit()


def in_nested_blocks(engine, sa):
    with engine.begin() as conn, conn.begin():
        conn.execute("INSERT INTO t VALUES (1, 'kept')")
    with suppress(KeyError), engine.begin() as conn:
        conn.execute("INSERT INTO t VALUES (2, 'undone')")
        with conn.begin():
            raise KeyError


def with_bound_metadata(engine, sa):
    from sqlalchemy.ext.declarative import declarative_base

    class Made(declarative_base(engine)):
        __table__ = sa.Table("made", sa.MetaData(engine), sa.Column("n", sa.Integer, primary_key=True))

    before = Made.__table__.exists()
    Made.__table__.metadata.create_all()
    (found := sa.MetaData(bind=engine)).reflect()
    Made.metadata.reflect()
    found.tables["made"].drop()
    t = sa.Table("t", sa.MetaData(), autoload=True, autoload_with=engine)
    engine.execute(t.insert(values=[{"n": n} for n in range(4)]))
    engine.execute(t.update(t.c.n > 1, {"word": sa.case([(t.c.n == 2, "two")], else_="more")}))
    engine.execute(sa.Table("t", sa.MetaData(engine), autoload=True).delete(sa.text("n = 0")))
    url = str(sa.engine.make_url("postgresql://user:word@db"))
    return (
        before,
        sorted(Made.metadata.tables),
        engine.table_names(),
        len(engine.execute(t.select(t.c.n > 1)).all()),
        url,
    )


WAYS = [past_a_savepoint, through_a_backref, with_no_commit_of_its_own, of_the_future, in_a_script]
WAYS += [in_a_session_of_the_future, beside_other_commits, written_for_both_versions]
WAYS += [in_nested_blocks, with_bound_metadata]
WAYS += [unended, never_closed, before_an_error, in_a_transaction, in_a_failed_block, not_taken_for_a_write]
WAYS += [every_form_of_values, tables, rows, sessions, frames, beside_a_drivers_commit]

with DAG("old_libraries", schedule=None, start_date=datetime(2024, 1, 1, tzinfo=UTC)):

    @task
    def sql(**context):
        import sqlalchemy as sa
        import sqlalchemy.orm

        for way in WAYS:
            with tempfile.NamedTemporaryFile() as file, closing(sqlite3.connect(file.name)) as other:
                other.execute("CREATE TABLE t (n int, word text)")
                given = way(sa.create_engine(f"sqlite:///{file.name}"), sa)
                note(context, way.__name__, [given, other.execute("SELECT * FROM t").fetchall()])
        note(context, "driver", sa.engine.make_url("postgresql://db").get_dialect().driver)

    @task
    def tables_in_memory(**context):
        import numpy as np
        import pandas as pd

        frame = pd.DataFrame({"n": [1.0, np.NaN], "word": ["a", None]})
        frame["n"].fillna(0, inplace=True)
        frame["n"][0] = 5
        note(context, "changed in place", frame.to_dict("records"))
        note(context, "text columns", [name for name in frame if frame[name].dtype == "object"])
        note(context, "seconds", int(pd.to_datetime(pd.Series(["2024-01-01"])).astype("int64")[0] // 10**9))
        note(context, "in a thread", ThreadPoolExecutor().submit(str, (np.int64(1),)).result())
        note(context, "in a statement", f"VALUES {(frame['n'].sum(), np.int64(1), np.float_(2), -np.Inf)}")

    sql()
    tables_in_memory()
