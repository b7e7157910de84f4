"""Takes updates of assets from outside."""

import asyncio
from dataclasses import dataclass, field

from kubedag.core.names import digest
from kubedag.engine.commands.asset_room import AssetRoom
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.runs.creation import as_stored
from kubedag.engine.runs.outlets import Outlets
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.registry import Registry
from kubedag.store import asset_events

MAX_DATA = 256 << 10


@dataclass(frozen=True, slots=True)
class Update:
    is_new: bool
    dags: list[str]  # those that took note of it
    paused_dags: list[str]  # it starts no run of these, but their next runs can read it


@dataclass(eq=False, repr=False)
class AssetUpdates:
    reader: Reader
    registry: Registry
    outlets: Outlets
    room: AssetRoom
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def awaited(self, namespace: str) -> list[str]:
        return sorted(name for (space, name), dags in self.registry.addressees.items() if space == namespace and dags)

    async def take(self, namespace: str, address: str, data: object, key: str | None) -> Update:
        """`address` is a name or a URI. The update is in the journal when this returns."""
        text = as_stored(data, "the data")
        if len(text) > MAX_DATA:
            raise Conflict("InvalidSpec", f"the data is over {MAX_DATA >> 10} KiB. Pass a reference to it")
        key = None if key is None else digest(address, key, size=32)
        async with self._turn:  # two deliveries with one key must not both find none
            if key is not None and await self.reader.ask(asset_events.has_key, namespace, key):
                return Update(False, [], [])
            assets = sorted({name for _, name in self.registry.addressees.get((namespace, address), ())})
            if not assets:
                raise NotFound(f'no Dag in namespace {namespace} waits for the asset "{address}"')
            await self.room.take(namespace, assets, len(text) + asset_events.ROW_BYTES)
            for asset in assets:
                self.outlets.from_outside(namespace, asset, b'{"extra":%b}' % text, key)
        dags = {dag for asset in assets for dag in self.registry.consumers[namespace, asset]}
        told = {dag.name for dag in dags if dag.takes_asset_updates}
        return Update(True, sorted(told), sorted({dag.name for dag in dags} - told))
