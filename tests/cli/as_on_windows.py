"""Runs the command line in a Python that lacks what Python on Windows lacks."""

import asyncio
import os
import signal
import subprocess  # noqa: F401  # the standard library has its own ways on Windows, so it loads first
import sys
import tempfile  # noqa: F401
import time

_LACKING = {
    os: "fork forkpty register_at_fork getuid geteuid getgid killpg setsid getpgid mkfifo wait4 sched_getaffinity uname"
    " sysconf nice chown pread pwrite O_NOFOLLOW O_NONBLOCK O_DIRECTORY O_CLOEXEC WNOHANG",
    signal: "SIGHUP SIGKILL SIGALRM SIGCHLD SIGUSR1 SIGUSR2 SIGPIPE SIGQUIT SIGSTOP SIGCONT SIGXCPU SIGPROF SIGVTALRM"
    " SIGWINCH alarm setitimer pthread_sigmask",
    time: "tzset",
}


def _not_implemented(*_):
    raise NotImplementedError


def take_posix_away():
    for module, names in _LACKING.items():
        for name in names.split():
            vars(module).pop(name, None)
    sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "tty", "pty", "uvloop"]))
    asyncio.SelectorEventLoop.add_signal_handler = _not_implemented


if __name__ == "__main__":
    take_posix_away()
    from kubedag.cli.main import main

    main()
