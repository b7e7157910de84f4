from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter

from kubedag.core.timetable import Timetable
from tests.conformance.recorded import cases


def airflow_is_wrong(case):
    notes = case["notes"]
    return "intervals_do_not_join" in notes or bool(notes and croniter(case["schedule"]).expanded[1] == ["*"])


def timetable(case):
    schedule = case["schedule"]
    start, end, now = (case[key] and datetime.fromisoformat(case[key]) for key in ("start_date", "end_date", "now"))
    schedule = schedule if isinstance(schedule, str) else timedelta(seconds=schedule)
    fields = schedule, case["kind"], case["timezone"], start, end, case["catchup"], now
    return Timetable(*fields, has_airflow_rules=True), now


def times(recorded):
    return {key: datetime.fromisoformat(value) for key, value in recorded.items()}


def each(wanted):
    return pytest.mark.parametrize("case", [c for c in cases("schedules") if wanted(c)], ids=lambda case: case["id"])


@each(lambda case: not airflow_is_wrong(case))
def test_a_schedule_gives_airflows_runs(case):
    table, now = timetable(case)
    expected = case["expected"]
    runs = [times(run) for run in [*expected["runs"], expected["next"]] if run]
    assert [asdict(run) for run in table.plan(now, len(expected["runs"]) + 1)] == runs
    assert times(expected["manual"]).items() <= asdict(table.manual(now)).items()


@each(airflow_is_wrong)
def test_where_airflow_is_wrong_runs_increase_join_and_stay_on_the_cron(case):
    table, now = timetable(case)
    runs = table.plan(now, 41)
    assert len(runs) == 41
    for run, following in pairwise(runs):
        assert run.logical_date < following.logical_date
        assert case["kind"] == "trigger" or run.data_interval_end == following.data_interval_start
        wall = run.logical_date.astimezone(ZoneInfo(case["timezone"])).replace(tzinfo=None)
        assert croniter.match(case["schedule"], wall)
