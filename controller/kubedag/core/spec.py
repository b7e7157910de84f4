"""A checked Dag spec as the scheduling logic sees it."""

from collections.abc import Collection
from datetime import UTC, datetime, time, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from kubedag.core.graph import Graph, Mapped
from kubedag.core.task_dates import moving_start
from kubedag.core.timetable import Timetable
from kubedag.resources.check_graph import for_each_parts
from kubedag.resources.dag import DagSpec
from kubedag.resources.schedule import parse_schedule
from kubedag.resources.task import ForEach, Items
from kubedag.resources.values import parse_moment


def timetable_of(spec: DagSpec, created: datetime) -> Timetable:
    start = parse_moment(spec.start_date, spec.timezone) if spec.start_date else None
    if spec.start_days_ago is not None:
        zone = ZoneInfo(spec.timezone)
        day = created.astimezone(zone).date() - timedelta(days=spec.start_days_ago)
        start = datetime.combine(day, time(), zone).astimezone(UTC)
    rule = spec.moving_start if spec.has_airflow_rules else None
    return Timetable(
        schedule=None if spec.schedule is None else parse_schedule(spec.schedule),
        kind=spec.timetable,
        timezone=spec.timezone,
        start=start,
        end=parse_moment(spec.end_date, spec.timezone, is_end=True) if spec.end_date else None,
        catchup=spec.catchup,
        created=created,
        reach=timedelta(seconds=spec.data_interval or 0),
        has_airflow_rules=spec.has_airflow_rules,
        moving_start=partial(moving_start, rule, timezone=spec.timezone) if rule else None,
    )


def graph_of(spec: DagSpec, without_rules: Collection[str] = (), has_airflow_rules: bool | None = None) -> Graph:
    outline, tasks = spec.outline, spec.resolved_tasks
    mapped = {entry.id: mapped_by for entry in outline.task_entries if (mapped_by := entry.mapped_by)}
    sources = {each: tuple(_sources(outline.items[each])) for each in set(mapped.values())}

    def chosen_by(task_id: str, name: str) -> list[str]:
        found = outline.find(name, task_id)
        return (found.first or [found.id]) if found else []

    return Graph(
        upstream={task.id: task.upstream for task in tasks},
        rules={task.id: task.trigger_rule for task in tasks if task.trigger_rule and task.id not in without_rules},
        teardowns=[task.id for task in tasks if task.role == "teardown"],
        setups=[task.id for task in tasks if task.role == "setup"],
        mappings={task_id: Mapped(each.id, sources[each]) for task_id, each in mapped.items()},
        may_fail=[task.id for task in tasks if task.allow_failure],
        fails_run=[task.id for task in tasks if task.fails_run],
        has_airflow_rules=spec.has_airflow_rules if has_airflow_rules is None else has_airflow_rules,
        groups={entry.id: entry.groups[0].id for entry in outline.task_entries if entry.groups},
        chosen_by=chosen_by,
    )


def _sources(items: ForEach | None) -> set[str]:
    return {part.task for part, _ in for_each_parts(items, ()) if isinstance(part, Items) and part.task}
