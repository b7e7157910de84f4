"""A PostgreSQL on a small file system of its own, which can crash and can run out of space."""

import contextlib
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.e2e.support.postgres import create_postgres, postgres_serving

_DISK = "size=160m"


class Server:
    def __init__(self, folder, log):
        self.database = create_postgres(folder)
        self._folder = folder
        self._log = log
        self._serving = contextlib.ExitStack()

    def start(self):
        self._process = self._serving.enter_context(postgres_serving(self._folder, self.database, True, self._log))

    def crash(self):
        self._process.send_signal(signal.SIGQUIT)  # no checkpoint: the next start recovers from the log
        self._process.wait()
        self._serving.close()

    def refusals(self) -> int:
        return Path(self._log.name).read_text().count("No space left on device")

    @contextlib.contextmanager
    def disk_full(self):
        ballast = Path(self._folder, "ballast")
        with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        try:
            yield
        finally:
            ballast.unlink()
            if self._process.poll() is not None:  # it stops when it cannot write its log
                self.start()


@contextlib.contextmanager
def server_running(log_path):
    with tempfile.TemporaryDirectory(prefix="chaos-disk-") as folder, open(log_path, "w") as log:
        subprocess.run(["mount", "-t", "tmpfs", "-o", _DISK, "tmpfs", folder], check=True)
        try:
            server = Server(folder, log)
            server.start()
            try:
                yield server
            finally:
                server.crash()
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
