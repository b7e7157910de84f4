"""Airflow 2: TaskFlow, mapped tasks, a mapped group and a short circuit. It needs no outside service."""

import pendulum
from airflow.decorators import dag, task, task_group
from airflow.exceptions import AirflowSkipException
from airflow.operators.bash import BashOperator


@dag(
    schedule_interval="0 9 * * *",
    start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Seoul"),
    catchup=False,
    is_paused_upon_creation=True,
)
def v2_mapping(bonus: int = 100):
    @task
    def sizes():
        return 1, 2

    @task
    def scale(size, factor, bonus):
        return size * factor + bonus

    @task(multiple_outputs=True)
    def summarise(values, ds, execution_date):
        return {"values": list(values), "ds": ds, "hour": execution_date.hour}

    @task_group
    def each(size):
        @task
        def check(size):
            if size == 1:
                raise AirflowSkipException("too small")
            return size

        @task
        def double(size):
            return size * 2

        double(check(size))

    @task.short_circuit
    def is_empty(values):
        return not values

    found = sizes()
    summary = summarise(scale.partial(bonus=bonus).expand(size=found, factor=[10, 20]))
    each.expand(size=found)
    is_empty(summary["values"]) >> BashOperator(task_id="complain", bash_command="echo empty")


v2_mapping()
