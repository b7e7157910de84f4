"""Pairs setups with their teardowns, and finds the work between them.

Sets of tasks are bit masks here, by their position in the graph's order. That keeps it a few operations an edge.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

Edges = Mapping[str, tuple[str, ...]]

MAX_PAIRS = 500_000  # of a task and a setup that it needs, and of a teardown and a task that it waits for


class TooManyPairs(ValueError):
    pass


class Setups:
    """`groups` says which group each task is in. A teardown in `only_direct` has just the setups in its upstream."""

    def __init__(
        self,
        order: Sequence[str],
        upstream: Edges,
        downstream: Edges,
        setups: Collection[str],
        teardowns: Collection[str],
        groups: Mapping[str, str | None],
        only_direct: Collection[str],
    ) -> None:
        self._order = order if setups else ()
        self._bit = {task: 1 << position for position, task in enumerate(self._order)}
        self._above = self._reach(self._order, upstream)
        self._below = self._reach(self._order[::-1], downstream)
        self._pairs_left = MAX_PAIRS
        paired = self._pair(upstream, setups, teardowns, groups, only_direct)
        self.setups_of: Edges = {end: self._names(own) for end, own in paired.items() if own}
        ends: dict[str, list[str]] = {task: [] for task in self._order if task in setups}
        for end, own in self.setups_of.items():
            for setup in own:
                ends[setup].append(end)
        self.teardowns_of: Edges = {setup: tuple(own) for setup, own in ends.items()}
        # The tasks that use what a setup makes: those between it and its teardowns, or all after it if it has none.
        self.work_of = {setup: frozenset(self._names(self._work(setup))) for setup in ends}
        # What a teardown waits for: all the work since its setups.
        self.awaited_by: Edges = {
            end: self._names(reduce(or_, map(self._below.__getitem__, own)) & self._above[end])
            for end, own in self.setups_of.items()
        }
        del self._bit, self._above, self._below

    def _pair(
        self,
        upstream: Edges,
        setups: Collection[str],
        teardowns: Collection[str],
        groups: Mapping[str, str | None],
        only_direct: Collection[str],
    ) -> dict[str, int]:
        """A teardown has the setups in its upstream, or else the nearest before it that no other teardown claims.

        A setup is claimed by a teardown that names it, that is on the way here, or that is in the setup's own group.
        """
        ends = [task for task in self._order if task in teardowns]
        paired = {end: self._mask(parent for parent in upstream[end] if parent in setups) for end in ends}
        unnamed = self._mask(setups) & ~reduce(or_, paired.values(), 0)
        with_teardowns = {groups.get(end) for end in ends} - {None}
        private: dict[str | None, int] = {}
        for setup in setups:
            if (group := groups.get(setup)) in with_teardowns:
                private[group] = private.get(group, 0) | self._bit[setup]
        public = ~reduce(or_, private.values(), 0)
        removed: dict[str, int] = {}
        for task in self._order:
            removed[task] = reduce(or_, (removed[parent] | paired.get(parent, 0) for parent in upstream[task]), 0)
            if task in teardowns and not paired[task] and task not in only_direct:
                free = self._above[task] & unnamed & ~removed[task] & (public | private.get(groups.get(task), 0))
                while free:
                    nearest = self._order[free.bit_length() - 1]
                    paired[task] |= self._bit[nearest]
                    free &= ~(self._bit[nearest] | self._above[nearest])
                    self._spend(1)
        return paired

    def _work(self, setup: str) -> int:
        ends = self.teardowns_of[setup]
        below = self._below[setup] & ~self._mask(ends)
        return below & reduce(or_, map(self._above.__getitem__, ends)) if ends else below

    def _reach(self, order: Sequence[str], before: Edges) -> dict[str, int]:
        reached: dict[str, int] = {}
        for task in order:
            reached[task] = reduce(or_, (reached[other] | self._bit[other] for other in before[task]), 0)
        return reached

    def _mask(self, tasks: Iterable[str]) -> int:
        return reduce(or_, map(self._bit.__getitem__, tasks), 0)

    def _names(self, mask: int) -> tuple[str, ...]:
        self._spend(mask.bit_count())
        names = []
        while mask:
            position = mask.bit_length() - 1
            names.append(self._order[position])
            mask ^= 1 << position
        return tuple(reversed(names))

    def _spend(self, pairs: int) -> None:
        self._pairs_left -= pairs
        if self._pairs_left < 0:
            raise TooManyPairs(
                f"has over {MAX_PAIRS:,} pairs of a task and a setup or teardown around it. "
                "Give each setup a teardown where its work ends, or use a group with forEach"
            )
