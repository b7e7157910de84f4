"""The one loop: takes what is dirty to its reconciler, until nothing is left."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kubedag.core.slots import Slots
from kubedag.engine.attempts.dispatch import Dispatcher
from kubedag.engine.recovery.quarantine import Quarantine
from kubedag.engine.recovery.retention import Retention
from kubedag.engine.recovery.workspaces import WorkspaceExpiry
from kubedag.engine.runs.lifecycle import RunReconciler
from kubedag.engine.runs.tasks import TaskReconciler
from kubedag.engine.scheduling.scheduler import DagReconciler
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.records import Dag, Run, TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.store.journal import Journal

_MOST_ERRORS = 3  # of one run or Dag in one pass. After that, failing it is what fails


@dataclass(eq=False, repr=False)
class Loop:
    journal: Journal
    registry: Registry
    dirty: Dirty
    slots: Slots[TaskInstance]
    dispatcher: Dispatcher
    tasks: TaskReconciler
    runs: RunReconciler
    dags: DagReconciler
    retention: Retention
    workspaces: WorkspaceExpiry
    quarantine: Quarantine
    fatal: BaseException | None = None

    def drain(self, grants_slots: bool = True) -> None:
        """Tasks come before their runs, and slots last, so that priority decides among all that is ready together."""
        dirty, errors = self.dirty, dict[object, int]()
        try:
            while self.fatal is None:
                if dirty.errors:
                    self._contain(*dirty.errors.pop(0), errors)
                elif dirty.tasks:
                    batch: Any
                    batch, dirty.tasks = dirty.tasks, {}
                    self._each(self.tasks.reconcile, batch, errors)
                elif dirty.runs:
                    batch, dirty.runs = dirty.runs, {}
                    self._each(self.runs.reconcile, batch, errors)
                elif dirty.dags:
                    batch, dirty.dags = dirty.dags, {}
                    self._each(self.dags.reconcile, batch, errors)
                elif dirty.histories:
                    dag, _ = dirty.histories.popitem()
                    self.retention.notice(dag)
                    self.workspaces.notice()
                elif not grants_slots:
                    return
                elif dirty.has_slots_changed and self.registry.is_started:
                    dirty.has_slots_changed = False
                    while claim := self.slots.grant():
                        self.dispatcher.begin(claim)
                else:
                    dirty.is_drain_due = False
                    return
        except BaseException as error:
            self.fatal = error
        self.journal.begin()
        self.journal.hurry()

    def before_commit(self) -> None:
        """After a fatal error memory is in doubt, so nothing more is committed, and the process ends."""
        self.drain()
        if self.fatal:
            raise self.fatal

    def _each(self, reconcile: Callable[[Any], None], batch: dict[Any, None], errors: dict[object, int]) -> None:
        for each in batch:
            try:
                reconcile(each)
            except Exception as error:
                self._contain(each, error, errors)

    def _contain(self, owner: TaskInstance | Run | Dag | None, error: BaseException, errors: dict[object, int]) -> None:
        errors[owner] = errors.get(owner, 0) + 1
        if owner is None or errors[owner] > _MOST_ERRORS:
            raise error
        self.quarantine.contain_error(owner, error)
        if isinstance(owner, Run):
            self.dirty.run(owner)
