"""docs/tutorial.md, followed as a reader would, with the real DuckDB from an index that the test serves."""

import yaml

from tests.e2e.support.environment import HOST_IP, ROOT
from tests.e2e.support.tools import kubectl, run
from tests.packages.index import index_running
from tests.shipping.guides import blocks, file_name, replay

LOCAL, ON_A_CLUSTER = (ROOT / "docs/tutorial.md").read_text().split("\n## On a cluster\n")


def follow(text, folder, env):
    """Saves each file, runs each command, and looks for each line of output that the page shows."""

    def shell(script):
        return run("bash", "-ec", f'cd "$0"; exec 2>&1\n{script}', folder, env=env).stdout

    for language, block in blocks(text):
        if language == "sh":
            shell(block)
        elif language == "console":
            replay(block, shell)
        else:
            (folder / file_name(block)).write_text(block)


def test_the_tutorial_leads_from_an_empty_folder_to_a_cluster(namespace, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (config := tmp_path / "kubeconfig").write_text(kubectl("config", "view", "--minify", "--flatten").stdout)
    kubectl("--kubeconfig", config, "config", "set-context", "--current", "--namespace", namespace)
    with index_running(HOST_IP) as index:
        index.mirror("duckdb")
        follow(LOCAL, folder, {"UV_DEFAULT_INDEX": index.url, "XDG_CACHE_HOME": str(tmp_path / "cache")})

        dag = yaml.safe_load((folder / "shop.yaml").read_text())
        dag["spec"]["defaults"]["env"] = [{"name": "UV_DEFAULT_INDEX", "value": index.url}]  # pods reach no other
        (folder / "shop.yaml").write_text(yaml.safe_dump(dag))
        follow(ON_A_CLUSTER, folder, {"KUBECONFIG": str(config)})
    assert (folder / "results/revenue.csv").read_text() == "customer,cents\nacme,700\nbolt,350\n"
