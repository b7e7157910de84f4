"""On a cluster, a Dag's status follows the run with the latest logical date."""

from .support.dags import Tenant, dag, manifest


def test_a_run_of_an_old_date_does_not_hide_a_newer_failure(kube, namespace):
    user = Tenant(kube, namespace)
    user.apply(dag("sales", {"id": "a", "bash": "test {{ ds }} != 2024-09-30"}))
    for name, date in ("night", "2024-09-30"), ("june", "2024-06-01"):
        user.apply(manifest("DagRun", name, dag="sales", logicalDate=date))
        user.finished(name)
    user.apply(dag("sales", {"id": "a", "bash": "true"}))
    user.until("Dag", "sales", observedGeneration=2, lastRun="night", lastRunState="failed")
