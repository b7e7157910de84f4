"""Lets a file for Airflow 1.10 or 2 use the libraries of that Airflow's time."""

import os
import subprocess
import sys
import warnings
from functools import partial, wraps
from types import ModuleType
from typing import Any

from kubedag.airflow.library import old_sqlalchemy
from kubedag.airflow.library.imports import when_imported

_OF_NUMPY_1 = {
    "NaN": "nan",
    "NAN": "nan",
    "Inf": "inf",
    "Infinity": "inf",
    "PINF": "inf",
    "float_": "float64",
    "complex_": "complex128",
    "string_": "bytes_",
    "unicode_": "str_",
    "round_": "round",
    "product": "prod",
    "alltrue": "all",
    "sometrue": "any",
}


def install(dialect: int) -> None:
    when_imported("pendulum", partial(_pendulum, dialect))
    when_imported("numpy", _numpy)
    old_sqlalchemy.install()


def pass_on_to_scripts() -> None:
    """Also to those that are given an environment of their own. kubedag.pth looks for the variable."""
    start, sign = subprocess.Popen.__init__, {"KUBEDAG_OLD_LIBRARIES": "1"}

    @wraps(start)
    def popen(*args: Any, **options: Any) -> None:
        if options.get("env") is not None:
            options["env"] = {**options["env"], **sign}
        start(*args, **options)

    os.environ.update(sign)
    setattr(subprocess.Popen, "__init__", popen)  # noqa: B010


def _pendulum(dialect: int, pendulum: ModuleType) -> None:
    """Airflow 1.10 came with its first version."""
    make = pendulum.datetime

    def datetime(*args: Any, tzinfo: Any = None, **kwargs: Any) -> Any:
        return make(*args, **kwargs | ({"tz": tzinfo} if tzinfo else {}))

    vars(pendulum).update(datetime=datetime, Pendulum=pendulum.DateTime, utcnow=lambda: pendulum.now("UTC"))
    if dialect == 1:
        # A date printed with a T, so that files put {{ execution_date }} in a command without quotes.
        setattr(pendulum.DateTime, "__str__", pendulum.DateTime.isoformat)  # noqa: B010


def _numpy(numpy: ModuleType) -> None:
    if not numpy.__version__.startswith("1."):
        vars(numpy).update({old: getattr(numpy, new) for old, new in _OF_NUMPY_1.items()}, NINF=-numpy.inf)
        numpy.set_printoptions(legacy="1.25")  # files print rows into SQL, where np.int64(1) is no number
        if options := sys.modules.get("numpy._core.printoptions"):  # from 2.1, each thread starts with these
            options.default_format_options_dict["legacy"] = 125
        # Version 1 widened a small integer to fit. Version 2 wraps around, and goes on with the wrong number.
        warnings.filterwarnings("error", "overflow encountered in scalar (add|multiply|subtract)", RuntimeWarning)
