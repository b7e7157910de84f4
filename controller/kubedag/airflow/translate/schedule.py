"""From a DAG's timetable and dates to the fields that say when a Dag runs."""

import itertools
import math
from datetime import UTC, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from kubedag.airflow.library.asset_names import asset_names
from kubedag.airflow.readings import DagReading
from kubedag.airflow.translate.scope import Scope, Untranslatable, duration
from kubedag.resources.values import MAX_ID_LENGTH, YEARS, Json

_WHILE_LOADING = 600
_LONG_AGO = datetime(YEARS.start, 1, 2, tzinfo=UTC)  # in any time zone, a Dag may start then
_MOST_WAYS = 256
_OWN = ("airflow.sdk.definitions.timetables.", "airflow.timetables.")


def translate_schedule(scope: Scope, reading: DagReading) -> Json:
    dag = scope.dag
    try:
        fields = _timetable(dag.timetable)
        clock = getattr(dag.timetable, "timetable", dag.timetable)
        clock = (_either(clock, "timetables") or [clock])[0]
        zone = _zone_name(getattr(clock, "timezone", None) or getattr(clock, "_timezone", None) or dag.timezone)
    except Untranslatable as error:
        reading.schedule_errors.append(str(error))
        return {}
    if scope.lookups.is_secret(fields.get("assetUris")):
        del fields["assetUris"]
        scope.note("an asset's URI is secret or not known yet, so an update from outside must give the name")
    fields["timezone"] = zone if zone != "UTC" else None
    first, last = span_of(dag)  # they also bound the runs that no schedule starts
    reading.starts = {task.task_id: task.start_date and _plain(task.start_date) for task in dag.tasks}
    reading.is_in_utc = getattr(dag.timezone, "name", None) == "UTC"
    default = dag.default_args.get("start_date")  # the only one that Airflow's trigger looks at
    fields["refusesEarlyTriggers"] = bool(first and isinstance(default, datetime) and _plain(default) >= _plain(first))
    if first and first < _LONG_AGO and fields.get("schedule") != "@once":
        if "schedule" not in fields:
            first = None
        elif not dag.catchup:  # any past date then gives the same runs
            first = _LONG_AGO
    if first:
        start = first.astimezone(ZoneInfo(zone))
        fields["startDate"], reading.days_ago = start.isoformat(), _days_ago(start)
    if last and _is_a_bound(last):
        fields["endDate"] = last.astimezone(ZoneInfo(zone)).isoformat()
    if "schedule" not in fields:
        # It also decides which run is the previous one, and which events the first run of assets gets.
        has_a_past = "assets" in fields or any(task.depends_on_past for task in dag.tasks)
        return fields | {"catchup": has_a_past and bool(dag.catchup)}
    is_plain = isinstance(dag.schedule, str | timedelta) and fields["schedule"] != "@once"
    reading.depends_on_dialect = is_plain or "catchup" not in dag.given_arguments
    if "schedule" not in dag.given_arguments:
        scope.note("it names no schedule, which meant daily before Airflow 3")
    return fields | {"catchup": dag.catchup if scope.lookups.is_secret(dag.catchup) else bool(dag.catchup)}


def _plain(moment: datetime) -> datetime:
    """Of no class that the file or its packages bring."""
    return datetime(*moment.utctimetuple()[:6], tzinfo=UTC)


def span_of(dag: Any) -> tuple[datetime | None, datetime | None]:
    """The logical dates for which it has any task."""
    starts, ends = ([getattr(task, name) for task in dag.tasks] for name in ("start_date", "end_date"))
    first = dag.start_date or min(filter(None, starts), default=None)
    return first, max(ends) if ends and all(ends) else dag.end_date


def own_dates(task: Any, first: datetime | None, last: datetime | None) -> Json:
    """Those that are narrower than its DAG's. One with microseconds was counted from now, and is left out."""
    start, end = task.start_date, task.end_date
    dates = {"startDate": start if start != first else None, "endDate": end if end != last else None}
    fixed = {key: date for key, date in dates.items() if date and not date.microsecond}
    kept = {key: date.astimezone(UTC).isoformat() for key, date in fixed.items() if _is_a_bound(date)}
    if kept and task.get_closest_mapped_task_group() and task.downstream_task_ids:
        raise Untranslatable("inside a mapped group, only a last task can have its own start_date or end_date")
    return kept


def _is_a_bound(date: datetime) -> bool:
    """Files write datetime.min, or the year 9999, for none."""
    return date.year in YEARS


def past_of(scope: Scope, task: Any) -> Json:
    if not task.depends_on_past:
        return {}
    if task.wait_for_past_depends_before_skipping and scope.file.dialect < 3:  # in Airflow 3 it does nothing
        raise Untranslatable("wait_for_past_depends_before_skipping would not apply. Use max_active_runs=1")
    return {"dependsOnPast": True, "waitForDownstream": task.wait_for_downstream}


