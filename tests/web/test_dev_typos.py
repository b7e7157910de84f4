"""A typo under `kubedag dev` is reported as `validate` would, and takes nothing away."""

import pytest
import yaml

from tests.e2e.support.waiting import wait_until
from tests.local.examples import kubedag
from tests.resources.samples import dag, manifest

from .dev import Dev

GOOD = yaml.safe_dump_all(
    [
        dag(
            {"id": "a", "python": {"source": "def main():\n    return 'first'\n"}},
            {"id": "b", "upstream": ["a"], "bash": "echo {{ ti.xcom_pull('a') }} {{ var.value.region }}"},
        ),
        manifest("Pool", {"slots": 3}),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kubedag-variables"}, "data": {"region": "kr"}},
    ]
)
TYPOS = [("main():", "main()"), ("region }}", "region }"), ("- a\n", "[]\n"), ("slots: 3", "slots: x"), ("spec:", "[")]


def rewrite(dev, text):
    (dev.folder / ".draft").write_text(text)
    (dev.folder / ".draft").replace(dev.folder / "sample.yaml")


def is_as_before(dev):
    result = dev.get(f"{dev.run('sample')}/tasks/b/xcom")
    return (result, [pool["slots"] for pool in dev.get("pools")["pools"]]) == ("first kr", [3])


@pytest.fixture
def dev(tmp_path):
    dev = Dev(tmp_path)
    rewrite(dev, GOOD)
    return dev


def test_a_typo_is_reported_and_what_last_loaded_stays_even_across_a_restart(dev):
    with dev.running():
        for right, wrong in TYPOS:
            rewrite(dev, GOOD.replace(right, wrong.replace("[]", "  []")))
            refusal = kubedag("validate", dev.folder)
            assert refusal.returncode == 2
            line = refusal.stdout.splitlines()[0]
            wait_until(lambda line=line: line in dev.log.read_text(), line, interval=0.05)
            assert is_as_before(dev), wrong
    with dev.running():
        assert dev.get("dags")["problems"] and is_as_before(dev)
        rewrite(dev, GOOD.split("---")[0].replace("spec:", "spec:\n  params: {country: NO}"))
        wait_until(lambda: "YAML reads NO as false" in dev.log.read_text(), "the warning", interval=0.05)
        assert dev.get("pools")["pools"] == []
