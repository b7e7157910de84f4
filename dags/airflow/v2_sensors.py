"""Airflow 2: sensors that poke, reschedule and defer. It needs the Connection shop_api, with a page /ready."""

from datetime import datetime, time, timedelta

from airflow import DAG
from airflow.providers.http.operators.http import SimpleHttpOperator
from airflow.providers.http.sensors.http import HttpSensor
from airflow.sensors.date_time import DateTimeSensorAsync
from airflow.sensors.filesystem import FileSensor
from airflow.sensors.time_delta import TimeDeltaSensor
from airflow.sensors.time_sensor import TimeSensor

with DAG("v2_sensors", start_date=datetime(2024, 1, 1), schedule_interval=None):
    waits = [
        FileSensor(task_id="file", filepath=__file__),
        TimeSensor(task_id="time", target_time=time(0, 0)),
        TimeDeltaSensor(task_id="delta", delta=timedelta(seconds=1), poke_interval=1),
        DateTimeSensorAsync(task_id="soon", target_time="{{ ti.start_date + macros.timedelta(seconds=3) }}"),
        HttpSensor(task_id="ready", http_conn_id="shop_api", endpoint="ready", mode="reschedule", poke_interval=1),
    ]
    waits >> SimpleHttpOperator(
        task_id="fetch",
        http_conn_id="shop_api",
        method="GET",
        endpoint="orders/{{ ds }}",
        response_filter=lambda response: response.json(),
        deferrable=True,
    )
    FileSensor(task_id="never", filepath="/no/such/file", mode="reschedule", poke_interval=1, timeout=0, soft_fail=True)
