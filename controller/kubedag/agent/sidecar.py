"""The sidecar: it prepares the shared folder, waits for the task to end, and hands the result file to the controller.

The result goes into its termination message if it fits, and always into its log, since a message can be cut.
A success is also sent straight to the controller, which a kubelet would tell a second or more later.
"""

from __future__ import annotations

import os
import select
import signal

from kubedag.agent.api import Api
from kubedag.agent.errors import Problem
from kubedag.agent.folder import Folder
from kubedag.agent.relay import Records, Relay, write_all
from kubedag.agent.wrappers import read_wrapper
from kubedag.protocol import paths, result
from kubedag.protocol.result import Result


def main(mode: str) -> None:
    """`mode` is native, script, function, or library for a Python that lacks the runner."""
    folder = Folder()
    os.umask(0)
    if mode == "native":
        # The kubelet sends a native sidecar SIGTERM once `main` has ended.
        signal.signal(signal.SIGTERM, lambda *_: _deliver(folder, Result(result.EXITED)))
        folder.prepare()
        while True:
            signal.pause()
    too_early = Result(result.NOT_STARTED, "Told to stop before the task had started", reason="Terminated")
    signal.signal(signal.SIGTERM, lambda *_: _deliver(folder, too_early))
    folder.prepare()
    if mode == "script":
        _serve_script(folder)
    if mode == "library":
        from kubedag.agent.library import copy_library

        copy_library(folder / paths.LIBRARY)
    _serve_function(folder)


class _Main:
    """What `main` has told us. The FIFO closes when it ends, even by an OOM kill."""

    def __init__(self, control: int) -> None:
        self._records = Records(control)
        self.control = control
        self.environment: dict[str, str] = {}
        self.has_started = self.was_stopped = False
        self.exit_code: int | None = None

    @property
    def has_ended(self) -> bool:
        return self._records.is_closed or self.exit_code is not None

    def listen(self) -> None:
        select.select([self.control], [], [])
        for record in self._records.read():
            word, _, rest = record.partition(" ")
            if word == "env":
                name, _, value = rest.partition("=")
                self.environment[name] = value
            elif word == "exit":
                self.exit_code = int(rest)
            self.has_started |= word == "start"
            self.was_stopped |= word == "stop"

    def wait_for_start(self) -> None:
        while not (self.has_started or self.has_ended):
            self.listen()

    def ending(self, reported: Result | None) -> Result:
        if self.was_stopped:
            return Result(result.STOPPED)
        if self.exit_code is None or reported is None:
            return Result(result.FAILED, "The task's container was killed", reason="Killed")
        return reported


def _publish_pipes(folder: Folder, **modes: int) -> list[int]:
    """Our ends are open before `main` can see the FIFOs, so that neither side blocks in `open`."""
    draft = folder / ".pipes"
    os.mkdir(draft)
    descriptors = []
    for name, mode in modes.items():
        os.mkfifo(f"{draft}/{name}", 0o666)
        descriptors.append(os.open(f"{draft}/{name}", mode | os.O_NONBLOCK))
    os.rename(draft, folder / paths.PIPES)
    return descriptors


def _serve_function(folder: Folder) -> None:
    main = _Main(*_publish_pipes(folder, control=os.O_RDONLY))
    main.wait_for_start()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while not main.has_ended:
        main.listen()
    _deliver(folder, main.ending(folder.read_report()), exit_code=main.exit_code)


def _serve_script(folder: Folder) -> None:
    folder.write(paths.WRAPPER, read_wrapper("script", "common", "paired").encode())
    reading = os.O_RDONLY
    control, out, err, held_log = _publish_pipes(folder, control=reading, out=reading, err=reading, log=os.O_RDWR)
    # These load while the kubelet starts `main`.
    from kubedag.agent import inputs
    from kubedag.agent.environment import task_environment
    from kubedag.agent.masking import Masker
    from kubedag.agent.secrets import Secrets

    main = _Main(control)
    masker, refusal, with_xcoms = Masker(), None, False
    try:
        api = Api.from_environment()
        job = inputs.load_job(api)
        with_xcoms = job["xcom"]
        folder.write(paths.SCRIPT, job["spec"]["script"].encode())
        code = inputs.fetch_code(job, api, folder)
        main.wait_for_start()
        secrets = Secrets(job, main.environment)
        masker = Masker(secrets.to_mask())
        env = task_environment(job, folder.path) | secrets.for_shell()
        commands = [f"export {name}={_quote(value)}" for name, value in env.items()]
        if code:
            commands += [f"export {paths.ENV_CODE}={_quote(code)}", f"cd {_quote(code)}"]
    except Problem as problem:
        refusal = Result(result.FAILED, str(problem), reason=problem.reason)
        commands = [f"printf '%s\\n' {_quote(str(problem))} >&2", "exit 1"]
        main.wait_for_start()

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Once `main` is the only reader, a write fails when it dies, where it would block for ever.
    log = os.open(folder / f"{paths.PIPES}/log", os.O_WRONLY)
    os.close(held_log)
    write_all(log, os.fsencode(" && ".join(commands)) + b"\n")
    relay = Relay(out, err, log, masker)
    while not main.has_ended:
        if relay.wait([control]):
            main.listen()
    relay.finish()
    os.close(log)
    _deliver(folder, main.ending(refusal or relay.script_ending(main.exit_code)), with_xcoms, main.exit_code)


def _quote(text: str) -> str:
    """One word for the wrapper's shell, on one line."""
    return "'" + text.replace("'", "'\\''").replace("\n", "'\"$kd_newline\"'") + "'"


def _deliver(folder: Folder, ending: Result, with_xcoms: bool = True, exit_code: int | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    line = folder.seal(ending, with_xcoms=with_xcoms)
    write_all(1, line)
    if len(line) <= result.MAX_TERMINATION_MESSAGE_BYTES:
        with open(os.environ.get(paths.ENV_TERMINATION_LOG, paths.TERMINATION_LOG), "wb") as file:
            file.write(line)
    if exit_code == 0 and ending.outcome in (result.SUCCESS, result.EXITED) and len(line) <= result.MAX_SENT_BYTES:
        Api.from_environment().tell("ended", result=line.decode())
    os._exit(0)
