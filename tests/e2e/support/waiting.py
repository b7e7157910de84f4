"""Tests wait on conditions, never for a length of time."""

import time


def wait_until(check, what="the condition", timeout=180, interval=0.3):
    """The first true value of check()."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value
