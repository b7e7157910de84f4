"""The sidecar: it gets the job, attends to the task, and hands its log and its result file to the controller.

The result goes into its termination message if it fits, and always into its log, since a message can be cut.
It is also sent straight to the controller, which a kubelet would tell a second or more later.
"""

from __future__ import annotations

import os
import signal
from functools import partial

from kubedag.agent.api import Api
from kubedag.agent.folder import Folder
from kubedag.agent.main_container import MainContainer
from kubedag.agent.relay import write_all
from kubedag.protocol import paths, result
from kubedag.protocol.result import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from kubedag.agent.channel import Outbox
    from kubedag.protocol.job import Job

_TOO_EARLY = Result(result.NOT_STARTED, "Told to stop before the task had started", reason="Terminated")
_CONNECTING = 0.2  # seconds, which a short task loses where a network policy drops its packets


def main(mode: str, is_shared: bool = False) -> None:
    """`mode` is native, script, function, library for a Python that lacks the runner, or uv for that and uv."""
    folder = Folder()
    os.umask(0)
    if mode == "native":
        # The kubelet sends a native sidecar SIGTERM once `main` has ended.
        signal.signal(signal.SIGTERM, lambda *_: leave(folder.seal(Result(result.EXITED), with_xcoms=True)))
        folder.prepare()
        while True:
            signal.pause()
    _leave_on_sigterm(result.encode(_TOO_EARLY))
    folder.prepare()
    if mode == "library":
        from kubedag.agent.library import copy_library

        copy_library(folder / paths.LIBRARY)
    elif mode == "uv":
        from kubedag.agent.library import add_for_packages, copy_library

        copy_library(folder / paths.LIBRARY)
        add_for_packages(folder / paths.LIBRARY, with_uv=True)
    elif mode == "script":
        from kubedag.agent.wrappers import paired_wrapper

        folder.write(paths.WRAPPER, paired_wrapper(is_shared).encode())
    _Sidecar(folder, mode == "script", is_shared).serve()


class _Sidecar:
    def __init__(self, folder: Folder, is_script: bool, is_shared: bool) -> None:
        self._main = MainContainer(folder)
        # These load while the kubelet starts `main`.
        from kubedag.agent import attending
        from kubedag.agent.channel import Channel

        self._folder, self._is_shared = folder, is_shared
        self._attend = attending.attend_script if is_script else attending.attend_function
        self._channel = Channel(Api.from_environment())
        self._outbox: Outbox | None = None
        self._is_stopping = False

    def serve(self) -> NoReturn:
        from kubedag.agent.inputs import inline_job

        job = inline_job()
        kept = self._folder.listing() if self._is_shared and self._main.wait_until_ready() else set()
        while True:
            order: dict[str, Any] = {"job": job} if job else self._await_job()
            self._run(order["job"], order.get("token"))
            _leave_on_sigterm(result.encode(_TOO_EARLY))
            if self._is_stopping or not self._folder.reset(kept):
                leave(result.encode(_TOO_EARLY))

    def _await_job(self) -> dict[str, Any]:
        main, channel = self._main, self._channel
        if main.wait_until_ready():
            channel.ask_for_job()
        while not (channel.order or main.is_gone):
            if main.listen((channel.news,), 5):
                os.read(channel.news, 16)
            if channel.is_lost:
                message = f"The controller at {os.environ[paths.ENV_API]} did not answer with the task's job"
                leave(result.encode(Result(result.NOT_STARTED, message, reason="TaskApiError")))
        if main.is_gone or not channel.order:
            leave(result.encode(_TOO_EARLY))
        if "job" not in channel.order:
            leave(result.encode(Result(result.FAILED, channel.order["message"], reason=channel.order["reason"])))
        return channel.order

    def _run(self, job: Job, token: str | None) -> None:
        """Returns only if the pod can take another attempt."""
        main, channel = self._main, self._channel

        def begin() -> Callable[[bytes], None]:
            if main.is_gone:
                leave(result.encode(_TOO_EARLY))
            signal.signal(signal.SIGTERM, self._note_stop)
            self._outbox = self._outbox or channel.begin(job["attempt"], token)
            return partial(channel.write, self._outbox)

        # Its token has to be known before its code can be fetched, also to a controller that has restarted.
        self._outbox = channel.begin(job["attempt"], token) if token else None
        caller = {paths.ENV_ATTEMPT: job["attempt"]} | ({paths.ENV_TOKEN: token} if token else {})
        attend = partial(self._attend, caller=caller, folder=self._folder, main=main, begin=begin)
        if "salt" in job:
            from kubedag.agent.cached_secrets import attend_unless_cached

            attend = partial(attend_unless_cached, caller=caller, attend=attend)
        ending = attend(job)
        outbox = self._outbox
        assert outbox
        ending.exit_code, is_plain = main.exit_code, _needs_no_status(ending, main)
        if "outputs" in job:
            from kubedag.agent import files

            files.save(Api.from_environment(more=caller), self._folder, ending, main.exit_code)
        line = self._folder.seal(ending, with_xcoms=job["xcom"])
        # In a shared pod, what the task has left running is ended before its result counts.
        goes_on = self._is_shared and is_plain and not main.meter.had_oom_kill and main.wait_until_ready()
        if not goes_on:
            record(line)
        channel.end(outbox, line if is_plain else None, is_last=not goes_on)
        self._await_saving(outbox, must_be_done=is_plain)
        if not goes_on:
            os._exit(0)
        if not outbox.is_done:
            leave(line)

    def _note_stop(self, *_: object) -> None:
        """We go on until the task has ended, but may be killed with it, so the log must not lag."""
        self._is_stopping, self._channel.log_pause = True, 0.05

    def _await_saving(self, outbox: Outbox, must_be_done: bool) -> None:
        """The controller can get a result and the rest of a short log from the node, so those outlast no outage."""
        channel = self._channel
        channel.wait_for(lambda: channel.was_connected, _CONNECTING)
        while not channel.wait_for(lambda: outbox.is_done or (outbox.is_log_saved and not must_be_done), 0.05):
            is_only_copy = not outbox.is_log_saved and (self._is_shared or outbox.log.may_be_rotated)
            will_wait = is_only_copy and channel.was_connected and not self._is_stopping
            if channel.is_lost or (channel.is_stalled(outbox) and not will_wait):
                return


def _needs_no_status(ending: Result, main: MainContainer) -> bool:
    """Why a task was stopped or killed, only its pod's status can say. A failure may come from an OOM kill."""
    if main.exit_code is None or ending.outcome == result.STOPPED:
        return False
    has_failed = main.exit_code != 0 or ending.outcome not in (result.SUCCESS, result.EXITED)
    return not has_failed or main.meter.had_oom_kill is False


def _leave_on_sigterm(line: bytes) -> None:
    signal.signal(signal.SIGTERM, lambda *_: leave(line))


def leave(line: bytes) -> NoReturn:
    record(line)
    os._exit(0)


def record(line: bytes) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    write_all(1, line)
    if len(line) <= result.MAX_TERMINATION_MESSAGE_BYTES:
        with open(os.environ.get(paths.ENV_TERMINATION_LOG, paths.TERMINATION_LOG), "wb") as file:
            file.write(line)
