import contextlib
import sqlite3
import stat
import subprocess
import sys

from tests.e2e.support.waiting import wait_until
from tests.local.harness import dag

from .dev import Dev

TASK = {"id": "a", "empty": {}}


def test_edits_are_picked_up_and_a_mistake_is_shown_in_place(dev):
    def listing():
        found = dev.get("dags", search="reloaded")
        return found | {"problems": [each for each in found["problems"] if each["file"].endswith("reloaded.yaml")]}

    dev.write(dag(TASK, name="reloaded", description="first"))
    wait_until(lambda: listing()["dags"], "the new file", interval=0.05)
    dev.write(dag(TASK | {"upstream": ["nobody"]}, name="reloaded"))
    (problem,) = wait_until(lambda: listing()["problems"], "the mistake", interval=0.05)
    assert problem["line"] and "nobody" in problem["message"]
    assert listing()["dags"][0]["description"] == "first"
    (dev.folder / "reloaded.yaml").unlink()
    wait_until(lambda: listing()["dags"] == listing()["problems"] == [], "the deletion", interval=0.05)


def test_a_file_that_does_not_load_is_told_in_every_namespace_and_once_in_all(tmp_path):
    dev = Dev(tmp_path)
    for namespace in "alpha", "team":
        dev.write(dag(TASK) | {"metadata": {"name": namespace, "namespace": namespace}})
    with dev.running():
        seen = dev.get("/changes", namespace="team")["revision"]
        (dev.folder / "broken.yaml").write_text("apiVersion: kubedag.dev/v1alpha1\nkind: [Dag")
        wait_until(lambda: dev.get("/dags")["problems"], "the mistake", interval=0.05)
        for scope in "", "/namespaces/alpha", "/namespaces/team", "/namespaces/default":
            assert [each["file"] for each in dev.get(f"{scope}/dags")["problems"]] == [str(dev.folder / "broken.yaml")]
        wait_until(lambda: dev.get("/changes", namespace="team")["revision"] != seen, "the news", interval=0.05)


def test_history_and_changes_outlive_a_restart_and_stay_out_of_git(tmp_path):
    dev = Dev(tmp_path)
    script = 'test "$AIRFLOW_CONN_DB" = postgres://u:hunter2@db && echo {{ var.value.region }}'
    dev.write(dag({"id": "a", "bash": script, "connections": ["db"], "pool": "few"}, name="kept"))
    with dev.running():
        dev.call("PUT", "dags/kept/paused", {"is_paused": True})
        dev.call("PUT", "pools/few", {"slots": 1, "description": "The database"})
        dev.call("PATCH", "entries/variables", {"entries": {"region": {"value": "kr"}}})
        dev.call("PATCH", "entries/connections", {"entries": {"db": {"value": "postgres://u:hunter2@db"}}})
        first = dev.run("kept")
        second = subprocess.run([sys.executable, "-m", "kubedag", "dev", dev.folder], capture_output=True, text=True)
        assert (second.returncode, "another kubedag dev" in second.stderr) == (2, True)
    with dev.running():
        assert dev.get(first)["state"] == "success"
        assert dev.get("dags/kept")["is_paused"]
        assert dev.get("pools")["pools"][0]["description"] == "The database"
        assert dev.get(f"{dev.run('kept')}/tasks/a/xcom") == "kr"
        assert "hunter2" not in dev.request("GET", "entries/connections").text
    home = dev.folder / ".kubedag"
    assert ((home / ".gitignore").read_text(), stat.S_IMODE(home.stat().st_mode)) == ("*\n", 0o700)


def test_a_run_is_still_shown_when_its_version_no_longer_parses(dev):
    dev.write(dag(TASK, name="outdated"))
    wait_until(lambda: dev.get("dags", search="outdated")["dags"], "the new file", interval=0.05)
    name = dev.call("POST", "dags/outdated/runs", {})["name"]
    with contextlib.closing(sqlite3.connect(next((dev.folder / ".kubedag").glob("*.db")), timeout=30)) as sql, sql:
        sql.execute("""UPDATE versions SET spec = '{"oldField": 1}' WHERE dag = 'outdated'""")
    run = f"dags/outdated/runs/{name}"
    wait_until(lambda: not dev.get(run)["is_open"], "the run", interval=0.05)
    assert [task["state"] for task in dev.get(run)["tasks"]] == ["success"]
    assert dev.get("dags/outdated/grid")["states"] == [["success"]]
