"""The Dags that the engine knows, their versions, and whether each may start runs."""

import hashlib
from collections import defaultdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import orjson

from kubedag.core.spec import timetable_of
from kubedag.core.timetable import RunTimes
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.part import Part
from kubedag.engine.ports.observer import Mirror
from kubedag.engine.state.records import Dag, Version
from kubedag.resources.checks import check_dag
from kubedag.resources.values import GROUP
from kubedag.store import tables

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

_PROBLEMS_SHOWN = 5


class Catalog(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.dags: dict[tuple[str, str], Dag] = {}
        self.consumers: defaultdict[tuple[str, str], set[Dag]] = defaultdict(set)  # by namespace and asset
        self._by_id: dict[tuple[str, str], Dag] = {}

    def find(self, namespace: str, name_or_id: str) -> Dag | None:
        named = self.dags.get((namespace, name_or_id))
        return named if named and named.is_present else self._by_id.get((namespace, name_or_id), named)

    def get(self, namespace: str, name_or_id: str) -> Dag:
        if dag := self.find(namespace, name_or_id):
            return dag
        raise NotFound(f'there is no Dag "{name_or_id}" in namespace {namespace}')

    def runnable(self, namespace: str, name_or_id: str) -> tuple[Dag, Version]:
        dag = self.find(namespace, name_or_id)
        if dag is None or not dag.is_present:
            raise Conflict("DagNotFound", f'there is no Dag "{name_or_id}" in namespace {namespace}')
        if dag.runnable is None:
            raise Conflict("DagNotReady", f'Dag "{dag.name}" is not ready: {dag.problem or "it is being loaded"}')
        return dag, dag.runnable

    def apply(
        self,
        namespace: str,
        name: str,
        raw_spec: object,
        paused: bool | None = None,
        mirror: Mirror | None = None,
        accept_store: bool = False,
    ) -> None:
        dag = self.dags.get((namespace, name))
        if dag is None:
            dag = self.dags[namespace, name] = Dag(namespace, name, name, self.now())
        stall = None if accept_store else self._mismatch(dag, mirror)
        version = _version_hash(raw_spec)
        if dag.applied == (applied := (version, paused, stall)) and not self._is_behind(dag, mirror):
            return
        dag.applied = applied
        self._unlist(dag)
        dag.is_present, dag.forget_at = True, None
        problem = self._load(dag, version, raw_spec)
        dag.problem_reason, dag.problem = stall or problem or (None, None)
        dag.stale_mirror = mirror if stall else None
        if not stall and mirror and mirror.cursor and self._is_behind(dag, mirror):
            self._skip_to(dag, mirror.cursor)
        dag.is_paused = bool(dag.current and dag.current.spec.paused) if paused is None else paused
        self._list(dag)
        self.engine.scheduler.poke(dag)
        self.services.save_dag(dag)
        self.services.wake(namespace, "")
        self.journal.hurry()

    def remove(self, namespace: str, name: str) -> None:
        """Its cursor stays, and its history does for a while. Runs in progress go on."""
        dag = self.dags.get((namespace, name))
        if dag and dag.is_present:
            self._unlist(dag)
            self.engine.retention.forget_later(dag)
            dag.is_present, dag.applied, dag.current, dag.timetable = False, (), None, None
            self.engine.scheduler.poke(dag)
            self.services.save_dag(dag)

    def stall(self, dag: Dag, reason: str, message: str) -> None:
        """It starts no runs until it is edited, or the controller restarts."""
        dag.problem_reason, dag.problem = reason, message
        self.services.save_dag(dag)

    def load_hidden(self, dag: Dag, raw_spec: object) -> Version:
        """Gives a Dag that is not present a version to run. Raises Conflict."""
        if problem := self._load(dag, _version_hash(raw_spec), raw_spec):
            raise Conflict(*problem)
        self.engine.retention.forget_later(dag)
        self.journal.save(dag)
        assert dag.current
        return dag.current

    async def wait_for(self, namespace: str, name_or_id: str) -> tuple[Dag, Version]:
        while True:
            try:
                return self.runnable(namespace, name_or_id)
            except Conflict:
                await self.services.next_change(namespace, "").wait()

    def _load(self, dag: Dag, version: str, raw_spec: object) -> tuple[str, str] | None:
        if dag.current and dag.version == version:
            return None
        spec, problems = check_dag(raw_spec)
        if spec is None:
            errors = [problem for problem in problems if not problem.is_warning]
            more = [f"and {len(errors) - _PROBLEMS_SHOWN} more"] if len(errors) > _PROBLEMS_SHOWN else []
            return errors[0].reason, "; ".join([*map(str, errors[:_PROBLEMS_SHOWN]), *more])[:4000]
        if dag.version != version:
            key = {"namespace": dag.namespace, "dag": dag.name, "hash": version}
            self.journal.put(tables.versions, key | {"spec": raw_spec, "created_at": self.now()})
            if dag.version:
                self.engine.retention.notice(dag)
        dag.version, dag.current, dag.dag_id = version, Version(version, spec), spec.dag_id or dag.name
        dag.timetable = timetable_of(spec, datetime.fromtimestamp(dag.created_at, UTC))
        shown = {"description", "tags", "owner", "schedule", "timezone", "assets"}
        dag.summary = spec.model_dump(include=shown) | {"tasks": len(spec.tasks)}
        self.engine.slots.limit_dag(dag.namespace, dag.name, spec.max_active_tasks)
        self.engine.attempts.dispatch_soon()
        return None

    def _mismatch(self, dag: Dag, mirror: Mirror | None) -> tuple[str, str] | None:
        """Going on with a lost or restored database would run again what has run."""
        store_id = self.services.store.id
        command = f"kubectl annotate -n {dag.namespace} dag {dag.name} --overwrite {GROUP}/accept-store={store_id}"
        fix = f"To go on from where the Dag was: {command}"
        if mirror and mirror.store_id != store_id:
            return "StoreChanged", f"the database is not the one that this Dag ran with. {fix}"
        if self._is_behind(dag, mirror):
            return "StoreRestored", f"the database does not know of this Dag's latest runs. {fix}"
        return None

    @staticmethod
    def _is_behind(dag: Dag, mirror: Mirror | None) -> bool:
        if mirror is None or mirror.cursor is None:
            return False
        last = dag.last_times
        return last is None or last.logical_date < mirror.cursor

    @staticmethod
    def _skip_to(dag: Dag, date: datetime) -> None:
        on_schedule = next(dag.timetable.between(date, date, cursor=dag.last_times), None) if dag.timetable else None
        dag.move_cursor(on_schedule or RunTimes(date, date, date, date))

    def _list(self, dag: Dag) -> None:
        self._by_id[dag.namespace, dag.dag_id] = dag
        for asset in dag.current.spec.assets if dag.current else ():
            self.consumers[dag.namespace, asset].add(dag)

    def _unlist(self, dag: Dag) -> None:
        if self._by_id.get((dag.namespace, dag.dag_id)) is dag:
            del self._by_id[dag.namespace, dag.dag_id]
        for asset in dag.current.spec.assets if dag.current else ():
            self.consumers[dag.namespace, asset].discard(dag)


def _version_hash(raw_spec: object) -> str:
    try:
        text = orjson.dumps(raw_spec, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:  # check_dag will say what is wrong
        text = repr(raw_spec).encode(errors="replace")
    return hashlib.sha256(text).hexdigest()[:16]
