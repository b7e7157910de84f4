"""Tells of the tasks that have missed Airflow 2's `sla` in this run: by `sla_miss_callback`, and by email."""

import html
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from kubedag.agent.session import Session
from kubedag.airflow.library.current import current
from kubedag.airflow.runner.old_instances import as_stored
from kubedag.airflow.runner.old_runs import OldRun, latest_first
from kubedag.airflow.runner.task_log import TaskLog

_RUNS_SEARCHED = 1000


@dataclass(repr=False)
class SlaMiss:
    dag_id: str
    task_id: str
    execution_date: Any
    timestamp: Any
    description: str | None = None
    email_sent: bool = False
    notification_sent: bool = False

    def __repr__(self) -> str:
        return repr((self.dag_id, self.task_id, self.execution_date.isoformat()))


def report_sla_misses(session: Session, dag: Any) -> None:
    told: Any = session.context
    if not (task_ids := _missed(told, session.spec["deadline"].get("tasks") or dag.task_ids)):
        print("Airflow would report no miss: these tasks have never succeeded, or have in a later run")
        return
    # Airflow 2 files a miss under the date of the next run, and looks for blocking tasks in that one.
    date = as_stored(told["logical_date" if current.dialect == 1 else "data_interval_end"])
    slas = [SlaMiss(dag.dag_id, task_id, date, as_stored(datetime.now(UTC))) for task_id in task_ids]
    instances = (each for run in OldRun.find(dag.dag_id, execution_date=date) for each in run.get_task_instances())
    blocking = [each for each in instances if each.task and each.state not in ("success", None)]
    task_list, blocking_list = _listed(slas), _listed(blocking)
    given, failures = dag.sla_miss_callback or [], []
    for callback in given if isinstance(given, list) else [given]:
        try:
            callback(dag, task_list, blocking_list, slas, blocking)
        except Exception as failure:
            TaskLog().exception("The callback failed")
            failures.append(f"{type(failure).__name__}: {failure}")
    _send_mail(dag, task_ids, task_list, blocking_list, told["log_url"])
    if failures:
        session.finish("failed", "; ".join(failures))


def _listed(items: list[Any]) -> str:
    return "\n".join(f"{each.task_id} on {each.execution_date.isoformat()}" for each in items)


def _missed(told: Any, task_ids: list[str]) -> list[str]:
    """Airflow counts from a task's latest success or skip. So one with none misses nothing."""
    deadline, date = (datetime.fromisoformat(told[name]) for name in ("deadline_time", "logical_date"))
    undecided, missed = set(task_ids), set()
    for run in islice(latest_first(told["dag_id"]), _RUNS_SEARCHED):
        done = run.get_task_instances(["success", "skipped"])
        if run.logical_date < date:
            missed |= undecided & {each.task_id for each in done}
        else:  # this hook starts a moment after the deadline
            done = [each for each in done if (each.end_date or deadline) <= deadline]
        if not (undecided := undecided - {each.task_id for each in done}):
            break
    return sorted(missed)


def _send_mail(dag: Any, task_ids: list[str], missed: str, blocking: str, url: str) -> None:
    given = [email for task_id in task_ids if (email := dag.task_dict[task_id].email)]
    listed = (re.split("[,;]", each) if isinstance(each, str) else each for each in given)
    if addresses := sorted({address.strip() for each in listed for address in each} - {""}):
        from airflow.utils.email import send_email

        missed, blocking, url = map(html.escape, (missed, blocking, url))
        body = f"Missed their SLA:<pre>{missed}</pre>Blocking:<pre>{blocking}</pre>{url}"
        send_email(addresses, f"[airflow] SLA miss on DAG={dag.dag_id}", body)
