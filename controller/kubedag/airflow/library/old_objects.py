"""Gives the SDK's DAG, operators and enums what they had before Airflow 3."""

import importlib
import os
import sys
from functools import cache, partial
from types import ModuleType
from typing import Any

from airflow.sdk import DAG, BaseOperator, DagRunState, TaskInstanceState, TriggerRule, WeightRule
from airflow.sdk.api.datamodels._generated import DagRunType
from airflow.sdk.bases.operator import _collect_from_input
from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS
from airflow.sdk.definitions.mappedoperator import MappedOperator
from airflow.sdk.execution_time.context import MacrosAccessor

from kubedag.airflow import spellings
from kubedag.airflow.library.current import current
from kubedag.airflow.library.old_dag import OldDag
from kubedag.airflow.runner.old_instances import OldInstance
from kubedag.airflow.runner.old_models import patch_xcom

_EVENTS = ("execute", "failure", "retry", "skipped", "success")
_VERSIONS = {1: "1.10.15", 2: "2.10.5"}


class OldOperator:
    sla = subdag = None
    supports_lineage = False

    @property
    def priority_weight_total(self: Any) -> int:
        rule = self.weight_rule
        relatives = self.get_flat_relatives(upstream=rule == "upstream") if rule in ("upstream", "downstream") else []
        return sum(each.priority_weight for each in (self, *relatives))

    @staticmethod
    def xcom_push(context: Any, key: str, value: Any, execution_date: Any = None) -> None:
        context["ti"].xcom_push(key, value)

    @staticmethod
    def xcom_pull(
        context: Any,
        task_ids: Any = None,
        dag_id: str | None = None,
        key: str = "return_value",
        include_prior_dates: bool | None = None,
        session: Any = None,
    ) -> Any:
        return context["ti"].xcom_pull(task_ids, dag_id, key, bool(include_prior_dates))

    def get_task_instances(self: Any, start_date: Any = None, end_date: Any = None, session: Any = None) -> list[Any]:
        runs = self.dag.get_dagruns_between(start_date, end_date)
        return [each for run in runs for each in run.get_task_instances() if each.task_id == self.task_id]

    def get_inlet_defs(self: Any) -> Any:
        return self.inlets

    def get_outlet_defs(self: Any) -> Any:
        return self.outlets

    def set_xcomargs_dependencies(self: Any) -> None:
        self._set_xcomargs_dependencies()

    logger = staticmethod(OldInstance.logger)


@cache
def install() -> None:
    # TaskFlow fills parameters of these names by itself.
    KNOWN_CONTEXT_KEYS.update(spellings.CONTEXT_KEYS)
    KNOWN_CONTEXT_KEYS.difference_update(spellings.CONTEXT_KEYS_OF_3)
    for enum in (DagRunState, DagRunType, TaskInstanceState, TriggerRule, WeightRule):
        enum.__str__ = lambda member: member.value
    for cls, old in ((DAG, OldDag), (BaseOperator, OldOperator), (MappedOperator, OldOperator)):
        for name, member in vars(old).items():
            if not name.startswith("__") and not hasattr(cls, name):
                setattr(cls, name, member)
    for event in _EVENTS:  # a file may assign one function to an operator that exists
        setattr(BaseOperator, f"_convert_on_{event}_callback", staticmethod(_collect_from_input))
    MacrosAccessor.__dir__ = lambda _: dir(importlib.import_module("airflow.sdk.execution_time.macros"))
    patch_xcom()
    for module, name in (("airflow", "__version__"), ("airflow.version", "version")):
        members = {name: property(partial(_version, name))}
        importlib.import_module(module).__class__ = type("module", (ModuleType,), members)


def _version(name: str, module: ModuleType) -> Any:
    """The user's files get that of their dialect. Libraries must know the real one."""
    is_users = os.path.realpath(sys._getframe(1).f_code.co_filename).startswith(f"{os.path.realpath(current.root)}/")
    return _VERSIONS[current.dialect] if current.root and is_users else vars(module)[name]
