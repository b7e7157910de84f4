"""What must hold across runs: at each commit, and once all has come to rest."""

from collections import Counter

from tests.histories.dags import WHOLE
from tests.histories.reached import reach
from tests.histories.rules import FINISHED


def check_children(parent, stories):
    """Teardowns apart, a child goes on only while an instance waits for it, and each instance has one at most."""
    children = (each for each in stories if each.run.parent_run == parent.run.id)
    live = Counter(each.run.conf["by"] for each in children if not (each.has_ended or each.run.stop))
    for name, count in live.items():
        waiting = [key for key in parent.unfinished() if key[0].rpartition(".")[2] == name]
        waiting = [key for key in waiting if parent.rows[key].state != "none"]
        assert count <= len(waiting), f"{name} has {count} live children, and {len(waiting)} instances that wait"
        if any(parent.rows[key].failures for key in waiting):
            reach("a retry had a live child")


def check_admission(story, stories):
    """Backfills have their own limit. Owed teardowns, and marks that run nothing, do not queue."""
    if not (story.run.backfill or story.run.stop or (story.promise and not story.promise.runs)):
        runs = (each.run for each in stories if each.run.dag == story.run.dag)
        active = sum(run.state == "running" and not (run.backfill or run.stop) for run in runs)
        assert active <= story.dag.manifest.get("maxActiveRuns", 16), f"{active} runs are active"


def check_pruned(story, stories):
    run = story.run
    later = [each for each in stories if each.run.dag == run.dag and each.run.logical_date >= run.logical_date]
    assert not run.is_open, "it was pruned while open"
    assert len(later) >= story.dag.manifest.get("history", {}).get("runs", 1000), "one of the latest runs was pruned"
    reach("a run was pruned before an older id" if any(each.run.id < run.id for each in later) else "a run was pruned")


def check_closed(story):
    run = story.run
    assert story.has_ended and not run.is_open
    for key, row in story.hooks.items():
        ran = [pod for pod in story.pods[key] if pod.plan != "unstarted"]
        assert row.state in FINISHED and len(ran) <= 1 and story.pods[key], f"the hook {key} ran {len(ran)} times"


def check_at_rest(world):
    parts, cluster = world.engine.parts, world.cluster
    assert (cluster.pods, parts.dispatcher.live, parts.slots.used, parts.slots.waiting()) == ({}, {}, 0, 0)
    assert not any(share.load or share.queued_load for share in parts.load.shares.values())
    assert all(backfill.is_finished for backfill in world.engine.backfills.values())
    assert len({pod.name for pod in cluster.ledger}) == len(cluster.ledger), "an attempt ran twice"
    pooled = [pod for pod in cluster.ledger if pod.is_pooled]
    assert not pooled or cluster.peak(pooled) == 1
    assert cluster.peak() <= world.settings["max_pods"]
    states = {}
    for row in world.rows("tasks", map_index=WHOLE, role="task"):
        states.setdefault(row.run, []).append(row.state)
    for row in world.rows("runs"):
        assert row.counts == {"total": len(states[row.id]), **Counter(states[row.id])}
    _check_assets(world)


def _check_assets(world):
    """Each update by a plain task is followed by a run of the Dag that waits for it."""
    started = [each.run.created_at for each in world.stories.values() if each.run.dag == "consumer"]
    for story in world.stories.values():
        for (id, index), pod in story.results.items():
            if index == WHOLE and "outlets" in story.dag.tasks[id].fields:
                assert max(started, default=0) >= pod.ended_at, f"no run followed the update by {id}"
                reach("an asset started a run")
