"""The small value types that several resources share."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

GROUP = "kubedag.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
IMAGE_USER = f"{GROUP}/image-user"  # an annotation of a pod: "true" keeps the users of its images
ORDINARY_RESOURCES = ("cpu", "memory", "ephemeral-storage")
YEARS = range(1900, 9000)  # that a date may have

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"[0-9]{1,12}(\.[0-9]{1,6})?"
MOVING_START_PATTERN = r"^(now|midnight|midnightUTC)(([+-])(([0-9]{1,4}[dhm]){1,3}))?$"
DURATION_PATTERN = rf"^({_NUMBER}|({_NUMBER}(ms|s|m|h|d|w) ?){{1,6}})$"
MAX_DURATION = 100 * 365 * 86400
QUANTITY_PATTERN = r"^\+?([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$"
_SCALES = {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)} | {
    letter.strip(): Decimal(1000) ** power for power, letter in enumerate("num kMGTPE", -3)
}
NAMESPACE_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
CONN_TYPE_PATTERN = r"^[-+.\w]+$"
NAME_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
# The validation context of a spec that has yet to pass the API server.
AS_WRITTEN = "as written"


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

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, raw: Any) -> Any:
        """The API server drops a known field that is null."""
        if isinstance(raw, dict) and None in raw.values():
            known = written_fields(cls)
            return {name: value for name, value in raw.items() if value is not None or name not in known}
        return raw


class OneOf(Model):
    """A model that takes exactly one field of a group. The CRDs get the same rule."""

    one_of: ClassVar[tuple[str, ...]]

    @classmethod
    def choices(cls) -> list[str]:
        return [cls.model_fields[name].alias or name for name in cls.one_of]

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if sum(getattr(self, name) is not None for name in self.one_of) != 1:
            raise ValueError(f"give exactly one of {listed(self.choices())}")
        return self


@cache
def written_fields(model: type[Model]) -> dict[str, str]:
    """Each field's name in Python, by its name in a manifest."""
    return {field.alias or name: name for name, field in model.model_fields.items()}


def listed(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def parse_quantity(value: object) -> Decimal:
    """The amount in a Kubernetes quantity such as `500m` or `1Gi`."""
    match = re.fullmatch(QUANTITY_PATTERN, str(value))
    if not match:
        raise ValueError(f"{value!r:.60} is not a quantity. Write a number with an optional unit: 2, 500m, 256Mi, 1Gi")
    number, unit = match.groups("")
    return Decimal(number) * _SCALES[unit] if unit in _SCALES else Decimal(number + unit)


def parse_duration(value: object) -> float:
    """The seconds in `90s`, `1h30m`, `2d` or a number."""
    if isinstance(value, str) and re.fullmatch(DURATION_PATTERN, value):
        value = sum(float(number) * _UNITS.get(unit, 1) for number, unit in re.findall(r"([0-9.]+)([a-z]*)", value))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_DURATION:
        raise ValueError(f"{value!r:.60} is not a duration of up to 100 years. Write 90s, 5m, 1h30m, 2d or seconds")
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


def format_bytes(size: float) -> str:
    if size == 1:
        return "1 byte"
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.{0 if unit == 'bytes' or size >= 100 else 1}f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"


def parse_moment(text: str, timezone: str = "UTC", is_end: bool = False) -> datetime:
    """A date or date-time, in UTC. It is read in `timezone` unless it has an offset.

    The end of a range takes the second pass of a time that the clocks repeat, since a cron fires then.
    """
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date. Write 2024-01-31 or 2024-01-31T09:00:00") from None
    if moment.year not in YEARS:
        raise ValueError(f"{text!r} is not between the years {YEARS.start} and {YEARS.stop}")
    if not moment.tzinfo:
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
    return max(moment.astimezone(UTC), moment.replace(fold=int(is_end)).astimezone(UTC))


def _checked_duration(value: object, info: ValidationInfo) -> float:
    seconds = parse_duration(value)
    if info.context == AS_WRITTEN and isinstance(value, float) and not value.is_integer():
        raise ValueError(f"Kubernetes takes a whole number of seconds here. Write {value}s")
    return seconds


def _checked_quantity(text: str) -> str:
    parse_quantity(text)
    return text


def _not_a_boolean(value: object) -> object:
    # To Python, True is 1.
    return str(value).lower() if isinstance(value, bool) else value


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
    BeforeValidator(_checked_duration),
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "pattern": DURATION_PATTERN, "minimum": 0, "maximum": MAX_DURATION}
    ),
]
Moment = Annotated[str, Field(max_length=64), AfterValidator(_checked_moment)]
Timezone = Annotated[str, Field(max_length=64), AfterValidator(_checked_timezone)]
Quantity = Annotated[
    str, AfterValidator(_checked_quantity), WithJsonSchema({"type": "string", "pattern": QUANTITY_PATTERN})
]
Name = Annotated[str, Field(max_length=253, pattern=NAME_PATTERN)]
MAX_ID_LENGTH = 250
Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Dialect = Annotated[Literal[1, 2, 3], BeforeValidator(_not_a_boolean)]
Json = dict[str, Any]


def ordinary_resources(resources: Json) -> Json:
    """A container's requests and limits, without devices such as GPUs."""
    return {
        side: {name: amount for name, amount in (resources.get(side) or {}).items() if name in ORDINARY_RESOURCES}
        for side in ("requests", "limits")
    }
