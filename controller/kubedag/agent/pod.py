"""Process 1 of `main`, for the kinds that are Python functions."""

from __future__ import annotations

import os
import signal

from kubedag.agent import inputs
from kubedag.agent.api import Api
from kubedag.agent.errors import Problem
from kubedag.agent.folder import Folder
from kubedag.agent.relay import tell
from kubedag.agent.runner import failure, run_function
from kubedag.agent.supervisor import Supervisor
from kubedag.protocol import paths, result
from kubedag.protocol.result import Result


def with_sidecar() -> None:
    folder = Folder()
    try:
        # Held open until we end, however that comes about. Without O_NONBLOCK, a dead sidecar would hang us.
        control = os.open(folder / f"{paths.PIPES}/control", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        _leave(result.encode(Result(result.NOT_STARTED, "The sidecar did not answer", reason="NoSidecar")))
        os._exit(125)
    tell(control, "start")
    exit_code, ending, _ = _run(folder, Supervisor(on_stop=lambda: tell(control, "stop")))
    folder.write_report(ending)
    tell(control, f"exit {exit_code}")
    os._exit(exit_code)


def alone() -> None:
    folder = Folder()
    folder.prepare()
    stopped = result.encode(Result(result.STOPPED))
    exit_code, ending, with_xcoms = _run(folder, Supervisor(on_stop=lambda: _leave(stopped)))
    line = folder.seal(ending, with_xcoms=with_xcoms)
    if len(line) > result.MAX_TERMINATION_MESSAGE_BYTES:
        line = result.encode(Result(result.FAILED, "The result is too large for a task with `xcom: false`"))
    _leave(line)
    os._exit(exit_code)


def _run(folder: Folder, supervisor: Supervisor) -> tuple[int, Result, bool]:
    api = Api.from_environment()
    signal.signal(signal.SIGTERM, _stop_early)
    try:
        job = inputs.load_job(api)
    except Problem as problem:
        print(problem)
        return 1, failure(problem), False
    return (*run_function(job, api, folder, supervisor), job["xcom"])


def _stop_early(*_: object) -> None:
    _leave(result.encode(Result(result.NOT_STARTED, "Told to stop before the task had started", reason="Terminated")))
    os._exit(143)


def _leave(line: bytes) -> None:
    with open(os.environ.get(paths.ENV_TERMINATION_LOG, paths.TERMINATION_LOG), "wb") as file:
        file.write(line)
