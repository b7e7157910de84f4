"""Habits of Airflow 1.10 projects, beyond the names of modules."""

from tests.airflow.support import write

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

with DAG("child", schedule_interval=None):
    PythonOperator(task_id="conf", python_callable=lambda dag_run, **_: dag_run.conf, provide_context=True)
"""


def test_plugin_modules_macros_and_a_triggers_callable_work_as_they_did(tmp_path):
    write(tmp_path, {"dags/flow.py": FLOW, "plugins/team.py": PLUGIN})
    ran = run(tmp_path / "dags/flow.py", "--dag", "parent")
    results = [{name: task["xcom"].get("return_value") for name, task in each["tasks"].items()} for each in ran.runs]
    assert {"answer": 42, "yes": None, "no": None} in results
    assert [each for each in results if "conf" in each] == [{"conf": {"day": "2024-03-01", "namespace": "default"}}]
