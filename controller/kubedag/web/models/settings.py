"""A namespace's Pools, Variables and Connections."""

from kubedag.core.states import Role
from kubedag.web.models.base import Answer


class PoolWaiter(Answer):
    dag: str
    run: str
    """NAME~ID, as in the address of its page."""
    task_id: str
    map_index: int
    role: Role


class Pool(Answer):
    name: str
    slots: int
    description: str | None
    used: int
    waiting: int
    waiting_tasks: list[PoolWaiter]
    """The first 20 by priority and age, for those who may list runs."""


class Pools(Answer):
    pools: list[Pool]


class Entry(Answer):
    key: str
    value: str | None
    """Null for a secret, and for a Variable whose name suggests one."""
    description: str | None
    conn_type: str | None = None


class Entries(Answer):
    entries: list[Entry]
    may_edit: bool
    note: str | None = None
    """What to use instead, if the user has the right to edit but not the credentials."""
