"""The dates of a run under each of Airflow's names for them, in the Dag's time zone."""

from __future__ import annotations

from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime, tzinfo
    from typing import Any

DAY_PATTERNS = {"ds": "%Y-%m-%d", "ds_nodash": "%Y%m%d"}
# Each way to write a date as text. It is a name for the logical date, and a filter for any other.
DATE_FORMATS: dict[str, Callable[[Any], str]] = {
    "ds": lambda moment: moment.strftime(DAY_PATTERNS["ds"]),
    "ds_nodash": lambda moment: moment.strftime(DAY_PATTERNS["ds_nodash"]),
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: moment.strftime("%Y%m%dT%H%M%S"),
    # Only the first two dashes go: a third is the sign of the offset.
    "ts_nodash_with_tz": lambda moment: moment.isoformat().replace("-", "", 2).replace(":", ""),
}
RUN_DATES = ("logical_date", "data_interval_start", "data_interval_end", "run_after")
# The schedule's ticks around the logical date, each with its direction.
NEIGHBOURS = {"next_execution_date": 1, "prev_execution_date": -1}
_OTHER_DAYS = {
    "yesterday": ("logical_date", -1),
    "tomorrow": ("logical_date", 1),
    "next": ("next_execution_date", 0),
    "prev": ("prev_execution_date", 0),
}

# For each name: the key of the job's context that it shows, the days to add, and its format if it is text.
AIRFLOW_2_DATES: dict[str, tuple[str, int, str | None]] = {
    "execution_date": ("logical_date", 0, None),
    **{name: (name, 0, None) for name in NEIGHBOURS},
    **{f"{name}_{style}": (*day, style) for name, day in _OTHER_DAYS.items() for style in DAY_PATTERNS},
}
DATES: dict[str, tuple[str, int, str | None]] = {
    **{name: (name, 0, None) for name in (*RUN_DATES, "run_started_at", "task_started_at")},
    **{style: ("logical_date", 0, style) for style in DATE_FORMATS},
    **AIRFLOW_2_DATES,
}
# Each with the field that it takes from the latest earlier run that succeeded.
PREVIOUS_SUCCESS = {
    "prev_data_interval_start_success": "data_interval_start",
    "prev_data_interval_end_success": "data_interval_end",
    "prev_start_date_success": "started_at",
    "prev_end_date_success": "ended_at",
    "prev_execution_date_success": "logical_date",
}


def date_named(name: str, look_up: Callable[[str], Any], zone: str) -> datetime | str | None:
    """`look_up` gives a key of the job's context."""
    key, days, style = DATES[name]
    text = look_up(key)
    if text is None or style is None:
        return moment(text, zone)
    from datetime import timedelta

    return DATE_FORMATS[style](plain_moment(text, zone) + timedelta(days=days))


def plain_moment(text: str, zone: str) -> datetime:
    from datetime import datetime

    return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone(_plain_zone(zone))


@lru_cache(256)
def moment(text: str | None, zone: str) -> datetime | None:
    """A pendulum DateTime, as in Airflow, where the image has pendulum."""
    if text is None:
        return None
    try:
        import pendulum  # slow to import, and `ds` and its kin do without
    except ImportError:
        return plain_moment(text, zone)
    return pendulum.instance(plain_moment(text, "UTC")).in_timezone(zone)


def time_zone(name: str) -> tzinfo:
    try:
        import pendulum
    except ImportError:
        return _plain_zone(name)
    return pendulum.timezone(name)


def _plain_zone(name: str) -> tzinfo:
    from datetime import timezone

    if name == "UTC":
        return timezone.utc
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except KeyError:
        raise LookupError(f"The image does not know the time zone {name}. Install tzdata in it") from None
