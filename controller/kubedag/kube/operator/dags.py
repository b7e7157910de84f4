"""Dags: the spec, the pause annotation and the mirror go to the engine, and its verdict comes back as status."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from kubedag.core.states import AutoPause
from kubedag.engine.ports.observer import DagView, Mirror, RunView
from kubedag.kube.operator.conditions import Phase, Report, condition, shorten, timestamp
from kubedag.kube.operator.objects import annotation
from kubedag.kube.operator.reconciler import OWN_NAMESPACE, Reconciler, Tools
from kubedag.kube.operator.task_groups import Revisions, TaskGroupReconciler
from kubedag.kube.operator.tenants import Held
from kubedag.kube.watch import Key, key_of
from kubedag.resources.commits import commit_in
from kubedag.resources.dag import PAUSED_ANNOTATION
from kubedag.resources.values import Json
from kubedag.store import reads

log = logging.getLogger(__name__)

ACCEPT_STORE_ANNOTATION = "kubedag.dev/accept-store"
_SWITCH = {None: None, "true": True, "false": False}
_AFTER_FAILURES = "PausedAfterFailures"
_PAUSED_AFTER_FAILURES = "Its latest runs failed (maxConsecutiveFailedRuns). Unpause it to go on."


class LastRun(NamedTuple):
    place: tuple[datetime, int]  # its logical date and its id, by which runs are ordered
    name: str
    state: str


class DagReconciler(Reconciler):
    kind = "Dag"

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self.groups = TaskGroupReconciler(tools)
        self.linked: dict[Key, Revisions] = {}  # the TaskGroups in what the engine has
        self.views: dict[Key, DagView] = {}
        self._applied: dict[Key, object] = {}
        self._last_runs: dict[Key, LastRun] = {}
        self._warned: dict[Key, object] = {}
        self._given_room: set[Key] = set()

    def dag_changed(self, dag: DagView) -> None:
        self.views[dag.namespace, dag.name] = dag
        self.queue.add((dag.namespace, dag.name))

    def dag_removed(self, dag: DagView) -> None:
        self.views.pop((dag.namespace, dag.name), None)

    def run_changed(self, run: RunView) -> None:
        key = (run.ref.namespace, run.ref.dag)
        last, changed = self._last_runs.get(key), LastRun((run.logical_date, run.ref.id), run.ref.name, str(run.state))
        if last is None or (changed.place >= last.place and changed != last):
            self._last_runs[key] = changed
            self.queue.add(key)

    def has_applied(self, metadata: Json) -> bool:
        """Whether the engine has this generation of a Dag, or a later one."""
        applied = self._applied.get((metadata["namespace"], metadata["name"]))
        return isinstance(applied, tuple) and applied[0] == metadata["uid"] and applied[1] >= metadata["generation"]

    def has_current_groups(self, key: Key) -> bool:
        return self.groups.are_current(key[0], self.linked.get(key, {}))

    def hold(self, body: Json, held: Held) -> None:
        key, status = key_of(body), body.get("status", {})
        mirror = _mirror(status) or Mirror(self.engine.store_id, None)
        self.views[key] = DagView(*key, None, False, held.reason, str(held), None, mirror, 0)  # it counts as stalled
        self._report(key, body, Report(Phase.STALLED, held.reason, str(held), status | {"nextRunAt": None}))

    def forget(self, namespace: str) -> None:
        self._last_runs = {key: last for key, last in self._last_runs.items() if key[0] != namespace}

    async def prepare(self) -> None:
        await self._recall_last_runs(self.engine.dag_names())
        for key in self.engine.dag_names():
            self._applied[key] = None
            self.queue.add(key)

    async def reconcile(self, key: Key) -> None:
        body, is_refused = self.objects.get(key), self.is_refused(key)
        if body is None or is_refused:
            if key in self._applied:
                self.engine.remove_dag(*key)
                del self._applied[key]
            self._last_runs.pop(key, None)
            self.linked.pop(key, None)
            self.groups.release(self, key)
        if body is None:
            self._warned.pop(key, None)
            self._given_room.discard(key)
            self.views.pop(key, None)
        elif is_refused:
            self._report(key, body, OWN_NAMESPACE)
        else:
            await self._apply(key, body)
            if (view := self.views.get(key)) and view.auto_pause == AutoPause.ASKED:
                body = await self._switch_to_paused(key)
            if view := self.views.get(key):
                self._report(key, body, _describe(view, self._last_runs.get(key), body.get("status", {})))

    async def _apply(self, key: Key, body: Json) -> None:
        # A value that we cannot read was more likely meant to pause than not.
        paused = _SWITCH.get(annotation(body, PAUSED_ANNOTATION), True)
        accepts = annotation(body, ACCEPT_STORE_ANNOTATION) == self.engine.store_id
        commit = commit_in(body["metadata"].get("annotations"))
        inputs = (body["metadata"]["uid"], body["metadata"]["generation"], paused, accepts, commit)
        if self._applied.get(key) != inputs or key in self._given_room or not self.has_current_groups(key):
            mirror = _mirror(body.get("status", {})) or self._restored_mirror(key)
            async with self.groups.linked(self, body) as linked:
                self._given_room.discard(key)
                again = partial(self._apply_again, key)
                self.engine.set_commit(*key, commit)
                self.engine.apply_dag(*key, linked.spec, paused, mirror, accepts, again, linked.names)
                self.linked[key] = linked.revisions
                await self.engine.settled()
            del linked  # or it would outlive its turn
            if key not in self._applied:  # a Dag that was deleted comes back with its history
                await self._recall_last_runs([key])
            self._applied[key] = inputs
        status, view = body.get("status", {}), self.views.get(key)
        if accepts and view and _mirrored(view).items() <= ({"cursor": None} | status).items():
            # Left in place, it would also wave through the next restore of this same store.
            patch = {"metadata": {"annotations": {ACCEPT_STORE_ANNOTATION: None}}}
            self.objects.refresh(await self.tools.client.patch(self.objects.path(key), patch, patience=0))

    async def _switch_to_paused(self, key: Key) -> Json:
        """The engine has paused it. With that in the annotation, people unpause it in the usual way."""
        patch = {"metadata": {"annotations": {PAUSED_ANNOTATION: "true"}}}
        body: Json = await self.tools.client.patch(self.objects.path(key), patch, patience=0)
        self.objects.refresh(body)
        self._given_room.add(key)  # it is applied again, even if the annotation said so already
        await self._apply(key, body)
        self.tools.events.record(self.kind, body, _AFTER_FAILURES, _PAUSED_AFTER_FAILURES, is_warning=True)
        return body

    def _apply_again(self, key: Key) -> None:
        self._given_room.add(key)
        self.queue.add(key)

    def _restored_mirror(self, key: Key) -> Mirror | None:
        """A restore often leaves status out."""
        tick = self.tools.tenants.restored_ticks.get(key[0], {}).get(key[1])
        return Mirror(self.engine.store_id, tick) if tick else None

    async def _recall_last_runs(self, keys: Iterable[Key]) -> None:
        """The engine speaks only of open runs, and one of those may be older than a run that has closed."""
        names = defaultdict(list)
        for namespace, name in keys:
            names[namespace].append(name)
        for namespace in names:
            query = partial(reads.recent_runs, namespace=namespace, names=names[namespace], count=1)
            for name, (run,) in (await self.tools.store.ask(query)).items():
                stored = LastRun((run["logical_date"], run["id"]), run["name"], run["state"])
                heard = self._last_runs.get((namespace, name))
                if heard is None or stored.place > heard.place:
                    self._last_runs[namespace, name] = stored

    def _report(self, key: Key, body: Json, report: Report) -> None:
        told = condition(body.get("status", {}), "Stalled").get("message")
        if report.phase is not Phase.STALLED:
            self._warned.pop(key, None)
        elif shorten(report.message) != told and report.message != self._warned.get(key):
            self._warned[key] = report.message
            log.warning("Dag stalled", extra={"namespace": key[0], "dag": key[1], "reason": report.reason})
            self.tools.events.record(self.kind, body, report.reason, report.message, is_warning=True)
        self.publish(body, report)


def _mirrored(view: DagView) -> Json:
    cursor = view.mirror.cursor  # exact, since the schedule may have to go on from it
    return {"storeId": view.mirror.store_id, "cursor": cursor and cursor.isoformat().replace("+00:00", "Z")}


def _mirror(status: Json) -> Mirror | None:
    if "storeId" not in status:
        return None
    return Mirror(status["storeId"], datetime.fromisoformat(status["cursor"]) if "cursor" in status else None)


def _describe(view: DagView, last: LastRun | None, status: Json) -> Report:
    fields: Json = {"version": view.version, "paused": view.is_paused, "nextRunAt": timestamp(view.next_run_at)}
    fields |= _mirrored(view)
    fields["lastRun"] = last.name if last else status.get("lastRun")
    fields["lastRunState"] = last.state if last else status.get("lastRunState")
    if view.problem_reason:
        return Report(Phase.STALLED, view.problem_reason, view.problem or "", fields)
    if view.auto_pause in (AutoPause.ASKED, AutoPause.SWITCHED):
        return Report(Phase.READY, _AFTER_FAILURES, _PAUSED_AFTER_FAILURES, fields)
    if view.is_paused:
        return Report(Phase.READY, "Paused", "It starts no scheduled runs. Manual runs still start.", fields)
    return Report(Phase.READY, "Accepted", "It is valid, and can run.", fields)
