"""The names that a template may use, built from the run's JSON context, and only when it uses them."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from jinja2 import Undefined
from jinja2.defaults import DEFAULT_NAMESPACE

from kubedag.templates.dates import DATE_NAMES, PREVIOUS_SUCCESS, date_named, date_of, has_date
from kubedag.templates.dialect import Missing
from kubedag.templates.protocol import TemplateError
from kubedag.templates.record import Record, unknown_name

Ask = Callable[[str, dict[str, Any]], Any]
_NO_CONNECTIONS = (
    "templates cannot read Connections, which hold secrets. List the id under the task's `connections`, and read it "
    "in the task"
)
_NO_DEFAULT: Any = object()


class Names:
    def __init__(self, context: Mapping[str, Any], ask: Ask) -> None:
        self._context, self._ask = context, ask
        self._builders: dict[str, Callable[[], Any]] = {
            "dag": self._dag,
            "task": self._task,
            "ti": self._task_instance,
            "task_instance": self._task_instance,
            "dag_run": self._dag_run,
            "var": self._var,
            "macros": _macros,
            "conn": lambda: Missing(hint=_NO_CONNECTIONS),
            "task_instance_key_str": self._task_instance_key,
            "params": dict,
            "map_index": lambda: -1,
            "test_mode": lambda: False,
            **{name: partial(self._previous_success, field) for name, field in PREVIOUS_SUCCESS.items()},
        }

    def pick(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self._value(name) for name in names}

    def _value(self, name: str) -> Any:
        if name in DATE_NAMES and has_date(self._context, name):
            return date_named(self._context, name)
        if name == "namespace" and name in self._context:
            return _Namespace(self._context[name])
        if name in self._context and name not in DATE_NAMES:
            return self._context[name]
        if name in self._builders:
            return self._builders[name]()
        if name in DEFAULT_NAMESPACE:
            return DEFAULT_NAMESPACE[name]
        return unknown_name(name, {*self._context, *self._builders, *DATE_NAMES} - {name})

    def _record(self, label: str, keys: str, dates: str = "", **members: Any) -> Record:
        """`keys` come from the context as they are, `dates` are converted, and `members` that are partials are lazy."""
        lazy: dict[str, Callable[[], Any]] = {name: partial(date_named, self._context, name) for name in dates.split()}
        lazy.update({name: members.pop(name) for name in list(members) if isinstance(members[name], partial)})
        return Record(label, members | {key: self._context[key] for key in keys.split() if key in self._context}, lazy)

    def _dag(self) -> Record:
        dag_id = self._context.get("dag_id", "")
        return self._record(
            f"<DAG: {dag_id}>",
            "dag_id owner tags params schedule description",
            dag_display_name=dag_id,
            safe_dag_id=dag_id.replace(".", "__dot__"),
            schedule_interval=self._context.get("schedule"),
            timezone=partial(_timezone, self._context.get("timezone") or "UTC"),
        )

    def _task(self) -> Record:
        task_id = self._context.get("task_id")
        return self._record(
            f"<Task: {task_id}>",
            "task_id dag_id owner params retries pool upstream_task_ids downstream_task_ids",
            task_display_name=task_id,
            retries=self._context.get("max_tries", 0),
            dag=partial(self._dag),
        )

    def _task_instance(self) -> Record:
        context = self._context
        return self._record(
            f"<TaskInstance: {context.get('dag_id')}.{context.get('task_id')} {context.get('run_id')}>",
            "dag_id task_id run_id try_number max_tries map_index log_url state pool",
            "logical_date execution_date",
            start_date=partial(self._value, "task_started_at"),
            end_date=None,
            map_index=-1,
            state="running",
            xcom_pull=self._xcom_pull,
            task=partial(self._task),
            dag_run=partial(self._dag_run),
            get_dagrun=self._dag_run,
        )

    def _dag_run(self) -> Record:
        context = self._context
        return self._record(
            f"<DagRun: {context.get('dag_id')} {context.get('run_id')}>",
            "dag_id run_id run_type",
            "logical_date execution_date data_interval_start data_interval_end run_after",
            start_date=partial(self._value, "run_started_at"),
            conf=context.get("conf") or {},
            # In a task's hook, `state` is the task's.
            state="running" if context.get("task_id") else context.get("state", "running"),
            external_trigger=context.get("run_type") == "manual",
            dag=partial(self._dag),
            get_task_instances=self._get_task_instances,
            get_task_instance=self._get_task_instance,
        )

    def _previous_success(self, field: str) -> Any:
        runs = self._ask("runs", {"states": ["success"], "before": self._context.get("logical_date"), "limit": 1})
        return date_of(self._context, runs[0][field]) if runs else None

    def _task_instance_key(self) -> str:
        day = date_named(self._context, "ds_nodash") or self._context.get("run_id")
        return f"{self._context.get('dag_id')}__{self._context.get('task_id')}__{day}"

    def _var(self) -> Record:
        return Record("var", {"value": _Variables(self._ask, "value"), "json": _Variables(self._ask, "json")})

    def _xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str = "return_value",
        include_prior_dates: bool = False,
        *,
        map_indexes: int | Iterable[int] | None = None,
        default: Any = None,
    ) -> Any:
        arguments = {
            "task_ids": _checked("task_ids", task_ids, str, many=True),
            "key": _checked("key", key, str) or "return_value",
            "dag_id": _checked("dag_id", dag_id, str),
            "map_indexes": _checked("map_indexes", map_indexes, int, many=True),
            "include_prior_dates": bool(include_prior_dates),
        }
        value = self._ask("xcom_pull", arguments)
        return default if value is None else value

    def _get_task_instances(self, state: str | Iterable[str | None] | None = None) -> list[Record]:
        wanted = [state] if isinstance(state, str) else list(state or ())
        run = {key: self._context.get(key) for key in ("dag_id", "run_id")}
        return [
            Record(f"<TaskInstance: {run['dag_id']}.{task['task_id']} {run['run_id']} [{task['state']}]>", run | task)
            for task in self._ask("task_states", {})
            if not wanted or task["state"] in wanted
        ]

    def _get_task_instance(self, task_id: str, map_index: int = -1) -> Record | None:
        tasks = self._get_task_instances()
        return next((task for task in tasks if (task["task_id"], task["map_index"]) == (task_id, map_index)), None)


class _Namespace(str):
    """`namespace` is both the Dag's namespace and the Jinja function that loops use for counters."""

    def __call__(self, *arguments: Any, **attributes: Any) -> Any:
        return DEFAULT_NAMESPACE["namespace"](*arguments, **attributes)  # type: ignore[operator]


