"""The checks of `kubedag doctor` that only the controller can make."""

import asyncio
import secrets
import time

from kubedag.kube.access.rights import REVIEWS, controllers_rights, of_controllers_rights, review_spec
from kubedag.kube.backups import Backups
from kubedag.kube.client import ApiError
from kubedag.kube.operator.reconciler import Tools
from kubedag.resources.access import Right
from kubedag.resources.findings import Finding, State
from kubedag.resources.values import format_bytes, format_duration
from kubedag.store import objects

_PATIENCE = 15
_OVERDUE_AFTER = 3600
_WITHHELD = "an administrator's `kubedag doctor` shows the error"
_BUCKET_FIX = (
    "Check the bucket's name, and that the credentials in the chart's envFrom may list, put, get and delete there"
)


class Health:
    def __init__(self, tools: Tools, backups: Backups | None) -> None:
        self._tools, self._backups = tools, backups
        self._turn = asyncio.Lock()  # each look costs dozens of calls to Kubernetes, which tasks need more
        self._write: asyncio.Task[None] | None = None

    async def findings(self, namespace: str, with_errors: bool) -> list[Finding]:
        """An object store's error may name its address and account, or quote a signed URL."""
        rights, bucket = await asyncio.gather(self._rights(namespace), self._bucket(with_errors))
        return [rights, self._database(), bucket, self._backup(with_errors)]

    async def _rights(self, namespace: str) -> Finding:
        config, at_once = self._tools.config, asyncio.Semaphore(8)

        async def is_allowed(right: Right) -> bool:
            async with at_once:
                path, review = f"{REVIEWS}/selfsubjectaccessreviews", {"spec": review_spec(right)}
                answer = await self._tools.client.create(path, review, patience=0, timeout=_PATIENCE)
            return bool(answer["status"].get("allowed"))

        needed = controllers_rights(config.install, namespace if config.manages(namespace) else None)
        try:
            async with self._turn:
                answers = await asyncio.gather(*map(is_allowed, needed))
        except ApiError as error:
            return Finding("controller-rights", State.NOT_CHECKED, f"Kubernetes did not tell the controller: {error}")
        return of_controllers_rights([right for right, is_had in zip(needed, answers, strict=True) if not is_had])

    def _database(self) -> Finding:
        space = self._tools.engine.parts.space
        fix = "Remove other files from its volume, or enlarge that and the chart's persistence.size or database.size"
        if outage := space.outage():
            check_server = "Check the database's server. The controller's log has the error"
            return Finding("database", State.FAILED, outage, fix if space.is_full else check_server)
        figures = space.figures()
        holds = f"holds {format_bytes(figures['store_used_bytes'])}"
        holds += f" of {format_bytes(size)}" if (size := figures.get("store_size_bytes")) else ""
        if space.is_nearly_full():
            return Finding("database", State.WARNING, f"its volume is nearly full, and it {holds}", fix)
        return Finding("database", State.OK, f"it takes writes, and {holds}")

    async def _bucket(self, with_errors: bool) -> Finding:
        if not (url := self._tools.config.storage_url):
            return Finding("object-store", State.OK, "none is needed, since storage.url is not set")
        if self._write is None or self._write.done():  # a store that hangs must not gather threads
            self._write = asyncio.create_task(asyncio.to_thread(_try_writing, url))
        try:
            await asyncio.wait_for(asyncio.shield(self._write), _PATIENCE)
        except (objects.ObjectError, TimeoutError) as error:
            why = (str(error) or f"no answer in {_PATIENCE} s") if with_errors else _WITHHELD
            return Finding("object-store", State.FAILED, f"storage.url takes no writes: {why}", _BUCKET_FIX)
        return Finding("object-store", State.OK, "the controller can write to storage.url")

    def _backup(self, with_errors: bool) -> Finding:
        if not self._tools.store.volume:
            return Finding("backup", State.NOT_CHECKED, "PostgreSQL's own backups apply")
        if not (backups := self._backups):
            fix = "Set the chart's backups.keep above 0" if self._tools.config.storage_url else "Set storage.url"
            return Finding("backup", State.WARNING, "the database is not backed up on a schedule", fix)
        age = time.time() - backups.last_at
        last = f"the last backup is {format_duration(max(age, 1))} old" if backups.last_at else "none is made yet"
        if backups.error:
            fix = _BUCKET_FIX if backups.is_buckets_fault else "Mend that. The controller tries again within an hour"
            why = _WITHHELD if backups.is_buckets_fault and not with_errors else backups.error
            return Finding("backup", State.FAILED, f"the last try failed: {why}", fix)
        if self._tools.config.restore_from:
            message = f"{last}, but a new volume would start from the one that was restored"
            return Finding("backup", State.WARNING, message, "Empty the chart's backups.restoreFrom")
        if age > backups.every + _OVERDUE_AFTER:
            return Finding("backup", State.WARNING, f"{last}, and one is under way", "Look again when it has ended")
        return Finding("backup", State.OK, last)


def _try_writing(storage_url: str) -> None:
    url = f"{storage_url}/_doctor/{secrets.token_hex(8)}"
    objects.put(url, b"1")
    try:
        objects.get(url)
    finally:
        objects.delete([url])
