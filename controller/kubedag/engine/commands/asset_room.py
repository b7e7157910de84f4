"""Bounds the updates from outside, since no run holds their events. The oldest give way once they have been read."""

from collections.abc import Collection
from dataclasses import dataclass, field

from kubedag.engine.errors import Conflict
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Dag
from kubedag.engine.state.registry import Registry
from kubedag.store import asset_events
from kubedag.store.journal import Journal

BUDGET = 32 << 20  # of an asset
NAMESPACE_BUDGET = 128 << 20


@dataclass(eq=False, repr=False)
class AssetRoom:
    """A budget that is full is brought down to half, so that this is seldom done. One caller at a time."""

    journal: Journal
    reader: Reader
    registry: Registry
    _of_asset: dict[tuple[str, str], int] = field(default_factory=dict)  # at least so many bytes are free
    _of_namespace: dict[str, int] = field(default_factory=dict)

    async def take(self, namespace: str, assets: Collection[str], size: int) -> None:
        """For one event of each. Raises Conflict."""
        for asset in assets:
            if self._of_asset.get((namespace, asset), 0) < size:
                await self._make_room_in_asset(namespace, asset, size)
        if self._of_namespace.get(namespace, 0) < size * len(assets):
            await self._make_room_in_namespace(namespace, size * len(assets))
        for asset in assets:
            self._of_asset[namespace, asset] -= size
            self._of_namespace[namespace] -= size

    async def _make_room_in_asset(self, namespace: str, asset: str, size: int) -> None:
        sizes = await self.reader.ask(asset_events.sizes_from_outside, namespace, asset)
        if (used := sum(sizes.values())) + size > BUDGET:
            used = self._trim(namespace, asset, sizes, BUDGET // 2)
        self._of_asset[namespace, asset] = BUDGET - used
        if used + size > BUDGET and (dag := self._first_unread(namespace, asset)[1]):
            why = f'Dag "{dag.name}" has yet to work through {BUDGET >> 20} MiB of updates of "{asset}"'
            raise Conflict("TooManyEvents", f"{why}. See: kubedag why {dag.name}")

    async def _make_room_in_namespace(self, namespace: str, size: int) -> None:
        """No asset is cut below an even share, so that a quiet one keeps its keys."""
        totals = await self.reader.ask(asset_events.totals_from_outside, namespace)
        left, half = {row.asset: int(row.size) for row in totals}, NAMESPACE_BUDGET // 2
        used = sum(left.values())
        for row in totals if used + size > NAMESPACE_BUDGET else ():
            share = half // len(totals)
            if used > half and row.size > share and row.first < self._first_unread(namespace, row.asset)[0]:
                sizes = await self.reader.ask(asset_events.sizes_from_outside, namespace, row.asset)
                left[row.asset] = self._trim(namespace, row.asset, sizes, share)
                used -= int(row.size) - left[row.asset]
        self._of_namespace[namespace] = NAMESPACE_BUDGET - used
        if used + size > NAMESPACE_BUDGET:
            why = f"the updates in namespace {namespace} have reached {NAMESPACE_BUDGET >> 20} MiB"
            largest = max(left, key=left.__getitem__, default="")
            if dag := self._first_unread(namespace, largest)[1]:
                why += f', and Dag "{dag.name}" has yet to work through those of "{largest}"'
                why += f". See: kubedag why {dag.name}"
            raise Conflict("TooManyEvents", why)

    def _trim(self, namespace: str, asset: str, sizes: dict[int, int], target: int) -> int:
        """Returns how many bytes are left."""
        unread, _ = self._first_unread(namespace, asset)
        used, last_dropped = sum(sizes.values()), None
        for number in (each for each in sizes if each < unread and used > target):
            used, last_dropped = used - sizes[number], number
        if last_dropped:
            self.journal.execute(asset_events.drop_from_outside(last_dropped, namespace=namespace, asset=asset))
        return used

    def _first_unread(self, namespace: str, asset: str) -> tuple[int, Dag | None]:
        """The least id that a coming or an open run may still read, and that run's Dag."""
        dags = self.registry.consumers.get((namespace, asset), set())
        marks = [(dag.assets_read_until, dag) for dag in dags if dag.takes_asset_updates]
        for run in self.registry.runs.values():
            if run.parent in dags and "asset_events" in run.extra:
                marks.append((run.extra["asset_events"][0], run.parent))
        return min((((after or 0) + 1, dag) for after, dag in marks), key=lambda it: it[0], default=(2**63, None))
