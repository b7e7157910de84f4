"""Makes several readings of a file into a manifest that is the same on any day, and that holds nothing made up.

A file that looks at the clock is read again on another day, and one that got placeholders is read again with others.
Whatever differs depends on them. What does not differ still may, so one more reading watches how the file uses them.
"""

import json
from datetime import UTC, datetime, timedelta

from kubedag.airflow.readings import (
    PLACEHOLDER,
    SECOND_POD,
    DagReading,
    Reading,
    Variation,
    resource_name,
    some,
)
from kubedag.airflow.translate.moving_start import find_moving_start, outruns_schedule
from kubedag.resources.values import Json

_LABELS = ("description", "tags", "owner")
_HOOKS = ("onFailure", "onRetry", "onSuccess")
_DATES = ("startDate", "endDate")
_SCHEDULE = ("schedule", "timetable", "dataInterval", "timezone", "catchup", *_DATES)
_BETWEEN_READINGS = timedelta(minutes=30)


def settle(first: Reading, others: dict[Variation, Reading]) -> None:
    """Takes out of `first` what the others do not agree with."""
    if not first.dags and (watched := others.get(Variation.WATCHED)) and watched.decided_at:
        first.error = f"it defines no DAG, but may with the real values: see {watched.decided_at}. {first.advice}"
    for dag in first.dags:
        if dag.errors:
            continue
        doubt = _doubt(first, dag, others[Variation.WATCHED]) if Variation.WATCHED in others else None
        if doubt and not dag.needs_param_rules:  # the unknown value may be in a rule
            dag.spec.pop("paramsSchema", None)
        if Variation.VALUES in others:
            _compare(first, dag, Variation.VALUES, others[Variation.VALUES])
        # The other day comes last, since it rewrites the start date.
        if (another_day := others.get(Variation.DAY)) and another_day.error:
            _pause(dag, f"it may differ on another day, on which it fails to load: {another_day.error}")
        elif another_day:
            _compare(first, dag, Variation.DAY, another_day)
            if Variation.FAR_DAY in others and not (dag.errors or dag.is_schedule_unknown):
                _move_start(dag, others)
        if doubt and not dag.is_schedule_unknown:
            _pause(dag, f"{doubt}. {first.advice}")
        if PLACEHOLDER in json.dumps(dag.spec).lower() and not dag.errors:
            dag.errors.append(f"its manifest cannot be known yet. {first.advice}")
        _pause_catchup(dag)
        if dag.errors:
            dag.notes.clear()  # they are about tasks that may not exist
        dag.notes[:] = dict.fromkeys(dag.notes)
    first.notes[:] = dict.fromkeys(first.notes)


def _pause(dag: DagReading, why: str) -> None:
    dag.spec["paused"] = True
    dag.notes.append(f"compiled paused: {why}")


def _move_start(dag: DagReading, others: dict[Variation, Reading]) -> None:
    if not dag.has_other_starts(others[Variation.DAY]):
        return
    if not (rule := find_moving_start(dag, others)):
        dag.errors.append(
            "its start_date moves with the clock, but not at one distance from now or from midnight for all its tasks. "
            "Give it a fixed start_date"
        )
        return
    dag.spec["movingStart"] = rule
    if not dag.spec.get("paused") and outruns_schedule(dag.spec):
        _pause(dag, "its start_date moves past intervals before they end, and Airflow never runs those")


def _doubt(first: Reading, dag: DagReading, watched: Reading) -> str | None:
    """Why the Dag may be another with the real values."""
    if watched.decided_at:
        return f"a value that is not known here may decide its tasks or their settings, at {watched.decided_at}"
    other = watched.find(dag.dag_id)
    if other is None or other.errors:
        return "a value that is not known here may decide its tasks or their settings"
    _even_out_param_rules(dag, other)
    _drop_unknown_uris(dag, other)
    keys = (dag.spec | other.spec).keys() - {*_LABELS, "params"} if first.defaults else ()
    if changed := sorted(key for key in keys if _differs(key, dag.spec.get(key), other.spec.get(key))):
        return f"a Variable's default, which may not be its value, decides its {' and '.join(changed)}"
    return None


def _entries(spec: Json) -> list[Json]:
    """The tasks and the mapped groups, each group followed by its tasks."""
    return [entry for each in spec.get("tasks", ()) for entry in (each, *each.get("tasks", ()))]


def _compare(first: Reading, dag: DagReading, variation: Variation, reading: Reading) -> None:
    other = reading.find(dag.dag_id)
    changed = ["tasks" if other or reading.error else "id"]
    if other and not other.errors:
        _drop_unknown_uris(dag, other)
        if variation is Variation.DAY and not dag.is_schedule_unknown:
            _follow_clock(dag, other)
        elif variation is Variation.VALUES and _is_schedule_unknown(dag.spec, other.spec):
            dag.notes.append(f"compiled paused and with no schedule, since that cannot be known yet. {first.advice}")
            dag.is_schedule_unknown = dag.spec["paused"] = True
        if dag.is_schedule_unknown:
            for spec in (dag.spec, other.spec):
                for key in (*_SCHEDULE, "startDaysAgo"):
                    spec.pop(key, None)
        _spare(dag, other)
        keys = dag.spec | other.spec
        changed = [key for key in keys if _differs(key, dag.spec.get(key), other.spec.get(key))]
    if not changed:
        return
    what = f"its {' and '.join(changed)}"
    if variation is Variation.DAY:
        dag.errors.append(f"{what} would differ on another day. Take the date from a template, such as {{{{ ds }}}}")
    elif reading.error:
        dag.errors.append(f"{what} cannot be known yet, since it fails with other placeholders: {reading.error}")
    else:
        dag.errors.append(f"{what} cannot be known yet. {first.advice}")


