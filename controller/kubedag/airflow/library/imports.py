"""Makes the modules in the table of old spellings importable, and patches others when they are first imported."""

import importlib.util
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from kubedag.airflow.library.current import current
from kubedag.airflow.library.successors import Successors, successor
from kubedag.airflow.spellings import MODULES, NAMES, PACKAGES

Patch = Callable[[ModuleType], None]
_PLUGIN_PACKAGES = ("airflow.operators", "airflow.hooks", "airflow.sensors")
# Airflow's own processes have loaded much of these, so files get away with `import urllib` for `urllib.request`.
_LOADED_WITH_AIRFLOW = (
    *("airflow", "airflow.models", "airflow.sdk", "airflow.utils", "http", "urllib"),
    *("sqlalchemy", "sqlalchemy.dialects", "sqlalchemy.ext"),
)
_patches: dict[str, Sequence[Patch]] = {}


def install(patches: Mapping[str, Sequence[Patch]]) -> None:
    _patches.update({**patches, **{name: [*patches.get(name, ()), _import_on_use] for name in _LOADED_WITH_AIRFLOW}})
    finder = watch()
    sys.meta_path.append(Successors())
    for name in [name for name in {*MODULES, *_patches} if name in sys.modules]:
        finder.adapt(sys.modules[name])


def watch() -> "_Finder":
    sys.meta_path.insert(0, finder := _Finder())
    return finder


def when_imported(name: str, patch: Patch) -> None:
    """At once, if it was loaded before the file was known."""
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        _patches[name] = [*_patches.get(name, ()), patch]


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in MODULES and name not in PACKAGES and name not in _patches:
            return _plugin_module(name, path)
        spec = PathFinder.find_spec(name, path)
        if spec is None and (name in MODULES or name in PACKAGES):
            return ModuleSpec(name, _Loader(None, self.adapt), is_package=True)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self.adapt)
        return spec

    def adapt(self, module: ModuleType) -> None:
        if module.__name__ in MODULES:
            _fill_gaps(module)
        for patch in _patches.get(module.__name__, ()):
            patch(module)


class _Loader(Loader):
    def __init__(self, real: Loader | None, then: Callable[[ModuleType], None]) -> None:
        self._real, self._then = real, then

    def exec_module(self, module: ModuleType) -> None:
        if self._real:
            self._real.exec_module(module)
        self._then(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _import_on_use(package: ModuleType) -> None:
    own = vars(package).get("__getattr__")

    def find(name: str) -> Any:
        try:
            if own:
                return own(name)
            raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")
        except AttributeError:
            path = f"{package.__name__}.{name}"
            if name.startswith("_") or not (path in sys.modules or importlib.util.find_spec(path)):
                raise
        return importlib.import_module(path)

    vars(package)["__getattr__"] = find


def _fill_gaps(module: ModuleType) -> None:
    own = vars(module).get("__getattr__")
    homes = MODULES[module.__name__].split()
    is_plugin_package = module.__name__ in _PLUGIN_PACKAGES

    def find(name: str) -> Any:
        if own:
            with suppress(AttributeError):
                return own(name)
        if name == "__all__" and homes and "__file__" not in vars(module):
            public = [each for each in dir(importlib.import_module(homes[0])) if not each.startswith("_")]
            return public + [old for old, new in NAMES.items() if new in public]
        # In a package, a name in lower case is a module that is about to be imported.
        if not name.startswith("_") and not (is_plugin_package and name.islower()):
            new = NAMES.get(name, name)
            if new in vars(module):
                return vars(module)[new]
            if is_plugin_package and (found := _from_plugins(name)):
                return found
            for home in homes:
                with suppress(AttributeError):
                    return getattr(importlib.import_module(home), new)
            if is_plugin_package and current.dialect < 3 and (found := successor(name, "airflow.providers")):
                return found
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find


def _from_plugins(name: str) -> Any:
    """Airflow 1.10 added the classes of plugins to its own packages."""
    return next((classes[name] for classes in _plugin_classes().values() if name in classes), None)


def _plugin_module(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """It also made a module of each plugin, such as airflow.operators.my_plugin."""
    package, _, plugin = name.rpartition(".")
    # Airflow looks for plugins once, so not before their folder is known.
    if package not in _PLUGIN_PACKAGES or "AIRFLOW__CORE__PLUGINS_FOLDER" not in os.environ:
        return None
    if PathFinder.find_spec(name, path):
        return None
    classes = _plugin_classes().get(plugin)
    return ModuleSpec(name, _Loader(None, lambda module: vars(module).update(classes))) if classes else None


def _plugin_classes() -> dict[str, dict[str, type]]:
    from airflow import plugins_manager

    kinds = [package.rpartition(".")[2] for package in _PLUGIN_PACKAGES]
    return {
        plugin.name: {getattr(each, "__name__", ""): each for kind in kinds for each in getattr(plugin, kind, ())}
        for plugin in plugins_manager._get_plugins()[0]
    }
