"""How a Python value becomes an XCom, and the limits on XComs."""

from __future__ import annotations

import json

from kubedag.agent.errors import BadXCom
from kubedag.protocol import result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

RETURN_VALUE = "return_value"


def check_key(key: object) -> None:
    if not result.is_valid_key(key):
        raise BadXCom(f"An XCom's key is 1 to {result.MAX_KEY_LENGTH} printable characters, unlike {key!r:.60}")


def size_of(key: str, data: bytes) -> int:
    return len(key.encode()) + len(data)


def check_total(key: str, size: int, count: int) -> None:
    if size > result.MAX_XCOM_BYTES:
        raise BadXCom(
            f"The XCom {key!r} is too large: the XComs of a task may hold 6 MiB of JSON in all. "
            "Write the data to the workspace or to object storage, and pass a reference to it"
        )
    if count > result.MAX_XCOMS:
        raise BadXCom(f"A task may push {result.MAX_XCOMS:,} XComs. Push one list or mapping instead")


def encode(key: str, value: object) -> bytes:
    try:
        try:
            data = _dump(value)
        except (TypeError, ValueError):
            data = _dump(_plain(value))
        # JSON's keys are text, so 1 and "1" have just become the same.
        return checked(data) if b"{" in data else data
    except RecursionError:
        raise BadXCom(f"The XCom {key!r} contains itself, or is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise BadXCom(f"The XCom {key!r} cannot be written as JSON: {error}") from None


def checked(data: bytes) -> bytes:
    """The same JSON on one line. Raises ValueError or RecursionError unless whoever reads it gets all that it says."""
    return result.checked_json(data, object_pairs_hook=lambda pairs: len(_mapping(pairs)), parse_float=_check_float)


def _mapping(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, item in pairs:
        if key in mapping:
            raise ValueError(f"a mapping has two keys that JSON writes as {key!r:.60}, so one value would be lost")
        mapping[key] = item
    return mapping


def _check_float(text: str) -> None:
    number = float(text)
    if number - number != 0 or (number == 0 and text.lower().partition("e")[0].strip("-0.")):
        raise ValueError(f"the number {text:.60} is beyond the range of a float. Write it as text")


def _dump(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if value - value == 0 else None
    if isinstance(value, dict):
        return _plain_mapping(value)
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return _plain(_simpler(value))


def _plain_mapping(value: Any) -> dict[str, Any]:
    return _mapping((_plain_key(key), _plain(item)) for key, item in value.items())


def _plain_key(key: object) -> str:
    plain = _plain(key)
    if isinstance(plain, (list, dict)):
        raise TypeError(f"the {type(key).__name__} {key!r:.60} cannot be a mapping's key. Use text, or a list of pairs")
    return plain if isinstance(plain, str) else json.dumps(plain)


def _simpler(value: Any) -> Any:
    """Types are told by name, so that nothing is imported that the task has not imported itself."""
    names = {kind.__name__ for kind in type(value).__mro__}
    if names & {"NaTType", "NAType"}:
        return None
    if names & {"date", "time"}:
        return value.isoformat()
    if "timedelta" in names:
        return value.total_seconds()
    if "Decimal" in names:
        return str(value) if value.is_finite() else None
    if names & {"UUID", "PurePath", "datetime64"}:
        return None if str(value) == "NaT" else str(value)
    if "Enum" in names:
        return value.value
    if isinstance(value, (set, frozenset)):
        items = [_plain(item) for item in value]
        try:
            return sorted(items)
        except TypeError:
            return sorted(items, key=repr)
    if isinstance(value, (bytes, bytearray, memoryview)):
        from binascii import b2a_base64

        return b2a_base64(value, newline=False).decode()
    if names & {"ndarray", "generic"}:
        return _simpler_numpy(value)
    if "Mapping" in names:
        return _plain_mapping(value)
    if names & {"range", "deque", "dict_keys", "dict_values", "dict_items"}:
        return list(value)
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    advice = "Use .to_dict() or .tolist()" if "NDFrame" in names else "Convert it to lists, dicts, text and numbers"
    raise TypeError(f"a value of type {type(value).__name__} has no encoding. {advice}")


def _simpler_numpy(value: Any) -> Any:
    # `tolist` would turn times in nanoseconds into bare integers.
    if value.dtype.kind == "M":
        return list(value) if value.ndim else value[()]
    if value.dtype.kind == "m":
        return (value / value.dtype.type(1, "s")).tolist()
    return value.astype(float).tolist() if value.dtype.kind == "f" else value.tolist()
