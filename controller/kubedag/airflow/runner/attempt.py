"""Finds the operator that a job names, runs it or its callbacks, and reports how that ended."""

import os
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, BaseSensorOperator, TaskInstanceState
from airflow.sdk._shared.module_loading import import_string
from airflow.sdk.definitions.context import _AIRFLOW_PARSING_CONTEXT_DAG_ID, _AIRFLOW_PARSING_CONTEXT_TASK_ID
from airflow.sdk.execution_time import task_runner

from kubedag.agent.errors import Problem
from kubedag.agent.session import Session
from kubedag.airflow.library.current import current
from kubedag.airflow.library.loading import load_dags, use_dialect
from kubedag.airflow.runner.callbacks import choose_subject, run_callbacks
from kubedag.airflow.runner.deferral import resume_after, time_to_wake
from kubedag.airflow.runner.instance import instance_of
from kubedag.airflow.runner.old_execution import execute_as_airflow_2, finalize_as_airflow_2
from kubedag.airflow.runner.old_operators import reach_other_dags_as_airflow_2
from kubedag.airflow.runner.old_scripts import run_script_from_file
from kubedag.airflow.runner.outdated import refuse_if_outdated
from kubedag.airflow.runner.sdk_requests import SdkRequests
from kubedag.airflow.runner.skips import skips_of
from kubedag.airflow.runner.subprocesses import serve_subprocesses
from kubedag.airflow.runner.task_log import TaskLog


def run_attempt(session: Session) -> None:
    supervisor = task_runner.SUPERVISOR_COMMS = SdkRequests(session)
    if not session.traits.is_from_airflow_file:
        task = _operator(session)
    else:
        supervisor.xcoms.dag = supervisor.assets.dag = dag = _load_dag(session)
        if session.spec.get("callback") == "late":
            _report_lateness(session, dag)
            return
        task_id = session.spec.get("taskId") or choose_subject(session, dag)
        if task_id not in dag.task_dict:
            raise Problem(_changed(session, f'the task "{task_id}"'))
        task = dag.task_dict[task_id]
    if session.spec.get("callback"):
        run_callbacks(session, instance_of(session, task), TaskLog())
    elif not (refuse_if_outdated(session, task) or supervisor.questions.ask_again_if_wrong()):
        _execute(session, supervisor, task)


def _report_lateness(session: Session, dag: Any) -> None:
    from kubedag.airflow.runner.deadline_alerts import run_deadline_alert
    from kubedag.airflow.runner.sla_misses import report_sla_misses

    (run_deadline_alert if "alert" in session.spec.get("options", {}) else report_sla_misses)(session, dag)


def _load_dag(session: Session) -> Any:
    spec = session.spec
    root = Path(session.code or ".").absolute()
    file = root / spec["file"]
    if not file.is_file():
        raise Problem(f"The Dag's code has no file {spec['file']}")
    os.environ[_AIRFLOW_PARSING_CONTEXT_DAG_ID] = spec["dagId"]
    os.environ[_AIRFLOW_PARSING_CONTEXT_TASK_ID] = spec.get("taskId", "")
    for dag in load_dags(file, root, spec["dialect"], spec.get("options", {}).get("oldPaths", False)):
        if dag.dag_id == spec["dagId"]:
            task_runner._register_deserialization_allowed_classes(dag, TaskLog())
            return dag
    raise Problem(_changed(session, f'the DAG "{spec["dagId"]}"'))


def _changed(session: Session, what: str) -> str:
    return (
        f"{session.spec['file']} does not define {what} here. If Variables or the environment decide its tasks, "
        "compile it with the values that they have here"
    )


def _operator(session: Session) -> Any:
    use_dialect(2)  # like a manifest's templates, it has the old names and the old xcom_pull
    sys.path += [session.code] if session.code else []
    path, context = session.spec["class"], session.context
    try:
        cls = import_string(path.replace(":", "."))
    except ImportError as error:
        raise Problem(f"The operator {path} cannot be imported: {error}. Is its provider in the image?") from None
    if not (isinstance(cls, type) and issubclass(cls, BaseOperator)):
        raise Problem(f"{path} is not an Airflow operator")
    if session.spec.get("pokeOnce") and issubclass(cls, BaseSensorOperator):
        cls = type(cls.__name__, (cls,), {"execute": _poke_once})
    # The params have the run's conf where it belongs, and that is not over those of a TaskGroup.
    os.environ["AIRFLOW__CORE__DAG_RUN_CONF_OVERRIDES_PARAMS"] = "False"
    with DAG(_airflow_id(context["dag_id"]), schedule=None, params=context["params"]) as dag:
        dag.fileloc = os.path.abspath("dag.py")  # template files are found beside it
        return cls(task_id=_airflow_id(context["task_id"]), **session.spec["args"])


