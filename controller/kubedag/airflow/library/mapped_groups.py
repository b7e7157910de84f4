"""Which of Airflow's tasks share a mapped task group, and so its items."""

from typing import Any


def mapped_group_id(task: Any) -> str | None:
    """Groups are told apart by id, since a nested one knows its parent only through a proxy."""
    group = task.get_closest_mapped_task_group()
    return None if group is None else str(group.group_id)


def peers_among(task: Any, others: Any) -> list[str]:
    """The ids of those that are in the task's mapped group."""
    own = mapped_group_id(task)
    return [each.task_id for each in others if own and mapped_group_id(each) == own]
