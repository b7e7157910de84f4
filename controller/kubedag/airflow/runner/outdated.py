"""Guards the manifests of kubedag 0.1, in which a mapped task group was no group.

There a task has the rule all_done, and its real one in `options.rule`, so the engine starts every instance.
"""

from typing import Any

from airflow.sdk.bases.skipmixin import XCOM_SKIPMIXIN_KEY

from kubedag.agent.session import Session
from kubedag.airflow.library.mapped_groups import peers_among
from kubedag.airflow.runner.skips import skipped_children
from kubedag.core.rules import RUN, Tally, decide


def refuse_if_outdated(session: Session, task: Any) -> bool:
    """Fails the attempt unless all that it follows has succeeded and leads to it. A teardown needs only its setups."""
    rule = session.spec.get("options", {}).get("rule")
    if not rule:
        return False
    index = session.context["map_index"]
    needed = {each.task_id: each for each in task.upstream_list if each.is_setup or not task.is_teardown}
    peers = peers_among(task, needed.values())
    is_clear = decide(rule, Tally(1, success=1)) is RUN and all(
        row["state"] == "success" or rule == "all_done"
        for row in session.api.call("task_states")
        if row["task_id"] in needed and (row["task_id"] not in peers or row["map_index"] in (index, -1))
    )
    for name in peers:
        choice = session.xcom_pull(name, key=XCOM_SKIPMIXIN_KEY, map_indexes=index) or {}
        is_clear &= task.task_id not in skipped_children(needed[name], choice)
    if not is_clear:
        message = (
            "An older kubedag compiled this mapped task group, so its trigger rules cannot be followed. Compile "
            f"{session.spec['file']} again, apply it, and clear this run with --latest"
        )
        session.finish("failed", message, reason="Outdated", may_retry=False)
    return not is_clear
