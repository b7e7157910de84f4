"""The process that reads DAG files. This module is light, so that a command can start one before all else."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from kubedag.airflow.readings import Reading
    from kubedag.airflow.translate.order import Order

_SAME_EACH_TIME = {"PYTHONHASHSEED": "0", "TZ": "UTC"}  # a file may loop over a set, or ask for today


class CompileError(Exception):
    """No file could be looked at."""


class Readers:
    def __init__(self) -> None:
        self._ahead: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the one that was started ahead, if nothing has needed it."""
        if process := self._ahead:
            self._ahead = None
            process.communicate()

    def prepare(self) -> None:
        """Starts to load Airflow in our own Python."""
        self._ahead = _start(sys.executable, {})

    def read(self, order: "Order", python: str) -> "list[Reading]":
        """Airflow takes some of its settings as it loads, so files with other settings get another process."""
        readings: dict[Path, Reading] = {}
        for env in {tuple(file.settings.env.items()) for file in order.files}:
            files = [file for file in order.files if file.settings.env == dict(env)]
            found = self._read(replace(order, files=files), python, dict(env))
            readings.update(zip((file.path for file in files), found, strict=True))
        return [readings[file.path] for file in order.files]

    def _read(self, order: "Order", python: str, env: dict[str, str]) -> "list[Reading]":
        if self._ahead and python == sys.executable and env.items() <= os.environ.items():
            process, self._ahead = self._ahead, None
        else:
            process = _start(python, env)
        with process:
            try:
                answer, errors = process.communicate(pickle.dumps(order))
            finally:
                process.kill()
        if process.returncode:
            raise CompileError(f"Airflow could not be loaded:\n{errors.decode(errors='replace')[-2000:]}")
        readings: list[Reading] = pickle.loads(answer)
        return readings


def _start(python: str, env: dict[str, str]) -> subprocess.Popen[bytes]:
    command, pipe = [python, "-P", "-m", "kubedag.airflow.translate.reader"], subprocess.PIPE
    if python != sys.executable:  # a file may start a command of its packages as it loads, as Cosmos does dbt
        env = env | {"PATH": os.pathsep.join([os.path.dirname(python), os.environ.get("PATH", os.defpath)])}
    return subprocess.Popen(command, env=os.environ | env | _SAME_EACH_TIME, stdin=pipe, stdout=pipe, stderr=pipe)
