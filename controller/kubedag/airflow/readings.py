"""What one load of a DAG file gave."""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path

from kubedag.resources.values import Json

PLACEHOLDER = "kubedag-placeholder"
MISSING = "missing"  # in place of a shape, for a Variable that gets no placeholder
SECOND_POD = (
    "so the operator runs in a pod and starts a second one. Give it a service account that may create pods, with "
    "executor_config and a pod_override"
)
GOOGLE_CREDENTIALS = "Google's default credentials"


class Variation(Enum):
    """How a further reading differs from the first."""

    DAY = auto()
    FAR_DAY = auto()  # this and the next only where a start date has moved
    FARTHER_DAY = auto()
    VALUES = auto()  # other placeholders
    WATCHED = auto()  # each operation on a placeholder is seen, and a Variable's default is one too


CLOCKS = {
    # A Monday and a New Year's Day, so that the start of this week, month or year comes out as no days ago.
    Variation.DAY: datetime(2024, 1, 1, 12, tzinfo=UTC),
    # After any fixed start. They differ in the time, the weekday, and the length of the month and the year before.
    Variation.FAR_DAY: datetime(2095, 1, 1, 12, tzinfo=UTC),
    Variation.FARTHER_DAY: datetime(2096, 12, 14, 5, 17, tzinfo=UTC),
}
FAR_DAYS = (Variation.FAR_DAY, Variation.FARTHER_DAY)


@dataclass
class DagReading:
    dag_id: str
    spec: Json = field(default_factory=dict)
    pools: dict[str, int] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    schedule_errors: list[str] = field(default_factory=list)  # these do not stand in the way of a manual run
    days_ago: int | None = None  # the start date, as seen from the day of the reading
    starts: dict[str, datetime | None] = field(default_factory=dict)  # of its tasks
    is_in_utc: bool = False  # its dates are, whatever the zone of its timetable
    depends_on_dialect: bool = False
    is_schedule_unknown: bool = False
    needs_param_rules: bool = False  # a task starts with nothing but paramsSchema to check the conf
    in_runner: dict[str, Json] = field(default_factory=dict)  # each container task, as an operator that starts a pod

    def has_other_starts(self, reading: "Reading") -> bool:
        theirs = other.starts if (other := reading.find(self.dag_id)) else {}
        return any(start != theirs.get(task_id, start) for task_id, start in self.starts.items())


@dataclass
class Reading:
    dags: list[DagReading] = field(default_factory=list)
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # what got a placeholder
    variables: dict[str, str] = field(default_factory=dict)  # what was found, so that the next reading asks nobody
    connections: dict[str, str] = field(default_factory=dict)
    shapes: dict[str, str] = field(default_factory=dict)  # of the placeholders that are not plain text
    defaults: list[str] = field(default_factory=list)  # the Variables that got the file's default, and may have a value
    decided_at: str | None = None  # where a placeholder may first have decided something
    refusals: list[str] = field(default_factory=list)  # it loads, but none of its DAGs would behave as in Airflow
    guesses: list[tuple[str, str]] = field(default_factory=list)  # the shapes that may get past `error`
    progress: tuple[int, int] = (0, 0)  # how far it got before `error`: its line, and the lookups that it had made
    opened: set[Path] = field(default_factory=set)  # files in and around the code folder

    def find(self, dag_id: str) -> DagReading | None:
        return next((each for each in self.dags if each.dag_id == dag_id), None)

    def known(self) -> "Reading":
        """What a further reading starts from."""
        return Reading(unknown=self.unknown, variables=self.variables, connections=self.connections, shapes=self.shapes)

    @property
    def advice(self) -> str:
        return (
            f"The file reads {', '.join(self.unknown + self.defaults)} when it is imported. Give Variables with "
            "--variables FILE or AIRFLOW_VAR_*, and Connections with AIRFLOW_CONN_*"
        )


def some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def resource_name(text: str) -> str:
    """A Kubernetes name for an Airflow id, which is also valid as a label's value."""
    name = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if name and len(name) <= 63 and text.isascii():
        return name
    return f"{name[:54]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")
