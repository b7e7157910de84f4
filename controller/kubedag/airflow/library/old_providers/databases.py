"""The SQL hooks and checks."""

import re
from types import ModuleType
from typing import Any

from kubedag.airflow.library.old_providers.wrapping import around

# The direction in which a tolerance moves each bound.
_BOUNDS = {"geq_to": -1, "greater_than": -1, "leq_to": 1, "less_than": 1}


def read_frames_on_own_connection(module: ModuleType) -> None:
    """An engine has none of the Connection's extras, such as its search path, and gives other types."""

    @around(module.PostgresHook, "get_df")
    def get_df(with_engine: Any, self: Any, sql: Any, *args: Any, **kwargs: Any) -> Any:
        return (module.DbApiHook.get_df if isinstance(sql, str) else with_engine)(self, sql, *args, **kwargs)


def inspect_anew(module: ModuleType) -> None:
    """An inspector remembers its answers, so one that is kept misses a table that was made since."""
    if make := getattr(module.DbApiHook.inspector, "func", None):
        module.DbApiHook.inspector = property(make)


def keep_quoted_columns(module: ModuleType) -> None:
    """`insert_rows` put its target fields into the statement as they were, so files quote them for their database."""

    @around(module.Dialect, "escape_word")
    def escape_word(escape: Any, self: Any, word: str) -> Any:
        is_name_in_sql = re.search(r'["`\[,]', word) or (word.isidentifier() and not word.islower())
        return word if is_name_in_sql and not self.escape_column_names else escape(self, word)


def scale_bounds_by_tolerance(module: ModuleType) -> None:
    """A tolerance multiplied a bound, so it made a negative one stricter."""

    @around(module.SQLColumnCheckOperator, "_get_match")
    def get_match(match: Any, self: Any, check: dict[str, Any], record: Any, tolerance: Any = None) -> Any:
        if not tolerance:
            return match(self, check, record, tolerance)
        bounds = [(name, check[name]) for name in _BOUNDS if name in check]
        bounds += [(name, check["equal_to"]) for name in ("geq_to", "leq_to") if "equal_to" in check]
        return all(match(self, {name: bound * (1 + _BOUNDS[name] * tolerance)}, record) for name, bound in bounds)


def commit_as_the_call_says(module: ModuleType) -> None:
    """`run(autocommit=False)` was one transaction, even with AUTOCOMMIT among the session's parameters."""
    module.SnowflakeHook._has_autocommit_session_parameter = lambda _: False
