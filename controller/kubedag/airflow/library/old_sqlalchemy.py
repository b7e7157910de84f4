"""Gives a process SQLAlchemy 1.4, the last version that Airflow 2 could run with, beside the 2 that Airflow 3 needs.

Version 2 saves other rows for much of the same code, and says nothing: above all, it rolls back a write that 1.4
committed. Both versions have one name, so version 2's modules are in `sys.modules` only while Airflow imports them.
"""

import builtins
import re
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from kubedag.airflow.library.imports import when_imported
from kubedag.airflow.library.old_sqlalchemy_files import FOLDER, folder

_NAME = "sqlalchemy"
# The other providers give their engines to the file, and also serve Airflow 2.
_FOR_AIRFLOWS_DATABASE = re.compile(r"airflow\.(?!providers\.(?!standard|cncf))")


@cache
def install() -> None:
    versions = _Versions()
    sys.meta_path.insert(0, versions)
    vars(builtins)["__import__"] = versions
    when_imported("pandas.compat._optional", lambda pandas: pandas.VERSIONS.update({_NAME: "1.4"}))
    when_imported(_NAME, _allow_commit)


class _Versions:
    def __init__(self) -> None:
        self._import = builtins.__import__
        self._set_aside: dict[str, ModuleType] = {}
        self._is_new_in_use = True
        self._turn = threading.RLock()
        self._threads = threading.active_count()
        self._swap()

    def _swap(self) -> None:
        leaving = {name: sys.modules.pop(name) for name in list(sys.modules) if _is_part(name)}
        sys.modules.update(self._set_aside)
        self._set_aside, self._is_new_in_use = leaving, not self._is_new_in_use

    @property
    def __call__(self) -> Callable[..., ModuleType]:
        """Picks the importer's `__import__`. As a property, it leaves no frame in the stack of most imports."""
        frame = sys._getframe().f_back
        importer = frame and frame.f_globals.get("__name__")
        if not (frame and importer):
            return self._import
        if _is_part(importer):
            if frame.f_code.co_name == "<module>":  # the import that runs this has chosen the version
                return self._import
            return partial(self._import_from, FOLDER not in frame.f_globals.get("__file__", ""))
        wants_new = bool(_FOR_AIRFLOWS_DATABASE.match(importer))
        if wants_new or threading.active_count() > self._threads:
            return partial(self._import_any, wants_new)
        return self._import

    def _import_any(self, wants_new: bool, name: str, *args: Any, **options: Any) -> ModuleType:
        return (partial(self._import_from, wants_new) if _is_part(name) else self._import)(name, *args, **options)

    def _import_from(self, wants_new: bool, *args: Any, **options: Any) -> ModuleType:
        with self._turn:
            if self._is_new_in_use or not wants_new:  # if it is, this is a part of that import
                return self._import(*args, **options)
            self._swap()
            try:
                return self._import(*args, **options)
            finally:
                self._swap()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == _NAME and self._is_new_in_use:
            return PathFinder.find_spec(name, [each for each in sys.path if FOLDER not in str(each)])
        if name in (_NAME, "alembic"):
            sys.path.insert(0, str(folder()))  # so that libraries which ask for its version also find 1.4
        return None


def _is_part(module: str) -> bool:
    return module.partition(".")[0] == _NAME


def _allow_commit(sqlalchemy: ModuleType) -> None:
    """Version 1.4's connections have no `commit`. Many files that call it also run on Airflow 3, so it is no error."""
    if sqlalchemy.__version__.startswith("1."):
        sqlalchemy.engine.Connection.commit = lambda self: (self.get_transaction() or self.connection).commit()