def _drop_unknown_uris(dag: DagReading, other: DagReading) -> None:
    """A Dag runs without them, so they are no reason to refuse or pause it."""
    if _drop_unequal(dag.spec, other.spec, "assetUris"):
        dag.notes.append("the URIs of its assets cannot be known yet, so an update from outside must give their names")


def _is_schedule_unknown(ours: Json, theirs: Json) -> bool:
    return any(_differs(key, ours.get(key), theirs.get(key)) for key in _SCHEDULE)


def _differs(key: str, ours: object, theirs: object) -> bool:
    if key in _DATES and ours and theirs:  # they may count from now
        return abs(datetime.fromisoformat(str(ours)) - datetime.fromisoformat(str(theirs))) > _BETWEEN_READINGS
    return ours != theirs


def _follow_clock(dag: DagReading, other: DagReading) -> None:
    ours, theirs = dag.spec, other.spec
    for mine, yours in zip(_entries(ours), _entries(theirs), strict=False):
        _drop_unequal(mine, yours, "startDate")  # see _move_start
    if _drop_unequal(ours, theirs, "startDate") and "schedule" in ours:
        # The other reading's clock is fixed, so "a month ago" is the same number of days in any month.
        if other.days_ago is None and ours.get("timetable") == "interval":
            _pause(dag, "its start_date moves with the clock, so no interval ever ends and Airflow never schedules it")
            theirs["paused"] = True
        elif other.days_ago is None:
            dag.notes.append(
                "its start_date moves with the clock, so it first runs at the first tick after it is applied"
            )
        else:
            ours["startDaysAgo"] = theirs["startDaysAgo"] = other.days_ago
            dag.notes.append(f"its start_date moves with the clock, and becomes startDaysAgo: {other.days_ago}")
    end = ours.get("endDate")
    if _drop_unequal(ours, theirs, "endDate"):
        if end and datetime.fromisoformat(end) < datetime.now(UTC) - timedelta(days=1):
            dag.errors.append("its end_date trails the clock, which a Dag's cannot. Give it a fixed one, or none")
        dag.notes.append("its end_date stays ahead of its runs, and is left out")


def _spare(dag: DagReading, other: DagReading) -> None:
    """Evens out what a manifest can do without, since tasks find it in the file."""
    ours, theirs = dag.spec, other.spec
    for key in _LABELS:
        _drop_unequal(ours, theirs, key)
    if bool(ours.get("paused")) != bool(theirs.get("paused")):
        dag.notes += [] if ours.get("paused") else ["compiled paused, since it may be meant to start so"]
        ours["paused"] = theirs["paused"] = True
    _drop_unequal(ours, theirs, "refusesEarlyTriggers")
    _even_out(ours, theirs)
    _even_out_param_rules(dag, other)
    moved, untimed = [], []
    for mine, yours in zip(_entries(ours), _entries(theirs), strict=False):
        _even_out(mine, yours)
        if mine != yours and mine["id"] == yours["id"] and ("container" in mine or "container" in yours):
            moved += [mine["id"]] * ("container" in mine)
            for task, reading in ((mine, dag), (yours, other)):
                if "container" in task:
                    replacement = reading.in_runner[task["id"]]
                    task.clear()
                    task.update(replacement)
            _even_out(mine, yours)
        had_timeout = "timeout" in mine
        if "airflow" in mine and _drop_unequal(mine, yours, "timeout") and had_timeout:
            untimed.append(mine["id"])
    if moved:
        dag.notes.append(f"{some(moved)}: its pod cannot be known yet, {SECOND_POD}")
    if untimed:
        dag.notes.append(f"{some(untimed)}: its execution_timeout cannot be known yet, so only the task enforces it")


def _even_out(ours: Json, theirs: Json) -> None:
    for key in [*ours.get("params", {}), *theirs.get("params", {})]:
        _drop_unequal(ours.get("params", {}), theirs.get("params", {}), key)
    for each, other in ((ours, theirs), (theirs, ours)):
        if not each.get("params"):
            each.pop("params", None)
        # A hook does nothing if the file turns out to have no such callback.
        each.update({key: other[key] for key in _HOOKS if key in other and key not in each})


def _even_out_param_rules(dag: DagReading, other: DagReading) -> None:
    """A rule that may differ, such as a list of the last seven days, is left to the tasks."""
    if not dag.needs_param_rules:
        _drop_unequal(dag.spec, other.spec, "paramsSchema")


def _drop_unequal(ours: Json, theirs: Json, key: str) -> bool:
    if ours.get(key) == theirs.get(key):
        return False
    ours.pop(key, None)
    theirs.pop(key, None)
    return True


def _pause_catchup(dag: DagReading) -> None:
    spec = dag.spec
    if spec.get("catchup") and "startDate" in spec and spec.get("schedule") not in (None, "@once"):
        _pause(
            dag,
            f"with catchup it would run every interval since {spec['startDate'][:10]}, also those "
            "that Airflow has run. Move start_date or set catchup=False, or start it with: "
            f"kubedag unpause {resource_name(dag.dag_id)}",
        )
