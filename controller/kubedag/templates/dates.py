"""The dates of a run, under each of Airflow's names for them, in the Dag's time zone."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from kubedag.templates.dialect import DATE_FORMATS

_GIVEN = (
    "logical_date",
    "data_interval_start",
    "data_interval_end",
    "run_after",
    "run_started_at",
    "task_started_at",
)
# Each with the field that it takes from the latest earlier run that succeeded.
PREVIOUS_SUCCESS = {
    "prev_data_interval_start_success": "data_interval_start",
    "prev_data_interval_end_success": "data_interval_end",
    "prev_start_date_success": "started_at",
    "prev_end_date_success": "ended_at",
    "prev_execution_date_success": "logical_date",
}
Context = Mapping[str, Any]


def _given(context: Context, name: str) -> datetime:
    return datetime.fromisoformat(context[name]).astimezone(_zone(context))


def _zone(context: Context) -> ZoneInfo:
    return ZoneInfo(context.get("timezone") or "UTC")


def _neighbour(context: Context, direction: int) -> datetime:
    """The logical date of the next or the previous scheduled run. As in Airflow, a run off the schedule has its own."""
    from kubedag.core.timetable import cron_of
    from kubedag.resources.schedule import ONCE, parse_schedule

    moment = _given(context, "logical_date")
    if not context.get("schedule") or context.get("run_type") not in ("scheduled", "backfill"):
        return moment
    schedule = parse_schedule(str(context["schedule"]))
    if schedule == ONCE:
        return moment
    if isinstance(schedule, timedelta):
        found = moment.astimezone(UTC) + direction * schedule
    else:
        cron = cron_of(schedule, _zone(context).key)
        found = cron.after(moment) if direction > 0 else cron.before(moment)
    return found.astimezone(_zone(context))


@lru_cache(256)
def _pendulum(instant: datetime, zone: str) -> datetime:
    import pendulum  # slow to import, and `ds` and its kin do without

    return pendulum.instance(instant).in_timezone(zone)


_Moment = Callable[[Context], datetime]
_MOMENTS: dict[str, _Moment] = {
    "": lambda context: _given(context, "logical_date"),
    "next_": lambda context: _neighbour(context, 1),
    "prev_": lambda context: _neighbour(context, -1),
    "yesterday_": lambda context: _given(context, "logical_date") - timedelta(days=1),
    "tomorrow_": lambda context: _given(context, "logical_date") + timedelta(days=1),
}
_TEXTS = {name: ("", name) for name in DATE_FORMATS} | {
    prefix + name: (prefix, name) for prefix in _MOMENTS for name in ("ds", "ds_nodash")
}
_OBJECTS = {f"{prefix}execution_date": prefix for prefix in ("", "next_", "prev_")}
DATE_NAMES = frozenset({*_GIVEN, *_TEXTS, *_OBJECTS})


def neighbouring_dates(context: Context) -> dict[str, str]:
    """For a function's context: its pod has no cron library."""
    return {name: _MOMENTS[prefix](context).astimezone(UTC).isoformat() for name, prefix in _OBJECTS.items() if prefix}


def date_of(context: Context, text: str | None) -> datetime | None:
    return _pendulum(datetime.fromisoformat(text), _zone(context).key) if text else None


def has_date(context: Context, name: str) -> bool:
    return context.get(name if name in _GIVEN else "logical_date") is not None


def date_named(context: Context, name: str) -> datetime | str | None:
    if not has_date(context, name):
        return None
    if name in _TEXTS:
        prefix, style = _TEXTS[name]
        return DATE_FORMATS[style](_MOMENTS[prefix](context))
    moment = _given(context, name) if name in _GIVEN else _MOMENTS[_OBJECTS[name]](context)
    return _pendulum(moment.astimezone(UTC), _zone(context).key)
