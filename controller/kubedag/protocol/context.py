"""A run's context: the names that templates and functions both see, and the members of `dag`, `task`, `ti`, `dag_run`.

All of it is derived from the JSON of job.Context, and a name costs nothing until it is asked for.
"""

from __future__ import annotations

from functools import partial

from kubedag.protocol import dates
from kubedag.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator, Mapping
    from typing import Any

    from kubedag.protocol.client import Client

# Keys of the JSON that are names as they are, if it has them.
_AIRFLOW_FACTS = ("params", "conf", "dag_id", "task_id", "run_id", "try_number", "map_index")
_OCCASIONAL_FACTS = ("item", "state", "reason", "exception", "log_tail")
_OWN_FACTS = (
    *("namespace", "run_name", "run_type", "log_url", "max_tries"),
    *("owner", "tags", "schedule", "timezone", "upstream"),
)
_FACTS = (*_AIRFLOW_FACTS, *_OCCASIONAL_FACTS, "triggering_assets", *_OWN_FACTS)
# Names that a function is as likely to use for an option of its own.
EVERYDAY_NAMES = frozenset({*_OWN_FACTS, "run_started_at", "task_started_at", "test_mode"})
_DEFAULTS = {"timezone": "UTC", "map_index": -1, "retries": 0, "last_reason": ""}


class TaskIds(set):  # type: ignore[type-arg]
    """A set, as in Airflow, but in the same order in every process, so that pulls by it line up."""

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(super().__iter__()))

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"


