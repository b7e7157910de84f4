"""Airflow 3: S3 through Amazon's provider, and an asset that starts a second DAG. It needs the Connection lake."""

from datetime import datetime

from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.providers.amazon.aws.operators.s3 import S3CreateBucketOperator, S3CreateObjectOperator
from airflow.sdk import DAG, Asset, task

orders = Asset("s3://lake/orders")

with DAG(
    "v3_lake",
    schedule="@daily",
    start_date=datetime(2024, 1, 1),
    default_args={"aws_conn_id": "lake"},
    is_paused_upon_creation=True,
):
    bucket = S3CreateBucketOperator(task_id="bucket", bucket_name="lake")
    upload = S3CreateObjectOperator(task_id="upload", s3_bucket="lake", s3_key="orders", data="orders of {{ ds }}")

    @task(outlets=[orders])
    def check():
        return S3Hook("lake").read_key("orders", "lake")

    bucket >> upload >> check()

with DAG("v3_lake_news", schedule=[orders]):

    @task
    def announce():
        print("New orders are in the lake")

    announce()
