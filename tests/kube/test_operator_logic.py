"""The operator's parts that need no cluster."""

import asyncio
import json
import logging
import random

import pytest

from kubedag.kube.logs import JsonFormatter
from kubedag.kube.operator.conditions import Phase, Report, build_status, is_news
from kubedag.kube.operator.objects import Objects
from kubedag.kube.operator.pruning import ORPHAN_LIFETIME, Pruning
from kubedag.kube.operator.queue import Budget, WorkQueue
from kubedag.resources.status import DagRunStatus


def body(name, revision, uid="u", namespace="a", **metadata):
    return {
        "metadata": {"namespace": namespace, "name": name, "uid": uid, "resourceVersion": str(revision), **metadata}
    }


def test_a_listing_drops_what_vanished_in_its_scope_but_not_what_was_made_since():
    changed = []
    objects = Objects("dags", changed.append)
    for each in body("gone", 1), body("kept", 2), body("elsewhere", 3, namespace="b"), body("new", 11):
        objects.put(each)
    changed.clear()
    objects.replace("a", [body("kept", 2)], 10)
    assert changed == [("a", "gone")]
    assert set(objects) == {("a", "kept"), ("b", "elsewhere"), ("a", "new")}


def test_a_late_event_or_answer_neither_revives_nor_rewinds_an_object():
    objects = Objects("dags", lambda key: None)
    objects.replace(None, [body("kept", 9, uid="second")], 10)
    objects.put(body("gone", 5))
    objects.refresh(body("gone", 12))
    objects.refresh(body("kept", 8, uid="first"))
    objects.remove(body("kept", 8, uid="first"))
    assert list(objects) == [("a", "kept")]
    assert objects.get(("a", "kept"))["metadata"]["uid"] == "second"


def test_a_listing_from_a_restored_etcd_replaces_newer_revisions():
    objects = Objects("dags", lambda key: None)
    objects.replace(None, [body("x", 90), body("y", 95)], 100)
    objects.replace(None, [body("x", 40)], 50)
    assert [objects.get(key) for key in objects] == [body("x", 40)]


def test_an_object_that_only_a_finalizer_keeps_counts_as_gone():
    objects = Objects("dags", lambda key: None)
    objects.put(body("x", 1, deletionTimestamp="2024-01-01T00:00:00Z"))
    assert objects.get(("a", "x")) is None


@pytest.mark.parametrize(
    ("phase", "true"),
    [
        (Phase.RECONCILING, {"Reconciling"}),
        (Phase.STALLED, {"Stalled"}),
        (Phase.SUCCEEDED, {"Ready", "Finished", "Succeeded"}),
        (Phase.FAILED, {"Stalled", "Finished"}),
    ],
)
def test_conditions_follow_kstatus_and_an_unchanged_status_is_equal_later(phase, true):
    report = Report(phase, "Why", "x" * 100_000, {"state": "running", "endedAt": None}, finishes=True)
    status = build_status(report, 3, {}, now=0)
    assert {each["type"] for each in status["conditions"] if each["status"] == "True"} == true
    assert DagRunStatus.model_validate(status).observed_generation == 3
    assert len(json.dumps(status)) < 8000
    assert build_status(report, 3, status, now=1000) == status


def test_progress_is_no_news_but_an_end_or_a_new_generation_is():
    def status(phase, progress, generation=1):
        return build_status(Report(phase, "Why", progress, {"progress": progress}, True), generation, {}, now=0)

    before = status(Phase.RECONCILING, "1/5")
    assert not is_news(status(Phase.RECONCILING, "2/5"), before)
    assert is_news(status(Phase.SUCCEEDED, "5/5"), before)
    assert is_news(status(Phase.RECONCILING, "1/5", generation=2), before)


async def test_a_key_has_one_worker_at_a_time_and_its_last_change_is_never_missed():
    chance, wanted, seen, active = random.Random(1), dict.fromkeys(range(5), 0), {}, []

    async def handle(key):
        active.append(key)
        assert active.count(key) == 1
        seen[key] = wanted[key]
        for _ in range(chance.randrange(4)):
            await asyncio.sleep(0)
        active.remove(key)

    queue = WorkQueue("test", handle, workers=3)
    running = asyncio.create_task(queue.run())
    for _ in range(500):
        wanted[key := chance.randrange(5)] += 1
        queue.add(key)
        if chance.random() < 0.5:
            await asyncio.sleep(0)
    await queue.drained()
    running.cancel()
    assert seen == wanted and queue.failures == 0


async def test_a_failing_key_is_tried_again_and_holds_up_no_other():
    handled, mended = [], asyncio.Event()

    async def handle(key):
        handled.append(key)
        if handled == ["bad"]:
            raise ValueError("bad")
        if key == "bad":
            mended.set()

    queue = WorkQueue("test", handle)
    queue.add("bad")
    queue.add("good")
    running = asyncio.create_task(queue.run())
    await mended.wait()
    running.cancel()
    assert handled == ["bad", "good", "bad"]


def test_a_budget_gives_its_burst_and_then_its_rate():
    now = 0
    budget = Budget(rate=2, burst=5, clock=lambda: now)
    assert sum(budget.take() for _ in range(20)) == 5
    now = 1
    assert sum(budget.take() for _ in range(20)) == 2
    now = 1000
    assert sum(budget.take() for _ in range(20)) == 5


@pytest.mark.parametrize("seed", range(20))
def test_pruning_keeps_the_runs_that_ended_last_in_whatever_order_it_hears_of_them(seed):
    chance = random.Random(seed)
    limit, present = chance.randrange(5), {("a", f"run-{number}"): number for number in range(1, 13)}
    pending = list(present)
    pruning = Pruning(lambda key, delay: delay or pending.append(key))
    pruning.set_limit(("a", "sales"), limit)
    while pending:
        key = pending.pop(chance.randrange(len(pending)))
        if key in present and pruning.is_due(key, {"spec": {"dag": "sales"}}, present[key]):
            del present[key]
            pruning.forget(key)
    assert sorted(present.values()) == list(range(13 - limit, 13))


def test_the_runs_of_a_deleted_dag_stay_for_a_while():
    now, woken = 100, []
    pruning = Pruning(lambda key, delay: woken.append(delay), clock=lambda: now)
    assert not pruning.is_due(("a", "run"), {"spec": {"dag": "gone"}}, ended_at=100)
    assert woken == [ORPHAN_LIFETIME]
    now += ORPHAN_LIFETIME
    assert pruning.is_due(("a", "run"), {"spec": {"dag": "gone"}}, ended_at=100)


def test_a_log_record_is_one_line_of_json_with_its_fields():
    line = JsonFormatter().format(logging.makeLogRecord({"msg": "run ended", "levelname": "INFO", "run": "a\nb"}))
    assert "\n" not in line
    assert json.loads(line).items() >= {"message": "run ended", "level": "info", "run": "a\nb"}.items()
