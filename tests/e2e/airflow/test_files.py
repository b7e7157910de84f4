"""`outputs` and `inputs` of tasks that run in Airflow: on this machine, and in pods with an S3 server between them."""

import json

import yaml

from ..support.dags import core, dag, dag_run, status
from ..support.environment import AIRFLOW_IMAGE, BUSYBOX_IMAGE
from ..support.object_stores import seaweedfs
from ..support.solo import solo_installed
from .support import run
from .test_on_pods import deploy

FILE = """
import os, pathlib
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

with DAG("of_file"):
    @task(executor_config={"outputs": True})
    def write(size):
        pathlib.Path(os.environ["KUBEDAG_OUTPUTS"], "data").write_bytes(bytes(size))

    command = 'cd "$KUBEDAG_INPUTS"; test $(cat write/*/data | wc -c) = 12 && echo write/*/*'
    read = BashOperator(task_id="read", bash_command=command, executor_config={"inputs": ["write"]})
    write.expand(size=[5, 7]) >> read
"""
WRITE = 'cd "$KUBEDAG_OUTPUTS"; head -c {} /dev/urandom > data; md5sum data > sum'
COPY = 'cp "$KUBEDAG_INPUTS"/write/* "$KUBEDAG_OUTPUTS"'
CHECK = 'cd "$KUBEDAG_INPUTS"/copy; md5sum -c sum'


def operators(size, **check):
    copy = {"class": "airflow.providers.standard.operators.bash.BashOperator", "args": {"bash_command": COPY}}
    return dag(
        "of-manifest",
        {"id": "write", "bash": WRITE.format(size), "outputs": True},
        {"id": "copy", "operator": copy, "upstream": ["write"], "inputs": ["write"], "outputs": True},
        {"id": "check", "upstream": ["copy"], "inputs": ["copy"], **check},
    )


def test_on_this_machine(tmp_path):
    (tmp_path / "of_file.py").write_text(FILE)
    (tmp_path / "manifest.yaml").write_text(yaml.safe_dump(operators(100, bash=CHECK)))
    ran = run(tmp_path)
    results = {name: task["xcom"].get("return_value") for each in ran.runs for name, task in each["tasks"].items()}
    assert (results["read"], results["check"]) == ("write/0/data write/1/data", "data: OK")
    assert "does not apply" not in ran.log and "use local files" not in ran.log


def test_pods_share_nothing_but_the_object_store_and_get_none_of_its_keys(kube, tmp_path):
    (tmp_path / "of_file.py").write_text(FILE)
    with (
        seaweedfs() as store,
        solo_installed(
            kube,
            storage={"url": store.url},
            logUrl=f"{store.url}/logs",
            envFrom=[{"secretRef": {"name": "store"}}],
            tasks={"airflowImage": AIRFLOW_IMAGE},
        ) as solo,
    ):
        check = {"image": BUSYBOX_IMAGE, "container": {"command": ["sh", "-ec", CHECK]}}
        solo.apply(core("Secret", "store", stringData=store.env), operators(3_000_000, **check))
        deploy(solo.namespace, tmp_path / "of_file.py")
        solo.apply(*(dag_run(name, name) for name in ("of-file", "of-manifest")))
        solo.start()
        pods = {}

        def have_ended():
            for pod in kube.list("Pod", solo.namespace, "kubedag.dev/task"):
                pods[pod["metadata"]["name"]] = pod["spec"]
            runs = list(map(status, kube.list("DagRun", solo.namespace)))
            return all(each.get("state") in ("success", "failed") for each in runs) and runs

        runs = kube.wait_until(have_ended, "both runs", timeout=400)
        assert [each["state"] for each in runs] == ["success"] * 2, runs
        assert pods and store.env["AWS_SECRET_ACCESS_KEY"] not in json.dumps(pods)
        for spec in pods.values():
            assert not spec.keys() & {"affinity", "nodeSelector"}
            kinds = {kind for each in spec["volumes"] for kind in each}
            assert kinds <= {"name", "emptyDir", "projected", "secret", "downwardAPI"}
        assert sum(key.startswith(f"{solo.namespace}/") for key in store.keys()) >= 3  # noqa: SIM118
        kube.wait_until(lambda: any("/check" in key or "-check" in key for key in store.keys()), "a log")  # noqa: SIM118
