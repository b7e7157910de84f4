"""What templates and running tasks both ask of the controller, whichever way their calls travel."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_ABSENT = "\0kubedag: no such XCom"


class Client:
    def ask(self, method: str, /, **arguments: Any) -> Any:
        """Calls a method of the task API."""
        raise NotImplementedError

    def xcom_push(self, key: str, value: Any) -> None:
        raise NotImplementedError

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str = "return_value",
        include_prior_dates: bool = False,
        *,
        map_indexes: int | Iterable[int] | None = None,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        """As in Airflow 2."""
        where: dict[str, Any] = {"dag_id": dag_id, "run_id": run_id, "include_prior_dates": bool(include_prior_dates)}
        where |= {"key": key or "return_value", "map_indexes": _one_or_list(map_indexes)}
        return self._pull(_one_or_list(task_ids), default, where)

    def _pull(self, task_ids: str | list[str] | None, default: Any, where: dict[str, Any]) -> Any:
        if default is None:
            return self.ask("xcom_pull", task_ids=task_ids, default=None, **where)
        # The default need not be JSON, so it stays here, and a mark stands in for it.
        value = self.ask("xcom_pull", task_ids=task_ids, default=_ABSENT, **where)
        if isinstance(value, list):
            return [self._gap(default) if item == _ABSENT else item for item in value]
        return default if value == _ABSENT else value

    def _gap(self, default: Any) -> Any:
        """What stands in a list for an instance or a task that has no value."""
        return default


def _one_or_list(value: Any) -> Any:
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else value
