"""One reading of one DAG file. It runs in a process of its own, which it leaves spoilt."""

import os
import re
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import time_machine

from kubedag.airflow.findings import NO_DATABASE
from kubedag.airflow.library.current import current
from kubedag.airflow.library.loading import load_dags
from kubedag.airflow.library.start import use_code
from kubedag.airflow.readings import CLOCKS, Reading, Variation
from kubedag.airflow.spellings import MODULES
from kubedag.airflow.translate.dag import translate_dag
from kubedag.airflow.translate.instrument import instrument
from kubedag.airflow.translate.lookups import Lookups
from kubedag.airflow.translate.order import FileOrder, Order
from kubedag.airflow.translate.scope import Scope
from kubedag.airflow.translate.watcher import Watcher

_WHERE = "in the folder's requirements.txt, or install it here and in the tasks' image"
_OLD_TABLE = re.compile(r"name '(DagPickle|ImportError|SlaMiss|TaskFail|errors)'")
# A library that takes the digest of a folder opens these too, and no task needs them.
_OF_TOOLS = (".DS_Store", ".gitignore", ".gitkeep", ".user.yml")
_TWO_WORD_PROVIDERS = ("apache", "atlassian", "cncf", "common", "dbt", "microsoft")


def read_file(order: Order, file: FileOrder, home: Path, reading: Reading, variation: Variation | None) -> Reading:
    if os.environ["AIRFLOW_HOME"] == str(home):
        home = Path(tempfile.mkdtemp(dir=home))
        os.environ["AIRFLOW_HOME"] = str(home)
    use_code(file.root, home)
    os.chdir(file.root)
    lookups = Lookups(reading, order, file.root, variation)
    if variation in CLOCKS:
        time_machine.travel(CLOCKS[variation]).start()
    watcher = Watcher(lookups.maker)
    if variation is Variation.WATCHED:
        instrument(watcher, lookups.maker.is_own_file)
    opened, loaded = _watch_files(), _module_files()
    try:
        dags = load_dags(file.path, file.root, file.dialect, file.has_old_paths)
    except BaseException as error:
        message = lookups.unmark(lookups.redact(_describe(error, file))) + lookups.describe_unset(error)
        reading.error = f"{message}. {reading.advice}" if reading.unknown else message
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file.path)
        ]
        reading.progress = ((lines and lines[0]) or 0, lookups.count)
        reading.guesses = [(name, shape) for name, shape in lookups.guesses(error) if reading.shapes.get(name) != shape]
        return reading
    finally:
        reading.decided_at = (place := watcher.verdict()) and place.removeprefix(f"{file.root}/")
    reading.opened = _of_project(opened | (_module_files() - loaded), file.root)
    reading.dags = [translate_dag(Scope(dag, order, file, lookups)) for dag in dags]
    reading.notes += current.lost
    reading.refusals += current.refused
    lookups.explain()
    return reading


def _watch_files() -> set[str]:
    """Fills with the files that are opened for reading."""
    opened: set[str] = set()

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str) and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            opened.add(arguments[0])

    sys.addaudithook(hear)
    return opened


def _module_files() -> set[str]:
    return {name for each in [*sys.modules.values()] if (name := getattr(each, "__dict__", {}).get("__file__"))}


def _of_project(opened: set[str], root: Path) -> set[Path]:
    around = root.parent if len(root.parts) > 3 else root
    installed = (sys.prefix, sys.base_prefix, os.environ["AIRFLOW_HOME"], str(Path(__file__).parents[2]))
    names = [os.path.abspath(name) for name in opened if "site-packages" not in name]
    paths = {Path(name) for name in names if name.startswith(f"{around}/") and not name.startswith(installed)}
    return {path for path in paths if path.suffix != ".pyc" and path.name not in _OF_TOOLS and path.is_file()}


def _describe(error: BaseException, file: FileOrder) -> str:
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        text = f"{type(error).__name__}: {error.msg} (Python {sys.version_info.major}.{sys.version_info.minor})"
        if sys.version_info < (3, 12) and "f-string" in error.msg:
            text += ". Python 3.12, which tasks have, allows more in an f-string: compile with that"
    cause = error if isinstance(error, ModuleNotFoundError) else error.__cause__
    if isinstance(cause, ModuleNotFoundError) and cause.name:
        text = f"{cause}. {_how_to_get(_wanted(cause.name, file))}"
    elif isinstance(error, ImportError) and error.name == "airflow.models" and _OLD_TABLE.search(str(error)):
        text = f"{str(error).partition(' (')[0]}: {NO_DATABASE}"
    own = [(Path(name), line) for name, line in places if Path(name).is_relative_to(file.root)]
    own = [(path, line) for path, line in own if "site-packages" not in path.parts]
    if not own:
        return text
    path, line = own[-1]
    return f"line {line}: {text}" if path == file.path else f"{path.relative_to(file.root)}, line {line}: {text}"


def _wanted(missing: str, file: FileOrder) -> str:
    """Python names only the first missing part of a path, which does not tell one Apache provider from another."""
    names = [each for name in file.imports for each in (name, *MODULES.get(name, "").split())]
    return next((name for name in names if name.startswith(f"{missing}.")), missing)


def _how_to_get(module: str) -> str:
    if match := re.fullmatch(r"airflow\.providers\.(\w+)(\.\w+)?(\..+)?", module):
        name = match[1] + (match[2] or "") * (match[1] in _TWO_WORD_PROVIDERS)
        package = f"apache-airflow-providers-{name.replace('.', '-').replace('_', '-')}"
        return f"It is missing here, or that provider has dropped it. List {package} {_WHERE}"
    if module.startswith("airflow.") and "plugin" in module:
        return "No AirflowPlugin of that name loads from the folder `plugins` beside `dags`"
    if module.startswith("airflow."):
        return "Airflow has removed it, and kubedag knows no successor"
    return (
        f"List the package that provides {module} {_WHERE}. If the module is your own, name a folder that holds it too"
    )
