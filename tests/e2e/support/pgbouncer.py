"""A real PgBouncer before the tests' PostgreSQL."""

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psycopg

from .environment import free_port
from .postgres import Database
from .programs import from_debian, serving


@dataclass(frozen=True)
class Pooled:
    """`url` goes through the pooler. What a test executes itself does not."""

    direct: Database
    port: int

    def __getattr__(self, name):
        return getattr(self.direct, name)

    @property
    def url(self) -> str:
        return self.direct.url.replace(f":{self.direct.port}/", f":{self.port}/")


@contextlib.contextmanager
def pooled(database: Database, mode: str):
    pooler = Pooled(database, free_port())
    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users.txt").write_text(f'"{database.user}" "{database.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={database.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooler.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = users.txt\npool_mode = {mode}\nserver_round_robin = 1\n"
        )
        command, user = [from_debian("pgbouncer"), "pgbouncer.ini"], "postgres" if os.geteuid() == 0 else None
        with serving(command, pooler.port, Path(folder, "pgbouncer.log"), cwd=folder, user=user):
            if mode == "transaction":
                _open_several(pooler.url)
            yield pooler


def _open_several(url):
    """So that a client's next transaction gets another connection to the server than its last."""
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(psycopg.connect(url)).execute("SELECT 1")
