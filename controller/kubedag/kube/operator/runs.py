"""DagRuns, in both directions: a user's becomes a run, and a run that the engine made gets one."""

import asyncio
import logging
from collections import defaultdict
from dataclasses import dataclass, field

from kubedag.core.snapshot import label
from kubedag.core.states import ENDED, RunState, TaskState
from kubedag.engine.errors import Conflict
from kubedag.engine.ports.observer import DagView, RunView, TaskView
from kubedag.engine.ports.runtime import RunRef
from kubedag.kube.client import KUBEDAG, ApiError, api_path
from kubedag.kube.operator import dagrun, evidence
from kubedag.kube.operator.conditions import Phase, is_true
from kubedag.kube.operator.pruning import Pruning
from kubedag.kube.operator.reconciler import Reconciler, Tools
from kubedag.kube.operator.slimming import dropped_size
from kubedag.kube.operator.tenants import Held
from kubedag.kube.watch import Key
from kubedag.resources.checks import parse_spec
from kubedag.resources.requests import DagRunSpec
from kubedag.resources.values import API_VERSION, Json

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Run:
    """Kept while the run is open or its DagRun exists."""

    view: RunView
    had_object: bool = False  # if so, a missing DagRun was deleted; if not, it has yet to be made
    is_announced: bool = False
    refusal: ApiError | None = None  # why its DagRun cannot be made
    is_placed: asyncio.Event = field(default_factory=asyncio.Event)  # whether it has a DagRun is settled


