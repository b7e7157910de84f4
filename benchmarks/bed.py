"""One namespace of the cluster, with watches on its pods and runs, so that nothing that is timed polls."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from kubedag.kube.client import CORE, ApiError, Client, api_path
from kubedag.kube.watch import Watch
from kubedag.resources.values import Json

Listener = Callable[[Json], None]


class Collection:
    def __init__(self, client: Client, api_version: str, plural: str, namespace: str) -> None:
        self.path = api_path(api_version, plural, namespace)
        self.watch = Watch(client, self.path, self._changed, self._deleted)
        self.listeners: list[Listener] = []
        self._items: dict[str, Json] = {}
        self._waiters: dict[str, asyncio.Event] = {}

    def _changed(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self._items[name] = item
        for listener in self.listeners:
            listener(item)
        if name in self._waiters:
            self._waiters.pop(name).set()

    def _deleted(self, item: Json) -> None:
        self._items.pop(item["metadata"]["name"], None)

    async def wait_for(self, name: str, check: Callable[[Json], Any]) -> Json:
        while name not in self._items or not check(self._items[name]):
            await self._waiters.setdefault(name, asyncio.Event()).wait()
        return self._items[name]

    def names(self) -> list[str]:
        return list(self._items)

    async def emptied(self) -> None:
        while self._items:
            await asyncio.sleep(0.1)


class Bed:
    pods: Collection

    def __init__(self, client: Client, namespace: str, background: asyncio.TaskGroup) -> None:
        self.client = client
        self.namespace = namespace
        self.watches: list[asyncio.Task[Any]] = []
        self._background = background

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        return self._background.create_task(work)

    async def watch(self, api_version: str, plural: str) -> Collection:
        collection = Collection(self.client, api_version, plural, self.namespace)
        self.watches.append(self.spawn(collection.watch.run()))
        await collection.watch.listed.wait()
        return collection

    async def ensure(self, manifest: Json) -> None:
        """Creates it, unless an earlier round has."""
        path = api_path(manifest["apiVersion"], f"{manifest['kind'].lower()}s", self.namespace)
        try:
            await self.client.create(path, manifest)
        except ApiError as error:
            if error.status != 409:
                raise


@contextlib.asynccontextmanager
async def open_bed(client: Client, namespace: str) -> AsyncIterator[Bed]:
    async with asyncio.TaskGroup() as background:
        bed = Bed(client, namespace, background)
        bed.pods = await bed.watch(CORE, "pods")
        yield bed
        for watch in bed.watches:
            watch.cancel()
