"""Puts into words the tasks and instances that a clear or a mark touches."""

from collections.abc import Sequence
from typing import Any

from kubedag.messages import counted

_MAX_TASKS = 20
_MAX_INDEXES = 5


def names(planned: Sequence[dict[str, Any]]) -> str:
    more = f" and {len(planned) - _MAX_TASKS:,} more" if len(planned) > _MAX_TASKS else ""
    return ", ".join(map(_name, planned[:_MAX_TASKS])) + more


def extent(planned: Sequence[dict[str, Any]]) -> str:
    """Such as "3 tasks (12 instances)", where a task with no forEach is one instance."""
    tasks, is_exact = counted(len(planned), "task"), all(each["is_exact"] for each in planned)
    if is_exact and all(each["instances"] is None for each in planned):
        return tasks
    instances = sum(1 if each["instances"] is None else each["instances"] for each in planned)
    return f"{tasks} ({'' if is_exact else 'about '}{counted(instances, 'instance')})"


def _name(each: dict[str, Any]) -> str:
    task_id: str = each["task_id"]
    if each["indexes"] and len(each["indexes"]) <= _MAX_INDEXES:
        return f"{task_id}[{','.join(map(str, each['indexes']))}]"
    if each["instances"] is None:
        return task_id if each["is_exact"] else f"{task_id} (for each item)"
    return f"{task_id} ({'' if each['is_exact'] else 'about '}{counted(each['instances'], 'instance')})"