class RunReconciler(Reconciler):
    kind = "DagRun"
    workers = 32

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        # A name may be used again while the run of the deleted DagRun still winds down.
        self._runs: dict[Key, dict[str | None, _Run]] = {}
        self._waiting: defaultdict[str, set[Key]] = defaultdict(set)  # by namespace: a Dag also goes by its dagId
        self._dags: dict[Key, object] = {}  # what of each Dag matters to those that wait
        self._unknown: dict[Key, str] = {}  # the UIDs that the store has been asked about in vain
        self._pruning = Pruning(self.queue.add)
        self._pruned: dict[Key, str] = {}

    def dag_changed(self, dag: DagView) -> None:
        key, state = (dag.namespace, dag.name), (dag.version, dag.problem)
        self._pruning.set_limit(key, dag.keep_dag_runs)
        if self._dags.get(key) != state:
            self._dags[key] = state
            for waiting in self._waiting.pop(dag.namespace, ()):
                self.queue.add(waiting)

    def dag_removed(self, dag: DagView) -> None:
        self._pruning.set_limit((dag.namespace, dag.name), None)
        self._dags.pop((dag.namespace, dag.name), None)

    def run_changed(self, run: RunView) -> None:
        known = self._track(run)
        if known.view.state in ENDED and run.state not in ENDED:  # cleared
            known.had_object = known.is_announced = False
            known.refusal = None
            known.is_placed.clear()
        known.had_object |= run.was_closed  # an alert does not bring back a DagRun that was deleted or pruned
        known.view = run
        self.queue.add(_key(run.ref))

    def task_changed(self, task: TaskView) -> None:
        if task.state == TaskState.FAILED and (body := self.objects.get(_key(task.run))):
            message = f"{label(task.task_id, task.map_index)}: {task.reason}: {task.message}".rstrip(": ")
            self.tools.events.record(self.kind, body, "TaskFailed", message, is_warning=True)

    async def owner_of(self, ref: RunRef) -> Json | None:
        """The owner reference for a run's pods, once its DagRun exists. None if that was deleted.

        Raises ApiError if it is refused, so that the task waits with a reason and a deadline, as for a refused pod.
        """
        for run in self._runs.get(_key(ref), {}).values():
            if run.view.ref.id == ref.id:
                await run.is_placed.wait()
                if body := self._object_of(run.view):
                    uid = body["metadata"]["uid"]
                    return {"apiVersion": API_VERSION, "kind": self.kind, "name": ref.name, "uid": uid}
                if run.refusal and not run.had_object:
                    raise run.refusal
                break
        return None

    def make_room(self) -> None:
        """Nothing else would bring a closed DagRun back to `reconcile`, where it gives way."""
        for key in self._pruning.oldest_first():
            if self._is_crowded(key[0]):
                self.queue.add(key)

    def hold(self, body: Json, held: Held) -> None:
        if not (dagrun.is_ours(body) or dagrun.was_accepted(body.get("status", {}))):
            self.publish(body, dagrun.describe_unstarted(Phase.RECONCILING, held.reason, str(held)))

    def forget(self, namespace: str) -> None:
        for key in [key for key in self._runs if key[0] == namespace]:
            for run in self._runs.pop(key).values():
                run.had_object = True  # one that is about to get its DagRun gets none

    async def prepare(self) -> None:
        for view in self.engine.open_runs():
            run = self._track(view)
            if not (body := self._object_of(view)):
                run.had_object = view.has_dag_run or view.state in ENDED
            elif await evidence.has_stepped_back(self.tools.store, view, body.get("status", {})):
                message = "The database was restored to a time before this run had ended. It is not executed again."
                self.tools.events.record(self.kind, body, "StoreRestored", message, is_warning=True)
                await self.engine.mark(view.ref.id, None, body["status"]["state"], force=True)
            self.queue.add(_key(view.ref))

    async def reconcile(self, key: Key) -> None:
        body = self.objects.get(key)
        if body and self._pruned.get(key) == body["metadata"]["uid"]:
            return
        self._pruned.pop(key, None)
        if not body:
            self._unknown.pop(key, None)
            self._waiting.get(key[0], set()).discard(key)
            self._pruning.forget(key)
        for run in list(self._runs.get(key, {}).values()):
            if not self._object_of(run.view):
                await self._settle_without_object(key, run)
        if body:
            await self._settle(key, body)

    async def _settle(self, key: Key, body: Json) -> None:
        uid, status = dagrun.run_uid(body), body.get("status", {})
        run = self._runs.get(key, {}).get(uid) or await self._look_up(key, body)
        if run:
            self._place(run)
            run.is_placed.set()
            self._show(body, run)
        elif key in self._unknown:
            self.publish(body, dagrun.describe_unknown(status), may_wait=is_true(status, "Finished"))
        if dagrun.is_ours(body):
            if run and run.view.is_open:
                self._pruning.forget(key)
            elif self._pruning.is_due(key, body, run.view.ended_at if run else None) or self._is_crowded(key[0]):
                await self._prune(key, body, keeps_workspace=bool(run and run.view.keeps_workspace))

    def _is_crowded(self, namespace: str) -> bool:
        """Our closed DagRuns give way well before a user's resource has to wait."""
        room = self.engine.resource_room
        return not room.fits(namespace, room.capacity // 16)

    async def _look_up(self, key: Key, body: Json) -> _Run | None:
        if self._unknown.get(key) == body["metadata"]["uid"]:
            return None
        self._unknown.pop(key, None)
        if body.get("status", {}).get("reason") == "InvalidSpec":  # for good, since the spec cannot be edited
            return None
        if dagrun.is_ours(body) or dagrun.was_accepted(body.get("status", {})):
            view = await self.engine.find_run(*key, dagrun.run_uid(body))
            if view is None or view.uid != dagrun.run_uid(body):
                self._unknown[key] = body["metadata"]["uid"]
                return None
        else:
            view = await self._submit(key, body)
        return self._track(view) if view else None

    async def _submit(self, key: Key, body: Json) -> RunView | None:
        # Before asking, since the Dag may arrive while we wait for the answer.
        self._waiting[key[0]].add(key)
        try:
            view = await self._request(key, body)
        except Conflict as conflict:
            phase = Phase.FAILED if conflict.reason == "InvalidSpec" else Phase.RECONCILING
            self.publish(body, dagrun.describe_unstarted(phase, conflict.reason, str(conflict)))
            if conflict.reason == "TooManyRuns":
                self.queue.add(key, delay=30)
            elif phase is Phase.FAILED:
                self._waiting[key[0]].discard(key)
            return None
        self._waiting[key[0]].discard(key)
        return view

    async def _request(self, key: Key, body: Json) -> RunView:
        uid = body["metadata"]["uid"]
        if dropped_size(body) and "reason" in body.get("status", {}):  # no need to read it only to go on waiting
            if (view := await self.engine.find_run(*key, uid)) and view.uid == uid:
                return view
            self.engine.check_takes_runs(key[0], body["spec"].get("dag", ""))
        async with self.spec_of(body) as raw_spec:
            spec, problems = parse_spec(DagRunSpec, raw_spec)
            if spec is None:
                raise Conflict("InvalidSpec", "; ".join(map(str, problems)))
            return await self.engine.submit_run(*key, uid, spec)

    def _show(self, body: Json, run: _Run) -> None:
        view, status = run.view, body.get("status", {})
        report = dagrun.describe(view, self.engine.store_id)
        has_ended, was_finished = view.state in ENDED, is_true(status, "Finished")
        # A user's DagRun must say at once that it was accepted, or a new store would execute it again. Ours never is.
        self.publish(body, report, may_wait=dagrun.is_ours(body) and not has_ended and not was_finished)
        if has_ended and not was_finished and not run.is_announced:
            run.is_announced = True
            failed = view.state == RunState.FAILED
            self.tools.events.record(self.kind, body, "RunFailed" if failed else "RunSucceeded", report.message, failed)

    async def _settle_without_object(self, key: Key, run: _Run) -> None:
        if not run.had_object:
            await self._create(key, run)
            if self._object_of(run.view):
                return
        if run.had_object and run.view.state not in ENDED:
            await self._cancel(run.view)
        run.is_placed.set()
        if not run.view.is_open and not self._object_of(run.view):
            self._drop(key, run.view.uid)

    async def _create(self, key: Key, run: _Run) -> None:
        client = self.tools.client
        if self.objects.get(key):
            log.warning("a run has no DagRun, since its name is taken", extra={"namespace": key[0], "run": key[1]})
            return
        try:
            await self.tools.tenants.confirm(key[0])
            if run.had_object:  # its namespace has changed hands
                return
            body = await client.create(api_path(KUBEDAG, "dagruns", key[0]), dagrun.build_dag_run(run.view), patience=0)
        except ApiError as error:
            if error.status == 409:
                self.objects.take_up(await client.get(self.objects.path(key), patience=0), needs_room=False)
                if not self.objects.get(key):
                    raise  # its namesake is still being deleted
                return
            # A quota or a webhook, which answers 500 if it cannot be reached.
            is_refused = not error.is_transient or "failed calling webhook" in str(error)
            is_too_late = is_refused and not run.view.is_open
            if error.status in (404, 410) or "being terminated" in str(error) or is_too_late:
                run.had_object = True  # as good as deleted
                return
            if is_refused:
                run.refusal = error
                run.is_placed.set()
            raise
        else:
            self.objects.put(body)
            self._place(run)

    def _place(self, run: _Run) -> None:
        run.had_object = True
        if run.view.state not in ENDED:  # or it could be pruned just as it is cleared
            self.engine.note_dag_run(run.view.ref.id)

    async def _cancel(self, view: RunView) -> None:
        live = await self.tools.client.find(self.objects.path(_key(view.ref)), patience=0)
        if live and "deletionTimestamp" not in live["metadata"] and dagrun.run_uid(live) == view.uid:
            self.objects.take_up(live, needs_room=False)
            return
        await self.engine.cancel_run(view.ref.id, reason="Cancelled", message="Its DagRun was deleted.")

    async def _prune(self, key: Key, body: Json, keeps_workspace: bool) -> None:
        # Forgotten first: if the run is cleared from here on, it gets a new DagRun and is not taken for cancelled.
        self._drop(key, dagrun.run_uid(body))
        await self.tools.client.delete(
            self.objects.path(key), body["metadata"]["uid"], orphans=keeps_workspace, patience=30
        )
        self._pruned[key] = body["metadata"]["uid"]
        self._pruning.forget(key)

    def _drop(self, key: Key, uid: str | None) -> None:
        self._runs.get(key, {}).pop(uid, None)
        if not self._runs.get(key):
            self._runs.pop(key, None)

    def _track(self, view: RunView) -> _Run:
        """What the engine has told us wins over `view`, which may have been read before."""
        runs = self._runs.setdefault(_key(view.ref), {})
        if view.uid not in runs or runs[view.uid].view.ref.id < view.ref.id:
            runs[view.uid] = _Run(view)
        return runs[view.uid]

    def _object_of(self, view: RunView) -> Json | None:
        body = self.objects.get(_key(view.ref))
        is_pruned = body and self._pruned.get(_key(view.ref)) == body["metadata"]["uid"]
        return body if body and not is_pruned and dagrun.run_uid(body) == view.uid else None


def _key(ref: RunRef) -> Key:
    return ref.namespace, ref.name
