"""The process that runs templates. Jinja's sandbox bounds neither CPU nor memory, so the OS does."""

import contextlib
import json
import os
import resource
import signal
import sys
from typing import Any, NoReturn

from kubedag.templates.names import Names
from kubedag.templates.protocol import (
    CPU_SECONDS,
    MAX_FRAME_BYTES,
    MEMORY_MIB,
    OUTPUT_MIB,
    TemplateError,
    encode,
    one_line,
)
from kubedag.templates.sandbox import OUTPUT_TOO_LARGE, explain, run


class _Abandoned(BaseException):
    """The renderer no longer wants this render."""


class _OutOfTime(BaseException):
    """Not an Exception, so that no library swallows it."""


def main() -> None:
    for limit, size in ((resource.RLIMIT_AS, MEMORY_MIB * 2**20), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError, OSError):  # macOS has no limit on address space
            resource.setrlimit(limit, (size, size))
    signal.signal(signal.SIGVTALRM, _out_of_time)
    _send(encode("ready"))
    sizes = os.open("/proc/self/statm", os.O_RDONLY) if os.path.exists("/proc/self/statm") else None
    # Retire before what one template left in the libraries' caches can fail another.
    while sizes is None or int(os.pread(sizes, 32, 0).split()[0]) * resource.getpagesize() < MEMORY_MIB * 2**19:
        with contextlib.suppress(_Abandoned):
            _send(_serve(_receive()))


def _serve(request: bytes) -> bytes:
    field, mode, source = "template", "text", ""
    try:
        # The first timer raises, which lets us name the field. The second kills a loop that is stuck in C.
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS + 1)
        try:
            jobs, context = json.loads(request)
            names = Names(context, _ask)
            results = []
            room = OUTPUT_MIB * 2**20
            for field, mode, source in jobs:  # noqa: B007 - an error names the field
                result, size = run(mode, source, names, room)
                results.append(result)
                room -= size
            reply = encode("done", *results)
            if len(reply) > MAX_FRAME_BYTES:
                raise TemplateError(OUTPUT_TOO_LARGE)
            return reply
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (Exception, _OutOfTime) as error:
        line, reason = explain(error)
        place = f"{field}, line {line}" if line and (mode == "shell" or "\n" in source) else field
        return encode("error", one_line(f"{place}: {reason}"))


def _ask(name: str, arguments: dict[str, Any]) -> Any:
    question = encode("lookup", name, arguments)
    if len(question) > 2**20:
        raise TemplateError(f"the arguments of {name} are larger than 1 MiB")
    # Being interrupted between question and answer would leave the two sides out of step.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGVTALRM])
    try:
        _send(question)
        kind, value = json.loads(_receive())
        if kind == "abandon":
            raise _Abandoned
    except _Abandoned:
        signal.signal(signal.SIGVTALRM, signal.SIG_IGN)  # drops one that is pending
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, _out_of_time)
        raise
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGVTALRM])
    if kind == "error":
        raise TemplateError(value)
    return value


def _out_of_time(*_: object) -> NoReturn:
    raise _OutOfTime(f"the template took more than {CPU_SECONDS} s of CPU")


def _receive() -> bytes:
    with contextlib.suppress(OSError, MemoryError):
        frame = sys.stdin.buffer.readline()
        if frame.endswith(b"\n"):
            return frame
    os._exit(0)


def _send(frame: bytes) -> None:
    try:
        sys.stdout.buffer.write(frame)
        sys.stdout.buffer.flush()
    except OSError:
        os._exit(0)
