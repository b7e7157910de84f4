"""Airflow 1.10: PostgreSQL, MySQL and email. It needs the Connections warehouse, shop_db and smtp_default."""

from datetime import datetime

from airflow import DAG
from airflow.hooks.mysql_hook import MySqlHook
from airflow.hooks.postgres_hook import PostgresHook
from airflow.operators.email_operator import EmailOperator
from airflow.operators.mysql_operator import MySqlOperator
from airflow.operators.postgres_operator import PostgresOperator
from airflow.operators.python_operator import PythonOperator


def copy_orders():
    from psycopg2.extras import execute_values

    rows = MySqlHook(mysql_conn_id="shop_db").get_records("SELECT day, amount FROM orders")
    warehouse = PostgresHook(postgres_conn_id="warehouse")
    with warehouse.get_conn() as connection, connection.cursor() as cursor:
        execute_values(cursor, "INSERT INTO orders VALUES %s", rows)
    return warehouse.get_first("SELECT sum(amount) FROM orders")[0]


with DAG(
    "v1_warehouse",
    start_date=datetime(2024, 1, 1),
    schedule_interval="0 6 * * *",
    default_args={"postgres_conn_id": "warehouse"},
) as dag:
    warehouse = PostgresOperator(task_id="fill_warehouse", sql="sql/orders.sql", params={"amount": 100})
    shop = MySqlOperator(task_id="fill_shop", mysql_conn_id="shop_db", sql="sql/orders.sql", params={"amount": 23})
    copy = PythonOperator(task_id="copy", python_callable=copy_orders)
    report = EmailOperator(
        task_id="report",
        to="sales@example.com",
        subject="Orders of {{ ds }}",
        html_content="They come to {{ ti.xcom_pull(task_ids='copy') }}.",
    )
    [warehouse, shop] >> copy >> report
