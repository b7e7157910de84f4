"""Process 1 of `main`, for the kinds that are Python functions."""

from __future__ import annotations

import json
import os
import select
import signal
import sys

from kubedag.agent import inputs, worker
from kubedag.agent.api import Api
from kubedag.agent.environment import task_environment
from kubedag.agent.errors import Problem
from kubedag.agent.folder import Folder
from kubedag.agent.forks import EarlyFork, fork_each
from kubedag.agent.relay import tell, write_all
from kubedag.agent.runner import run_function
from kubedag.agent.supervisor import STOPS, Supervisor, end_descendants, exit_code_of
from kubedag.protocol import paths, result
from kubedag.protocol.result import Result
from kubedag.protocol.usage import read_sample

TYPE_CHECKING = False
if TYPE_CHECKING:
    from socket import socket
    from typing import NoReturn

    from kubedag.agent.supervisor import Fork
    from kubedag.protocol.job import Job

_FIT = b"fit\n"


def preload(kind: str, is_lean: bool) -> None:
    """It needs no sidecar yet."""
    worker.preload(kind, is_lean)
    worker.trust_image()


def paired(has_preloaded: bool, is_shared: bool) -> None:
    """Beside a sidecar."""
    pipes = Folder() / paths.PIPES
    try:
        # Held open until we end, however that comes about. Without O_NONBLOCK, a dead sidecar would hang us.
        control = os.open(f"{pipes}/control", os.O_WRONLY | os.O_NONBLOCK)
        orders = os.open(f"{pipes}/orders", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        _give_up()
    os.set_blocking(control, True)
    os.set_blocking(orders, True)
    if not has_preloaded:
        tell(control, "ready")
        serve(control, orders, is_shared)
    start = os.getcwd()
    # Only process 1 can be sure to end all that a task leaves behind.
    turn = _fork_in_turn() if is_shared and os.getpid() == 1 else None
    early = EarlyFork()
    if early.is_task:
        os.close(control)
        os.close(orders)
        if turn:
            turn.close()
        _await_job(early, start, is_shared)
    is_shared = bool(turn)
    if turn:
        turn.recv(1)
        tell(control, f"sample {read_sample()}")
    tell(control, "ready")
    select.select([orders], [], [])
    _enter(start)
    is_fit = early.ask(b"\n") == _FIT
    if not is_fit:
        early.discard()
        _serve_anew(sys.executable, repr(sys.path), control, orders, is_shared)
    serve(control, orders, is_shared, early, turn)


def _await_job(early: EarlyFork, start: str, is_shared: bool) -> NoReturn:
    """The task's process, from its early fork on."""
    if is_shared and not early.is_awaited():
        worker.warm_up()
    early.receive()
    _enter(start)
    early.send(b"\n" if worker.have_files_changed() or not worker.can_use_preload() else _FIT)
    folder, supervisor = Folder(), Supervisor()
    job, secrets = _take(early.receive(), folder)
    early.send(b"\n")
    supervisor.early_fork = early.join
    run_function(job, Api.from_environment(), folder, supervisor, secrets)
    os._exit(1)


def _enter(start: str) -> None:
    """An earlier task may have replaced the folder that we started in."""
    os.makedirs(start, exist_ok=True)
    os.chdir(start)


def _serve_anew(python: str, path: str, control: int, orders: int, is_shared: bool) -> NoReturn:
    """`path` is an expression that gives its sys.path."""
    for descriptor in (control, orders):
        os.set_inheritable(descriptor, True)
    source = f"import sys; sys.path[:] = {path}; from {__name__} import serve; serve{control, orders, is_shared}"
    os.execv(python, [python, "-u", "-c", source])


def alone() -> None:
    folder, api = Folder(), Api.from_environment()
    folder.prepare()
    signal.signal(signal.SIGTERM, _stop_early)
    try:
        job = inputs.inline_job() or api.call("job")
    except Problem as problem:
        print(problem)
        _leave(result.encode(inputs.refusal_for(problem)))
        os._exit(1)
    stopped = result.encode(Result(result.STOPPED))
    exit_code, ending = run_function(job, api, folder, Supervisor(on_stop=lambda: _leave(stopped)))
    line = folder.seal(ending, with_xcoms=job["xcom"])
    if len(line) > result.MAX_TERMINATION_MESSAGE_BYTES:
        line = result.encode(Result(result.FAILED, "The result is too large for a task with `xcom: false`"))
    _leave(line)
    os._exit(exit_code)


def _fork_in_turn() -> socket:
    """Returns in one child after another, each forked while the one before it works. The container ends if one fails.

    A child gets a byte on its socket when its turn has come, and closes it once it has a job.
    """
    from contextlib import suppress
    from socket import socketpair

    children: list[int] = []
    ends: list[socket] = []
    stops: list[int] = []

    def pass_on(number: int, _: object) -> None:
        stops.append(number)
        with suppress(ProcessLookupError):
            os.kill(children[0], number)

    def connect() -> bool:
        ends[:] = socketpair()
        return True

    def forked(child: int) -> None:
        ends.pop().close()
        children.append(child)
        for number in STOPS:
            signal.signal(number, pass_on)
        if len(children) > 1:
            ended = _wait_for(children[0])
            if stops or ended[children[0]] or child in ended:
                os._exit(exit_code_of(ended[children[0]]))
            del children[0]
            end_descendants(spared=child)
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGCONT)  # the task may have paused the next one's processes
        with ends.pop() as turn, suppress(ConnectionError):  # the next round finds out how it ended
            turn.send(b".")
            turn.recv(1)

    fork_each(connect, forked)
    ends[0].close()
    return ends[1]


