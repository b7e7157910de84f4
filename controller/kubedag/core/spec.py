"""A checked Dag spec as the scheduling logic sees it."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from kubedag.core.graph import Graph
from kubedag.core.timetable import Timetable
from kubedag.resources.dag import DagSpec
from kubedag.resources.schedule import parse_schedule
from kubedag.resources.values import parse_moment


def timetable_of(spec: DagSpec, created: datetime) -> Timetable:
    start = parse_moment(spec.start_date, spec.timezone) if spec.start_date else None
    if spec.start_days_ago is not None:
        zone = ZoneInfo(spec.timezone)
        day = created.astimezone(zone).date() - timedelta(days=spec.start_days_ago)
        start = datetime.combine(day, time(), zone).astimezone(UTC)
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
    )


def graph_of(spec: DagSpec) -> Graph:
    tasks = spec.resolved_tasks
    return Graph(
        upstream={task.id: task.upstream for task in tasks},
        rules={task.id: task.rule for task in tasks},
        teardowns=[task.id for task in tasks if task.role == "teardown"],
        setups=[task.id for task in tasks if task.role == "setup"],
    )
