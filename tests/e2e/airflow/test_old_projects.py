"""Habits of Airflow 1.10 projects, beyond the names of modules."""

from tests.airflow.support import write

from ..support.tools import kubedag
from .support import run

PLUGIN = """
from airflow.models import BaseOperator
from airflow.plugins_manager import AirflowPlugin

class AnswerOperator(BaseOperator):
    def execute(self, context):
        return 42

class Plugin(AirflowPlugin):
    name = "team_plugin"
    operators = [AnswerOperator]
"""
FLOW = """
import pendulum
from airflow import DAG, configuration
from airflow.macros import *
from airflow.operators.dagrun_operator import TriggerDagRunOperator
from airflow.operators.python_operator import PythonOperator
from airflow.operators.team_plugin import AnswerOperator

def order(context, run):
    run.payload = {"day": context["ds"], "namespace": configuration.get("kubernetes", "NAMESPACE")}
    return run

with DAG("parent", start_date=datetime.now() - timedelta(1), schedule_interval=None):
    AnswerOperator(task_id="answer")
    TriggerDagRunOperator(task_id="yes", trigger_dag_id="child", python_callable=order)
    TriggerDagRunOperator(task_id="no", trigger_dag_id="child", python_callable=lambda context, run: None)

with DAG("child", schedule_interval=None, start_date=pendulum.datetime(2020, 1, 1, tzinfo=pendulum.timezone("UTC"))):
    PythonOperator(task_id="conf", python_callable=lambda dag_run, **_: dag_run.conf, provide_context=True)
"""


def test_plugin_modules_macros_and_a_triggers_callable_work_as_they_did(tmp_path):
    write(tmp_path, {"dags/flow.py": FLOW, "plugins/team.py": PLUGIN})
    ran = run(tmp_path / "dags/flow.py", "--dag", "parent")
    results = [{name: task["xcom"].get("return_value") for name, task in each["tasks"].items()} for each in ran.runs]
    assert {"answer": 42, "yes": None, "no": None} in results
    assert [each for each in results if "conf" in each] == [{"conf": {"day": "2024-03-01", "namespace": "default"}}]


ON_A_SERVER = """
import os, sys
sys.path.append("/opt/airflow/scripts")
from airflow import DAG
from airflow.contrib.operators.s3_list_operator import S3ListOperator
from airflow.operators.bash import BashOperator
from airflow.providers.slack.notifications.slack_notifier import SlackNotifier
from sales.tools import GREETING
import rates

with DAG("server", schedule_interval=None, template_searchpath=["/opt/airflow/dags/sales", "/opt/airflow/jobs"]):
    BashOperator(task_id="beside", bash_command="day.sh")
    for name in os.listdir("/opt/airflow/dags/shops"):
        BashOperator(task_id=name, bash_command=f"cat /opt/airflow/dags/shops/{name}")
    names = f"{GREETING} {rates.EURO} {S3ListOperator.__name__} {SlackNotifier.__name__}"
    BashOperator(task_id="script", bash_command="say.sh", params={"names": names})
"""


def test_the_old_servers_paths_and_modules_that_have_moved_are_found(tmp_path):
    sales = {"sales.py": ON_A_SERVER, "tools.py": "GREETING = 'hello'", "say.sh": "echo {{ params.names }}"}
    write(tmp_path / "dags/sales", sales)
    write(tmp_path, {"dags/shops/seoul": "open", "scripts/rates.py": "EURO = 1500", "jobs/day.sh": "echo {{ ds }}"})
    ran = run(tmp_path / "dags/sales/sales.py")
    assert (ran.result("seoul"), ran.result("script")) == ("open", "hello 1500 S3ListOperator SlackNotifier")
    assert ran.result("beside") == "2024-03-01"


def test_an_old_path_that_only_a_script_template_names_is_found(tmp_path):
    dag = """
    from airflow import DAG
    from airflow.operators.bash import BashOperator

    with DAG("d", schedule_interval=None):
        BashOperator(task_id="a", bash_command="a.sh")
    """
    write(tmp_path / "dags", {"d.py": dag, "a.sh": "cat /opt/airflow/dags/word", "word": "found"})
    assert run(tmp_path / "dags/d.py").result("a") == "found"


