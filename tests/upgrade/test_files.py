"""The release's manifests, and the folder that its `kubedag dev` left (write_dev_folder.py)."""

import shutil

from tests.e2e.support.waiting import wait_until
from tests.local.examples import kubedag
from tests.upgrade.release import DATA, restore
from tests.web.dev import Dev


def test_the_releases_examples_are_valid_with_no_warning():
    assert kubedag("validate", DATA / "examples.yaml").stdout == "Valid: 12 Dags\n"


def test_the_releases_dev_folder_opens_whole_and_its_open_run_finishes(tmp_path):
    dev = Dev(tmp_path)
    home = dev.folder / ".kubedag"
    home.mkdir()
    restore("dev.sql", home / "kubedag.db")
    shutil.copy(DATA / "desk.json", home)
    shutil.copy(DATA / "dev.yaml", dev.folder)

    def only_run(dag):
        (run,) = dev.get(f"dags/{dag}/runs")["runs"]
        return f"dags/{dag}/runs/{run['name']}"

    with dev.running():
        old, held = only_run("kept"), only_run("held")
        assert (dev.get(old)["state"], dev.get(f"{old}/tasks/a/xcom")) == ("success", "서울")
        assert "서울" in dev.request("GET", f"{old}/tasks/a/log").text
        assert dev.get("dags/kept")["is_paused"]
        assert [(pool["slots"], pool["description"]) for pool in dev.get("pools")["pools"]] == [(2, "The database")]
        # Its script fails without the Connection and the secret Variable.
        assert dev.get(f"{dev.run('kept')}/tasks/a/xcom") == "서울"

        dev.run("gate", logical_date="2024-03-01")
        wait_until(lambda: not dev.get(held)["is_open"], "the held run", interval=0.05)
        assert dev.get(f"{held}/tasks/b/xcom") == "before and after"
        assert len(dev.get(f"{held}/tasks/a")["attempts"]) == 1
