"""A real PostgreSQL server in a temporary folder, which both this machine and pods can reach."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import psycopg

from .environment import HOST_IP, free_port
from .waiting import wait_until

_OWNER = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root


@dataclass(frozen=True)
class Database:
    port: int
    password: str
    name: str = "postgres"
    user: str = "postgres"

    def url_at(self, host) -> str:
        return f"postgresql://{self.user}:{self.password}@{host}:{self.port}/{self.name}"

    @property
    def url(self) -> str:
        return self.url_at("127.0.0.1")

    @property
    def pod_url(self) -> str:
        return self.url_at(HOST_IP)

    def execute(self, statement, parameters=None):
        """The rows of the statement, if it has any."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None

    @contextlib.contextmanager
    def fresh_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        try:
            yield replace(self, name=name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _program(name) -> str:
    debian_folders = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    found = shutil.which(name, path=os.pathsep.join([*debian_folders, os.environ["PATH"]]))
    assert found, f"PostgreSQL's {name} is missing: run tests/e2e/install-packages"
    return found


def create_postgres(folder) -> Database:
    database = Database(free_port(), secrets.token_hex(12))
    if _OWNER:
        shutil.chown(folder, _OWNER)
    Path(folder, "password").write_text(database.password)
    create = "-D data -U postgres --pwfile password --auth scram-sha-256 -E UTF8 --locale C --no-sync"
    subprocess.run([_program("initdb"), *create.split()], cwd=folder, user=_OWNER, check=True, capture_output=True)
    Path(folder, "data", "pg_hba.conf").write_text("host all all all scram-sha-256\n")
    return database


@contextlib.contextmanager
def postgres_serving(folder, database, durable=False, log=None):
    """Yields the server's process."""
    serve = ["-D", "data", "-c", f"fsync={durable}", "-k", "", "-h", f"127.0.0.1,{HOST_IP}", "-p", str(database.port)]
    with subprocess.Popen([_program("postgres"), *serve], cwd=folder, user=_OWNER, stderr=log) as server:
        try:
            wait_until(lambda: _answers(database), "PostgreSQL", timeout=60, interval=0.1)
            yield server
        finally:
            server.send_signal(signal.SIGINT)  # SIGTERM would wait for every client to leave


@contextlib.contextmanager
def postgres_running(durable=False):
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        database = create_postgres(folder)
        with postgres_serving(folder, database, durable):
            yield database


def _answers(database):
    with contextlib.suppress(psycopg.OperationalError):
        return database.execute("SELECT 1")
