"""Airflow 1.10: functions, a script, a branch and an operator of our own. It needs no outside service."""

from datetime import timedelta

import numpy
from airflow import DAG
from airflow.models import Variable
from airflow.operators.bash_operator import BashOperator
from airflow.operators.dummy_operator import DummyOperator
from airflow.operators.python_operator import BranchPythonOperator, PythonOperator
from airflow.utils.dates import days_ago
from shop.pricing import ReceiptOperator, Till

default_args = {
    "owner": "sales",
    "start_date": days_ago(2),
    "retries": 1,
    "retry_delay": timedelta(seconds=1),
    "currency": "KRW",
}
dag = DAG(
    "v1_sales",
    default_args=default_args,
    schedule_interval="@daily",
    concurrency=4,
    params={"region": "kr"},
    is_paused_upon_creation=True,
)


def extract(scale, **context):
    amounts = numpy.array([10, 20, 30]) * scale
    context["ti"].xcom_push(key="amounts", value=amounts)
    Variable.set("last_sales_day", context["execution_date"].date())
    return {"count": numpy.int64(len(amounts)), "mean": amounts.mean(), "region": context["params"]["region"]}


def choose(ti, **_):
    return "total" if ti.xcom_pull(task_ids="extract")["count"] else "no_sales"


def remember(dag_run, **_):
    skipped = [ti.task_id for ti in dag_run.get_task_instances() if ti.state == "skipped"]
    return [Variable.get("last_sales_day"), Variable.get("unset", default_var="default"), skipped]


first = PythonOperator(
    task_id="extract", python_callable=extract, op_kwargs={"scale": 2}, provide_context=True, dag=dag
)
label = BashOperator(task_id="label", bash_command="scripts/label.sh", xcom_push=True, dag=dag)
branch = BranchPythonOperator(task_id="choose", python_callable=choose, provide_context=True, dag=dag)
total = PythonOperator(task_id="total", python_callable=Till(tax=0.1).total, provide_context=True, dag=dag)
receipt = ReceiptOperator(task_id="receipt", heading="Sales of {{ ds }}", dag=dag)
no_sales = DummyOperator(task_id="no_sales", dag=dag)
join = DummyOperator(task_id="join", trigger_rule="none_failed_or_skipped", dag=dag)
last = PythonOperator(task_id="remember", python_callable=remember, provide_context=True, dag=dag)

first >> [label, branch]
branch >> total >> receipt >> join
branch >> no_sales >> join >> last
