"""Starts the runs that Airflow's tasks ask for. As in Airflow, a run id or a logical date gets only one."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kubedag.engine.attempts.lookups import Lookups
from kubedag.engine.commands.repairs import Repairs
from kubedag.engine.runs.creation import RunFactory, RunRequest
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.timers import Timers
from kubedag.resources.values import Json, parse_moment
from kubedag.store.journal import Journal
from kubedag.store.lookups import Stored


class Order(NamedTuple):
    dag_id: str
    run_id: str | None
    conf: Json
    logical_date: str | None
    run_after: datetime | None  # it is held in the queue until then, and until its logical date
    reset: bool  # a run that is there already runs again


@dataclass(eq=False, repr=False)
class Triggers:
    journal: Journal
    registry: Registry
    timers: Timers
    lookups: Lookups
    factory: RunFactory
    repairs: Repairs

    async def ask(self, task: TaskInstance, order: Order) -> Json:
        """The answer is about the run that was made, or that was there already."""
        namespace, dag_name = task.parent.namespace, self.lookups.dag_name(task, order.dag_id)
        dag, version = self.registry.runnable(namespace, dag_name)
        name = self.factory.name_for_child(task, dag_name, order.run_id, order.logical_date, order.conf)
        try:
            date = parse_moment(order.logical_date.strip(), version.spec.timezone) if order.logical_date else None
        except ValueError as error:
            raise LookupError(f"logical_date: {error}") from error
        async with dag.dates_lock:
            found = await self._existing(task, dag_name, order.run_id, date)
            if found is None or found.name == name:  # the second, if its first answer was lost
                extra = self._extra(task, order, date)
                asked = namespace, dag_name, order.conf, order.logical_date, name
                request = RunRequest(*asked, run_id=order.run_id, asked_by=task, extra=extra)
                run = await self.factory.request_once(request)
                await self.journal.committed()
                return {"run_id": run.run_id, "logical_date": run.logical_date.isoformat(), "existed": False}
        if order.reset:
            await self.repairs.clear(found.id, None, latest=True)
            self.factory.link(task, found)
        return {"run_id": found.run_id, "logical_date": found.logical_date.isoformat(), "existed": True}

    async def _existing(self, task: TaskInstance, dag: str, run_id: str | None, date: datetime | None) -> Stored | None:
        found = await self.lookups.find_runs(task, dag, [run_id], None) if run_id else ()
        if date and not found:
            found = await self.lookups.find_runs(task, dag, None, [date])
        return found[0] if found else None

    def _extra(self, task: TaskInstance, order: Order, date: datetime | None) -> Json:
        extra: Json = {"triggered_by": "operator"}
        if date is None and task.spec.airflow and task.spec.airflow.dialect == 3:
            extra["is_undated"] = True
        due = max((moment.timestamp() for moment in (date, order.run_after) if moment), default=0)
        return extra | ({"not_before": due} if due > self.timers.now() else {})
