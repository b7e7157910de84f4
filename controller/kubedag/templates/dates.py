"""The schedule's ticks around a run. They need a cron library, which the context in protocol/ cannot count on."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from kubedag.protocol import dates

Context = Mapping[str, Any]


def neighbouring_dates(context: Context) -> dict[str, str]:
    """For a function's context."""
    return {name: fact_of(context, name) for name in dates.NEIGHBOURS}


def fact_of(context: Context, key: str) -> Any:
    """A key of the job's context, worked out here if it is one of those ticks."""
    if key in dates.NEIGHBOURS and context.get("logical_date"):
        return _neighbour(context, dates.NEIGHBOURS[key]).astimezone(UTC).isoformat()
    return context.get(key)


def date_named(context: Context, name: str) -> datetime | str | None:
    return dates.date_named(name, partial(fact_of, context), _zone(context))


def _zone(context: Context) -> str:
    return context.get("timezone") or "UTC"


def _neighbour(context: Context, direction: int) -> datetime:
    """The logical date of the next or the previous scheduled run. As in Airflow, a run off the schedule has its own."""
    from kubedag.core.timetable import cron_of
    from kubedag.resources.schedule import ONCE, parse_schedule

    moment = dates.plain_moment(context["logical_date"], _zone(context))
    if not context.get("schedule") or context.get("run_type") not in ("scheduled", "backfill"):
        return moment
    schedule = parse_schedule(str(context["schedule"]))
    if schedule == ONCE:
        return moment
    if isinstance(schedule, timedelta):
        return moment.astimezone(UTC) + direction * schedule
    cron = cron_of(schedule, _zone(context))
    return cron.after(moment) if direction > 0 else cron.before(moment)
