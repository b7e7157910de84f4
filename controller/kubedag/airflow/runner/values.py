"""How an Airflow file's XComs are written, so that they come back with the types that its version gives."""

import json
import math
from types import SimpleNamespace
from typing import Any

from airflow.sdk import serde
from airflow.sdk.bases.xcom import BaseXCom
from airflow.sdk.configuration import conf

from kubedag.airflow.library.current import current

_PICKLING = "AIRFLOW__CORE__ENABLE_XCOM_PICKLING"


def _array(_: type, __: int, data: Any) -> Any:
    import numpy

    return numpy.array(data["items"], data["type"])


# What Airflow's own tags lack, by the class in the tag.
_READERS = {
    "builtins.float": lambda _, __, text: float(text),
    "builtins.dict": lambda _, __, pairs: dict(pairs),
    "numpy.ndarray": _array,
}


def write_as_the_dialect() -> None:
    BaseXCom.serialize_value = staticmethod(_serialize)


def read_our_tags() -> None:
    for name, read in _READERS.items():
        serde._deserializers[name] = SimpleNamespace(deserialize=read)
        serde._extra_allowed.add(name)


def _serialize(value: Any, **_: Any) -> Any:
    if type(value).__name__ == "LazyXComSequence":
        value = list(value)
    if current.dialect == 3:
        return _finite(serde.serialize(value))
    if current.dialect == 1 or conf.getboolean("core", "enable_xcom_pickling", fallback=False):
        try:
            return _finite(_as_if_pickled(value))
        except (TypeError, ImportError) as error:
            raise TypeError(f"{error}. kubedag pickles nothing: return plain values, or JSON text") from None
    try:
        return _finite(serde.serialize(value if isinstance(value, tuple) else _as_json_sees_it(value)))
    except TypeError as error:
        raise TypeError(f"{error}. If your Airflow pickled its XComs, set {_PICKLING}=True for the tasks") from None


def _as_json_sees_it(value: Any) -> Any:
    """Airflow 2 tags only what the json module cannot write, and a tuple at the top."""
    if isinstance(value, list | tuple) or type(value).__name__ == "LazyXComSequence":
        return [_as_json_sees_it(item) for item in value]
    if isinstance(value, dict):
        return {_json_key(key): _as_json_sees_it(item) for key, item in value.items()}
    return float(value) if isinstance(value, float) else value


def _json_key(key: Any) -> str:
    text: str = key if type(key) is str else next(iter(json.loads(json.dumps({key: 0}))))
    return text


def _as_if_pickled(value: Any) -> Any:
    """Nothing is unpickled here, but keys and arrays keep their types too."""
    if type(value) is list:
        return [_as_if_pickled(item) for item in value]
    if type(value) is tuple:
        return serde.encode("builtins.tuple", 1, _as_if_pickled(list(value)))
    if type(value) is dict and all(type(key) is str for key in value) and serde.CLASSNAME not in value:
        return {key: _as_if_pickled(item) for key, item in value.items()}
    if type(value) is dict:
        return serde.encode("builtins.dict", 1, [_as_if_pickled(list(pair)) for pair in value.items()])
    if type(value).__name__ == "ndarray":
        return serde.encode("numpy.ndarray", 1, {"items": _as_if_pickled(value.tolist()), "type": str(value.dtype)})
    return serde.serialize(value)


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity. Airflow 2 writes them all the same."""
    if isinstance(value, list):
        return [_finite(item) for item in value]
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if not isinstance(value, float) or math.isfinite(value):
        return value
    if current.dialect == 3:
        raise ValueError(f"An XCom cannot hold {value} in Airflow 3, whose XComs are strict JSON. Use None")
    return serde.encode("builtins.float", 1, str(float(value)))
