"""What the commands that serve on this machine share."""

import asyncio
import os
import signal
import socket
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from kubedag.messages import CliError
from kubedag.portability import IS_POSIX


def listen_on_loopback(port: int | None, preferred: int) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", preferred))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise CliError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


async def until_signalled(*works: Coroutine[Any, Any, None]) -> None:
    """Or until one of them ends."""
    signalled, loop = asyncio.Event(), asyncio.get_running_loop()
    if IS_POSIX:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                loop.add_signal_handler(number, signalled.set)
    else:
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(signalled.set))
    tasks = [asyncio.create_task(work) for work in (*works, signalled.wait())]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    for task in done:
        task.result()
