"""DagSources: a pod reads each one every interval, and what it finds is applied.

What was last found is kept in memory only. After a restart each source is compiled once more, whatever the database
remembers, while its Dags go on from what the cluster holds.
"""

import asyncio
import time
import zlib
from dataclasses import dataclass, replace
from functools import partial

from kubedag.core.states import ENDED, RunState
from kubedag.engine.errors import Conflict
from kubedag.engine.ports.observer import RunView
from kubedag.engine.ports.runtime import RunRef
from kubedag.kube.client import ApiError
from kubedag.kube.operator.conditions import Phase, Report, condition, shorten, timestamp
from kubedag.kube.operator.dagsource_apply import Applier, UploadGone, reference_to
from kubedag.kube.operator.dagsource_job import sync_job
from kubedag.kube.operator.objects import Objects, annotation
from kubedag.kube.operator.reconciler import OWN_NAMESPACE, Reconciler, Tools
from kubedag.kube.operator.tenants import Held
from kubedag.kube.watch import Key
from kubedag.memory.budget import need
from kubedag.memory.sizes import parsed_size
from kubedag.resources.checks import parse_spec
from kubedag.resources.commits import commit_at
from kubedag.resources.requests import DagSourceSpec
from kubedag.resources.status import MAX_SOURCE_ERRORS, SourceError
from kubedag.resources.supply import Receipt, Supply
from kubedag.resources.values import GROUP, Json

SYNC_ANNOTATION = f"{GROUP}/sync"
_RETRY_SECONDS = 60
_RECOMPILE_SECONDS = 600  # a file may have failed for a passing reason, such as a busy node
_LARGEST_SUPPLY = 256 << 20  # when parsed
_BYTES_OF_RESOURCE = 512  # what an Applier remembers
_FIELDS = ("revision", "lastSyncAt", "dags", "errors", "warnings")


@dataclass(slots=True)
class _Found:
    receipt: Receipt
    first_revision: str  # that gave this supply. Dags name it, or each commit to the repository would rewrite them all
    supply: bytes  # compressed, and parsed only while it is applied
    parsed_size: int
    compiled_at: float
    has_errors: bool = False


@dataclass(slots=True)
class _Source:
    inputs: object  # when these change, it starts afresh
    applier: Applier
    due_at: float = 0
    run: RunRef | None = None
    view: RunView | None = None
    found: _Found | None = None
    report: Report | None = None
    size: int = 0  # as counted in the room for resources