def _wait_for(supervisor: int) -> dict[int, int]:
    """The status of each child that has ended by the time that this one has, orphans among them."""
    ended: dict[int, int] = {}
    while supervisor not in ended:
        pid, status = os.waitpid(-1, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            ended[pid] = status
        elif pid == supervisor:  # in a pod of its own it is process 1, which a task cannot pause
            os.kill(pid, signal.SIGCONT)
    return ended


def serve(
    control: int, orders: int, is_shared: bool, early: EarlyFork | None = None, turn: socket | None = None
) -> NoReturn:
    """Runs the attempt that the sidecar orders."""
    folder = Folder()
    os.set_inheritable(control, False)
    with open(orders, "rb") as file:
        line = file.readline()
    if not line.endswith(b"\n"):
        os._exit(1) if is_shared else _give_up()
    job, secrets = _take(line, folder)
    copy = os.open(folder / paths.LOG, os.O_WRONLY | os.O_NONBLOCK)
    os.set_blocking(copy, True)
    os.dup2(copy, 2)  # so that a fault of our own shows in the saved log

    def write(data: bytes) -> None:
        write_all(copy, data)
        write_all(1, data)

    def tell_sample() -> None:
        tell(control, f"sample {read_sample()}")

    def start_task() -> Fork:
        assert early
        fork = early.join()
        if turn:  # only now, since forking the next one would delay this one's start
            turn.close()
        return fork

    supervisor = Supervisor(lambda: tell(control, "stop"), write, tell_sample)
    # Packages change the process that enters them, so the task's is forked after that.
    if early and "packages" not in job and early.ask(line):
        supervisor.early_fork = start_task
    elif early:
        early.discard()
        if turn:
            turn.close()
    refusal = _enter_packages(folder, line, control, is_shared) if "packages" in job else None
    tell(control, "start")
    if refusal:
        exit_code, ending = 1, refusal
    else:
        exit_code, ending = run_function(job, Api.from_environment(), folder, supervisor, secrets)
    folder.write_report(ending)
    tell_sample()
    tell(control, f"exit {exit_code}")
    os._exit(supervisor.was_stopped if is_shared else exit_code)


def _take(line: bytes, folder: Folder) -> tuple[Job, list[str]]:
    """Puts the order's environment in place, and gives its job and its secrets."""
    order = json.loads(line[len("run ") :])
    with open(folder / paths.JOB, "rb") as file:
        job = json.load(file)
    os.environ.update(job.get("env", {}) | task_environment(job, folder.path) | order["env"])
    return job, order["secrets"]


def _enter_packages(folder: Folder, order: bytes, control: int, is_shared: bool) -> Result | None:
    """It may start over in the packages' Python, with the same order. A result says why the task cannot run."""
    __import__("importlib").invalidate_caches()  # the sidecar has just added this module
    from kubedag.agent import packages

    def restart(python: str) -> None:
        from tempfile import TemporaryFile

        with TemporaryFile(dir="/dev/shm") as file:  # the order holds secrets, which must stay off the node's disk
            os.pwrite(orders := os.dup(file.fileno()), order, 0)
        library = [each for each in sys.path if each == folder / paths.LIBRARY]
        _serve_anew(python, f"{library!r} + [*filter(None, sys.path)]", control, orders, is_shared)

    try:
        packages.enter(Api.from_environment(), folder, restart)
    except Problem as problem:
        return packages.ending_of(problem)
    return None


def _give_up() -> NoReturn:
    _leave(result.encode(result.NO_SIDECAR))
    os._exit(125)


def _stop_early(*_: object) -> None:
    _leave(result.encode(Result(result.NOT_STARTED, "Told to stop before the task had started", reason="Terminated")))
    os._exit(143)


def _leave(line: bytes) -> None:
    with open(os.environ.get(paths.ENV_TERMINATION_LOG, paths.TERMINATION_LOG), "wb") as file:
        file.write(line)
