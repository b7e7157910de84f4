"""One reading of one DAG file. It runs in a process of its own, which it leaves spoilt."""

import os
import re
import tempfile
import traceback
from datetime import UTC, datetime
from pathlib import Path

import time_machine

from kubedag.airflow.library.current import current
from kubedag.airflow.library.loading import load_dags
from kubedag.airflow.library.start import use_code
from kubedag.airflow.readings import Reading
from kubedag.airflow.spellings import MODULES
from kubedag.airflow.translate.dag import translate_dag
from kubedag.airflow.translate.lookups import Lookups
from kubedag.airflow.translate.order import FileOrder, Order
from kubedag.airflow.translate.scope import Scope

# A Monday and a New Year's Day, so that the start of this week, month or year comes out as no days ago.
_ANOTHER_DAY = datetime(2024, 1, 1, 12, tzinfo=UTC)
_TWO_WORD_PROVIDERS = ("apache", "atlassian", "cncf", "common", "dbt", "microsoft")


def read_file(order: Order, file: FileOrder, home: Path, earlier: Reading | None) -> Reading:
    reading = Reading()
    if os.environ["AIRFLOW_HOME"] == str(home):
        home = Path(tempfile.mkdtemp(dir=home))
        os.environ["AIRFLOW_HOME"] = str(home)
    use_code(file.root, home)
    os.chdir(file.root)
    lookups = Lookups(reading, order.variables, earlier)
    if earlier:
        time_machine.travel(_ANOTHER_DAY).start()
    try:
        dags = load_dags(file.path, file.root, file.dialect)
    except BaseException as error:
        message = lookups.redact(_describe(error, file))
        reading.error = f"{message}. {reading.advice}" if reading.unknown else message
        return reading
    reading.dags = [translate_dag(Scope(dag, order, file, lookups)) for dag in dags]
    reading.notes += current.lost
    lookups.explain()
    return reading


def _describe(error: BaseException, file: FileOrder) -> str:
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        text = f"{type(error).__name__}: {error.msg}"
    cause = error if isinstance(error, ModuleNotFoundError) else error.__cause__
    if isinstance(cause, ModuleNotFoundError) and cause.name:
        text = f"{cause}. {_how_to_get(_wanted(cause.name, file))}"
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
        return f"It is missing here, or that provider has dropped it. Install {package}, here and in the tasks' image"
    if module.startswith("airflow."):
        return "Airflow has removed it, and kubedag knows no successor"
    return (
        f"Install the package that provides {module.partition('.')[0]}, here and in the tasks' image. If the module is "
        "your own, name a folder that holds it too"
    )
