"""What the engine tells the outside about Dags, runs and backfills, each time after it has been committed."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kubedag.core.states import AutoPause, Role, RunState, RunType, TaskState
from kubedag.engine.ports.runtime import RunRef
from kubedag.resources.values import Json


@dataclass(frozen=True, slots=True)
class Mirror:
    """What a Dag's status remembers of the store, to notice one that was lost or restored."""

    store_id: str
    cursor: datetime | None


@dataclass(frozen=True, slots=True)
class DagView:
    namespace: str
    name: str
    version: str | None
    is_paused: bool
    problem_reason: str | None  # None: ready
    problem: str | None
    next_run_at: float | None
    mirror: Mirror
    keep_dag_runs: int
    auto_pause: AutoPause | None = None  # with ASKED, whoever keeps the Dag's pause switch should set it


@dataclass(frozen=True, slots=True)
class RunView:
    ref: RunRef
    uid: str | None  # None: the engine made the run, and the operator makes its DagRun
    run_id: str
    run_type: RunType
    version: str
    logical_date: datetime
    run_after: datetime
    conf: Json
    state: RunState
    reason: str
    message: str
    counts: Mapping[str, int]  # tasks by finished state, and "total"
    is_open: bool  # false once its hooks have run and its pods have gone
    started_at: float | None
    ended_at: float | None
    has_dag_run: bool  # it has had one since it was last queued
    idle: float = 0  # seconds since its start that it lay ended
    keeps_workspace: bool = False  # which must outlast its DagRun
    was_closed: bool = False  # it is open again only for its late hooks, so its end is no news


class TaskView(NamedTuple):  # several are made for each task, and a tuple is the quickest to make
    run: RunRef
    task_id: str
    map_index: int
    state: TaskState
    reason: str
    message: str
    tries: int
    started_at: float | None
    ended_at: float | None
    idle: float = 0
    role: Role = Role.TASK
    is_cached: bool = False
    cache_note: str | None = None


@dataclass(frozen=True, slots=True)
class BackfillView:
    namespace: str
    name: str
    uid: str
    cursor: datetime | None
    active: int
    succeeded: int
    failed: int
    kept: int
    is_finished: bool
    problem: str | None


class Observer:
    """Hears of changes. Its methods must return at once. An exception in one ends the process."""

    def dag_changed(self, dag: DagView) -> None:
        pass

    def dag_removed(self, dag: DagView) -> None:
        pass

    def run_changed(self, run: RunView) -> None:
        """Also called when only the counts change, and for each open run at start."""

    def sync_changed(self, run: RunView) -> None:
        """The only word of a run that reads a DagSource."""

    def task_changed(self, task: TaskView) -> None:
        pass

    def backfill_changed(self, backfill: BackfillView) -> None:
        pass
