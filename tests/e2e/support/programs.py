"""Finds and runs other projects' programs, which tests/e2e/install-packages installs."""

import contextlib
import os
import platform
import shutil
import socket
import subprocess
from pathlib import Path

from .waiting import wait_until

TOOLS = Path(os.environ.get("E2E_TOOLS", Path.home() / ".cache" / "kubedag-tests"))
_EMULATOR = [] if platform.machine() == "x86_64" else ["qemu-x86_64-static", "-L", "/usr/x86_64-linux-gnu"]


def from_debian(name) -> str:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, f"{name} is missing: run tests/e2e/install-packages --slow"
    return found


def for_x86(folder, name) -> list[str]:
    """The command for a program that conda-forge builds only for x86-64."""
    program = TOOLS / folder / "bin" / name
    assert program.exists(), f"{program} is missing: run tests/e2e/install-packages --slow"
    return [*_EMULATOR, str(program)]


def is_listening(port, host="127.0.0.1") -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextlib.contextmanager
def serving(command, port, log: Path, **options):
    """From when it listens on that port of the loopback. The end of its log is shown if the test fails."""
    with (
        log.open("w") as file,
        subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options) as server,
    ):
        try:
            wait_until(lambda: server.poll() is not None or is_listening(port), log.stem, timeout=400, interval=0.05)
            assert server.poll() is None, f"{log.stem} has ended"
            yield server
        finally:
            server.kill()
            print(f"--- {log.name}", *log.read_text().splitlines()[-20:], sep="\n")