def _poke_once(self: Any, context: Any) -> Any:
    """Under a manifest's `sensor` the engine does the waiting, and goes by the result."""
    answer = self.poke(context)
    return bool(answer) and (getattr(answer, "xcom_value", None) or True)


def _airflow_id(text: str) -> str:
    return "".join(each if each.isalnum() or each in "_-." else "_" for each in text) or "hook"


def _execute(session: Session, supervisor: SdkRequests, task: Any) -> None:
    log = TaskLog()
    task_runner._serialize_rendered_fields = lambda _: {}  # for Airflow's pages, and a tenth of a short task
    task_runner._prepare = _then_take_over(task_runner._prepare, supervisor)
    if retries_left := session.context.get("retries_left"):
        task_runner._handle_current_task_failed = _heeding(retries_left, task_runner._handle_current_task_failed)
    if current.dialect < 3:
        execute_as_airflow_2(log)
        reach_other_dags_as_airflow_2()
        run_script_from_file(task)
    if current.dialect == 3 and session.context.get("is_undated"):
        for name in ("AIRFLOW_CTX_LOGICAL_DATE", "AIRFLOW_CTX_EXECUTION_DATE"):
            os.environ.pop(name, None)
    if not task.is_mapped:
        task.resolve_template_files()
    resumption = supervisor.questions.resumption()
    while True:
        ti = instance_of(session, task, **resumption)
        context = ti.get_template_context()
        state, message, error = task_runner.run(ti, context, log)
        if state != TaskInstanceState.DEFERRED:
            break
        if wake := time_to_wake(ti, message):
            session.finish("not_yet", again_at=wake)
            return
        resumption = resume_after(ti, message)
    supervisor.skips = skips_of(session, task, supervisor.skips, supervisor.xcoms.choice)
    if state == TaskInstanceState.SUCCESS and ti.task.outlets:
        supervisor.assets.report(ti.task, context["outlet_events"])
    _report(session, supervisor, state, message, error)
    if current.dialect < 3:
        finalize_as_airflow_2(ti, state, context, log, error)
    else:
        context["exception"] = error
        task_runner.finalize(ti, state, context, log, error)


def _then_take_over(prepare: Any, supervisor: SdkRequests) -> Any:
    """The SDK's own handler of SIGTERM, which it has just set, would let the task go on."""
    own_pid = os.getpid()

    def prepare_and_take_over(ti: Any, log: Any, context: Any) -> Any:
        def stop(*_: object) -> None:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            try:
                if os.getpid() == own_pid:
                    ti.task.on_kill()
            finally:
                signal.raise_signal(signal.SIGTERM)

        signal.signal(signal.SIGTERM, stop)
        result = prepare(ti, log, context)
        supervisor.xcoms.prints_result = hasattr(ti.task, "bash_command")
        if hasattr(ti.task, "expect_airflow"):
            serve_subprocesses(supervisor)
        return result

    return prepare_and_take_over


def _heeding(retries_left: dict[str, int], handle_failure: Any) -> Any:
    """The SDK chooses between the callbacks for a retry and for a failure, and knows nothing of `retryOn`."""

    def handle(ti: Any, error: BaseException, *arguments: Any) -> Any:
        if (reason := _reason_of(error) or "Error") in retries_left:
            ti._ti_context_from_server.should_retry = retries_left[reason] > 0
        return handle_failure(ti, error, *arguments)

    return handle


def _reason_of(error: BaseException | None) -> str:
    reasons = {"AirflowTaskTimeout": "Timeout", "AirflowSensorTimeout": "SensorTimeout"}
    return error.reason if isinstance(error, Problem) else reasons.get(type(error).__name__, "")


def _report(session: Session, supervisor: SdkRequests, state: Any, message: Any, error: BaseException | None) -> None:
    if state == TaskInstanceState.SUCCESS:
        session.finish("success", skips=supervisor.skips)
    elif state == TaskInstanceState.SKIPPED:
        session.finish("skipped")
    elif state == TaskInstanceState.UP_FOR_RESCHEDULE:
        session.finish("not_yet", again_at=max(message.reschedule_date, datetime.now(UTC)).timestamp())
    elif state == TaskInstanceState.AWAITING_INPUT:
        supervisor.questions.ask(message)
    else:
        text = f"{type(error).__name__}: {error}" if error else "The operator failed: see its log"
        session.finish("failed", text, reason=_reason_of(error), may_retry=state == TaskInstanceState.UP_FOR_RETRY)
