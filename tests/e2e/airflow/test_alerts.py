"""Airflow 3's deadline alerts and Airflow 2's SLAs call what Airflow calls, with its arguments."""

import json
from datetime import datetime, timedelta
from importlib.resources import files

import pytest

from kubedag.airflow.compiler import compile_paths
from kubedag.airflow.options import CompileOptions
from tests.airflow.support import write

from ..pages.harness import Dev, serving
from .support import run
from .test_compile import NEW, OLD, case, spec

ALERTS = f"""{NEW}
from airflow.sdk.definitions.deadline import *
async def page(**given): pass
def alert(reference, interval=timedelta(hours=1), callback=page):
    return DeadlineAlert(reference, interval, AsyncCallback(callback))
class Own(BaseDeadlineReference): pass
On = DeadlineReference
"""
DAILY = "schedule='@daily', start_date=START, catchup=False"
HOUR = "default_args={'sla': timedelta(hours=1)}"
TWO = "Bash(task_id='a', bash_command='true'); Bash(task_id='b', bash_command='true', sla=timedelta(0, 90))"
TRIGGER = OLD + "from airflow.timetables.trigger import CronTriggerTimetable as Cron\n"
SLA = {"since": "intervalEnd", "after": "1h"}
# Each file, with its deadlines or why it is refused.
CASES = {
    "alerts": (
        case(
            "deadline=[alert(On.DAGRUN_QUEUED_AT), alert(On.DAGRUN_LOGICAL_DATE, timedelta()), "
            "alert(On.FIXED_DATETIME(START.replace(tzinfo=UTC)), -timedelta(1))]",
            head=ALERTS,
        ),
        [
            {"since": "queued", "after": "1h"},
            {"since": "logicalDate", "after": "0s"},
            {"at": "2023-12-31T00:00:00+00:00"},
        ],
    ),
    "average": (case("deadline=alert(On.AVERAGE_RUNTIME())", head=ALERTS), "AVERAGE_RUNTIME"),
    "own": (case("deadline=alert(Own())", head=ALERTS), "reference Own"),
    "variable": (case("deadline=alert(On.DAGRUN_QUEUED_AT, VariableInterval('n'))", head=ALERTS), "VariableInterval"),
    "negative": (case("deadline=alert(On.DAGRUN_QUEUED_AT, -timedelta(1))", head=ALERTS), "negative"),
    "missing": (case("deadline=alert(On.DAGRUN_QUEUED_AT, callback='no.such')", head=ALERTS), "cannot be imported"),
    "many": (case("deadline=[alert(On.DAGRUN_QUEUED_AT)] * 9", head=ALERTS), "over 8"),
    "usual": (case(f"{DAILY}, {HOUR}, sla_miss_callback=print"), [SLA]),
    "two": (
        case(f"{DAILY}, {HOUR}, sla_miss_callback=print", TWO),
        [{"since": "intervalEnd", "after": "1m30s", "tasks": ["b"]}, SLA | {"tasks": ["a"]}],
    ),
    "unheard": (case(f"{DAILY}, {HOUR}"), []),
    "unscheduled": (case(f"schedule=None, {HOUR}, sla_miss_callback=print"), []),
    "once": (case(f"schedule='@once', start_date=START, {HOUR}, sla_miss_callback=print"), []),
    "airflow3": (case(f"{DAILY}, {HOUR}, sla_miss_callback=print", head=NEW), []),
    "trigger": (
        case(
            f"schedule=Cron('@daily', timezone='UTC'), start_date=START, {HOUR}, sla_miss_callback=print", head=TRIGGER
        ),
        "trigger timetable",
    ),
}
CALLED = f"""{NEW}
import json
from datetime import timedelta
def plain(text): print("plain", text)
async def with_context(context, text): print("async", json.dumps(context, default=repr))
class Note(BaseNotifier):
    template_fields = ("text",)
    def __init__(self, text, **more):
        super().__init__(**more)
        self.text = text
    def notify(self, context): print("notifier", self.text)
    async def async_notify(self, context): print("awaited notifier", self.text)
text = {{"text": "{{{{ dag_run.dag_id }}}} is late"}}
callbacks = [SyncCallback(plain, text), AsyncCallback(with_context, text)]
callbacks += [SyncCallback(Note, text), AsyncCallback(Note, text)]
alerts = [DeadlineAlert(DeadlineReference.DAGRUN_LOGICAL_DATE, timedelta(hours=1), each) for each in callbacks]
spared = DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(1), SyncCallback(plain, {{"text": "spared"}}))
with DAG("slow", deadline=[*alerts, spared]):
    Bash(task_id="t", bash_command="true")
"""
# Only the first scheduled run gets `slow` done.
MISSED = f"""{OLD}
import json
from datetime import datetime, timedelta
from airflow import DAG
def missed(dag, task_list, blocking_task_list, slas, blocking_tis):
    with open(OUT, "a") as out:
        print(json.dumps([dag.dag_id, task_list, blocking_task_list, repr(slas), blocking_tis]), file=out)
defaults = {{"sla": timedelta(seconds=2), "email": "ann@example.com, bob@example.com", "email_on_failure": False}}
with DAG(
    "missed", schedule_interval=timedelta(seconds=10), start_date=datetime(2024, 1, 1), catchup=False,
    default_args=defaults, sla_miss_callback=missed,
):
    Bash(task_id="slow", bash_command=f"mkdir {{OUT}}.first")
    Bash(task_id="never", bash_command="false")
    Bash(task_id="free", bash_command=f"mkdir {{OUT}}.free", sla=None)
with DAG(
    "held", schedule_interval=timedelta(seconds=10), start_date=datetime(2024, 1, 1), catchup=False,
    default_args=defaults, max_active_runs=1,
):
    Bash(task_id="quick", bash_command="true") >> Bash(task_id="stuck", bash_command="sleep 600", sla=None)
"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alerts")
    write(folder, {f"{name}.py": text for name, (text, _) in CASES.items()})
    return {report.path.stem: report for report in compile_paths([folder], CompileOptions())}


@pytest.mark.parametrize("name", CASES)
def test_a_deadline_compiles_or_is_refused_with_the_reason(reports, name):
    report, expected = reports[name], CASES[name][1]
    if isinstance(expected, str):
        assert expected in str(report.errors)
    else:
        assert [hook["airflow"]["deadline"] for hook in spec(report).get("onLate", ())] == expected
        assert ("would alert nobody" in str(report.notes)) == (not expected)


def test_functions_and_notifiers_get_airflows_context(tmp_path):
    write(tmp_path, {"slow.py": CALLED})
    log = run(tmp_path / "slow.py").log
    for line in ("| plain {{ dag_run.dag_id }} is late", "| notifier slow is late", "| awaited notifier slow is late"):
        assert log.count(line) == 1
    assert "spared" not in log
    context = json.loads(log.partition("| async ")[2].splitlines()[0])
    assert context["deadline"]["deadline_time"].startswith("DateTime(2024, 3, 1, 3, 0, 0")
    from airflow.api_fastapi.core_api.datamodels.dag_run import DAGRunResponse

    assert context["dag_run"].keys() == DAGRunResponse.model_fields.keys()
    assert (context["dag_run"]["logical_date"], context["dag_run"]["end_date"]) == ("2024-03-01T02:00:00Z", None)


def test_airflows_own_example_of_a_deadline_runs(tmp_path):
    name = "example_deadline_callback.py"
    write(tmp_path, {name: (files("airflow.providers.cncf.kubernetes") / "example_dags" / name).read_text()})
    ran = run(tmp_path / name, "--logical-date", "2025-06-01")
    assert "Deadline missed for dag_run={'dag_run_id': 'manual__" in ran.log


def test_a_missed_sla_calls_back_and_sends_mail(tmp_path, monkeypatch, smtp, smtp_connection):
    out, folder = tmp_path / "out", tmp_path / "dags"
    write(folder, {"missed.py": f"OUT = {str(out)!r}\n{MISSED}"})
    monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", smtp_connection)
    with serving("dev", folder, "--port", "0") as url:
        mail = smtp.wait_for("[airflow] SLA miss on DAG=missed")
        runs = Dev(folder, url).api("dags/missed/runs")["runs"]
        of_no_run = smtp.wait_for("[airflow] SLA miss on DAG=held")
        assert len(Dev(folder, url).api("dags/held/runs")["runs"]) == 1
    assert "quick on " in of_no_run.get_body().get_content()
    dag_id, task_list, _, slas, _ = json.loads(out.read_text().splitlines()[0])
    task_id, date = task_list.split(" on ")
    assert (dag_id, task_id, slas) == ("missed", "slow", repr([("missed", "slow", date)]))
    starts = [datetime.fromisoformat(each["logical_date"]) for each in runs]
    assert datetime.fromisoformat(date) - timedelta(seconds=10) in starts
    assert (mail["To"], "slow on " in mail.get_body().get_content()) == ("ann@example.com, bob@example.com", True)
