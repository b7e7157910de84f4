"""In a mapped task group, each instance follows the upstream instance with its own index.

The engine knows no such edges: it starts every instance once the upstream tasks are done, and this applies the rule.
"""

from typing import Any

from airflow.sdk.bases.skipmixin import XCOM_SKIPMIXIN_KEY

from kubedag.agent.session import Session
from kubedag.core.rules import FAIL, SKIP, Tally, decide
from kubedag.core.states import TaskState


def held_back(session: Session, task: Any) -> bool:
    """Ends the attempt if the task's trigger rule, or a branch before it, says that this instance must not run."""
    rule = session.spec.get("options", {}).get("rule")
    if not rule:
        return False
    index, group = session.context["map_index"], task.get_closest_mapped_task_group()
    peers = [each for each in task.upstream_list if each.get_closest_mapped_task_group() is group]
    peer_ids = {each.task_id for each in peers}
    states = [
        TaskState(row["state"])
        for row in session.api.call("task_states")
        if row["task_id"] in task.upstream_task_ids
        and (row["task_id"] not in peer_ids or row["map_index"] in (index, -1))
    ]
    tally = Tally(len(states))
    for state in states:
        tally.add(state)
    decision = SKIP if any(_branches_away(session, peer, task, index) for peer in peers) else decide(rule, tally)
    if decision is SKIP:
        session.finish("skipped", "Its upstream instance was skipped, or chose another branch")
    elif decision is FAIL:
        session.finish("failed", "Its upstream instance failed", reason="UpstreamFailed", may_retry=False)
    return decision in (SKIP, FAIL)


def _branches_away(session: Session, peer: Any, task: Any, index: int) -> bool:
    if not peer.inherits_from_skipmixin:
        return False
    choice = session.xcom_pull(peer.task_id, key=XCOM_SKIPMIXIN_KEY, map_indexes=index) or {}
    return task.task_id in choice.get("skipped", ()) or task.task_id not in choice.get("followed", [task.task_id])
