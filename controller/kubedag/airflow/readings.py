"""What one load of a DAG file gave, and how two loads become a manifest that is the same on any day.

A file that looks at the clock or at an unknown Variable is loaded twice, on another day and with other placeholders.
Whatever differs between the two depends on them, however the file computed it.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from kubedag.resources.values import Json

PLACEHOLDER = "kubedag-placeholder"
_LABELS = ("description", "tags", "owner")


@dataclass
class DagReading:
    dag_id: str
    spec: Json = field(default_factory=dict)
    pools: dict[str, int] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    schedule_errors: list[str] = field(default_factory=list)  # these do not stand in the way of a manual run
    days_ago: int | None = None  # the start date, as seen from the day of the reading
    depends_on_dialect: bool = False


@dataclass
class Reading:
    dags: list[DagReading] = field(default_factory=list)
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # what got a placeholder
    variables: dict[str, str] = field(default_factory=dict)  # what was found, so that the next reading asks nobody
    connections: dict[str, str] = field(default_factory=dict)

    @property
    def advice(self) -> str:
        return (
            f"The file reads {', '.join(self.unknown)} when it is imported. Give Variables with --variables FILE or "
            "AIRFLOW_VAR_*, and Connections with AIRFLOW_CONN_*"
        )


def resource_name(text: str) -> str:
    """A Kubernetes name for an Airflow id, which is also valid as a label's value."""
    name = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if name and len(name) <= 63 and text.isascii():
        return name
    return f"{name[:54]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")


def settle(first: Reading, second: Reading | None) -> None:
    """Takes out of `first` what `second` does not agree with."""
    if second and second.error:
        first.notes.append(f"could not check whether the output will be the same on another day: {second.error}")
        second = None
    others = {dag.dag_id: dag for dag in second.dags} if second else {}
    for dag in first.dags:
        if dag.errors:
            continue
        other = others.get(dag.dag_id)
        changed = []
        if other and not other.errors:
            _settle_dag(dag, other)
            changed = [key for key in dag.spec | other.spec if dag.spec.get(key) != other.spec.get(key)]
        elif second:
            changed = ["tasks" if other else "id"]
        if PLACEHOLDER in json.dumps(dag.spec).lower() or (changed and first.unknown):
            dag.errors.append(f"its {' and '.join(changed) or 'manifest'} cannot be known yet. {first.advice}")
        elif changed:
            dag.notes.append(f"its {' and '.join(changed)} may differ on another day. Compile it again then")
        _pause_catchup(dag)


def _settle_dag(dag: DagReading, other: DagReading) -> None:
    ours, theirs = dag.spec, other.spec
    if _drop_unequal(ours, theirs, "startDate"):
        # The second reading's clock is fixed, so "a month ago" is the same number of days in any month.
        if other.days_ago is None:
            dag.notes.append(
                "its start_date moves with the clock, so it first runs at the first tick after it is applied"
            )
        else:
            ours["startDaysAgo"] = theirs["startDaysAgo"] = other.days_ago
            dag.notes.append(f"its start_date moves with the clock, and becomes startDaysAgo: {other.days_ago}")
    if _drop_unequal(ours, theirs, "endDate"):
        dag.notes.append("its end_date moves with the clock, and is left out")
    for key in _LABELS:
        _drop_unequal(ours, theirs, key)
    # Tasks take their params from the file, so a manifest can do without any of them.
    for mine, yours in [(ours, theirs), *zip(ours["tasks"], theirs["tasks"], strict=False)]:
        _drop_unequal(mine, yours, "description")
        for key in [*mine.get("params", {}), *yours.get("params", {})]:
            _drop_unequal(mine.get("params", {}), yours.get("params", {}), key)
        for each in (mine, yours):
            if not each.get("params"):
                each.pop("params", None)


def _drop_unequal(ours: dict[str, Any], theirs: dict[str, Any], key: str) -> bool:
    if ours.get(key) == theirs.get(key):
        return False
    ours.pop(key, None)
    theirs.pop(key, None)
    return True


def _pause_catchup(dag: DagReading) -> None:
    spec = dag.spec
    if spec.get("catchup") and "startDate" in spec and spec.get("schedule") not in (None, "@once"):
        spec["paused"] = True
        dag.notes.append(
            f"compiled paused: with catchup it would run every interval since {spec['startDate'][:10]}, also those "
            "that Airflow has run. Move start_date or set catchup=False, or start it with: "
            f"kubedag unpause {resource_name(dag.dag_id)}"
        )