MOUNTED = """
import os
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator

HOME = os.getenv("AIRFLOW_HOME", "/opt/airflow")

with DAG("mounted", schedule_interval=None):
    BashOperator(task_id="literal", bash_command="cd /opt/airflow/dbt && cat models/a.sql")
    BashOperator(task_id="computed", bash_command=f"cat {HOME}/dbt/models/a.sql")
    BashOperator(task_id="shell", bash_command="cat $AIRFLOW_HOME/sql/b.sql")
    BashOperator(task_id="cwd", bash_command="cat c.sql", cwd="/srv/project/jobs")
    BashOperator(task_id="program", bash_command="/home/airflow/.local/bin/echo found")
    PythonOperator(task_id="python", python_callable=lambda: os.listdir(os.path.join(HOME, "dbt", "models")))
"""
MOUNTED_PROJECT = {
    "compose.yaml": "services: {airflow: {volumes: "
    "[./etl/dags:/opt/airflow/dags, ./dbt:/opt/airflow/dbt, .:/srv/project]}}",
    "etl/dags/mounted.py": MOUNTED,
    "etl/sql/b.sql": "b",
    "dbt/dbt_project.yml": "name: shop",
    "dbt/models/a.sql": "a",
    "jobs/c.sql": "c",
}
MOUNTED_RESULTS = {"literal": "a", "computed": "a", "shell": "b", "cwd": "c", "program": "found", "python": ["a.sql"]}


def test_folders_are_found_where_the_projects_containers_had_them(tmp_path):
    ran = run(write(tmp_path, MOUNTED_PROJECT) / "etl/dags/mounted.py")
    assert {name: ran.result(name) for name in ran.tasks} == MOUNTED_RESULTS


def test_a_file_is_refused_if_it_needs_a_folder_or_a_server_that_its_pods_would_lack(tmp_path):
    head = "from airflow import DAG\nfrom airflow.operators.bash import BashOperator as B\nwith DAG('a'):\n"
    commands = {"in_docker": "cd /tmp && docker exec dbt dbt run", "in_airflow": "airflow dags trigger b"}
    files = {f"etl/dags/{name}.py": f"{head} B(task_id='a', bash_command={it!r})" for name, it in commands.items()}
    files["etl/dags/in_airflow.py"] = files["etl/dags/in_airflow.py"].replace("DAG('a')", "DAG('b')")
    write(tmp_path, MOUNTED_PROJECT | files | {"dbt/key.json": "{}"})
    done = kubedag("compile", tmp_path / "etl/dags", check=False)
    assert "kind: Dag" not in done.stdout
    for text in (f"would lack the files of {tmp_path / 'dbt'}", "runs `docker`", "runs `airflow`"):
        assert text in done.stderr


WRITING = """
import os, sqlite3
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator

def load():
    os.makedirs(folder := os.path.join(os.environ["AIRFLOW_HOME"], "data"), exist_ok=True)
    sqlite3.connect(folder + "/x.db").execute("create table a (b)")

with DAG("writing", schedule_interval=None):
    clean = BashOperator(task_id="clean", bash_command="rm -rf $AIRFLOW_HOME/data; echo 'done (airflow dags too)'")
    clean >> PythonOperator(task_id="load", python_callable=load)
    BashOperator(task_id="scripts", bash_command="ls $AIRFLOW_HOME/scripts || true")
"""


def test_a_folder_of_data_stays_on_the_volume_and_the_projects_own_is_left_alone(tmp_path):
    project = write(tmp_path / "project", {"dags/a.py": WRITING, "data/keep.csv": "1"})
    assert "starts without the files of" in run(project).log
    assert [path.name for path in (project / "data").iterdir()] == ["keep.csv"]
    assert "KUBEDAG_MOUNTS" not in kubedag("compile", project / "dags").stdout


def test_with_no_dags_folder_what_lies_beside_a_files_own_is_not_airflows_home(tmp_path):
    write(tmp_path, {"work/a.py": WRITING, "scripts/private.py": ""})
    assert "KUBEDAG_MOUNTS" not in kubedag("compile", tmp_path / "work/a.py").stdout
