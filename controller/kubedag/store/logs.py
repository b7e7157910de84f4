"""Reads attempts' saved logs."""

import gzip
from typing import Any

from sqlalchemy import Connection, Row, func, select

from kubedag.store.tables import log_chunks

_chunks = log_chunks.c


def read_log(connection: Connection, run: int, attempt: str, start: int = 0, limit: int = 1 << 20) -> tuple[bytes, int]:
    """About `limit` bytes from `start` on, and where to go on. A line stands in for what the cap cut out."""
    is_ours = (_chunks.run == run, _chunks.attempt == attempt)
    before = select(func.coalesce(func.max(_chunks.start), 0)).where(*is_ours, _chunks.start <= start)
    rest = select(func.min(_chunks.start)).where(*is_ours, _chunks.start >= start)
    last = (connection.scalar(rest) or start) + limit
    query = select(log_chunks).where(*is_ours, _chunks.start >= before.scalar_subquery(), _chunks.start < last)
    parts = []
    for chunk in connection.execute(query.order_by(_chunks.start)).all():
        if chunk.start + chunk.size <= start:
            continue
        if chunk.start > start:
            parts.append(f"\n[kubedag: {chunk.start - start:,} bytes of this log were not kept]\n".encode())
        parts.append(_content(chunk)[max(start - chunk.start, 0) :])
        start = chunk.start + chunk.size
    return b"".join(parts), start


def log_end(connection: Connection, run: int, attempt: str) -> tuple[int, str]:
    """How many bytes the attempt has written, and the runtime's cursor at that point."""
    query = select(_chunks.start + _chunks.size, _chunks.cursor).where(_chunks.run == run, _chunks.attempt == attempt)
    last = connection.execute(query.order_by(_chunks.start.desc()).limit(1)).first()
    return (last[0], last[1]) if last else (0, "")


def read_log_tail(connection: Connection, run: int, attempt: str, size: int) -> bytes:
    start = max(log_end(connection, run, attempt)[0] - size, 0)
    tail, _ = read_log(connection, run, attempt, start)
    # A cut line could show half of a character.
    return tail.partition(b"\n")[2] or tail if start else tail


def _content(chunk: Row[Any]) -> bytes:
    if chunk.url is None:
        return gzip.decompress(chunk.data)
    import fsspec

    with fsspec.open(chunk.url, "rb") as file:
        return gzip.decompress(file.read())
