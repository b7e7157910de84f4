"""The Dags that the engine knows, their versions, and whether each may start runs."""

import asyncio
import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import orjson

from kubedag.core.setups import TooManyPairs
from kubedag.core.slots import Slots
from kubedag.core.spec import timetable_of
from kubedag.core.states import AutoPause
from kubedag.core.timetable import RunTimes
from kubedag.engine.ports.observer import Mirror
from kubedag.engine.state.dag_sizes import size_of
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import Load
from kubedag.engine.state.records import Dag, TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.versions import Version
from kubedag.engine.state.views import Publisher
from kubedag.engine.state.wakeups import Topic, Wakeups
from kubedag.resources.checks import check_dag
from kubedag.resources.problems import summary
from kubedag.resources.values import GROUP, Json
from kubedag.store import tables
from kubedag.store.journal import Journal
from kubedag.store.store import Store

DELETED_DAG_AGE = 30 * 86400
_FULL = "ControllerFull"


@dataclass(eq=False, repr=False)
class Catalog:
    store: Store
    journal: Journal
    registry: Registry
    slots: Slots[TaskInstance]
    publisher: Publisher
    wakeups: Wakeups
    dirty: Dirty
    now: Callable[[], float]
    load: Load
    _too_large: dict[Dag, int] = field(default_factory=dict)  # with the size that each has no room for
    _applies: dict[Dag, Callable[[], None]] = field(default_factory=dict)  # what to do for those when there is room
    _is_looking: bool = False

    def apply(
        self,
        namespace: str,
        name: str,
        raw_spec: object,
        paused: bool | None,
        mirror: Mirror | None,
        accept_store: bool,
        apply_again: Callable[[], None] | None = None,
        group_names: Collection[str] = (),
    ) -> None:
        dag = self.registry.dag_named(namespace, name, self.now())
        stall = None if accept_store else self._mismatch(dag, mirror)
        version = _version_hash(raw_spec)
        if dag.applied == (applied := (version, paused, stall)) and not self._is_behind(dag, mirror):
            return
        dag.applied = applied
        self.registry.unlist_dag(dag)
        dag.is_present, dag.forget_at = True, None
        was_waiting = dag in self._too_large
        self._stop_waiting(dag)
        problem = self._load(dag, version, raw_spec, group_names)
        if dag in self._too_large:
            again = apply_again or partial(self.apply, namespace, name, raw_spec, paused, mirror, accept_store)
            self._applies[dag] = again
        elif was_waiting:
            self.look_for_room()
        dag.problem_reason, dag.problem = stall or problem or (None, None)
        dag.stale_mirror = mirror if stall else None
        if not stall and mirror and mirror.cursor and self._is_behind(dag, mirror):
            self._skip_to(dag, mirror.cursor)
        _set_pause(dag, paused)
        self.registry.list_dag(dag)
        self.dirty.dag(dag)
        self.publisher.save_dag(dag)
        self.wakeups.wake(Topic(namespace))
        self.journal.hurry()

    def set_commit(self, namespace: str, name: str, commit: Json | None) -> None:
        self.registry.dag_named(namespace, name, self.now()).commit = commit

    def look_for_room(self) -> None:
        """Once the change that may have made some is complete."""
        if self._too_large and not self._is_looking:
            self._is_looking = True
            asyncio.get_running_loop().call_soon(self.load_what_fits)

    def load_what_fits(self) -> None:
        """Of the Dags that wait for room."""
        self._is_looking, promised = False, 0
        for dag, size in list(self._too_large.items()):
            if self.registry.is_started and self.load.has_room_for(dag, size + promised):
                dag.applied = ()
                self._applies[dag]()
                promised += size if dag in self._too_large else 0  # its spec is being read again

    def remove(self, namespace: str, name: str) -> None:
        dag = self.registry.dags.get((namespace, name))
        if dag and dag.is_present:
            self.registry.unlist_dag(dag)
            self._forget_later(dag)
            dag.is_present, dag.applied, dag.current, dag.timetable = False, (), None, None
            self.dirty.dag(dag)
            self.publisher.save_dag(dag)
            self._stop_waiting(dag)
            self.load.set_version(dag, None)
            self.look_for_room()

    def stall(self, dag: Dag, reason: str, message: str) -> None:
        """It starts no runs until it is edited, or the controller restarts."""
        dag.problem_reason, dag.problem = reason, message
        dag.next_run_at = dag.next_logical_date = None
        self.publisher.save_dag(dag)

    def add_hidden(self, namespace: str, name: str, version: Version) -> Dag:
        """A Dag that is never present, for runs of the controller's own."""
        dag = self.registry.dag_named(namespace, name, self.now())
        dag.version, dag.current = version.hash, version
        self._forget_later(dag)
        self.journal.save(dag)
        return dag

    def _stop_waiting(self, dag: Dag) -> None:
        if self._too_large.pop(dag, None):
            del self._applies[dag]

    def _has_room(self, dag: Dag, version: str, size: int) -> bool:
        """After a restart, the versions that ran before it come first, and need no room."""
        is_behind_others = dag.problem_reason == _FULL and not self.registry.is_started
        if dag.version == version or self.load.dags.find(dag, version):
            return True
        return not is_behind_others and self.load.has_room_for(dag, size)

    def _forget_later(self, dag: Dag) -> None:
        max_age = dag.current.spec.history.max_age if dag.current else None
        dag.forget_at = self.now() + (DELETED_DAG_AGE if max_age is None else min(max_age, DELETED_DAG_AGE))

    def _load(self, dag: Dag, version: str, raw_spec: object, group_names: Collection[str]) -> tuple[str, str] | None:
        if dag.current and dag.version == version:
            return None
        spec, problems = check_dag(raw_spec, group_names=group_names)
        if spec is None:
            errors = [problem for problem in problems if not problem.is_warning]
            return errors[0].reason, summary(errors)
        if not self._has_room(dag, version, size := size_of(spec, raw_spec)):
            self._too_large[dag] = size
            room = f"the controller's {self.load.dags.capacity >> 20} MiB for Dags, which open runs use too"
            fix = "Delete some, or raise resources.limits.memory in the chart"
            return _FULL, f"this namespace has its part of {room}. {fix}"
        loaded = self.load.dags.find(dag, version) or Version(version, spec, size=size)
        try:
            _ = any(task.role == "setup" for task in spec.resolved_tasks) and loaded.graph
        except TooManyPairs as error:
            return "TooLarge", f"spec.tasks: {error}"
        if dag.version != version:
            key = {"namespace": dag.namespace, "dag": dag.name, "hash": version}
            self.journal.put(tables.versions, key | {"spec": raw_spec, "created_at": self.now()})
            if dag.version:
                self.dirty.history(dag)
        self.load.set_version(dag, loaded)
        dag.version, dag.current, dag.dag_id = version, loaded, spec.dag_id or dag.name
        dag.timetable = timetable_of(spec, datetime.fromtimestamp(dag.created_at, UTC))
        shown = {"description", "tags", "owner", "schedule", "timezone", "assets"}
        dag.summary = spec.model_dump(include=shown) | {"tasks": len(spec.resolved_tasks)}
        self.slots.limit_dag(dag.namespace, dag.name, spec.max_active_tasks)
        self.dirty.slots()
        return None

    def _mismatch(self, dag: Dag, mirror: Mirror | None) -> tuple[str, str] | None:
        """Going on with a lost or restored database would run again what has run."""
        store_id = self.store.id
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


def _set_pause(dag: Dag, switch: bool | None) -> None:
    """A pause after failures holds until the switch says so too. From then on the switch decides again."""
    if dag.auto_pause == AutoPause.ASKED:
        dag.is_paused, dag.auto_pause = True, AutoPause.SWITCHED if switch else AutoPause.ASKED
        return
    dag.is_paused = bool(dag.current and dag.current.spec.paused) if switch is None else switch
    if dag.auto_pause == AutoPause.SWITCHED and not dag.is_paused:
        dag.auto_pause = None


def _version_hash(raw_spec: object) -> str:
    try:
        text = orjson.dumps(raw_spec, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:  # check_dag will say what is wrong
        text = repr(raw_spec).encode(errors="replace")
    return hashlib.sha256(text).hexdigest()[:16]
