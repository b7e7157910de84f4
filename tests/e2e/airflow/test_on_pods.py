"""Compiled files on the real cluster, applied as a user would."""

import base64
import json
import re

from tests.airflow.support import write

from ..support.dags import Tenant, dag_run
from ..support.environment import BUSYBOX_IMAGE
from ..support.kube import RESTRICTED
from ..support.tools import kubectl, kubedag
from ..support.waiting import wait_until
from .support import EXAMPLES
from .test_old_projects import MOUNTED_PROJECT, MOUNTED_RESULTS

# Copies each file's result into the test's database, and updates an asset.
PROBE = """
from airflow import DAG, Dataset
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook

def record(ti):
    hook = PostgresHook("warehouse")
    wanted = {"v1_sales": "receipt", "v2_files": "add_up", "v2_pod": "read"}
    hook.insert_rows("results", [(dag, str(ti.xcom_pull(task, dag))) for dag, task in wanted.items()])

def called_back(context):
    PostgresHook("warehouse").insert_rows("results", [("callback", context["ti"].task_id)])

with DAG("probe", schedule_interval=None):
    KubernetesPodOperator(task_id="pod", image=IMAGE, cmds=["true"], on_success_callback=called_back, **SAFE)
    PythonOperator(task_id="record", python_callable=record, outlets=[Dataset("s3://lake/results")])

with DAG("follower", schedule=[Dataset("s3://lake/results")]):
    EmptyOperator(task_id="follow")
"""


def deploy(namespace, *arguments):
    manifests = kubedag("compile", *arguments, env={"SHELL_IMAGE": BUSYBOX_IMAGE}).stdout
    # Only the runs that the test asks for, and for its fixed date.
    by_hand = re.sub(r"(?m)^  (schedule|paused|movingStart): .*\n", "", manifests)
    kubectl("apply", "-n", namespace, "-f", "-", input=by_hand)


