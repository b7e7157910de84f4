"""Runs the pods that read DagSources, as the runs of a Dag that is never present: users neither see nor start them."""

from kubedag.core.states import RunType
from kubedag.core.timetable import RunTimes
from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import SOURCE_PREFIX, RunRef
from kubedag.engine.state.records import Dag
from kubedag.resources.values import Json
from kubedag.store import lookups, xcoms

_TASK = "sync"
_TIMEOUT = 900
_HISTORY = 5


class Syncs(Part):
    def start(self, namespace: str, source: str, fields: Json, job: Json) -> RunRef:
        """`fields` are a task's, and `job` is the job's spec. Observers hear of it through `sync_changed`."""
        name, catalog = SOURCE_PREFIX + source, self.engine.catalog
        dag = catalog.dags.setdefault((namespace, name), Dag(namespace, name, name, self.now()))
        # No manifest can ask for the kind `sync`, so the spec has another, which the note below overrides.
        task = {"id": _TASK, "bash": "exit 1", "timeout": _TIMEOUT, "priority": 2**31 - 1} | fields
        version = catalog.load_hidden(dag, {"history": {"runs": _HISTORY}, "tasks": [task]})
        now = self.services.timers.moment()
        run = self.engine.runs.create(dag, version, RunType.MANUAL, RunTimes(now, now, now, now))
        self.engine.runs.add_missing_tasks(run)
        run.tasks[_TASK].note(kind="sync", spec=job)
        self.engine.runs.start(run)
        return run.ref

    def abandon_all(self) -> None:
        """Whoever waited for these has gone with the last process."""
        for run in list(self.engine.runs.open.values()):
            if run.ref.source:
                self.engine.runs.stop(run, "Cancelled", "the controller restarted")

    async def result(self, run: RunRef) -> bytes:
        return await self.services.ask(lambda sql: xcoms.pull(sql, run.id, _TASK, "return_value"))

    async def failure(self, run: RunRef) -> str:
        return await self.services.ask(lambda sql: lookups.task_failure(sql, run.id, _TASK))

    async def upload(self, namespace: str, digest: str) -> bytes | None:
        """What a pod has stored. Retention drops it after a day, unless a run uses it."""
        return await self.services.ask(lambda sql: lookups.archive(sql, namespace, digest))
