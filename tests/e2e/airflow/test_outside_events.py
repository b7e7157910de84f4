"""What an Airflow task sees of an asset that was updated from outside."""

from tests.e2e.support.waiting import wait_until
from tests.web.dev import Dev

FILE = """
from datetime import datetime
from {module} import {asset}
from {decorators} import dag, task

@dag(schedule=[{asset}({arguments})], start_date=datetime(2024, 1, 1), catchup=False)
def reader{version}():
    @task
    def read(**context):
        (events,) = context["{events}"].values()
        print("GOT", [(event.extra, event.source_run_id, event.source_task_instance) for event in events])

    read()

reader{version}()
"""
VERSIONS = {
    2: ("airflow.datasets", "Dataset", "airflow.decorators", "triggering_dataset_events"),
    3: ("airflow.sdk", "Asset", "airflow.sdk", "triggering_asset_events"),
}
ARGUMENTS = {2: '"s3://shop/orders"', 3: 'name="orders", uri="s3://shop/orders"'}


def test_the_data_is_its_extra_and_it_has_no_source(tmp_path):
    dev = Dev(tmp_path)
    for version, words in VERSIONS.items():
        names = dict(zip(("module", "asset", "decorators", "events"), words, strict=True))
        (dev.folder / f"reader{version}.py").write_text(
            FILE.format(version=version, arguments=ARGUMENTS[version], **names)
        )

    def said(dag, runs):
        wait_until(lambda: [run["is_open"] for run in dev.get(f"dags/{dag}/runs")["runs"]] == [False] * runs, dag)
        return dev.request("GET", f"dags/{dag}/runs/latest/tasks/read/log.txt").text

    with dev.running():
        wait_until(lambda: len(dev.get("dags")["dags"]) == 2, "both Dags")
        for runs, (body, extra) in enumerate([({"file": "a"}, {"file": "a"}), ([1], {"data": [1]})], 1):
            dev.call("POST", "assets/events", body, asset="s3://shop/orders")
            for version in VERSIONS:
                assert f"GOT [({extra}, None, None)]" in said(f"reader{version}", runs)
