"""SQLAlchemy in a file for Airflow 2. tests/differential compares more with real Airflow, on SQLite."""

import pytest

from kubedag.airflow.library import old_sqlalchemy_files
from tests.airflow.support import write

from .support import run

FILE = """
# kubedag: dialect=2
import pandas
import sqlalchemy
from airflow.decorators import dag, task
from airflow.providers.postgres.hooks.postgres import PostgresHook

def engine():
    return PostgresHook("warehouse").get_sqlalchemy_engine()

@task
def reloads():
    with engine().connect() as conn:
        conn.execute(sqlalchemy.text("TRUNCATE reloaded"))
        pandas.DataFrame({"n": [1, 2, 3]}).to_sql("reloaded", conn.engine, if_exists="append", index=False)
        conn.execute("DELETE FROM reloaded WHERE n IN %(some)s", some=(2, 3))

@task
def reads_back():
    keys = sqlalchemy.Table("keys", sqlalchemy.MetaData(), sqlalchemy.Column("n", sqlalchemy.Integer, primary_key=True))
    keys.create(engine())
    return [
        engine().execute(keys.insert()).inserted_primary_key[0],
        engine().execute(keys.insert().returning(keys.c.n), [{"n": 2}, {"n": 3}]).scalars().all(),
        engine().execution_options(stream_results=True).execute("SELECT generate_series(1, 3)").scalars().all(),
        engine().scalar(sqlalchemy.Table("ids", sqlalchemy.MetaData(engine()), autoload=True).select()).upper()[-2:],
        PostgresHook("warehouse").get_pandas_df("SELECT %(n)s AS n", parameters={"n": 4}).n.tolist(),
    ]

@task
def is_written_for_version_2():
    with engine().connect() as conn:
        conn.execute(sqlalchemy.text("WITH one AS (SELECT 1) INSERT INTO whole SELECT * FROM one"))
        conn.commit()

@task
def overflows():
    return int(pandas.Series([1714521600], dtype="int32").max() * 1000)

@task
def frame():
    return pandas.DataFrame({"day": pandas.to_datetime(["2024-05-01"])})

@task
def takes(rows):
    assert rows.day[0].month == 5

def undo(conn):
    conn.rollback()

@task
def undoes_too_late():
    conn = engine().connect()
    conn.execute("UPDATE whole SET n = n")
    undo(conn)

@dag(schedule=None)
def loads():
    takes(frame())
    reloads(), reads_back(), overflows(), is_written_for_version_2(), undoes_too_late()

loads()
"""


def test_writes_outside_a_transaction_are_kept(postgres, tmp_path):
    postgres.execute("CREATE TABLE reloaded AS SELECT 0 AS n; CREATE TABLE whole AS SELECT 0 AS n")
    postgres.execute("CREATE TABLE ids AS SELECT lpad('ab', 32, '0')::uuid AS id")
    ran = run(write(tmp_path, {"loads.py": FILE}), exit_code=1, AIRFLOW_CONN_WAREHOUSE=postgres.url)
    failed = {name for name, state in ran.states.items() if state != "success"}
    assert failed == {"overflows", "undoes_too_late"}
    assert ran.result("reads_back") == [1, [2, 3], [1, 2, 3], "AB", [4]]
    assert postgres.execute("SELECT n FROM reloaded") == [(1,)]
    assert postgres.execute("SELECT n FROM whole ORDER BY n") == [(0,), (1,)]
    assert "no attribute 'rollback'" in ran.log


BOTH = """
# kubedag: dialect=2
{first}
import subprocess, sys, threading
import sqlalchemy
from airflow.decorators import dag, task

@task
def uses_both():
    def keep_importing():
        while not done.wait(0.001):
            import sqlalchemy
            seen.add(sqlalchemy.__version__[0])

    seen, done = {{"1"}}, threading.Event()
    threading.Thread(target=keep_importing, daemon=True).start()
    from airflow.models import Connection, TaskInstance
    from airflow.models.xcom import XComModel
    done.set()
    from sqlalchemy.orm import Session

    uri = Connection(conn_id="c", conn_type="http", host="h").get_uri()
    print(XComModel(key="k"), TaskInstance.__table__.select(), TaskInstance.state == "failed")
    with Session(sqlalchemy.create_engine("sqlite://")) as session:
        rows = dict(session.execute("SELECT 1 AS n").one())

    def in_script(start):
        code = start + "import sqlalchemy; print(sqlalchemy.__version__[0])"
        return subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1]

    thread = "threading.Thread(target=threading.Event().wait, daemon=True).start()"
    spawned = f"import sys, threading, pendulum; sys.path[:] = {{sys.path}}; {{thread}}; import airflow.models.dagrun;"
    return [uri, rows, in_script(""), in_script(spawned), in_script("import alembic.op;"), sorted(seen)]

dag(schedule=None, dag_id="both")(lambda: uses_both())()
"""


@pytest.mark.parametrize("first", ["", "from airflow.models.dagrun import DagRun"])
def test_airflow_keeps_its_own_version_whichever_is_loaded_first(tmp_path, first):
    ran = run(write(tmp_path, {"both.py": BOTH.format(first=first)}))
    assert ran.result("uses_both") == ["http://h", {"n": 1}, "1", "1", "1", ["1"]]


def test_it_is_installed_once_where_the_environment_lacks_it(tmp_path, monkeypatch):
    monkeypatch.setattr(old_sqlalchemy_files, "beside_airflow", lambda: tmp_path / "absent")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with monkeypatch.context() as offline, pytest.raises(RuntimeError, match=r"pip install .*/absent -r "):
        offline.setenv("UV_OFFLINE", "1")
        old_sqlalchemy_files.folder()
    folder = old_sqlalchemy_files.folder()
    monkeypatch.setattr("subprocess.run", None)
    assert (old_sqlalchemy_files.folder(), (folder / "sqlalchemy").is_dir()) == (folder, True)
