"""An event loop whose clock jumps to the next timer, so that days pass in milliseconds."""

import asyncio
import selectors
from datetime import UTC, datetime

START = datetime(2024, 1, 10, 12, 0, 30, tzinfo=UTC).timestamp()


class _Jumping(selectors.DefaultSelector):
    time = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer is set"
        self.time += timeout
        return super().select(0)


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.time

    def run_in_executor(self, executor, func, *args):
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def now():
    return START + asyncio.get_running_loop().time()


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)
