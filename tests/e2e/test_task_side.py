"""The wrapper, the runner and the sidecar in real containers: other users, read-only roots and bare images."""

from tests.e2e.support.dags import Tenant, dag, dag_run
from tests.e2e.support.environment import AIRFLOW_IMAGE, BUSYBOX_IMAGE

STRANGER = {"name": "main", "securityContext": {"runAsUser": 4321, "runAsGroup": 4321, "readOnlyRootFilesystem": True}}
CHECK = """
def main(ti):
    assert ti.xcom_pull("shell") == "packed *** $$ 한글"
    assert ti.xcom_pull("shell", key="extra") == [1]
    assert ti.xcom_pull("function") == ["hunter2", "packed", 4321]
    assert ti.xcom_pull("box") == {"a": 1}
"""


def test_any_user_and_image_gets_its_secrets_and_code_and_hands_over_its_xcoms(kube, namespace):
    def core(kind, name, **fields):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}

    script = "echo [1] >$KUBEDAG_XCOM/extra.json; touch new; echo \"$(cat word) $AIRFLOW_CONN_DB\" '$$ 한글'"
    function = "import os\ndef main(conn): return [conn.db.password, open('word').read(), os.getuid()]"
    box = {"command": ["sh", "-c", "echo '{\"a\": 1}' >/kubedag/xcom/return_value.json"]}
    alone = "from kubedag.task import Skip\ndef main(ds):\n assert ds == '2024-03-01'\n raise Skip"
    tasks = [
        {"id": "shell", "image": BUSYBOX_IMAGE, "connections": ["db"], "bash": script},
        {"id": "function", "image": AIRFLOW_IMAGE, "connections": ["db"], "python": {"source": function}},
        {"id": "box", "image": BUSYBOX_IMAGE, "xcom": True, "container": box},
        {"id": "alone", "image": AIRFLOW_IMAGE, "xcom": False, "python": {"source": alone}},
        {"id": "check", "upstream": ["shell", "function", "box"], "python": {"source": CHECK}},
    ]
    tenant = Tenant(kube, namespace)
    tenant.apply(
        core("Secret", "kubedag-connections", stringData={"db": "postgres://me:hunter2@db"}),
        core("ConfigMap", "code", data={"word": "packed"}),
        dag(
            "sides", *tasks, code={"configMap": "code"}, defaults={"podTemplate": {"spec": {"containers": [STRANGER]}}}
        ),
        dag_run("sides", "sides"),
    )
    status = tenant.finished("sides")
    assert (status["state"], status["tasks"]["success"], status["tasks"]["skipped"]) == ("success", 4, 1), status


def test_scripts_stop_at_their_first_error_in_an_image_that_a_template_names(kube, namespace):
    scripts = {
        "command": "cp absent copy\necho reached",
        "pipe": "cat absent | sort\necho reached",
        "shebang": "#!/bin/sh\ncp absent copy\n! command -v bash",
    }
    tasks = [
        {"id": f"{name}-{xcom}", "image": "{{ params.image }}", "xcom": xcom, "bash": script}
        for name, script in scripts.items()
        for xcom in (True, False)
    ]
    tenant = Tenant(kube, namespace)
    tenant.apply(dag("strict", *tasks, params={"image": BUSYBOX_IMAGE}), dag_run("strict", "strict"))
    status = tenant.finished("strict")
    assert (status["tasks"]["failed"], status["tasks"]["success"]) == (4, 2), status
