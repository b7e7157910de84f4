"""Airflow 2: KubernetesPodOperator, whose pod becomes the task's own pod."""

import os

import pendulum
from airflow import DAG
from airflow.operators.python import PythonOperator
from airflow.providers.cncf.kubernetes.operators.kubernetes_pod import KubernetesPodOperator

with DAG("v2_pod", start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Seoul"), schedule_interval=None):
    count = KubernetesPodOperator(
        task_id="count",
        image=os.environ.get("SHELL_IMAGE", "busybox"),
        cmds=["sh", "-c"],
        arguments=["""echo '{"day": "{{ ds }}", "shop": "'$SHOP'"}' > /airflow/xcom/return.json"""],
        env_vars={"SHOP": "seoul"},
        labels={"team": "sales"},
        security_context={"runAsUser": 1000, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        container_security_context={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        do_xcom_push=True,
    )
    PythonOperator(task_id="read", python_callable=lambda row: f"{row['shop']} {row['day']}", op_args=[count.output])
