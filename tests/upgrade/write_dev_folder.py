"""Runs inside the release: uses `kubedag dev` as a person would, and stops it in mid-run. See record.py."""

import sys
from pathlib import Path

from tests.e2e.support.waiting import wait_until
from tests.local.harness import dag
from tests.web.dev import Dev

SCRIPT = 'test "$AIRFLOW_CONN_DB" = postgres://u:example@db && test "$AIRFLOW_VAR_TOKEN" && echo {{ var.value.region }}'
USES_ALL = {"id": "a", "bash": SCRIPT, "connections": ["db"], "secretVariables": ["token"], "pool": "few"}
HELD = [
    {"id": "a", "bash": "echo before"},
    {"id": "hold", "upstream": ["a"], "wait": {"dag": "gate"}},
    {"id": "b", "upstream": ["hold"], "bash": "echo {{ ti.xcom_pull('a') }} and after"},
]


def main(root):
    dev = Dev(root)
    gate = dag({"id": "a", "empty": {}}, name="gate")
    dev.write(dag(USES_ALL, name="kept", schedule="@yearly"), dag(*HELD, name="held"), gate)
    with dev.running():
        dev.call("PUT", "dags/kept/paused", {"is_paused": True})
        dev.call("PUT", "pools/few", {"slots": 2, "description": "The database"})
        dev.call("PATCH", "entries/variables", {"entries": {"region": {"value": "서울"}}})
        dev.call("PATCH", "entries/secret-variables", {"entries": {"token": {"value": "an-example-token"}}})
        dev.call("PATCH", "entries/connections", {"entries": {"db": {"value": "postgres://u:example@db"}}})
        assert dev.get(dev.run("kept"))["state"] == "success"
        held = f"dags/held/runs/{dev.call('POST', 'dags/held/runs', {'logical_date': '2024-03-01'})['name']}"
        wait_until(lambda: "deferred" in [task["state"] for task in dev.get(held)["tasks"]], "the wait")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