class SourceReconciler(Reconciler):
    kind = "DagSource"
    workers = 4

    def __init__(self, tools: Tools, supplied: dict[str, Objects]) -> None:
        """`supplied` has the objects of each kind that a source may make."""
        super().__init__(tools)
        self._supplied = supplied
        self._sources: dict[Key, _Source] = {}

    def sync_changed(self, run: RunView) -> None:
        key = (run.ref.namespace, run.ref.source or "")
        if (source := self._sources.get(key)) and source.run == run.ref:
            source.view = run
            self.queue.add(key)

    def owner_of(self, run: RunRef) -> Json | None:
        body = self.objects.get((run.namespace, run.source or ""))
        return body and reference_to(body)

    def hold(self, body: Json, held: Held) -> None:
        self.publish(body, Report(Phase.STALLED, held.reason, str(held), _last_fields(body)))

    async def reconcile(self, key: Key) -> None:
        body, source = self.objects.get(key), self._sources.get(key)
        inputs = body and (body["metadata"]["uid"], body["metadata"]["generation"], annotation(body, SYNC_ANNOTATION))
        if source and source.inputs != inputs:
            if source.run:
                await self.engine.cancel_run(source.run.id)
            self.engine.resource_room.add(key[0], -self._sources.pop(key).size)
        if body is None:
            return  # Kubernetes collects what it owned
        async with self.spec_of(body) as raw_spec:
            spec, problems = parse_spec(DagSourceSpec, raw_spec)
        if self.is_refused(key):
            self.publish(body, OWN_NAMESPACE)
        elif spec is None:
            message = "; ".join(map(str, problems))
            self.publish(body, Report(Phase.STALLED, problems[0].reason, message, _last_fields(body)))
        elif not self.engine.started.is_set():
            self.queue.add(key, delay=1)
        else:
            if key not in self._sources:
                self._sources[key] = _Source(inputs, Applier(self.tools, self._supplied, self.objects, body))
            await self._advance(key, body, spec, self._sources[key])

    async def _advance(self, key: Key, body: Json, spec: DagSourceSpec, source: _Source) -> None:
        if source.view and source.view.state in ENDED:
            report = await self._conclude(body, spec, source, source.view)
            self._announce(body, source, report)
            pause = min(spec.interval, _RETRY_SECONDS) if report.reason == "SyncFailed" else spec.interval
            source.report, source.run, source.view, source.due_at = report, None, None, time.monotonic() + pause
        if source.run is None:
            if (left := source.due_at - time.monotonic()) > 0:
                self.queue.add(key, delay=left)
            else:
                self._start(key, body, spec, source)
        status = body.get("status", {})
        if source.report:
            self.publish(body, source.report)
        elif status.get("observedGeneration") != body["metadata"]["generation"] or condition(status, "Reconciling"):
            message = (source.view and source.view.message) or "A pod is reading it."
            self.publish(body, Report(Phase.RECONCILING, "Syncing", message, _last_fields(body)))

    def _start(self, key: Key, body: Json, spec: DagSourceSpec, source: _Source) -> None:
        found = source.found
        if found and found.has_errors and time.monotonic() > found.compiled_at + _RECOMPILE_SECONDS:
            found = source.found = None
        try:
            source.run = self.engine.syncs.start(*key, *sync_job(spec, found.receipt if found else None))
        except Conflict as conflict:
            source.report = Report(Phase.STALLED, conflict.reason, str(conflict), _last_fields(body))

    async def _conclude(self, body: Json, spec: DagSourceSpec, source: _Source, run: RunView) -> Report:
        def failed(why: str) -> Report:
            fields = source.report.fields if source.report else _last_fields(body)
            return Report(Phase.STALLED, "SyncFailed", why, fields)

        if run.state != RunState.SUCCESS:
            return failed(await self.engine.syncs.failure(run.ref))
        try:
            work = partial(self._apply, run.ref, spec, source)
            (found, count, errors, warnings), hold = await self.engine.budget.run(run.ref.namespace, source, work)
            hold.release()
        except (ValueError, UploadGone) as error:
            source.found = None
            return failed(f"What the pod returned cannot be used: {error}")
        except ApiError as error:
            if error.is_transient or error.status in (404, 409):
                raise
            return failed(f"What was found cannot be applied: {error}")
        fields: Json = {"revision": found.receipt.revision, "lastSyncAt": timestamp(run.ended_at), "dags": count}
        fields |= {"errors": _listed(errors), "warnings": _listed(warnings)}
        if errors:
            more = f" (and {len(errors) - 1} more, in status.errors)" if errors[1:] else ""
            return Report(Phase.STALLED, "FilesFailed", f"{errors[0].file}: {errors[0].message[:600]}{more}", fields)
        return Report(Phase.READY, "Synced", "Its Dags match its files.", fields)

    async def _apply(
        self, run: RunRef, spec: DagSourceSpec, source: _Source
    ) -> tuple[_Found, int, list[SourceError], list[SourceError]]:
        """What was found, how many Dags the source has now, its errors and its warnings."""
        found, room = await self._read(run, source.found), self.engine.resource_room
        need(found.parsed_size)
        supply = await asyncio.to_thread(lambda: Supply.model_validate_json(zlib.decompress(found.supply)))
        more = len(found.supply) + _BYTES_OF_RESOURCE * len(supply.resources) - source.size
        if more > 0 and not room.fits(run.namespace, more):
            raise ValueError("the controller has no memory for more resources in this namespace")
        room.add(run.namespace, more)
        source.found, source.size, found.has_errors = found, source.size + more, bool(supply.errors)
        commit = commit_at(found.first_revision, spec.git.url) if spec.git else None
        count, refusals = await source.applier.apply(supply, commit)
        return found, count, supply.errors + refusals, supply.warnings

    async def _read(self, run: RunRef, last: _Found | None) -> _Found:
        receipt = Receipt.model_validate_json(await self.engine.syncs.result(run))
        if last and last.receipt.supply == receipt.supply:
            return replace(last, receipt=receipt)
        if (data := await self.engine.syncs.upload(run.namespace, receipt.supply)) is None:
            raise UploadGone
        if (size := parsed_size(data) + len(data)) > _LARGEST_SUPPLY:
            limit = f"{_LARGEST_SUPPLY >> 20} MiB"
            raise ValueError(f"its resources would take over {limit} of memory. Split it among several DagSources")
        return _Found(receipt, receipt.revision, await asyncio.to_thread(zlib.compress, data), size, time.monotonic())

    def _announce(self, body: Json, source: _Source, report: Report) -> None:
        told = source.report.message if source.report else condition(body.get("status", {}), "Ready").get("message")
        if shorten(report.message) != shorten(told or ""):
            self.tools.events.record(self.kind, body, report.reason, report.message, report.phase is Phase.STALLED)


def _last_fields(body: Json) -> Json:
    return {name: value for name, value in body.get("status", {}).items() if name in _FIELDS}


def _listed(found: list[SourceError]) -> list[Json] | None:
    return [
        {"file": shorten(each.file), "message": shorten(each.message)} for each in found[:MAX_SOURCE_ERRORS]
    ] or None
