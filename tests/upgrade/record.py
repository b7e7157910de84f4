"""Has the release write data/ again: `python -m tests.upgrade.record`. It needs PostgreSQL, as the e2e tests do."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e.support.postgres import postgres_running
from tests.upgrade.release import DATA, FOLDER, unpack


def dump(database: Path) -> str:
    with contextlib.closing(sqlite3.connect(database)) as sql:
        return "\n".join(sql.iterdump()) + "\n"


def main(work: Path) -> None:
    release = unpack(work / "release")

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": f"{release / 'controller'}{os.pathsep}{release}"}
        subprocess.run([sys.executable, *map(str, arguments)], cwd=release, env=env, check=True)

    python("-P", Path(__file__).with_name("write_history.py"), work / "history.db", DATA / "cluster.json")
    (DATA / "sqlite.sql").write_text(dump(work / "history.db"))
    with postgres_running() as server, server.fresh_database() as postgres:
        python("-m", "kubedag", "db", "copy", work / "history.db", postgres.url)
        command = ["pg_dump", "--inserts", "--rows-per-insert=1000", "--no-owner", postgres.url]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines(keepends=True)
    kept = (line for line in lines if line.strip() and not line.startswith(("--", "\\", "SET ", "SELECT ")))
    (DATA / "postgresql.sql").write_text("".join(kept))

    python("-P", Path(__file__).with_name("write_dev_folder.py"), work)
    (DATA / "dev.sql").write_text(dump(work / "dags/.kubedag/kubedag.db").replace(str(work / "dags"), FOLDER))
    shutil.copyfile(work / "dags/.kubedag/desk.json", DATA / "desk.json")
    shutil.copyfile(work / "dags/kept.yaml", DATA / "dev.yaml")
    examples = [*sorted((release / "dags").glob("*.yaml")), release / "dags/kustomize/base/stock.yaml"]
    (DATA / "examples.yaml").write_text("---\n".join(file.read_text() for file in examples))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
