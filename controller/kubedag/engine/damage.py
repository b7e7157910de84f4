"""Keeps a value that the database refuses to its own run or Dag. That fails and says why, and all else is committed."""

import logging

from kubedag.core.states import ENDED, FINISHED, RunState, TaskState
from kubedag.engine.attempts import LiveAttempt
from kubedag.engine.part import Part
from kubedag.engine.state.records import NO_ACTION, Dag, Run, TaskInstance, stand_in_task
from kubedag.store import tables
from kubedag.store.journal import Record
from kubedag.store.rejections import Rejection

logger = logging.getLogger(__name__)

UNSTORABLE = "Unstorable"


class Damage(Part):
    def contain(self, rejection: Rejection, record: Record | None) -> None:
        """The journal leaves a mere row out, and reads a record again. What changes here joins the same commit."""
        table = rejection.table
        row = dict(zip(table.columns.keys(), rejection.values, strict=True))
        where = {name: row[name] for name in ("namespace", "dag", "name", "run", "task_id") if name in row}
        logger.error("The database refused a row", extra={"table": table.name, "of": where, "error": rejection.why})
        why = f"the database refused a row of its {table.name}: {rejection.why}"
        match record:
            case Dag():
                record.summary, record.updated_assets, record.dag_id = {}, {}, record.name
                self.engine.catalog.stall(record, UNSTORABLE, why)
            case Run():
                record.conf, record.extra, record.code, record.run_id = {}, {}, None, record.name
                record.note_damage(why)
                self._fail(record, None, why)
            case TaskInstance():
                record.reason, record.message, record.not_before = "", "", None
                record.detail = None
                if record.is_helper:
                    record.detail, record.spec = NO_ACTION, stand_in_task(record.task_id)
                record.parent.note_damage(why)
                self._fail(record.parent, record, why)
            case LiveAttempt():
                record.reason, record.message, record.rendered, record.exit_code = "", "", None, None
                self._fail(record.task.parent, record.task, why)
            case None if table is tables.xcoms and (run := self.engine.runs.open.get(row["run"])):
                self._fail(run, run.instance(row["task_id"], row["map_index"]), why)
            case None if table is tables.versions:
                dag = self.engine.catalog.dags[row["namespace"], row["dag"]]
                self.engine.catalog.stall(dag, UNSTORABLE, why)
                if dag.version == row["hash"]:
                    dag.version = None
            case None if table is tables.variables:
                self.engine.variables.refuse(row["namespace"], row["key"], rejection.why)
            # A log shows its gap, and a task says that its code is missing.

    def _fail(self, run: Run, task: TaskInstance | None, why: str) -> None:
        """Its success may be in this very commit, with what follows from it not yet begun."""
        tasks = self.engine.tasks
        for hook in run.helpers.values():
            if hook.state not in FINISHED and (hook is task or ":onSuccess:" in hook.task_id):
                tasks.halt(hook, UNSTORABLE)
                tasks.finish(hook, TaskState.FAILED if hook is task else TaskState.SKIPPED, UNSTORABLE, why)
        if task and task.state in FINISHED and run.instance(*task.key) is task:
            task.state, task.reason, task.message = TaskState.FAILED, UNSTORABLE, why
            self.services.save_task(task)
            if task.map_index >= 0 and not task.is_helper:
                tasks.sum_up(run.tasks[task.task_id])
        if run.state in ENDED:
            had_succeeded = run.state == RunState.SUCCESS
            run.state, run.reason, run.message = RunState.FAILED, UNSTORABLE, why
            if had_succeeded and run.is_open and not run.closing:
                self.engine.hooks.after_run(run)
        else:
            self.engine.runs.stop(run, UNSTORABLE, why, run_hooks=True)
        if run.is_open:
            run.recount()
        self.services.save_run(run)
