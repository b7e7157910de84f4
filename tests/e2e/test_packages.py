"""`requirements` in real pods, from an index on this machine."""

import json

from tests.packages.index import PASSWORD, index_running

from .support.dags import Tenant, connections, dag, manifest
from .support.environment import AIRFLOW_IMAGE, HOST_IP, free_port
from .support.repository import Repository

VERSION = {"source": "import leaf\ndef main(): return leaf.VERSION"}
# Without the image's own environment on PATH, its Python has no kubedag and no uv.
PLAIN_PYTHON = {"image": AIRFLOW_IMAGE, "env": [{"name": "PATH", "value": "/usr/local/bin:/usr/bin:/bin"}]}
AIRFLOW_FILE = """
# kubedag: dialect=2
import leaf, orm
from airflow.sdk import DAG, task

with DAG("from_git"):
    @task
    def first():
        return leaf.VERSION

    @task
    def second(version):
        return [version, orm.VERSION]

    second(first())
"""


def results(run):
    return {name: task["xcom"].get("return_value", task["state"]) for name, task in run["tasks"].items()}


def test_each_kind_of_pod_gets_its_packages_and_a_later_run_needs_no_index(kube, namespace, cli):
    user = Tenant(kube, namespace)
    tasks = [
        {"id": "late", "python": VERSION},
        {"id": "early", "upstream": ["late"], "bash": "leaf"},
        {"id": "shared", "forEach": [1, 2], "pod": "shared", "bash": "tree"},
        {"id": "plain", "forEach": [1, 2], "pod": "shared", "python": VERSION, **PLAIN_PYTHON},
    ]
    defaults = {"requirements": ["tree"], "packageIndex": "wheels"}
    expected = {"late": "2.0", "early": "leaf 2.0", "shared": ["tree 1.0"] * 2, "plain": ["2.0"] * 2}
    with index_running(HOST_IP) as index:
        user.apply(connections(wheels=index.connection), dag("good", *tasks, defaults=defaults, sharedPods=1))
        user.apply(dag("bad", {"id": "a", "bash": "true", "retries": 3, **defaults, "requirements": ["laef"]}))
        assert results(cli.json("trigger", "good", "--wait")) == expected
        log = cli.log("good", "late:packages:1")
        assert "+ tree==1.0" in log and PASSWORD[:9] not in log + json.dumps(kube.list("Pod", namespace))
        assert cli.json("trigger", "bad", "--wait")["tasks"]["a"]["tries"] == 1
        assert "laef was not found" in cli("status", "bad", "-o", "json").stdout
    assert results(cli.json("trigger", "good", "--wait")) == expected
    assert {task["role"] for task in cli.json("status", "good")["tasks"]} == {"task"}


def test_a_dagsource_takes_its_requirements_txt(kube, namespace, cli, tmp_path):
    user, repository = Tenant(kube, namespace), Repository(tmp_path / "repository")
    repository.commit({"dags/flow.py": AIRFLOW_FILE, "requirements.txt": "apache-airflow==2.7.1\nleaf<2\norm\n"})
    with index_running(HOST_IP) as index, repository.served(HOST_IP, free_port()) as url:
        index.publish("orm", "1.4", requires=["sqlalchemy<2"])
        index.publish("orm", "2.0", requires=["sqlalchemy>=2"])
        source = manifest("DagSource", "team", git={"url": url}, packageIndex="wheels", interval="1h")
        user.apply(connections(wheels=index.connection), source)
        user.condition("Dag", "from-git", "Ready")
        assert results(cli.json("trigger", "from-git", "--wait")) == {"first": "1.0", "second": ["1.0", "1.4"]}
