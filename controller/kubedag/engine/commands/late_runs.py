"""Brings a run back to the loop when one of its Airflow deadlines has come, even if it has closed meanwhile."""

from dataclasses import dataclass

from kubedag.engine.commands.repairs import Repairs
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.runs.airflow_deadlines import AirflowDeadlines
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import RunTransitions
from kubedag.store import saved

_RETRY_SECONDS = 60


@dataclass(eq=False, repr=False)
class LateRuns:
    reader: Reader
    runs: RunTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    deadlines: AirflowDeadlines
    repairs: Repairs

    def start(self) -> None:
        self.background.spawn(self._work(), None)

    async def _work(self) -> None:
        for row in await self.reader.ask(saved.deadlines_of_closed_runs):
            self.deadlines.set_alarm(row.id, row.late_at)
        while True:
            run_id = await self.deadlines.due.get()
            try:
                async with self.repairs.opened(run_id) as run:
                    if run.is_open:
                        self.dirty.run(run)
                    elif run.parent.is_present:
                        self.runs.open_for_hooks(run)
                    else:  # settles it, or it would ring again once the Dag is back
                        self.deadlines.watch(run)
            except NotFound:  # it has left the history
                pass
            except Conflict:  # its workspace could not be looked up
                self.deadlines.set_alarm(run_id, self.timers.now() + _RETRY_SECONDS)
