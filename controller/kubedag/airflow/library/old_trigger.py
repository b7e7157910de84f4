"""Airflow 1.10's TriggerDagRunOperator, which asked a function whether to trigger, and with what."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from airflow.providers.standard.operators import trigger_dagrun


@dataclass
class DagRunOrder:
    run_id: str | None = None
    payload: Any = None


class TriggerDagRunOperator(trigger_dagrun.TriggerDagRunOperator):
    trigger_run_id: str | None
    conf: Any

    def __init__(
        self, python_callable: Callable[[Any, DagRunOrder], DagRunOrder | None] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable = python_callable

    def execute(self, context: Any) -> Any:
        if self.python_callable:
            order = self.python_callable(context, DagRunOrder(self.trigger_run_id, self.conf))
            if not order:
                self.log.info("python_callable returned nothing, so no run is triggered")
                return None
            self.trigger_run_id, self.conf = order.run_id, order.payload
        return super().execute(context)
