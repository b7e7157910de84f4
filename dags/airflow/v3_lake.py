"""Airflow 3: S3 through Amazon's provider, and an asset that starts a second DAG. It needs the Connection lake."""

from datetime import datetime

from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.providers.amazon.aws.operators.s3 import S3CreateBucketOperator, S3CreateObjectOperator
from airflow.sdk import DAG, Asset, task

orders = Asset("s3://lake/orders")

with DAG("v3_lake", schedule="@daily", start_date=datetime(2024, 1, 1), default_args={"aws_conn_id": "lake"}):
    S3CreateBucketOperator(task_id="bucket", bucket_name="lake") >> S3CreateObjectOperator(
        task_id="upload", s3_bucket="lake", s3_key="orders", data="orders of {{ ds }}", replace=True, outlets=[orders]
    )

with DAG("v3_lake_reader", schedule=[orders]):

    @task
    def read():
        hook = S3Hook("lake")
        return hook.read_key("orders", "lake") if hook.check_for_bucket("lake") else None

    read()
