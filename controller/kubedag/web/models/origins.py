"""Where a run came from, and the runs that came from it."""

from datetime import datetime

from kubedag.core.states import RunState
from kubedag.web.models.base import Answer


class Commit(Answer):
    id: str
    repository: str | None
    """Its address, with no user, password or query."""


class RelatedRun(Answer):
    id: int
    dag: str
    name: str
    state: RunState | None
    """Null if it has left the history."""
    logical_date: datetime | None
    task_id: str | None
    """The task that triggered the child, or that updated the asset. Null if that was not recorded."""
    map_index: int


class Children(Answer):
    runs: list[RelatedRun]
    """In the order of their creation."""
    total: int


class StartingUpdate(Answer):
    asset: str
    at: datetime
    run: RelatedRun | None
    """Null if no task made it."""


class StartingAssets(Answer):
    names: list[str]
    updates: list[StartingUpdate]
    """The latest first. One that a task made leaves the history with that task's run."""
    total: int
    """How many such updates there are."""
