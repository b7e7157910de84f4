"""Airflow 3: one DAG starts another and waits for it. Run it with --dag v3_chain. It needs no outside service."""

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Param, task

with DAG("v3_chain"):
    start = TriggerDagRunOperator(
        task_id="start", trigger_dag_id="v3_chain_child", logical_date="{{ logical_date }}", conf={"copies": 3}
    )
    wait = ExternalTaskSensor(
        task_id="wait", external_dag_id="v3_chain_child", external_task_id="stamp", poke_interval=1
    )

    @task
    def collect(ti):
        run_id = ti.xcom_pull(task_ids="start", key="trigger_run_id")
        return ti.xcom_pull(dag_id="v3_chain_child", run_id=run_id, task_ids="stamp")

    start >> wait >> collect()

with DAG("v3_chain_child", params={"copies": Param(1, type="integer", minimum=1)}):

    @task
    def stamp(ds, params):
        return [ds] * params["copies"]

    stamp()
