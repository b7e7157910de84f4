"""Brings a run back to the loop when one of its Airflow deadlines has come, even if it has closed meanwhile."""

from collections import deque
from dataclasses import dataclass, field

from kubedag.core.states import ENDED
from kubedag.engine.commands.repairs import Repairs
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.runs.airflow_deadlines import AirflowDeadlines, Watched
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import Load
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import RunTransitions
from kubedag.store import saved

_RETRY_SECONDS = 60
_AT_ONCE = 8  # of a Dag's closed runs. One fixed deadline comes for its whole failed history


@dataclass(eq=False, repr=False)
class LateRuns:
    reader: Reader
    registry: Registry
    load: Load
    runs: RunTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    deadlines: AirflowDeadlines
    repairs: Repairs
    _lines: dict[tuple[str, str], deque[Watched]] = field(default_factory=dict)  # by namespace and Dag
    _opened: dict[int, tuple[str, str]] = field(default_factory=dict)  # by run, its namespace and Dag

    def start(self) -> None:
        self.background.spawn(self._work(), None)

    async def _work(self) -> None:
        for row in await self.reader.ask(saved.deadlines_of_closed_runs):
            self.deadlines.set_alarm(Watched(row.id, row.namespace, row.dag), row.late_at)
        while True:
            due = await self.deadlines.due.get()
            if (run := self.registry.runs.get(due.id)) and run.closing is None:
                self.dirty.run(run)
            elif (line := self._lines.get((due.namespace, due.dag))) is not None:
                line.append(due)
            else:
                self._lines[due.namespace, due.dag] = deque([due])
                self.background.spawn(self._give_turns(due.namespace, due.dag), None)

    async def _give_turns(self, namespace: str, dag: str) -> None:
        line = self._lines[namespace, dag]
        while line:
            if not self._has_room(line[0]):
                await self.load.freed.wait()
            elif await self._open(line[0]):
                line.popleft()
        del self._lines[namespace, dag]

    def _has_room(self, due: Watched) -> bool:
        """A namespace that is full may still have one, since the runs that fill it may wait for days."""
        runs = filter(None, map(self.registry.runs.get, self._opened))
        self._opened = {run.id: (run.namespace, run.dag) for run in runs if run.state in ENDED}
        dags = [dag for namespace, dag in self._opened.values() if namespace == due.namespace]
        return not dags or (dags.count(due.dag) < _AT_ONCE and not self.load.why_full(due.namespace))

    async def _open(self, due: Watched) -> bool:
        """False if another Dag has taken the room meanwhile."""
        try:
            async with self.repairs.opened(due.id) as run:
                if run.is_open:
                    self.dirty.run(run)
                elif not run.parent.is_present:  # settles it, or it would ring again once the Dag is back
                    self.deadlines.watch(run)
                elif self._has_room(due):
                    self.runs.open_for_hooks(run)
                    self._opened[due.id] = due.namespace, due.dag
                else:
                    return False
        except NotFound:  # it has left the history
            pass
        except Conflict:  # its workspace could not be looked up
            self.deadlines.set_alarm(due, self.timers.now() + _RETRY_SECONDS)
        return True
