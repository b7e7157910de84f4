"""Turns a container's timestamped log, read in any pieces and any number of times, into each line once."""

import re
from datetime import UTC, datetime

# The kubelet writes its own complaints into the stream too, with status 200 and no timestamp.
_LINE = re.compile(rb"^(\d{4}-\d\d-\d\dT[0-9:.]+(?:Z|[-+]\d\d:\d\d)) (.*\n)", re.MULTILINE)
_MAX_LINE_BYTES = 2**20


class Lines:
    """The cursor is the latest timestamp that was passed on, and how many lines had it."""

    def __init__(self, cursor: str = "") -> None:
        stamp, _, count = cursor.partition(" ")
        self._stamp = stamp.encode()
        self._count = int(count or 0)
        self._repeats: int | None = None  # while a read goes over old ground: the lines left with that timestamp
        self._unended = b""
        self._left_over = b""

    @property
    def cursor(self) -> str:
        return f"{self._stamp.decode()} {self._count}" if self._stamp else ""

    def begin(self) -> str | None:
        """Starts a new read. Returns its sinceTime, which the API server cuts to the second anyway."""
        self._keep_unended()
        if not self._stamp:
            return None
        self._repeats = self._count
        return _moment(self._stamp)[0].astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def feed(self, chunk: bytes) -> bytes:
        whole, newline, self._unended = (self._unended + chunk).rpartition(b"\n")
        whole += newline
        if len(self._unended) > _MAX_LINE_BYTES:
            whole += self._unended + b"\n"
            self._unended = self._unended[:40].partition(b" ")[0] + b" "
        return self._take(whole)

    def finish(self) -> bytes:
        """The last line if it has no newline, from an earlier read if the log has vanished since."""
        self._keep_unended()
        self._repeats = None
        return self._take(self._left_over + b"\n")[:-1]

    def _keep_unended(self) -> None:
        lines = _LINE.findall(self._unended + b"\n")
        is_new = lines and (self._repeats is None or not self._count_old(lines))
        if is_new and len(self._unended) > len(self._left_over):
            self._left_over = self._unended
        self._unended = b""

    def _take(self, data: bytes) -> bytes:
        lines = _LINE.findall(data)
        if self._repeats is not None:
            lines = lines[self._count_old(lines) :]
        if not lines:
            return b""
        self._left_over = b""
        stamps, texts = zip(*lines, strict=True)
        # stdout and stderr are stamped apart, so the last line is not always the latest.
        latest = max(stamps)
        if latest == self._stamp:
            self._count += stamps.count(latest)
        elif not self._stamp or _moment(latest) > _moment(self._stamp):
            self._stamp, self._count = latest, stamps.count(latest)
        return b"".join(texts)

    def _count_old(self, lines: list[tuple[bytes, bytes]]) -> int:
        cursor = _moment(self._stamp)
        for index, (stamp, _) in enumerate(lines):
            if stamp == self._stamp and self._repeats:
                self._repeats -= 1
            elif _moment(stamp) >= cursor:
                self._repeats = None
                return index
        return len(lines)


def _moment(stamp: bytes) -> tuple[datetime, bytes]:
    """The digits tell apart what a datetime's microseconds cannot."""
    return datetime.fromisoformat(stamp.decode()), stamp[19:29]
