"""What Airflow has removed with no successor of the same shape."""

from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from airflow.sdk import BaseOperator, timezone

from kubedag.airflow.spellings import SQL_OPERATORS

# The old SnowflakeOperator took these itself. They are its hook's now.
_SNOWFLAKE_HOOK = ("warehouse", "database", "role", "schema", "authenticator", "session_parameters")


class Unsupported(Exception):
    pass


class RemovedInAirflow3Warning(DeprecationWarning):
    """Files import it to silence it."""


def mkdirs(path: str, mode: int) -> None:
    Path(path).mkdir(mode, parents=True, exist_ok=True)


def days_ago(n: int, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> datetime:
    today: datetime = timezone.utcnow().replace(hour=hour, minute=minute, second=second, microsecond=microsecond)
    return today - timedelta(days=n)


def is_venv_installed() -> bool:
    """The virtualenv operators no longer need a package for it."""
    return True


def apply_defaults(function: Any) -> Any:
    """Every operator's __init__ gets the defaults by itself now."""
    return function


def add_get_connections(module: ModuleType) -> None:
    module.BaseHook.get_connections = classmethod(lambda hook, conn_id: [hook.get_connection(conn_id)])


class SubDagOperator(BaseOperator):
    def __new__(cls, *_: Any, **__: Any) -> NoReturn:
        raise Unsupported("SubDAGs cannot work: Airflow 3 has removed them. Put their tasks in a TaskGroup")


@cache
def __getattr__(name: str) -> type:
    if name not in SQL_OPERATORS:
        raise AttributeError(name)
    from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

    kind = SQL_OPERATORS[name]
    field = f"{kind}_conn_id"

    def __init__(self: Any, **kwargs: Any) -> None:
        default_args = kwargs["default_args"]
        conn_id = kwargs.pop(field, None) or default_args.get(field) or kwargs.get("conn_id") or f"{kind}_default"
        if kind == "snowflake":
            kwargs["hook_params"] = {key: kwargs.pop(key) for key in _SNOWFLAKE_HOOK if key in kwargs}
            kwargs.setdefault("split_statements", True)
        if settings := kwargs.pop("runtime_parameters", None):
            kwargs["hook_params"] = {"options": " ".join(f"-c {key}={value}" for key, value in settings.items())}
        SQLExecuteQueryOperator.__init__(self, **kwargs | {"conn_id": conn_id})

    alias = property(lambda self: self.conn_id, lambda self, value: setattr(self, "conn_id", value))
    members = {"__init__": __init__, "__module__": __name__, field: alias}
    operator: type = type(SQLExecuteQueryOperator)(name, (SQLExecuteQueryOperator,), members)
    vars(vars(operator)["__init__"])["_BaseOperatorMeta__param_names"] |= {field, "runtime_parameters"}
    return operator
