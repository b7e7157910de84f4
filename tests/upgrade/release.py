"""The release that users upgrade from, and the data that it wrote."""

import contextlib
import sqlite3
import subprocess
from pathlib import Path

COMMIT = "0ee0f70"
DATA = Path(__file__).with_name("data")
FOLDER = "$FOLDER"  # stands in a dump for the folder that `kubedag dev` ran on


def unpack(folder: Path) -> Path:
    """Needs this repository's history."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=DATA.parents[2], capture_output=True, check=True)
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def restore(dump: str, file: Path) -> str:
    """Makes a SQLite database, and gives its URL."""
    with contextlib.closing(sqlite3.connect(file)) as sql:
        sql.executescript((DATA / dump).read_text().replace(FOLDER, str(file.parents[1])))
    return f"sqlite:///{file}"
