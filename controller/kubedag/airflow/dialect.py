"""Tells which Airflow a file was written for. The same `schedule` gives a different `ds` in Airflow 2 and in 3."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from kubedag.airflow import spellings
from kubedag.airflow.import_scan import Source

_COMMENT = re.compile(r"^# *kubedag: *dialect *= *([123])\b", re.MULTILINE)
_OLD_KEYWORDS = ("schedule_interval", "provide_context")
_OLD_NAMES = ("days_ago", "apply_defaults", "Dataset", "DummyOperator", "SimpleHttpOperator")
_OLD_TEMPLATE = re.compile(r"\{\{[^{}]*?(?<![.\w'\"])(" + "|".join(spellings.CONTEXT_DATES) + r")\b")
_ADDED_IN_2 = ("airflow.providers", "airflow.decorators", "airflow.utils.task_group", *spellings.MODULES_OF_2)
# Airflow 3 keeps these only so that older files go on loading.
_DEPRECATED_IN_3 = [
    f"airflow.{name}" for name in ("decorators", "hooks", "models", "operators", "sensors", "utils.task_group")
]
_ONLY_IN_3 = ("airflow.sdk",)
_NEEDS_3 = re.compile(r"^(from|import) airflow\.sdk\b", re.MULTILINE)  # with no `try` or `if` around it
_USUAL_IN_3 = ("airflow.providers.standard",)
# At the top level only: Airflow 2 can run them in a virtualenv, or behind a `try` or an `if`.
_NEEDS_SQLALCHEMY_2 = re.compile(
    r"^from sqlalchemy import .*\b(Connection|Double|Engine|NullPool|Row|Select|URL|UUID|Uuid|make_url)\b"
    r"|^from sqlalchemy\.[\w.]+ import .*\b(DeclarativeBase|async_sessionmaker|mapped_column)\b"
    r"|^(?:from|import) (sqlmodel)\b",
    re.MULTILINE,
)
_BY_PROJECT = "its project's image or requirements name that version"


@dataclass(frozen=True)
class Dialect:
    version: int
    why: str
    is_guess: bool = False

    def __str__(self) -> str:
        return f"read as Airflow {'1.10' if self.version == 1 else self.version}: {self.why}"


def choose_dialect(sources: list[Source], flag: int | None, of_project: int | None = None) -> Dialect:
    """`sources` are the file, then its helpers. The flag decides for files that more than one version could run."""
    own = sources[:1]
    if comment := _COMMENT.search(own[0].text):
        return Dialect(int(comment[1]), "its comment says so")
    for scope in (own, sources):
        old, new = _gone_in_3(scope), _imported(scope, _ONLY_IN_3)
        if old and not new:
            if flag in (1, 2):
                return Dialect(flag, "--dialect says so")
            is_first = _imported(scope, spellings.MODULES_OF_1) and not _is_from_2(scope)
            return Dialect(1 if is_first else 2, f"it uses {old}")
        if new and not old:
            return Dialect(3, f"it imports {new}")
        if old:
            break
    if flag:
        return Dialect(flag, "--dialect says so")
    if of_project == 3:
        return Dialect(3, _BY_PROJECT)
    if old:
        return Dialect(2, f"it uses both {old} and {new}", is_guess=True)
    for source in sources:
        if "sql" in source.text and (found := _NEEDS_SQLALCHEMY_2.search(source.code)):
            return Dialect(3, f"it imports {found[found.lastindex or 0]}, which needs SQLAlchemy 2")
    if of_project == 2:
        return Dialect(2, _BY_PROJECT)
    for scope in (own, sources):
        for version, modules in ((3, _USUAL_IN_3), (2, _DEPRECATED_IN_3)):
            if module := _imported(scope, modules):
                return Dialect(version, f"it imports {module}. If it ran on Airflow {5 - version}, pass --dialect")
    return Dialect(2, "nothing in it tells Airflow 2 from 3", is_guess=True)


def _imported(sources: list[Source], modules: Iterable[str]) -> str | None:
    prefixes = tuple(f"{module}." for module in modules)
    return next((name for source in sources for name in source.imports if f"{name}.".startswith(prefixes)), None)


def _gone_in_3(sources: list[Source]) -> str | None:
    if module := _imported(sources, ["airflow.contrib", *spellings.MODULES_OF_1, *spellings.MODULES_OF_2]):
        return module
    # An old name in a template does not keep Airflow 3 from loading a file, so it may be left over or the file's own.
    needs_3 = any(_NEEDS_3.search(source.text) for source in sources)
    for source in sources:
        names = {name.rpartition(".")[2] for name in source.imports if name.startswith("airflow.")}
        found = [word for word in _OLD_KEYWORDS if word in source.keywords]
        found += [name for name in _OLD_NAMES if name in names]
        if found := found or ([] if needs_3 else _OLD_TEMPLATE.findall(source.text)):
            return found[0]
    return None


def _is_from_2(sources: list[Source]) -> bool:
    return bool(_imported(sources, _ADDED_IN_2)) or any("schedule" in source.keywords for source in sources)
