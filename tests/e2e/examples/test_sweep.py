"""dags/sweep.yaml, with the real scikit-learn from an index that the test serves."""

import json
import re

import pytest
import yaml

from tests.e2e.support.dags import Tenant
from tests.e2e.support.environment import HOST_IP
from tests.e2e.support.tools import kubedag
from tests.local.examples import DAGS
from tests.packages.index import index_running

WRITTEN = (DAGS / "sweep.yaml").read_text()
EDITED = WRITTEN.replace("{accuracy:.0%} of new", "{accuracy:.1%} of unseen")


def check(first, second):
    scores = first["train"]["xcom"]["return_value"]
    assert first["pick"]["xcom"]["return_value"] == scores[1] == max(scores, key=lambda each: each["score"])
    assert re.fullmatch(r"gamma 0.001 reads (9\d|100)% of new digits", first["report"]["xcom"]["return_value"])
    assert re.fullmatch(r"gamma 0.001 reads 9\d\.\d% of unseen digits", second["report"]["xcom"]["return_value"])
    assert [name for name, task in first.items() if task.get("cached")] == []
    assert [name for name, task in second.items() if not task.get("cached")] == ["report"]


def test_on_this_machine(tmp_path):
    def run(text, *options):
        (tmp_path / "sweep.yaml").write_text(text)
        return json.loads(kubedag("run", tmp_path / "sweep.yaml", "-o", "json", *options, env=env).stdout)["tasks"]

    with index_running() as index:
        index.mirror("scikit-learn")
        env = {"UV_DEFAULT_INDEX": index.url, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        first = run(WRITTEN)
    check(first, run(EDITED))
    wider = run(EDITED, "--conf", '{"gammas": [0.01, 0.001]}')
    assert [each.get("cached") for each in wider["train"]["instances"]] == [None, True]
    assert wider["report"]["cached"]  # the best model is the same


@pytest.mark.slow
def test_on_the_cluster(kube, namespace, cli):
    def run(text):
        code, dag = yaml.safe_load_all(text)
        dag["spec"]["defaults"]["env"] = [{"name": "UV_DEFAULT_INDEX", "value": index.url}]  # pods reach no other
        Tenant(kube, namespace).apply(code, dag)
        return cli.json("trigger", "sweep", "--wait")["tasks"]

    with index_running(HOST_IP) as index:
        index.mirror("scikit-learn")
        check(run(WRITTEN), run(EDITED))
    assert cli.attempts("sweep", "pick") == []
    assert "the function report in sweep.py changed" in cli("why", "sweep", "latest", "report").stdout
