"""The `ti` and the `dag_run` that a task sees: the SDK's own, with what older files expect of them."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import lazy_object_proxy
import pendulum
from airflow.sdk import TaskInstanceState
from airflow.sdk.api.datamodels._generated import DagRun, TIRunContext
from airflow.sdk.definitions._internal.types import NOTSET, is_arg_set
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.xcom import XCom

from kubedag.agent.session import Session
from kubedag.airflow.library.current import current
from kubedag.airflow.library.mapped_groups import mapped_group_id
from kubedag.airflow.runner.runs import dag_run_fields, instance_fields
from kubedag.airflow.runner.xcoms import ABSENT
from kubedag.airflow.spellings import CONTEXT_DATES
from kubedag.protocol.job import Json
from kubedag.templates.dates import date_named

_RUN_DATES = ("logical_date", "data_interval_start", "data_interval_end", "run_after")


def instance_of(session: Session, task: Any, **resumption: Any) -> Any:
    told = session.context
    is_dag_hook = "callback" in session.spec and "taskId" not in session.spec
    state = told.get("state", "running")
    run = told | {"state": state if is_dag_hook else "running", "started_at": told["run_started_at"]}
    dag_run = Run(**dag_run_fields(told["dag_id"], run))
    for name in _RUN_DATES:
        setattr(dag_run, name, pendulum.instance(getattr(dag_run, name)).in_timezone(_zone(session)))
    if is_dag_hook:
        dag_run.end_date = datetime.now(UTC)
    should_retry = told["try_number"] <= told["max_tries"]
    return Instance.model_construct(
        id=uuid.uuid5(uuid.NAMESPACE_URL, session.job["attempt"]),
        dag_version_id=uuid.UUID(int=0),
        task_id=told["task_id"] if not session.traits.is_from_airflow_file else task.task_id,
        **{key: told[key] for key in ("dag_id", "run_id", "try_number", "max_tries", "map_index")},
        task=task,
        state=TaskInstanceState(state),
        start_date=pendulum.parse(told["task_started_at"]),
        end_date=datetime.now(UTC) if "callback" in session.spec else None,
        bundle_instance=SimpleNamespace(name="kubedag", version=None, path=Path(session.code or ".")),
        _ti_context_from_server=TIRunContext(
            dag_run=dag_run, max_tries=told["max_tries"], should_retry=should_retry, **resumption
        ),
    )


def _session() -> Session:
    session: Session = task_runner.SUPERVISOR_COMMS.session
    return session


def _zone(session: Session) -> str:
    """Airflow's files see UTC, and a manifest sees its Dag's time zone."""
    return session.context["timezone"] if not session.traits.is_from_airflow_file else "UTC"


class Run(DagRun):
    @property
    def execution_date(self) -> Any:
        return self.logical_date

    @property
    def external_trigger(self) -> bool:
        return bool(self.run_type == "manual")

    def get_state(self) -> Any:
        return self.state

    def get_task_instances(self, state: str | Iterable[str | None] | None = None, session: Any = None) -> list[Any]:
        wanted = [state] if isinstance(state, str) else list(state or ())
        others = [Other(row, self) for row in _session().api.call("task_states")]
        return [other for other in others if not wanted or other.state in wanted]

    def get_task_instance(self, task_id: str, session: Any = None, *, map_index: int = -1) -> Any:
        return next(
            (ti for ti in self.get_task_instances() if (ti.task_id, ti.map_index) == (task_id, map_index)), None
        )


class Other(SimpleNamespace):
    """Any task instance of the run, to look at."""

    def __init__(self, row: Json, run: Run) -> None:
        fields = instance_fields(row)
        start, end = (fields[key] and datetime.fromisoformat(fields[key]) for key in ("start_date", "end_date"))
        run_url = _session().context["log_url"].partition("/tasks/")[0]
        index = f"?map_index={row['map_index']}" if row["map_index"] >= 0 else ""
        super().__init__(
            **fields | {"start_date": start, "end_date": end},
            dag_id=run.dag_id,
            duration=(end - start).total_seconds() if start and end else None,
            execution_date=run.logical_date,
            logical_date=run.logical_date,
            log_url=f"{run_url}/tasks/{quote(row['task_id'], safe='')}{index}",
        )

    def current_state(self) -> Any:
        return self.state

    def __repr__(self) -> str:
        return _label(self)


class Instance(task_runner.RuntimeTaskInstance):
    @property
    def log_url(self) -> str:
        return str(_session().context["log_url"])

    @property
    def dag_run(self) -> Any:
        return self._ti_context_from_server.dag_run

    @property
    def logical_date(self) -> Any:
        return self.dag_run.logical_date

    execution_date = logical_date

    @property
    def duration(self) -> float | None:
        return (self.end_date - self.start_date).total_seconds() if self.end_date else None

    @property
    def operator(self) -> str:
        return str(self.task.task_type)

    def get_dagrun(self, session: Any = None) -> Any:
        return self.dag_run

    def current_state(self) -> Any:
        return self.state

    def get_first_reschedule_date(self, context: Any) -> Any:
        return self.start_date

    def get_template_context(self) -> Any:
        is_new = self._cached_template_context is None
        context = super().get_template_context()
        if is_new and current.dialect < 3:
            context.update(_old_keys(context))
        if is_new and not _session().traits.is_from_airflow_file and "item" in _session().context:
            context["item"] = _session().context["item"]
        return context

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str | None = "return_value",
        include_prior_dates: bool = False,
        *,
        map_indexes: Any = NOTSET,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        """Before Airflow 3, no task id meant any task, and a mapped task always gave a list."""
        key, where = key or "return_value", {"run_id": run_id, "default": default}
        if not _session().traits.is_from_airflow_file:
            indexes = map_indexes if is_arg_set(map_indexes) else None
            return _pull_by_engine(task_ids, dag_id, key, include_prior_dates, map_indexes=indexes, **where)
        has_indexes = is_arg_set(map_indexes) and map_indexes is not None
        if has_indexes or (current.dialect == 3 and task_ids not in _groups_mapped_over(self.task)):
            return super().xcom_pull(task_ids, dag_id, key, include_prior_dates, map_indexes=map_indexes, **where)
        if task_ids is None:
            return _pull_by_engine(None, dag_id, key, include_prior_dates, **where)
        source = {"dag_id": dag_id or self.dag_id, "run_id": run_id or self.run_id}

        def pull(task_id: str) -> list[Any]:
            return XCom.get_all(key=key, task_id=task_id, include_prior_dates=include_prior_dates, **source) or []

        if not isinstance(task_ids, str):
            missing = [default] if current.dialect == 1 else []  # Airflow 2 leaves them out
            return [value for task_id in task_ids for value in pull(task_id) or missing]
        values = pull(task_ids)
        if values and task_runner.SUPERVISOR_COMMS.xcoms.is_mapped(**source, task_id=task_ids):
            return values
        return values[0] if values else default

    def xcom_push(self, key: str, value: Any, execution_date: Any = None) -> None:
        super().xcom_push(key, value)

    def __repr__(self) -> str:
        return _label(self)

    __str__ = __repr__


def _groups_mapped_over(task: Any) -> list[str]:
    """The tasks in mapped groups whose results are this task's items. Airflow 3 would unwrap a list of one."""
    mapped = task if task.is_mapped else task.get_closest_mapped_task_group()
    sources = () if mapped is None else mapped.iter_mapped_dependencies()
    return [each.task_id for each in sources if mapped_group_id(each)]


