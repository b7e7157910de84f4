"""What an installation may choose about the engine."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

_USUAL_MEMORY = 1280 << 20
_USUAL_LOAD = 120_000
_USUAL_DAG_BYTES = 256 << 20
_DAG_BYTES_BESIDE_FULL_RUNS = 80 << 20
_BYTES_OF_LOAD = 4 << 10  # half of any more memory is for Dags, and a task may be in progress or in a queue


@dataclass(frozen=True, slots=True)
class Settings:
    max_pods: int = 256
    log_url: str | None = None  # to keep logs under, in place of SQL
    log_limit: int = 256 << 20  # of one attempt's log in SQL
    database_size: int | None = None  # the most that the database may take, beside what its volume allows
    storage_url: str | None = None  # to keep files under, in place of the database's volume
    storage_size: int | None = None  # the most that all files may take. By default half of the database's room
    storage_limit: int | None = None  # the most that one namespace's may take
    base_url: str = ""  # of the pages, for links in alerts
    missing_pool_slots: int = 0  # tasks wait for a Pool that does not exist, unless this gives it slots
    schedules: bool = True  # if not, ticks and assets start no runs, and failures pause nothing
    knows_users: bool = True  # if not, whoever uses it may answer a question that is for certain users
    memory_limit: int = _USUAL_MEMORY  # bytes, of the controller's container
    budget: int = 256 << 20  # bytes, for large data in flight
    inherited_env: Mapping[str, str] = field(default_factory=dict)  # what tasks get where they are our own processes
    is_leading: Callable[[], bool] = lambda: True  # for certain
    clock: Callable[[], float] = time.time

    @property
    def max_load(self) -> int:
        """Of all namespaces together: see state.load."""
        return _USUAL_LOAD + self._more_memory // _BYTES_OF_LOAD

    @property
    def max_dag_bytes(self) -> int:
        return min(self.memory_limit // 2, _USUAL_DAG_BYTES + self._more_memory // 2)

    @property
    def own_dag_bytes(self) -> int:
        """What Dags take beyond this comes out of `max_load`."""
        return _DAG_BYTES_BESIDE_FULL_RUNS + self._more_memory // 2

    @property
    def _more_memory(self) -> int:
        return max(self.memory_limit - _USUAL_MEMORY, 0)
