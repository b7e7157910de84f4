"""Runs callbacks in a hook's pod: a DAG's own, and those of a task that did not live to call them."""

from typing import Any

from airflow.sdk.exceptions import AirflowException
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.context import set_current_context

from kubedag.agent.session import Session


def run_callbacks(session: Session, ti: Any, log: Any) -> None:
    event, told = session.spec["callback"], session.context
    context = ti.get_template_context()
    error = context["exception"] = AirflowException(told.get("exception")) if event != "success" else None
    if not session.spec.get("taskId"):
        context["reason"] = (
            "timed_out" if told.get("reason") == "RunTimeout" else "task_failure" if error else "success"
        )
    callbacks = getattr(ti.task if session.spec.get("taskId") else ti.task.dag, f"on_{event}_callback")
    failures = []
    with set_current_context(context):
        for callback in callbacks if isinstance(callbacks, list | tuple) else [callbacks] * bool(callbacks):
            try:
                callback(context)
            except Exception as failure:
                log.exception("The callback failed")
                failures.append(f"{type(failure).__name__}: {failure}")
        if error and session.spec.get("taskId") and getattr(ti.task, f"email_on_{event}"):
            task_runner._send_error_email_notification(ti.task, ti, context, error, log)
    if failures:
        session.finish("failed", "; ".join(failures))
