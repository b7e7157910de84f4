"""What the compiler and a late hook both read of a DAG's deadline alerts and SLAs."""

from typing import Any

from airflow.sdk._shared.module_loading import import_string


def sla_of(task: Any) -> Any:
    """The SDK takes the argument, and keeps no attribute for it."""
    return (task.partial_kwargs if task.is_mapped else task._BaseOperator__init_kwargs).get("sla")


def callable_of(callback: Any) -> Any:
    """A deadline's callback keeps only its import path. Raises ImportError."""
    return import_string(callback.path)
