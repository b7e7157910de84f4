"""What the engine knows of the database's room, and the allowance that keeps logs from outrunning their removal."""

import asyncio
from collections import Counter

from kubedag.engine.state.records import Dag
from kubedag.resources.values import format_bytes
from kubedag.store.store import Store
from kubedag.store.usage import CHUNK_ROW
from kubedag.store.volume import Measure

# Of the whole: for what the database can still take, and for what is free on its volume. The alert rule has the same.
_LEAST_FREE, _LEAST_SPARE = 0.1, 0.02


class Space:
    def __init__(self, store: Store, size: int | None) -> None:
        self.size = size  # what the installation gives the database
        self.measured = Measure(0)
        self.files = 0  # what blobs take of that
        self.log_bytes_written = 0
        self.log_bytes_removed = self.runs_removed = 0
        self.lost_runs: Counter[Dag] = Counter()
        self.is_check_due = asyncio.Event()
        self._store = store
        self._allowance = self._granted = 1 << 20
        self._renewed = asyncio.Event()

    async def admits_log(self, size: int) -> bool:
        """False if what room there is must be left to scheduling."""
        while self._allowance <= 0:
            self.is_check_due.set()
            await self._renewed.wait()
            if not self._granted:
                return False
        self._allowance -= size
        return True

    def count_log(self, admitted: int, packed: int) -> None:
        self._allowance += admitted - packed - CHUNK_ROW
        self.log_bytes_written += packed + CHUNK_ROW
        if self._allowance < self._granted / 2:
            self.is_check_due.set()

    def allow_logs(self, size: int) -> None:
        """Until the next check."""
        self._allowance = self._granted = size
        self._renewed.set()
        self._renewed.clear()

    def count_files(self, size: int) -> None:
        if size != self.files:
            self.files = size
            self.is_check_due.set()

    def room(self, measure: Measure) -> int | None:
        left = self.size and max(self.size - self.files, self.size // 4)
        return min(filter(None, (left, measure.reach)), default=None)

    def whole(self, measure: Measure) -> int | None:
        """The room, with what other files take of it."""
        return min(filter(None, (self.size, measure.volume)), default=None)

    def figures(self) -> dict[str, int]:
        """Other files may have come since the last check, so the volume is looked at again."""
        volume = self._store.volume
        now = volume.measure(self.measured.used) if volume else self.measured
        room, whole = self.room(now), self.whole(now)
        known = {"store_size_bytes": whole, "store_free_bytes": max(room - now.used, 0)} if room and whole else {}
        if now.spare is not None:
            known["volume_free_bytes"] = now.spare
        return known | {"store_used_bytes": now.used, "store_full": self._store.is_full}

    @property
    def is_full(self) -> bool:
        return self._store.is_full

    def is_nearly_full(self) -> bool:
        figures = self.figures()
        if not (whole := figures.get("store_size_bytes")):
            return False
        spare = figures.get("volume_free_bytes", whole)
        return figures["store_free_bytes"] < _LEAST_FREE * whole or spare < _LEAST_SPARE * whole

    def outage(self) -> str | None:
        if self._store.is_full:
            return f"the database's volume is full{self._amounts()}"
        return None if self._store.is_healthy else "the database takes no writes"

    def explain(self, dag: Dag | None) -> list[str]:
        lines = []
        fix = "Remove other files from it, or enlarge it."
        if outage := self.outage():
            lines.append(f"Nothing starts or advances, since {outage}. {fix * self._store.is_full}".strip())
        elif self.is_nearly_full():
            lines.append(f"The database's volume is nearly full{self._amounts()}, so logs give way early. {fix}")
        if dag and (count := self.lost_runs[dag]):
            lines.append(f"To make room in the database, the Dag has lost its oldest runs early: {count:,} of them.")
        return lines

    def _amounts(self) -> str:
        figures = self.figures()
        if "store_size_bytes" not in figures:
            return ""
        used, whole = format_bytes(figures["store_used_bytes"]), format_bytes(figures["store_size_bytes"])
        return f" (the database holds {used} of its {whole})"
