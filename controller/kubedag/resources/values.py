"""The small value types that several resources share."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

GROUP = "kubedag.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"[0-9]{1,12}(\.[0-9]{1,6})?"
DURATION_PATTERN = rf"^({_NUMBER}|({_NUMBER}(ms|s|m|h|d|w) ?){{1,6}})$"
MAX_DURATION = 100 * 365 * 86400


class Model(BaseModel):
    """camelCase in manifests, snake_case in Python. An unknown field is an error."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def parse_duration(value: object) -> float:
    """The seconds in `90s`, `1h30m`, `2d` or a number."""
    if isinstance(value, str) and re.fullmatch(DURATION_PATTERN, value):
        value = sum(float(number) * _UNITS.get(unit, 1) for number, unit in re.findall(r"([0-9.]+)([a-z]*)", value))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_DURATION:
        raise ValueError(f"{value!r} is not a duration of up to 100 years. Write 90s, 5m, 1h30m, 2d or seconds")
    return float(value)


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{round(seconds * 1000)}ms" if seconds else "0s"
    rest, parts = round(seconds), []
    for unit in "dhms":
        count, rest = divmod(rest, int(_UNITS[unit]))
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts)


def parse_moment(text: str, timezone: str = "UTC") -> datetime:
    """A date or date-time, in UTC. It is read in `timezone` unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date. Write 2024-01-31 or 2024-01-31T09:00:00") from None
    if not 1900 <= moment.year < 9000:
        raise ValueError(f"{text!r} is not between the years 1900 and 9000")
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))).astimezone(UTC)


def _checked_moment(text: str) -> str:
    parse_moment(text)
    return text


def _checked_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone. Write an IANA name such as Asia/Seoul") from None
    return name


Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": DURATION_PATTERN}),
]
Moment = Annotated[str, Field(max_length=64), AfterValidator(_checked_moment)]
Timezone = Annotated[str, Field(max_length=64), AfterValidator(_checked_timezone)]
Name = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
Id = Annotated[str, Field(min_length=1, max_length=250)]
Json = dict[str, Any]
