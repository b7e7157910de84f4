"""Backs a SQLite database up on a schedule, and restores it. The object store says when the last one was made."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kubedag.kube.client import backoff
from kubedag.kube.config import Config
from kubedag.store import backups
from kubedag.store.database import StoreError
from kubedag.store.objects import ObjectError
from kubedag.store.store import Store

log = logging.getLogger(__name__)


async def restore(url: str, file: Path) -> None:
    """When cancelled it waits for its thread, which must not outlast the lock on the database."""
    stop = threading.Event()
    work = asyncio.create_task(asyncio.to_thread(backups.restore_once, url, file, stop))
    try:
        is_restored = await asyncio.shield(work)
    finally:
        stop.set()
        await asyncio.gather(work, return_exceptions=True)
    log.info("restored the database" if is_restored else "this volume has had that backup already", extra={"url": url})


class Backups(Collector):
    def __init__(self, file: Path, folder: str, every: float, keep: int) -> None:
        self.every = every
        self.last_at = 0.0
        self.error = ""  # of the last try
        self.is_buckets_fault = False
        self._file, self._folder, self._keep = file, folder, keep
        self._stop = threading.Event()

    @classmethod
    def of(cls, config: Config, store: Store, cluster: str) -> "Backups | None":
        """The cluster is part of the name, since two clusters may each have an install that is restored from one."""
        if not (store.volume and config.storage_url and config.backups_kept):
            return None
        folder = f"{backups.root_of(config.storage_url)}/{config.namespace}.{config.service}.{cluster}/{store.id}"
        return cls(Path(str(store.database.url.database)), folder, config.backup_interval, config.backups_kept)

    async def run(self) -> None:
        pauses = backoff(30, 3600)
        try:
            while True:
                try:
                    await asyncio.to_thread(self._back_up_if_due)
                except Exception as error:  # scheduling goes on, whatever is wrong with backups
                    self.error, self.is_buckets_fault = str(error) or repr(error), isinstance(error, ObjectError)
                    is_expected = isinstance(error, ObjectError | StoreError)
                    log.warning("the backup failed", extra={"error": self.error}, exc_info=not is_expected)
                    await asyncio.sleep(min(next(pauses), self.every))
                else:
                    self.error, pauses = "", backoff(30, 3600)
                    await asyncio.sleep(self.last_at + self.every - time.time())
        finally:
            self._stop.set()

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("kubedag_backup_ok", "Whether the last try at a backup succeeded.", not self.error)
        yield GaugeMetricFamily("kubedag_backup_timestamp_seconds", "When the last backup began, or 0.", self.last_at)
        yield GaugeMetricFamily("kubedag_backup_interval_seconds", "How often a backup is due.", self.every)

    def _back_up_if_due(self) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        last = next((each for each in backups.listed(self._folder) if each.at <= now), None)
        self.last_at = last.at.timestamp() if last else 0
        if last and now.timestamp() < self.last_at + self.every:
            url = last.url
        else:
            url = backups.make(self._file, self._folder, now, self._stop)
            self.last_at = now.timestamp()
            log.info("backed up", extra={"url": url})
        backups.prune(self._folder, self._keep, url)
