"""Looks for a task's secrets everywhere that kubedag writes."""

import json
import secrets

from .support.dags import Tenant, connections, core, dag, dag_run
from .support.environment import BUSYBOX_IMAGE, CONTROLLER_NAMESPACE
from .support.tools import kubectl

DUMP = """
import gzip, os
from kubedag.store.database import connect
from kubedag.store.tables import metadata
with connect(os.environ["KUBEDAG_DATABASE_URL"]).connect() as sql:
    for table in metadata.tables.values():
        for row in sql.execute(table.select()):
            print(gzip.decompress(row.data) if table.name == "log_chunks" and row.data else row)
"""
FUNCTION = """
def main(var, conn):
    print("the function sees", conn.db.password, var.value.token)
    raise ValueError(f"refused {conn.db.get_uri()} {var.value.token}")
"""


def test_no_secret_is_in_a_pod_a_log_an_event_a_status_or_a_table(kube, namespace, controller):
    password, token = secrets.token_hex(8), secrets.token_hex(8)
    user, given = Tenant(kube, namespace), {"connections": ["db"], "secretVariables": ["token"]}
    script = 'echo "the script sees $AIRFLOW_CONN_DB $AIRFLOW_VAR_TOKEN"; exit 1'
    user.apply(
        connections(db=f"postgres://me:{password}@db"),
        core("Secret", "kubedag-variables", stringData={"token": token}),
        dag(
            "leaky",
            {"id": "script", "image": BUSYBOX_IMAGE, "bash": f"sleep 3; {script}", **given},
            {"id": "function", "python": {"source": f"import time; time.sleep(3)\n{FUNCTION}"}, **given},
        ),
        dag_run("leaky", "leaky"),
    )
    pods = {}

    def both_seen():
        pods.update({pod["metadata"]["name"]: pod for pod in kube.list("Pod", namespace)})
        return len(pods) == 2

    kube.wait_until(both_seen, "both pods")
    assert "refused" in user.finished("leaky")["message"]
    user.event("TaskFailed")
    user.no_task_pods()
    leader = controller.leader()["metadata"]["name"]
    tables = kubectl("exec", "-n", CONTROLLER_NAMESPACE, leader, "--", "python", "-c", DUMP).stdout
    assert "the script sees *** ***" in tables and "the function sees *** ***" in tables
    places = {kind: json.dumps(kube.list(kind, namespace)) for kind in ("Event", "DagRun", "Dag")}
    places |= {"pods": json.dumps(pods), "tables": tables, "log": controller.logs(), "metrics": controller.metrics()}
    assert [place for place, text in places.items() if password in text or token in text] == []