class _Variables:
    __iter__ = None

    def __init__(self, ask: Ask, kind: str) -> None:
        self._ask, self._kind = ask, kind

    def __getitem__(self, key: str) -> Any:
        return self.get(key)

    def __repr__(self) -> str:
        return f"var.{self._kind}"

    def get(self, key: str, default: Any = _NO_DEFAULT) -> Any:
        text = self._ask("variable_get", {"key": _checked("a Variable's key", str(key), str)})
        if text is None:
            hint = f'no Variable "{key}". Templates see plain Variables only; a task gets secrets by `secretVariables`'
            return Missing(hint=hint) if default is _NO_DEFAULT else default
        try:
            return json.loads(text) if self._kind == "json" else text
        except ValueError as error:
            raise TemplateError(f'the Variable "{key}" is not JSON: {error}') from None


def _checked(name: str, value: Any, kind: type, many: bool = False) -> Any:
    """Lookups run in the controller, so they get only what a database can compare."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    several = many and isinstance(value, Iterable) and not isinstance(value, str)
    items = list(value) if several else [] if value is None else [value]
    for item in items:
        if not isinstance(item, kind) or not (item.isprintable() if isinstance(item, str) else abs(item) < 2**31):  # type: ignore[arg-type]
            raise TemplateError(f"{name} must be {'printable text' if kind is str else 'an index'}, not {item!r}")
    return items if several else value


def _macros() -> Record:
    from kubedag.templates.macros import macros

    return macros()


def _timezone(name: str) -> Any:
    import pendulum

    return pendulum.timezone(name)
