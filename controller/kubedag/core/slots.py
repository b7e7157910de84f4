"""Decides which waiting task gets the next pod.

Three limits apply: the controller's, the Dag's and the Pool's. Tasks that share pods have a fourth, their run's.

The namespace with the fewest pods goes first, and its
Dags and Pools take turns. Within a Dag or a Pool, priority decides.
"""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Share(NamedTuple):
    run: int
    pods: int


@dataclass(eq=False, slots=True)
class Claim(Generic[T]):
    holder: T
    namespace: str
    dag: str
    pool: str | None = None
    size: int = 1
    priority: int = 0
    order: tuple[float, ...] = ()
    share: Share | None = None
    is_cancelled: bool = False

    def cancel(self) -> None:
        self.is_cancelled = True

    def __lt__(self, other: "Claim[T]") -> bool:
        return self.order < other.order if self.priority == other.priority else self.priority > other.priority


# A line is one Pool's waiting claims, or one Dag's that need no Pool: (pool, None) or (None, dag).
_LineKey = tuple[str | None, str | None]
_HeapKey = tuple[str, Share | None]  # a Dag, or one of its runs


@dataclass(slots=True)
class _Namespace(Generic[T]):
    used: int = 0
    dag_limits: dict[str, int | None] = field(default_factory=dict)
    dag_used: Counter[str] = field(default_factory=Counter)
    pool_limits: dict[str, int] = field(default_factory=dict)
    pool_used: Counter[str] = field(default_factory=Counter)
    lines: dict[_LineKey, dict[_HeapKey, list[Claim[T]]]] = field(default_factory=dict)
    turns: dict[_LineKey, None] = field(default_factory=dict)  # the lines not known to be blocked, next first
    blocked_pools: set[str] = field(default_factory=set)

    def is_dag_full(self, dag: str) -> bool:
        limit = self.dag_limits.get(dag)
        return limit is not None and self.dag_used[dag] >= limit