def _pull_by_engine(*what: Any, default: Any, **where: Any) -> Any:
    """As a manifest's other tasks pull: the engine knows short ids, the task's own item and the Dag's rules."""

    def decoded(value: Any) -> Any:
        return default if value is ABSENT else XCom.deserialize_value(SimpleNamespace(value=value))

    found = _session().xcom_pull(*what, default=ABSENT, **where)
    return list(map(decoded, found)) if isinstance(found, list) else decoded(found)


def _label(ti: Any) -> str:
    index = f" map_index={ti.map_index}" if ti.map_index >= 0 else ""
    return f"<TaskInstance: {ti.dag_id}.{ti.task_id} {ti.run_id}{index} [{getattr(ti.state, 'value', ti.state)}]>"


def _old_keys(context: Any) -> Json:
    from airflow.configuration import conf

    session, logical_date = _session(), context["logical_date"]
    dates = {"yesterday": logical_date - timedelta(days=1), "tomorrow": logical_date + timedelta(days=1)}
    for name in ("execution_date", "next_execution_date", "prev_execution_date"):
        dates[name] = pendulum.instance(datetime.fromisoformat(str(date_named(session.context, name)))).in_timezone(
            _zone(session)
        )
    keys = {key: dates[name].strftime(style) if style else dates[name] for key, (name, style) in CONTEXT_DATES.items()}

    def last_success() -> Any:
        run = context["ti"].get_previous_dagrun("success")
        return run and pendulum.instance(run.logical_date)

    return keys | {
        "conf": conf,
        "prev_execution_date_success": lazy_object_proxy.Proxy(last_success),
        "test_mode": False,
        "triggering_dataset_events": context["triggering_asset_events"],
    }
