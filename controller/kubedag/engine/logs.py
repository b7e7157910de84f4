"""Saves an attempt's log as it comes, in compressed chunks. In SQL, a long one keeps its head and its tail."""

import asyncio
import gzip
import logging

from sqlalchemy import bindparam, delete

from kubedag.engine.ports.runtime import RunRef
from kubedag.engine.services import Services
from kubedag.engine.timers import Timer
from kubedag.store.tables import log_chunks

logger = logging.getLogger(__name__)

HEAD = TAIL = 4 << 20
CHUNK = 256 << 10
_FLUSH_SECONDS = 1

_CUT = delete(log_chunks).where(
    log_chunks.c.run == bindparam("run"),
    log_chunks.c.attempt == bindparam("attempt"),
    log_chunks.c.start.between(HEAD, bindparam("until")),
    log_chunks.c.url.is_(None),
)


class LogWriter:
    def __init__(self, services: Services, run: RunRef, attempt: str, size: int = 0, cursor: str = "") -> None:
        self.cursor = cursor
        self.closed = asyncio.Event()
        self._services = services
        self._run = run
        self._attempt = attempt
        self._saved = size
        self._buffer = bytearray()
        self._timer: Timer | None = None
        self._flushing = asyncio.Lock()

    async def write(self, data: bytes, cursor: str = "") -> None:
        self._buffer += data
        self.cursor = cursor or self.cursor
        if len(self._buffer) >= CHUNK:
            await self._services.journal.committed()  # a task cannot write faster than the store takes it
            await self._flush()
        elif self._buffer and self._timer is None:
            self._timer = self._services.timers.at(self._services.now() + _FLUSH_SECONDS, self._flush_soon)

    async def close(self) -> None:
        await self._flush()
        self.closed.set()

    def _flush_soon(self) -> None:
        self._services.spawn(self._flush())

    async def _flush(self) -> None:
        async with self._flushing:
            if self._timer:
                self._timer.cancel()
            data, cursor, start = self._buffer, self.cursor, self._saved
            self._buffer, self._timer = bytearray(), None
            key = {"run": self._run.id, "attempt": self._attempt}
            rows = []
            for offset in range(0, len(data), 4 * CHUNK):
                piece = data[offset : offset + 4 * CHUNK]
                packed = await asyncio.to_thread(_pack, piece) if len(piece) >= CHUNK else _pack(piece)
                url = await self._upload(start + offset, packed)
                place = {"start": start + offset, "size": len(piece), "cursor": cursor}
                rows.append(key | place | {"url": url, "data": None if url else packed})
            for row in rows:  # together, since the cursor speaks for all of them
                self._services.journal.put(log_chunks, row)
            self._saved += len(data)
            if data and (until := self._saved - TAIL - 4 * CHUNK) > HEAD:
                self._services.journal.execute(_CUT, key | {"until": until})

    async def _upload(self, start: int, packed: bytes) -> str | None:
        if not (base := self._services.settings.log_url):
            return None
        run = self._run
        url = f"{base.rstrip('/')}/{run.namespace}/{run.dag}/{run.name}-{run.id}/{self._attempt}/{start:012}.log.gz"
        try:
            await asyncio.to_thread(_write_file, url, packed)
        except Exception as error:  # each file system has errors of its own
            logger.warning("A log goes to SQL, since its URL failed", extra={"error": str(error)})
            return None
        return url


def _pack(data: bytearray) -> bytes:
    return gzip.compress(data, compresslevel=1, mtime=0)


def _write_file(url: str, data: bytes) -> None:
    import fsspec

    with fsspec.open(url, "wb") as file:
        file.write(data)