class Slots(Generic[T]):
    def __init__(self, limit: int, missing_pool_slots: int = 0) -> None:
        self.limit = limit
        self.used = 0
        self._missing_pool_slots = missing_pool_slots
        self._namespaces: dict[str, _Namespace[T]] = {}
        self._turns: dict[str, _Namespace[T]] = {}
        self._sharing: Counter[int] = Counter()  # by run

    def limit_dag(self, namespace: str, dag: str, limit: int | None) -> None:
        self._namespace(namespace).dag_limits[dag] = limit
        self._unblock(namespace, dag)

    def limit_pool(self, namespace: str, pool: str, slots: int | None) -> None:
        limits = self._namespace(namespace).pool_limits
        if slots is None:
            limits.pop(pool, None)
        else:
            limits[pool] = slots
        self._give_turn(namespace, (pool, None))

    def request(self, claim: Claim[T]) -> None:
        key = (claim.pool, None) if claim.pool else (None, claim.dag)
        line = self._namespace(claim.namespace).lines.setdefault(key, {})
        heapq.heappush(line.setdefault((claim.dag, claim.share), []), claim)
        self._give_turn(claim.namespace, key)

    def grant(self) -> Claim[T] | None:
        """Takes the slots of the next claim that may have them."""
        while self._turns and self.used < self.limit:
            name = min(self._turns, key=lambda name: self._turns[name].used)
            space = self._turns.pop(name)
            key = next(iter(space.turns))
            del space.turns[key]
            claim = self._pop(space, key)
            if claim:
                space.turns[key] = None
            elif key[0]:
                space.blocked_pools.add(key[0])
            if space.turns:
                self._turns[name] = space
            if claim:
                self.take(claim)
                return claim
        return None

    def take(self, claim: Claim[T]) -> None:
        """Counts a claim whatever the limits, as for a pod that already runs."""
        self._count(claim, 1)

    def release(self, claim: Claim[T]) -> None:
        self._count(claim, -1)
        self._unblock(claim.namespace, claim.dag)

    def withdraw(self, claim: Claim[T]) -> None:
        """Cancels a waiting claim, which may have stood in the way of smaller ones."""
        claim.cancel()
        self._unblock(claim.namespace, claim.dag)

    def has_room(self, namespace: str, dag: str, in_all: int, of_dag: int) -> bool:
        """Whether the limits would allow this many more tasks."""
        space = self._namespace(namespace)
        limit = space.dag_limits.get(dag)
        return self.used + in_all <= self.limit and (limit is None or space.dag_used[dag] + of_dag <= limit)

    def pool_usage(self, namespace: str, pool: str) -> tuple[int, int, int] | None:
        """Its slots, slots in use and waiting tasks. None if there is no such Pool."""
        space = self._namespace(namespace)
        if pool not in space.pool_limits:
            return None
        return space.pool_limits[pool], space.pool_used[pool], _waiting(space.lines.get((pool, None), {}))

    def waiting_for_pool(self, namespace: str, pool: str, limit: int) -> list[T]:
        line = self._namespace(namespace).lines.get((pool, None), {})
        claims = (claim for heap in line.values() for claim in heap if not claim.is_cancelled)
        return [claim.holder for claim in heapq.nsmallest(limit, claims)]

    def waiting(self) -> int:
        return sum(_waiting(line) for space in self._namespaces.values() for line in space.lines.values())

    def lasting_obstacle(self, claim: Claim[T]) -> str | None:
        """What keeps the claim waiting until somebody changes a Pool."""
        slots = self._namespace(claim.namespace).pool_limits.get(claim.pool or "")
        if claim.pool and slots is None and not self._missing_pool_slots:
            return f'there is no Pool "{claim.pool}" in namespace {claim.namespace}'
        if slots is not None and claim.size > slots:
            return f'it needs {claim.size} of the slots of Pool "{claim.pool}", which has only {slots}'
        return None

    def obstacle(self, claim: Claim[T]) -> str | None:
        """Why the claim cannot be granted now, in plain words."""
        space = self._namespace(claim.namespace)
        if lasting := self.lasting_obstacle(claim):
            return lasting
        if claim.pool in space.pool_limits:
            slots, used = space.pool_limits[claim.pool], space.pool_used[claim.pool]
            if used + claim.size > slots:
                return f'Pool "{claim.pool}" has {used} of its {slots} slots in use'
        if space.is_dag_full(claim.dag):
            return f"the Dag has reached maxActiveTasks ({space.dag_limits[claim.dag]})"
        if claim.share and self._is_full(claim.share):
            return f"the run's shared pods are all busy (sharedPods: {claim.share.pods})"
        if self.used >= self.limit:
            return f"the controller has reached its limit of {self.limit} tasks at once"
        return None

    def _pop(self, space: _Namespace[T], key: _LineKey) -> Claim[T] | None:
        pool, line = key[0], space.lines.get(key, {})
        slots = space.pool_limits.get(pool, self._missing_pool_slots) if pool else 1
        heads = []
        for (dag, share), heap in list(line.items()):
            while heap and heap[0].is_cancelled:
                heapq.heappop(heap)
            if not heap:
                del line[dag, share]
            elif not (space.is_dag_full(dag) or self._is_full(share)) and (not pool or heap[0].size <= slots):
                heads.append(heap[0])
        if not line:
            space.lines.pop(key, None)
        best = min(heads, key=lambda claim: (-claim.priority, space.dag_used[claim.dag], claim.order), default=None)
        if best is None or (pool and space.pool_used[pool] + best.size > slots):
            return None
        return heapq.heappop(line[best.dag, best.share])

    def _is_full(self, share: Share | None) -> bool:
        return share is not None and self._sharing[share.run] >= share.pods

    def _count(self, claim: Claim[T], change: int) -> None:
        space = self._namespace(claim.namespace)
        self.used += change
        space.used += change
        space.dag_used[claim.dag] += change
        if claim.share:
            self._sharing[claim.share.run] += change
            if not self._sharing[claim.share.run]:
                del self._sharing[claim.share.run]
        if claim.pool:
            space.pool_used[claim.pool] += change * claim.size

    def _unblock(self, namespace: str, dag: str) -> None:
        space = self._namespace(namespace)
        self._give_turn(namespace, (None, dag))
        while space.blocked_pools:
            self._give_turn(namespace, (space.blocked_pools.pop(), None))

    def _give_turn(self, namespace: str, key: _LineKey) -> None:
        space = self._namespace(namespace)
        if key in space.lines:
            space.turns.setdefault(key)
            self._turns.setdefault(namespace, space)

    def _namespace(self, name: str) -> _Namespace[T]:
        if name not in self._namespaces:
            self._namespaces[name] = _Namespace()
        return self._namespaces[name]


def _waiting(line: dict[_HeapKey, list[Claim[T]]]) -> int:
    return sum(not claim.is_cancelled for heap in line.values() for claim in heap)
