"""Runs a task in a child process, and stays outside it.

From there it can mask whatever the task or its children print, record a SIGTERM that the task would swallow, and do
the duties of a container's process 1.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time

from kubedag.agent.relay import Records, Relay, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kubedag.agent.masking import Masker

# The kubelet sends the image's own stop signal, which is not always SIGTERM.
_STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
_WATCHED = (*_STOPS, signal.SIGCHLD)
_LAST_GRACE = 0.5


class Supervisor:
    """In a pod the kubelet enforces the grace period, and ends what the task leaves behind."""

    grace: float | None = None
    lifeline: int | None = None  # a pipe whose closing ends the task, with hardly any grace

    def __init__(self, on_stop: Callable[[], None] = lambda: None) -> None:
        self.was_stopped = False
        self._on_stop = on_stop
        self._kill_at: float | None = None

    def run(self, work: Callable[[], int], masker: Masker, *, is_script: bool) -> tuple[int, Relay]:
        """The child's exit code, as a shell gives it. In the child this raises SystemExit."""
        out, masks = os.pipe(), os.pipe()
        # One pipe keeps the order of the two streams, but a script's result is in its stdout alone.
        err = os.pipe() if is_script else out
        signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
        self.child = os.fork()
        if not self.child:
            os.setpgid(0, 0)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(out[1], 1)
            os.dup2(err[1], 2)
            for descriptor in {*out, *err, masks[0]}:
                os.close(descriptor)
            masker.on_add = lambda secret: tell(masks[1], json.dumps(secret))
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _WATCHED)
            sys.exit(work())

        for descriptor in {out[1], err[1], masks[1]}:
            os.close(descriptor)
        self.child_started()
        relay = Relay(out[0], err[0] if is_script else None, 1, masker)
        exit_code = self._watch(relay, Records(masks[0]), masker)
        if self.was_stopped:
            self.clear_up()
        relay.finish()
        self.clear_up()
        return exit_code, relay

    def child_started(self) -> None:
        # Whichever of the two comes first makes the group, so that a signal always finds it.
        try:  # noqa: SIM105
            os.setpgid(self.child, self.child)
        except (PermissionError, ProcessLookupError):
            pass

    def clear_up(self) -> None:
        self._signal_group(signal.SIGKILL)

    def _watch(self, relay: Relay, masks: Records, masker: Masker) -> int:
        def learn_secrets() -> None:
            for record in masks.read():
                masker.add(json.loads(record))

        # The task announces a secret before it prints it, so asking after each read is never too late.
        relay.before_masking = learn_secrets
        signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in _STOPS:
            signal.signal(number, lambda *_: self._stop())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _WATCHED)
        while (exit_code := self._reap()) is None:
            others = [signals, *([] if masks.is_closed else [masks.descriptor])]
            timeout = None if self._kill_at is None else max(0.01, self._kill_at - time.monotonic())
            ready = relay.wait(others if self.lifeline is None else [*others, self.lifeline], timeout)
            learn_secrets()
            if signals in ready:
                os.read(signals, 4096)
            if self.lifeline in ready:
                self._stop()
                self.lifeline, self._kill_at = None, time.monotonic() + _LAST_GRACE
            if self._kill_at is not None and time.monotonic() >= self._kill_at:
                self._signal_group(signal.SIGKILL)
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)
        return exit_code

    def _reap(self) -> int | None:
        """Orphans are ours to collect too."""
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return None
            if pid == self.child:
                code = os.waitstatus_to_exitcode(status)
                return code if code >= 0 else 128 - code

    def _stop(self) -> None:
        if not self.was_stopped:
            self.was_stopped = True
            self._on_stop()
            self._kill_at = None if self.grace is None else time.monotonic() + self.grace
            self._signal_group(signal.SIGTERM)

    def _signal_group(self, number: int) -> None:
        try:  # noqa: SIM105
            os.killpg(self.child, number)
        except (ProcessLookupError, PermissionError):
            pass