def connections(**uris):
    data = {name: base64.b64encode(uri.encode()).decode() for name, uri in uris.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kubedag-connections"}, "data": data}


def test_files_give_the_same_values_on_pods(kube, namespace, postgres, tmp_path):
    tenant = Tenant(kube, namespace)
    postgres.execute("CREATE TABLE results (dag text, value text)")
    tenant.apply(connections(warehouse=postgres.pod_url))
    safe = {"container_security_context": RESTRICTED | {"runAsUser": 1000}}
    (tmp_path / "probe.py").write_text(f"IMAGE = {BUSYBOX_IMAGE!r}\nSAFE = {safe!r}\n{PROBE}")
    deploy(namespace, tmp_path, *(EXAMPLES / f"{name}.py" for name in ("v1_sales", "v2_pod", "v2_files")))
    names = ("v1-sales", "v2-files", "v2-pod")
    tenant.apply(*(dag_run(name, name) for name in names))
    for name in names:
        assert tenant.finished(name)["state"] == "success", tenant.finished(name)
    tenant.apply(dag_run("probe", "probe"))
    assert tenant.finished("probe")["state"] == "success"
    assert tenant.finished(tenant.made_run("follower"))["state"] == "success"
    wait_until(lambda: postgres.execute("SELECT * FROM results WHERE dag = 'callback'"), "the pod's callback")
    assert dict(postgres.execute("SELECT * FROM results")) == {
        "callback": "pod",
        "v1_sales": "Sales of 2024-03-01: 132.0 KRW",
        "v2_files": "7",
        "v2_pod": "seoul 2024-03-01 3",
    }


FILES = """
import os, tempfile
from pathlib import Path
from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator

@task
def write():
    Path("relative.txt").write_text("a")
    (Path(__file__).parent / "beside.txt").write_text("b")
    Path("/opt/airflow/data/raw/old.txt").write_text("c")
    Path(os.environ["AIRFLOW_HOME"], "home.txt").write_text("d")
    Path(name := tempfile.mkstemp()[1]).write_text("e")
    return name

@task
def read():
    names = ["relative.txt", "/opt/airflow/dags/beside.txt", "/opt/airflow/data/raw/old.txt", "/tmp/joined.txt"]
    return "".join(open(name).read() for name in names)

with DAG("writer", schedule_interval=None):
    name = write()
    name >> BashOperator(task_id="join", bash_command=f"cat $AIRFLOW_HOME/home.txt {name} > /tmp/joined.txt")

with DAG("reader", schedule_interval=None):
    read()
"""


def test_local_files_reach_later_tasks_and_other_dags_with_no_option(namespace, tmp_path):
    (tmp_path / "files.py").write_text(FILES)
    deploy(namespace, tmp_path)
    kubedag("trigger", "writer", "-n", namespace, "--wait")
    done = json.loads(kubedag("trigger", "reader", "-n", namespace, "--wait", "-o", "json").stdout)
    assert done["tasks"]["read"]["xcom"]["return_value"] == "abcde"


def test_mounted_folders_of_code_are_found_on_pods(namespace, tmp_path):
    deploy(namespace, write(tmp_path, MOUNTED_PROJECT) / "etl/dags")
    done = json.loads(kubedag("trigger", "mounted", "-n", namespace, "--wait", "-o", "json").stdout)
    assert {name: task["xcom"]["return_value"] for name, task in done["tasks"].items()} == MOUNTED_RESULTS


GROUP = """
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG, task, task_group

# kubedag: mapping=as-written
with DAG("cities"):
    @task.short_circuit
    def is_open(city):
        return city != "lima"

    @task_group
    def each(city):
        script = ["sh", "-c", 'test "$0" != oslo']
        is_open(city) >> KubernetesPodOperator(task_id="pod", image=IMAGE, cmds=script, arguments=[city], **SAFE)

    each.expand(city=["oslo", "lima", "pune"])
"""


def test_each_item_of_a_mapped_group_goes_its_own_way_on_pods(namespace, tmp_path):
    safe = {"container_security_context": RESTRICTED | {"runAsUser": 1000}}
    (tmp_path / "cities.py").write_text(f"IMAGE = {BUSYBOX_IMAGE!r}\nSAFE = {safe!r}\n{GROUP}")
    deploy(namespace, tmp_path)
    done = kubedag("trigger", "cities", "-n", namespace, "--wait", "-o", "json", check=False)
    assert done.returncode == 1, done.stderr
    instances = json.loads(done.stdout)["tasks"]["each.pod"]["instances"]
    assert [each["state"] for each in instances] == ["failed", "skipped", "success"]


SLEEPER = """
import time
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, BaseHook, task

alert = SmtpNotifier(to="ops@example.com", subject="stopped {{ run_id }}", html_content="{{ exception }}")

with DAG("sleeper"):
    @task(on_failure_callback=alert)
    def sleep():
        print("the password is", BaseHook.get_connection("db").password, flush=True)
        time.sleep(600)

    sleep()
"""


def test_a_deleted_pod_fails_calls_back_and_has_shown_no_password(kube, namespace, smtp, smtp_connection, tmp_path):
    tenant = Tenant(kube, namespace)
    smtp.messages.clear()
    tenant.apply(connections(db="postgres://me:hush-hush@db", smtp_default=smtp_connection))
    (tmp_path / "sleeper.py").write_text(SLEEPER)
    deploy(namespace, tmp_path)
    tenant.apply(dag_run("sleeper", "sleeper"))

    def running():
        pods = kube.list("Pod", namespace, "kubedag.dev/task=sleep", "status.phase=Running")
        return pods and pods[0]["metadata"]["name"]

    pod = wait_until(running, "the task's pod")
    wait_until(lambda: "the password is" in kube.logs(pod, namespace, "main"), "the task's output")
    assert "the password is ***" in kube.logs(pod, namespace, "main")
    kube.delete("Pod", pod, namespace)
    assert tenant.finished("sleeper")["state"] == "failed"
    smtp.wait_for("stopped")
    tenant.no_task_pods()
    assert len(smtp.messages) == 1
