"""Takes updates of assets from outside. No run holds their events, so each asset has a budget for them."""

import asyncio
from dataclasses import dataclass, field

from kubedag.core.names import digest
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.runs.creation import as_stored
from kubedag.engine.runs.outlets import Outlets
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Dag
from kubedag.engine.state.registry import Registry
from kubedag.store import asset_events
from kubedag.store.journal import Journal

MAX_DATA = 256 << 10
BUDGET = 32 << 20


@dataclass(frozen=True, slots=True)
class Update:
    is_new: bool
    dags: list[str]  # those that took note of it


@dataclass(eq=False, repr=False)
class AssetUpdates:
    journal: Journal
    reader: Reader
    registry: Registry
    outlets: Outlets
    _room: dict[tuple[str, str], int] = field(default_factory=dict)  # in bytes, by namespace and asset
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def awaited(self, namespace: str) -> list[str]:
        return sorted(asset for (space, asset), dags in self.registry.consumers.items() if space == namespace and dags)

    async def take(self, namespace: str, asset: str, data: object, key: str | None) -> Update:
        """It is in the journal when this returns."""
        text = as_stored(data, "the data")
        if len(text) > MAX_DATA:
            raise Conflict("InvalidSpec", f"the data is over {MAX_DATA >> 10} KiB. Pass a reference to it")
        key = None if key is None else digest(asset, key, size=32)
        async with self._turn:  # two deliveries with one key must not both find none
            if key is not None and await self.reader.ask(asset_events.has_key, namespace, key):
                return Update(False, [])
            if not self.registry.consumers.get((namespace, asset)):
                raise NotFound(f'no Dag in namespace {namespace} waits for the asset "{asset}"')
            await self._make_room(namespace, asset, len(text) + asset_events.ROW_BYTES)
            told = self.outlets.from_outside(namespace, asset, b'{"extra":%b}' % text, key)
        return Update(True, sorted(dag.name for dag in told))

    async def _make_room(self, namespace: str, asset: str, size: int) -> None:
        place = namespace, asset
        if self._room.get(place, 0) < size:
            sizes = await self.reader.ask(asset_events.sizes_from_outside, namespace, asset)
            unread, reader = self._first_unread(namespace, asset)
            used, last_dropped = sum(sizes.values()), None
            if used + size > BUDGET:  # down to half, so that this is seldom done
                for number in (each for each in sizes if each < unread and used > BUDGET // 2):
                    used, last_dropped = used - sizes[number], number
            if last_dropped:
                self.journal.execute(asset_events.drop_from_outside(last_dropped, namespace=namespace, asset=asset))
            self._room[place] = BUDGET - used
            if reader and used + size > BUDGET:
                why = f'Dag "{reader.name}" has yet to work through {BUDGET >> 20} MiB of updates of "{asset}"'
                raise Conflict("TooManyEvents", f"{why}. See: kubedag why {reader.name}")
        self._room[place] -= size

    def _first_unread(self, namespace: str, asset: str) -> tuple[int, Dag | None]:
        """The least id that a coming or an open run may still read, and that run's Dag."""
        dags = self.registry.consumers[namespace, asset]
        marks = [(dag.assets_read_until, dag) for dag in dags if dag.takes_asset_updates]
        for run in self.registry.runs.values():
            if run.parent in dags and "asset_events" in run.extra:
                marks.append((run.extra["asset_events"][0], run.parent))
        return min((((after or 0) + 1, dag) for after, dag in marks), key=lambda it: it[0], default=(2**63, None))
