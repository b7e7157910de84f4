"""Airflow files in the graph across Dags, and the links of the runs that their operators trigger."""

import json

from tests.web.dev import Dev

from ..support.tools import kubedag
from ..support.waiting import wait_until

FILE = """
from airflow import DAG, Dataset
from airflow.models import Variable
from airflow.operators.empty import EmptyOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.utils.task_group import TaskGroup

class Start(TriggerDagRunOperator):
    pass

Variable.get("stage")

with DAG("first_one", schedule=None):
    with TaskGroup("inner"):
        Start(task_id="fixed", trigger_dag_id="second_one")
    TriggerDagRunOperator(task_id="templated", trigger_dag_id="{{ 'thi' ~ 'rd' }}")

with DAG("second_one", schedule=None):
    EmptyOperator(task_id="write", outlets=[Dataset("s3://shop/sales")])

with DAG("third", schedule=None):
    EmptyOperator(task_id="nothing")

with DAG("last", schedule=[Dataset("s3://shop/sales")], is_paused_upon_creation=True):
    ExternalTaskSensor(task_id="await", external_dag_id="first_one")
    TriggerDagRunOperator.partial(task_id="many").expand(trigger_dag_id=["third", "absent"])
    TriggerDagRunOperator(task_id="hidden", trigger_dag_id=Variable.get("target"))
"""
NAMED_ASSETS = """
from airflow.sdk import DAG, Asset, task

with DAG("writer"):
    @task(outlets=[Asset(name="sales", uri="s3://shop/sales")])
    def write():
        pass

    write()
"""


def edges(graph):
    names = {each["id"]: each["name"] for each in graph["nodes"]}
    return {(names[each["source"]], each["kind"], names[each["target"]], *each["tasks"]) for each in graph["edges"]}


def test_operators_and_datasets_are_edges_and_a_triggered_run_names_its_operator(tmp_path):
    dev = Dev(tmp_path)
    (dev.folder / "flows.py").write_text(FILE)
    (tmp_path / "variables.json").write_text(json.dumps({"target": "a-private-value", "stage": "second"}))
    written = {
        ("first_one", "trigger", "second_one", "inner.fixed"),
        ("first_one", "trigger", "? (templated)", "templated"),
        ("second_one", "outlet", "s3://shop/sales", "write"),
        ("s3://shop/sales", "schedule", "last"),
        ("first_one", "wait", "last", "await"),
        ("last", "trigger", "third", "many"),
        ("last", "trigger", "absent", "many"),
        ("last", "trigger", "? (hidden)", "hidden"),
    }
    with dev.running("--variables", tmp_path / "variables.json"):
        assert edges(dev.get("dependencies")) == written
        parent = dev.get(dev.run("first_one"))
        assert {each["task_id"] for each in parent["children"]["runs"]} == {"inner.fixed", "templated"}
        child = dev.get("dags/third/runs/latest")
        assert (child["parent"]["name"], child["parent"]["task_id"]) == (parent["name"], "templated")
        past = ("first_one", "past_trigger", "third", "templated")
        wait_until(lambda: edges(dev.get("dependencies")) == {*written, past}, "what the template gave")


def test_an_asset_with_a_name_and_a_uri_is_one_node(tmp_path):
    (tmp_path / "writer.py").write_text(NAMED_ASSETS)
    graph = json.loads(kubedag("graph", tmp_path, "--across", "-o", "json").stdout)
    assert edges(graph) == {("writer", "outlet", "sales", "write")}
