"""`helm upgrade` from the release, with a run in progress."""

import os

import pytest

from tests.upgrade.release import unpack

from .support.dags import daily
from .support.environment import CHART, IMAGE, ROOT
from .support.ledger import ledger_running
from .support.solo import solo_installed
from .support.tools import helm, run

pytestmark = pytest.mark.slow
RELEASED_IMAGE = os.environ.get("E2E_RELEASED_IMAGE", "localhost/kubedag:released")


@pytest.fixture(scope="module")
def released_chart(tmp_path_factory):
    release, scripts = unpack(tmp_path_factory.mktemp("release")), ROOT / "tests/cluster"
    is_given = "E2E_RELEASED_IMAGE" in os.environ
    if not is_given and RELEASED_IMAGE not in run(scripts / "cluster", "ctr", "images", "ls", "-q").stdout.split():
        run(scripts / "image", env={"SOURCE": str(release), "TAG": "released"}, timeout=1800)
    return release / "helm/kubedag"


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_run_in_progress_finishes_after_an_upgrade_with_no_task_repeated(kube, released_chart, database, request):
    values = {"database": {"url": request.getfixturevalue(database).pod_url}} if database == "postgres" else {}
    with ledger_running() as ledger, solo_installed(kube, released_chart, RELEASED_IMAGE, **values) as solo:

        def upgrade(chart, image):
            repository, _, tag = image.rpartition(":")
            changes = f"replicas=1,image.repository={repository},image.tag={tag}"
            helm("upgrade", "kubedag", chart, "-n", solo.namespace, "--reset-then-reuse-values", "--set", changes)

        # The pod of `held` outlives the old controller. `last` is the new one's, and reads what the old ones left.
        check = "test {{ ti.xcom_pull('first') }}-{{ ti.xcom_pull('held') }} = 200-200"
        tasks = [
            ledger.task("first"),
            ledger.task("held", hold=True, upstream=["first"]),
            {"id": "check", "upstream": ["held"], "bash": check},
            ledger.task("last", upstream=["check"]),
        ]
        solo.apply(daily("sales", *tasks))
        upgrade(released_chart, RELEASED_IMAGE)
        old = solo.leader()
        ledger.reached("held")
        [before] = solo.made_runs("sales")

        upgrade(CHART, IMAGE)
        new = solo.leader(other_than=old)
        assert solo.get("Pod", new)["spec"]["containers"][0]["image"] == IMAGE
        ledger.release("held")
        assert solo.finished(before["metadata"]["name"])["state"] == "success"
        assert ledger.entries == ["first", "held", "last"]
        assert [each["metadata"]["uid"] for each in solo.made_runs("sales")] == [before["metadata"]["uid"]]
        solo.no_task_pods()
