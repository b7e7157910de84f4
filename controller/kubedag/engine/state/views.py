"""Saves a record, and tells the observers how it stands once that is committed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from kubedag.core.states import RunState, RunType
from kubedag.engine.ports.observer import BackfillView, DagView, Mirror, Observer, RunView, TaskView
from kubedag.engine.ports.runtime import RunRef
from kubedag.engine.state.backfill import Backfill
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.store.journal import Journal, Record
from kubedag.store.store import Store


class Publisher:
    def __init__(self, store: Store, journal: Journal, observers: Sequence[Observer]) -> None:
        self._store = store
        self._journal = journal
        self._listeners: dict[str, list[Any]] = {name: [] for name in vars(Observer) if not name.startswith("_")}
        for observer in observers:
            self.add(observer)

    def add(self, observer: Observer) -> None:
        for method, listeners in self._listeners.items():
            if getattr(type(observer), method) is not getattr(Observer, method):
                listeners.append(getattr(observer, method))

    def save_quietly(self, record: Record) -> None:
        """For a change that no observer needs to hear of."""
        self._journal.save(record)

    def save_dag(self, dag: Dag) -> None:
        self._journal.save(dag)
        last = dag.last_times
        view = DagView(
            dag.namespace,
            dag.name,
            dag.version,
            dag.is_paused,
            dag.problem_reason,
            dag.problem,
            dag.next_run_at,
            dag.stale_mirror or Mirror(self._store.id, last.logical_date if last else None),
            dag.current.spec.history.dag_runs if dag.current else 10,
            dag.auto_pause,
        )
        self._tell("dag_changed" if dag.is_present else "dag_removed", view)

    def save_run(self, run: Run) -> None:
        self._journal.save(run)
        self.tell_of_run(run)

    def tell_of_run(self, run: Run) -> None:
        method = "sync_changed" if run.source else "run_changed"
        if self._listeners[method]:
            self._tell(method, run_view(run))

    def save_task(self, task: TaskInstance) -> None:
        self._journal.save(task)
        if self._listeners["task_changed"] and not task.parent.source:
            view = TaskView(
                task.parent.ref,
                task.task_id,
                task.map_index,
                task.state,
                task.reason,
                task.message,
                task.tries,
                task.started_at,
                task.ended_at,
                task.idle,
                task.role,
                task.is_cached,
                task.cache_note,
            )
            self._tell("task_changed", view)

    def save_backfill(self, each: Backfill) -> None:
        self._journal.save(each)
        counts = len(each.active), each.succeeded, each.failed, each.kept
        view = BackfillView(each.namespace, each.name, each.uid, each.cursor, *counts, each.is_finished, each.problem)
        self._tell("backfill_changed", view)

    def _tell(self, method: str, view: object) -> None:
        for listener in self._listeners[method]:
            self._journal.after_commit(partial(listener, view))


def run_view(run: Any) -> RunView:
    """Of a run in memory or of its row."""
    return RunView(
        RunRef(run.id, run.namespace, run.dag, run.name, run.source),
        run.uid,
        run.run_id,
        RunType(run.run_type),
        run.version,
        run.logical_date,
        run.run_after,
        run.conf,
        RunState(run.state),
        run.reason,
        run.message,
        run.counts,
        run.is_open,
        run.started_at,
        run.ended_at,
        run.has_dag_run,
        run.idle,
        run.workspace_until is not None,
        isinstance(run, Run) and run.was_closed,
    )