class RunContext:
    """Templates and functions each bring their way to the controller, and their `var` and `conn`."""

    def __init__(self, facts: Mapping[str, Any], client: Client, own: Mapping[str, Callable[[], Any]]) -> None:
        self.facts, self._client = facts, client
        self._values: dict[str, Any] = {"params": {}, "conf": {}, "map_index": -1, "test_mode": False}
        self._values["triggering_assets"] = []
        self._values |= {name: facts[name] for name in _FACTS if name in facts}
        self._builders: dict[str, Callable[[], Any]] = {
            "dag": self._dag,
            "task": self._task,
            "ti": self._own_instance,
            "task_instance": partial(self.get, "ti"),
            "dag_run": self._dag_run,
            "macros": _macros,
            "task_instance_key_str": self._task_instance_key,
            **own,
        }
        self._last_success: list[dict[str, Any]] | None = None
        has_dates = facts.get("logical_date") is not None
        self.names = [*self._values, *self._builders, *(dates.DATES if has_dates else ()), *dates.PREVIOUS_SUCCESS]

    def fact(self, key: str) -> Any:
        return self.facts.get(key, _DEFAULTS.get(key))

    def get(self, name: str) -> Any:
        """`name` is one of `names`."""
        if name not in self._values:
            if name in dates.DATES:
                self._values[name] = self._date(name)
            elif name in dates.PREVIOUS_SUCCESS:
                self._values[name] = self._previous_success(dates.PREVIOUS_SUCCESS[name])
            else:
                self._values[name] = self._builders[name]()
        return self._values[name]

    def _date(self, name: str) -> Any:
        return dates.date_named(name, self.fact, self.fact("timezone"))

    def _moment(self, text: str | None) -> Any:
        return dates.moment(text, self.fact("timezone"))

    def _pick(self, keys: str) -> dict[str, Any]:
        return {key: self.fact(key) for key in keys.split()}

    def _lazily(self, *names: str) -> dict[str, Callable[[], Any]]:
        return {name: partial(self.get, name) for name in names}

    def _dag(self) -> Record:
        dag_id = self.fact("dag_id") or ""
        members = self._pick("dag_id description owner schedule") | {
            "tags": self.fact("tags") or [],
            "params": self.get("params"),
            "dag_display_name": dag_id,
            "safe_dag_id": dag_id.replace(".", "__dot__"),
            "schedule_interval": self.fact("schedule"),
        }
        return Record(f"<DAG: {dag_id}>", members, {"timezone": partial(dates.time_zone, self.fact("timezone"))})

    def _task(self) -> Record:
        members = self._pick("task_id dag_id owner retries pool") | {
            "params": self.get("params"),
            "task_display_name": self.fact("task_id"),
            "upstream_task_ids": TaskIds(self.fact("upstream") or ()),
            "downstream_task_ids": TaskIds(self.fact("downstream") or ()),
        }
        return Record(f"<Task: {self.fact('task_id')}>", members, self._lazily("dag"))

    def _own_instance(self) -> Record:
        members = self._pick("task_id map_index try_number max_tries last_reason log_url pool")
        members |= {"state": self.fact("state") or "running", "xcom_push": self._client.xcom_push}
        lazy = {**self._lazily("task"), "retried_on": self._retried_on}
        return self._instance(members, self.fact("task_started_at"), self.fact("task_ended_at"), lazy)

    def _retried_on(self) -> Record:
        from kubedag.protocol.reasons import RETRYABLE

        counts = dict.fromkeys(RETRYABLE, 0) | (self.fact("retried_on") or {})
        return Record(str(counts), counts)

    def _other_instance(self, row: Mapping[str, Any]) -> Record:
        """As in Airflow, one that has not been scheduled has the state None."""
        own_url = self.fact("log_url") or ""
        run_url = own_url.rpartition("/tasks/")[0] if self.fact("task_id") else own_url
        members = {key: row.get(key) for key in ("task_id", "map_index", "try_number")}
        members |= {"state": None if row["state"] == "none" else row["state"], "max_tries": None}
        members["log_url"] = task_url(run_url, row["task_id"], row["map_index"])
        return self._instance(members, row.get("started_at"), row.get("ended_at"), {})

    def _instance(
        self, own: Mapping[str, Any], started: str | None, ended: str | None, lazy: Mapping[str, Callable[[], Any]]
    ) -> Record:
        def duration() -> float | None:
            if not (started and ended):
                return None
            return (dates.plain_moment(ended, "UTC") - dates.plain_moment(started, "UTC")).total_seconds()

        return Record(
            f"<TaskInstance: {self.fact('dag_id')}.{own['task_id']} {self.fact('run_id')} [{own['state']}]>",
            {**own, **self._pick("dag_id run_id"), "xcom_pull": self._client.xcom_pull, "get_dagrun": self._get_dagrun},
            {
                **lazy,
                **self._lazily("logical_date", "execution_date", "dag_run"),
                "start_date": partial(self._moment, started),
                "end_date": partial(self._moment, ended),
                "duration": duration,
            },
        )

    def _dag_run(self) -> Record:
        members = self._pick("dag_id run_id run_type") | {
            "conf": self.get("conf"),
            "state": self.fact("run_state") or "running",
            "external_trigger": self.fact("run_type") == "manual",
            "get_task_instances": self._get_task_instances,
            "get_task_instance": self._get_task_instance,
            "get_asset_events": self._get_asset_events,
        }
        lazy = self._lazily(*dates.RUN_DATES, "execution_date", "dag")
        lazy["start_date"] = partial(self.get, "run_started_at")
        return Record(f"<DagRun: {self.fact('dag_id')} {self.fact('run_id')}>", members, lazy)

    def _get_dagrun(self) -> Any:
        return self.get("dag_run")

    def _get_task_instances(self, state: str | Collection[str | None] | None = None) -> list[Record]:
        """The run's tasks as they are now."""
        wanted = [state] if isinstance(state, str) else state
        instances = map(self._other_instance, self._client.ask("task_states"))
        return [instance for instance in instances if not wanted or instance.state in wanted]

    def _get_task_instance(self, task_id: str, map_index: int = -1) -> Record | None:
        rows = (
            row for row in self._client.ask("task_states") if (row["task_id"], row["map_index"]) == (task_id, map_index)
        )
        return next(map(self._other_instance, rows), None)

    def _get_asset_events(self) -> list[dict[str, Any]]:
        """The updates that started the run, oldest first."""
        return [event | {"at": self._moment(event["at"])} for event in self._client.ask("triggering_events")]

    def _previous_success(self, field: str) -> Any:
        if self._last_success is None:
            self._last_success = self._client.ask("runs", states=["success"], before=self.fact("logical_date"), limit=1)
        return self._moment(self._last_success[0][field]) if self._last_success else None

    def _task_instance_key(self) -> str:
        return f"{self.fact('dag_id')}__{self.fact('task_id')}__{self._date('ds_nodash') or self.fact('run_id')}"


def task_url(run_url: str, task_id: str, map_index: int) -> str:
    if not (task_id.isascii() and task_id.isidentifier()):
        from urllib.parse import quote

        task_id = quote(task_id, safe="")
    return f"{run_url}/tasks/{task_id}" + (f"?map_index={map_index}" if map_index >= 0 else "")


def _macros() -> Record:
    from kubedag.protocol.macros import macros

    return macros()
