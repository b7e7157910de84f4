"""One container's log on a node, on the virtual clock: how a kubelet rotates it, and what its readers are given."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from kubedag.kube.client import ApiError
from tests.engine.virtual_time import START, now

_SERVED_AFTER = 1  # the kubelet learns of a start a second later


class Kubelet:
    """Times are in seconds from the container's start. In an `outage` no read is served. `cuts` ends them."""

    def __init__(self, writes, lasts, rotates_at=10 << 20, first_look=7, speed=1e8, outage=(0, 0), cuts=None):
        self.writes, self.output = writes, b"".join(text for _, text in writes)
        self.started_at = START + 0.3
        self.ended_at = self.started_at + lasts
        self.files = [[]]
        self.readers = 0
        self._rotates_at, self._speed, self._cuts = rotates_at, speed, cuts
        self._outage = [self.started_at + each for each in outage]
        self._looks = [(first_look + 10 * number, None) for number in range(int((lasts - first_look) // 10) + 1)]

    async def run(self):
        for moment, text in sorted([*self._looks, *self.writes], key=lambda each: each[0]):
            await asyncio.sleep(self.started_at + moment - now())
            if text:
                self.files[-1].append((self.started_at + moment, text))
            elif sum(len(text) + 40 for _, text in self.files[-1]) >= self._rotates_at:
                self.files.append([])
        await asyncio.sleep(self.ended_at - now())

    async def events(self):
        about = {"fieldPath": "spec.containers{main}"}
        return [
            {"metadata": {"name": f"pod.{int(self.started_at * 1e9):x}"}, "reason": "Started", "involvedObject": about}
        ]

    async def request(self, *_, **__):
        if self._is_out:
            raise ApiError(0, "Unreachable", "the connection was refused")

    @asynccontextmanager
    async def stream(self, path, params, silence):
        if self._is_out:
            raise ApiError(0, "Unreachable", "the connection was refused")
        if now() < self.started_at + _SERVED_AFTER:
            raise ApiError(400, "BadRequest", "the container is waiting to start")
        file = self.files[-1]

        async def read():
            return _served(*file[0])[: int(params["limitBytes"])] if file else b""

        self.readers += 1
        try:
            yield SimpleNamespace(read=read, iter_any=lambda: self._serve(file, params, silence))
        finally:
            self.readers -= 1

    @property
    def _is_out(self):
        return self._outage[0] <= now() < self._outage[1]

    async def _serve(self, file, params, silence):
        """A follower hears of rotations only once it has come to an end, and then goes to the newest file."""
        since = datetime.fromisoformat(params.get("sinceTime", "2000-01-01T00:00:00Z")).timestamp()
        at, files_known, opened_at, heard_at = 0, None, now(), now()
        while True:
            if self._cuts and opened_at < self._outage[0] <= now():
                if self._cuts == "end":
                    return
                raise ApiError(0, "Unreachable", "the connection was reset")
            if self._is_out:
                await asyncio.sleep(0.5)
            elif at < len(file):
                at, (moment, text) = at + 1, file[at]
                if moment >= since:
                    yield _served(moment, text)
                    await asyncio.sleep(len(text) / self._speed)
                    heard_at = now()
            elif params["follow"] == "false" or now() >= self.ended_at:
                return
            elif files_known and files_known < len(self.files):
                file, at, files_known = self.files[-1], 0, len(self.files)
            elif now() > heard_at + silence:
                raise ApiError(0, "Unreachable", "it has been silent")
            else:
                files_known = len(self.files)
                await asyncio.sleep(0.1 if now() < heard_at + 2 else 1)


def _served(moment, text):
    return b"%b000Z %b" % (datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f").encode(), text)
