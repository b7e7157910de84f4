"""What Airflow 2's operators and functions could count on.

Airflow's issues 32804 (DagRun.find with the context's date) and 33918 (the last success).
"""
# case: airflow: [2]

from datetime import UTC, datetime

import airflow
from airflow import DAG
from airflow.decorators import task
from airflow.models import BaseOperator, DagRun, TaskInstance, XCom
from airflow.operators.bash import BashOperator
from airflow.operators.python import ExternalPythonOperator, PythonOperator
from airflow.sensors.weekday import DayOfWeekSensor
from airflow.utils.types import DagRunType
from airflow.version import version
from observed import note

QUERIES = [
    "[run.state for run in DagRun.find(dag_id='old_habits', execution_date=execution_date)]",
    "DagRun.find('old_habits', state='failed') + DagRun.find('no_such_dag')",
    "len(DagRun.find(run_id=run_id, execution_start_date=logical_date, dag_id=['old_habits']))",
    "DagRun.get_previous_dagrun(dag_run)",
    "dag.get_last_dagrun(include_externally_triggered=True).execution_date",
    "dag.get_dagrun(logical_date).get_task_instance('own').state",
    "sorted(ti.task_id for ti in dag_run.get_task_instances(state=['success']))",
    "dag_run.get_task_instance('own').xcom_pull('own', key='note')",
    "dag_run.get_task_instance('own').operator",
    "dag_run.get_task_instance('absent')",
    "TaskInstance(dag.get_task('own'), logical_date).current_state()",
    "TaskInstance(dag.get_task('own'), run_id=run_id).xcom_pull('own')",
    "XCom.get_one(execution_date=logical_date, task_id='own', dag_id='old_habits', key='note')",
    "XCom.get_one(run_id=run_id, task_id='own', key='return_value')",
    "XCom.get_one(run_id=run_id, task_id='own', dag_id='old_habits', key='absent')",
    "XCom.get_value(ti_key=dag_run.get_task_instance('own').key, key='note')",
    "sorted((x.task_id, x.key, x.value) for x in XCom.get_many(run_id=run_id, dag_ids='old_habits'))",
    "XCom.get_many(execution_date=logical_date, task_ids=['own'], include_prior_dates=True).count()",
    "XCom.get_many(run_id=run_id, key='absent').first()",
    "dag_run.run_type in (DagRunType.MANUAL, DagRunType.DATASET_TRIGGERED)",
    "prev_start_date_success is None",
]


class Own(BaseOperator):
    def execute(self, context):
        self.xcom_push(context, "note", "kept")
        return self.xcom_pull(context, "own", key="note") + " too"


with DAG("old_habits", schedule=None, start_date=datetime(2024, 1, 1, tzinfo=UTC)):

    @task
    def asks(**context):
        names = {"DagRun": DagRun, "DagRunType": DagRunType, "TaskInstance": TaskInstance, "XCom": XCom}
        for query in QUERIES:
            note(context, query, eval(query, names | context))

    @task
    def partitions(partition_key, partition_date="today"):
        """Airflow 3 keeps these names for its context."""
        return [partition_key, partition_date]

    @task
    def counts(item, expanded_ti_count=None):
        return expanded_ti_count

    versions = task(task_id="version")(lambda: [version, airflow.__version__])()
    friday = DayOfWeekSensor(task_id="friday", week_day="Friday", use_task_execution_day=True, timeout=0)
    skips = BashOperator(task_id="skips", bash_command="exit 3", skip_exit_code=3)
    skips >> ExternalPythonOperator(task_id="dill", python="python", python_callable=note, use_dill=True)
    own = Own(task_id="own")
    own.on_success_callback = lambda context: note(context, "assigned later", context["ti"].task_id)
    default = PythonOperator(task_id="default", python_callable=lambda partition_date="today": partition_date)
    own >> asks() >> [partitions("a"), counts.expand(item=["a", "b"]), default, versions, friday]
