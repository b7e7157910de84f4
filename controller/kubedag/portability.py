"""What differs on Windows, where kubedag talks to a cluster but runs no task. Cheap to import."""

import os
import re
import signal

from kubedag.messages import CliError

IS_POSIX = hasattr(os, "fork")
STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if IS_POSIX else []))
NEEDS_POSIX = "needs Linux or macOS. On Windows, use WSL"


def need_posix(what: str) -> None:
    if not IS_POSIX:
        raise CliError(f"{what} {NEEDS_POSIX}")


def can_name_a_file(path: str) -> bool:
    """A path from a task. On Windows some would lead out of their folder, or to a device."""
    odd = r'[\\:*?"<>|\x00-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d) *(\.|/|$)'
    return IS_POSIX or not re.search(odd, path, re.IGNORECASE)
