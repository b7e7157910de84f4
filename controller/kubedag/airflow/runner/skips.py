"""What a branch or a short circuit in a mapped task group skips. Airflow's operators only leave that in an XCom."""

from typing import Any

from kubedag.airflow.library.mapped_groups import peers_among
from kubedag.protocol.job import Json


def skipped_children(task: Any, choice: Json) -> list[str]:
    """As in Airflow 2, it skips only the tasks that directly follow it in its own item. The rest go by their rules."""
    children = peers_among(task, task.downstream_list)
    followed, skipped = choice.get("followed", children), choice.get("skipped", ())
    return [child for child in children if child not in followed or child in skipped]
