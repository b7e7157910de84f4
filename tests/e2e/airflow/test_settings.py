"""A project's airflow.cfg applies, or is refused. So do the values that kubedag cannot give."""

import base64
import hashlib
import io
import json
import tarfile

import pytest

from kubedag.airflow.compiler import compile_paths
from kubedag.airflow.options import CompileOptions
from tests.agent.harness import CONTEXT, Pod, TaskApi, job_of
from tests.airflow.support import write

from .support import run
from .test_compile import OLD, case, spec

DAILY = case("schedule='@daily', start_date=START")
CHOSEN = """
[core]
default_timezone = Asia/Seoul
dag_concurrency = 3
default_task_retries = 2
max_active_runs_per_dag = 16
fernet_key = hush
[scheduler]
catchup_by_default = False
create_cron_data_intervals = False
"""
READS = case(head=f"{OLD}from airflow.configuration import conf\nTILL = conf.get('shop', 'till', fallback='0')\n")
REFUSED = {
    "backend": ("[core]\nxcom_backend = mine.Backend", "core.xcom_backend in"),
    "secrets": ("[secrets]\nbackend = mine.Vault\nbackend_kwargs = hush", "Set AIRFLOW__SECRETS__BACKEND"),
    "shop": ("[shop]\ntill = hush", "Set AIRFLOW__SHOP__TILL"),
    "broken": ("hush", "airflow.cfg cannot be read"),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    files = {"chosen/config/airflow.cfg": CHOSEN, "chosen/dags/chosen.py": DAILY, "plain/dags/plain.py": DAILY}
    files["plain/airflow.cfg"] = (
        "[core]\ndefault_timezone = UTC\n[scheduler]\ncatchup_by_default = True\n[shop]\ntill = 1"
    )
    for name, (text, _) in REFUSED.items():
        files |= {f"{name}/airflow.cfg": text, f"{name}/dags/{name}.py": READS}
    files["late/dags/late.py"] = (
        DAILY + "dag.default_args['start_date'] = __import__('datetime').datetime(2024, 1, 1)\n"
    )
    asks = "Bash(task_id='t', bash_command=\"echo {{ dag_run.conf['triggering_user_name'] }}\")"
    files["asks/dags/asks.py"] = case(body=asks)
    folders = sorted(write(tmp_path_factory.mktemp("projects"), files).glob("*/dags"))
    return {report.path.stem: report for report in compile_paths(folders, CompileOptions(time_limit=120))}


def test_the_settings_beside_a_folder_shape_its_dags_and_no_others(reports):
    chosen, plain = spec(reports["chosen"]), spec(reports["plain"])
    assert chosen.items() >= {"timezone": "Asia/Seoul", "timetable": "trigger", "maxActiveTasks": 3}.items()
    assert (chosen.get("catchup"), chosen["tasks"][0]["retries"], len(chosen["defaults"]["env"])) == (None, 2, 5)
    assert (plain["catchup"], plain["timetable"], plain.keys() & {"timezone", "defaults"}) == (True, "interval", set())
    assert "hush" not in str(reports)


@pytest.mark.parametrize("name", ["late", "asks"])
def test_a_default_start_with_no_zone_and_a_users_name_from_the_conf_compile(reports, name):
    assert spec(reports[name])["tasks"]


@pytest.mark.parametrize("name", REFUSED)
def test_a_setting_that_tasks_would_not_get_is_refused(reports, name):
    (error,) = reports[name].errors
    assert REFUSED[name][1] in error
    assert not reports[name].manifests


def test_a_dagsource_reads_settings_from_outside_its_folder_and_ships_none(tmp_path):
    files = {
        "compose.yaml": "a: {volumes: [./etl/dags:/opt/airflow/dags], env_file: etl/include/.prod}",
        "etl/include/.prod": "AIRFLOW__CORE__DEFAULT_TIMEZONE=Asia/Seoul\nPASSWORD=hush",
        "etl/dags/team/a.py": f"{DAILY}\nFILES = 'include/q.sql', '/opt/airflow/dags/q.sql'",
    }
    stored = []
    with TaskApi() as api:
        api.methods["code_put"] = lambda data: {"result": stored.append(data) or hashlib.sha256(b"").hexdigest()}
        spec = {"variables": "/nowhere", "folder": str(write(tmp_path / "volume", files) / "etl/dags/team")}
        outcome = (pod := Pod(tmp_path, api)).run(job_of("sync", spec, context=CONTEXT | {"namespace": "team"}))
        pod.close()
        api.shutdown()
    assert outcome.verdict == "success", pod.log
    code, supply = map(base64.b64decode, stored)
    assert json.loads(supply)["resources"][0]["spec"]["timezone"] == "Asia/Seoul"
    with tarfile.open(fileobj=io.BytesIO(code)) as archive:
        assert archive.getnames() == ["a.py"]


TASKS = """
from airflow.decorators import dag, task
from airflow.models import DagRun
from airflow.operators.trigger_dagrun import TriggerDagRunOperator

@dag(schedule=None, tags=["b", "a"])
def first():
    @task
    def pushes(ti=None):
        ti.xcom_push("z", {1: (2,)})
        ti.xcom_push("a", 0)

    @task
    def pickled(ti=None, dag=None):
        return repr([ti.xcom_pull("pushes", key="z"), dag.tags])

    @task
    def any_key(ti=None):
        return ti.xcom_pull("pushes", key=None)

    @task
    def too_large():
        return "x" * (7 << 20)

    @task
    def of_another():
        return DagRun.find("second")[0].get_task_instance("work").operator

    pushes() >> [pickled(), any_key(), too_large()]
    go = TriggerDagRunOperator(task_id="go", trigger_dag_id="second", wait_for_completion=True, poke_interval=1)
    go >> of_another()

@dag(schedule=None)
def second():
    task(task_id="work")(lambda: 1)()

first(), second()
"""


def test_tasks_get_the_settings_and_fail_at_a_value_that_would_be_wrong(tmp_path):
    write(tmp_path, {"airflow.cfg": "[core]\nenable_xcom_pickling = True", "dags/both.py": TASKS})
    ran = run(tmp_path / "dags", "--dag", "first", exit_code=1)
    assert ran.result("pickled") == "[{1: (2,)}, ['b', 'a']]"
    assert {name for name, state in ran.states.items() if state != "success"} == {"any_key", "too_large", "of_another"}
    for why in ("Name one of: a, z", "MiB", "The `operator` of second.work is not known"):
        assert why in ran.log