def _timetable(timetable: Any) -> Json:
    kind = type(timetable).__name__ if type(timetable).__module__.startswith(_OWN) else None
    match kind:
        case "NullTimetable":
            return {}
        case "OnceTimetable":
            return {"schedule": "@once"}
        case "AssetTriggeredTimetable":
            return _assets(timetable.asset_condition)
        case "AssetOrTimeSchedule":
            return _timetable(timetable.timetable) | _assets(timetable.asset_condition)
        case "CronDataIntervalTimetable" | "DeltaDataIntervalTimetable":
            return {"schedule": _period(timetable), "timetable": "interval"}
        case "CronTriggerTimetable" | "DeltaTriggerTimetable" | "MultipleCronTriggerTimetable":
            parts = _either(timetable, "timetables") or [timetable]
            interval = _either(parts[0], "interval")
            schedule = "; ".join(str(_period(part)) for part in parts)
            return {
                "schedule": schedule,
                "timetable": "trigger",
                "dataInterval": _length(interval) if interval else None,
            }
    raise Untranslatable(
        f"the {'timetable' if kind else 'custom timetable'} {type(timetable).__name__} cannot work, since kubedag's "
        "scheduler runs no code of yours or Airflow's. Use a cron, an interval or assets"
    )


def _either(timetable: Any, name: str) -> Any:
    """The SDK's timetables have public attributes, and the older ones in airflow.timetables private ones."""
    return getattr(timetable, name, None) or getattr(timetable, f"_{name}", None)


def _period(timetable: Any) -> str | None:
    if cron := _either(timetable, "expression"):
        fields = str(cron).split()
        # Airflow reads a sixth field as seconds.
        return " ".join(fields[:5]) if fields[5:] in (["0"], ["00"]) else str(cron)
    return _length(_either(timetable, "delta"))


def _length(delta: Any) -> str | None:
    if isinstance(delta, timedelta):
        return duration(delta)
    fixed = timedelta(days=delta.days, hours=delta.hours, minutes=delta.minutes, seconds=delta.seconds)
    if delta != type(delta)(seconds=fixed.total_seconds()).normalized():
        raise Untranslatable(f"the period {delta} has no fixed length, and cannot work. Use a cron")
    return duration(fixed)


def _assets(condition: Any) -> Json:
    sets = _ways(condition)
    fields = {"assets": sorted({name for names in sets for name in names}), "assetUris": _uris(condition) or None}
    if all(len(names) == 1 for names in sets):
        return fields | {"assetsRule": "any" if len(sets) > 1 else None}
    return fields | {"assetSets": sorted(map(sorted, sets)) if len(sets) > 1 else None}


def _uris(node: Any) -> dict[str, str]:
    """Of the assets that have a name of their own. No update could give a URI that is longer than a name may be."""
    if hasattr(node, "objects"):
        return dict(sorted(pair for each in node.objects for pair in _uris(each).items()))
    name, uri, *_ = *asset_names(node), ""
    return {name: uri} if 0 < len(uri) <= MAX_ID_LENGTH else {}


def _ways(node: Any) -> set[frozenset[str]]:
    """Each set of assets whose updates are enough."""
    if not hasattr(node, "objects"):
        if type(node).__name__ == "AssetAlias":
            raise Untranslatable(f'the asset alias "{node.name}" cannot work: name the assets themselves')
        if getattr(node, "watchers", None):
            raise Untranslatable(f'the watchers of the asset "{node.name}" cannot work: only tasks update assets')
        return {frozenset(asset_names(node)[:1])}
    parts = [_ways(each) for each in node.objects]
    if type(node).__name__ == "AssetAny":
        return set().union(*parts)
    if math.prod(map(len, parts)) > _MOST_WAYS:
        raise Untranslatable(f"its assets can start it in over {_MOST_WAYS} ways. Use fewer | inside &")
    return {frozenset().union(*chosen) for chosen in itertools.product(*parts)}


def _zone_name(zone: Any) -> str:
    name = zone if isinstance(zone, str) else getattr(zone, "key", None)
    if name:
        return str(name)
    hours = zone.utcoffset(None) / timedelta(hours=1)
    if not hours.is_integer():
        raise Untranslatable(f"the time zone {zone} needs a name, such as Asia/Kolkata")
    return f"Etc/GMT{-int(hours):+}" if hours else "UTC"


def _days_ago(start: datetime) -> int | None:
    """None for a start that is now or later. A file may count back from now, or from midnight."""
    now = datetime.now(UTC)
    whole_days, seconds = divmod(now.timestamp() - start.timestamp(), 86400)
    if start.time() != time() and seconds < _WHILE_LOADING:
        return int(whole_days) if whole_days > 0 else None
    days = (now.astimezone(start.tzinfo).date() - start.date()).days
    return days if days >= 0 else None
