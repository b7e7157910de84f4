"""A DagRun's status and the metrics give the time that a run spent working."""

import asyncio

import pytest
from prometheus_client import CollectorRegistry

from kubedag.kube import metrics
from kubedag.kube.operator import dagrun
from kubedag.resources.values import format_duration
from tests.engine.conftest import database_url, scenario, world  # noqa: F401
from tests.engine.test_airflow_deadlines import QUEUED, alerts
from tests.engine.world import NS, task


@scenario
async def test_the_day_before_a_repair_is_in_no_duration_and_no_scheduling_delay(world):  # noqa: F811
    registry = CollectorRegistry()
    counter = metrics.RunMetrics(registry)
    counter._since = 0  # the world's clock is virtual
    world.engine.add_observer(counter)
    world.apply(task("a", "sleep=10"), task("b", "sleep=5 fail=1", ["a"]), schedule="@once", startDate="2024-01-01")
    await world.idle()
    await asyncio.sleep(86400)
    await world.engine.clear(1, ["b"])
    await world.idle()

    run = world.seen.runs[1]
    worked = run.ended_at - run.started_at - run.idle
    assert worked == pytest.approx(20, abs=1)
    assert dagrun.describe(run, "store").fields["duration"] == format_duration(worked)
    assert registry.get_sample_value("kubedag_run_duration_seconds_sum") == pytest.approx(15 + 20, abs=2)
    assert registry.get_sample_value("kubedag_scheduling_delay_seconds_count") == 1
    assert registry.get_sample_value("kubedag_runs_total", {"namespace": NS, "dag": "d", "state": "failed"}) == 1


@scenario
async def test_a_failed_run_that_opens_again_for_its_deadline_is_counted_once(world):  # noqa: F811
    registry = CollectorRegistry()
    counter = metrics.RunMetrics(registry)
    counter._since = 0
    world.engine.add_observer(counter)
    await world.run(task("a", "fail=1"), **QUEUED)
    await asyncio.sleep(1000)
    assert len(alerts(world)) == 1
    assert registry.get_sample_value("kubedag_runs_total", {"namespace": NS, "dag": "d", "state": "failed"}) == 1
