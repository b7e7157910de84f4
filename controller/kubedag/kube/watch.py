"""A raw list-and-watch of one collection, at a tenth of kopf's cost for each event."""

import asyncio
import logging
import random
from collections.abc import Callable

import orjson

from kubedag.kube.client import ApiError, Client, Params, backoff
from kubedag.resources.values import Json

log = logging.getLogger(__name__)

Key = tuple[str, str]  # namespace and name


def key_of(item: Json) -> Key:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]


class Watch:
    """Calls `changed(object)` and `deleted(object)`, in order, for as long as `run` runs.

    An object that vanished while the watch was broken is reported with only its namespace, name and UID. After a
    break, `changed` is called again for all that exist. `listed` is set once the first listing has been delivered.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        changed: Callable[[Json], None],
        deleted: Callable[[Json], None],
        params: Params | None = None,
        renew_after: int = 45,
    ) -> None:
        self.listed = asyncio.Event()
        self._client = client
        self._path = path
        self._changed = changed
        self._deleted = deleted
        self._params = dict(params or {})
        self._renew_after = renew_after
        self._uids: dict[Key, str] = {}
        self._version = ""

    async def run(self) -> None:
        pauses = backoff(longest=2)
        while True:
            try:
                if not self._version:
                    await self._list()
                version = self._version
                await self._follow()
                if version != self._version:
                    pauses = backoff(longest=2)
                    continue
            except ApiError as error:
                if error.status == 410 or "Too large resource version" in str(error):
                    self._version = ""
                else:
                    log.warning("a watch broke: path=%s error=%s", self._path, error)
                # A deleted namespace takes our rights in it along, and must not hold up the others.
                if error.lacks_rights and "/namespaces/" in self._path:
                    self.listed.set()
            except ValueError as error:  # as from a proxy on the way
                log.warning("a watch gave no JSON: path=%s error=%s", self._path, error)
            await asyncio.sleep(next(pauses))

    async def _list(self) -> None:
        vanished = set(self._uids)
        async for page in self._client.pages(self._path, self._params, patience=0):
            for item in page["items"] or ():
                vanished.discard(key_of(item))
                self._report_change(item)
            version = page["metadata"]["resourceVersion"]
        for key in vanished:
            self._report_vanished(key)
        self._version = version
        self.listed.set()

    async def _follow(self) -> None:
        # The server ends the watch on time, so one that stays silent for longer has died on the way.
        seconds = self._renew_after + random.randint(0, self._renew_after // 3)
        query = self._params | {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        query["resourceVersion"] = self._version
        async with self._client.stream(self._path, query, silence=seconds * 1.25) as stream:
            rest = b""
            async for chunk in stream.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self._handle(orjson.loads(line))

    def _handle(self, event: Json) -> None:
        kind, item = event["type"], event["object"]
        if kind == "ERROR":
            raise ApiError(item.get("code", 500), item.get("reason", ""), item.get("message", ""))
        self._version = item["metadata"]["resourceVersion"]
        if kind == "DELETED":
            self._uids.pop(key_of(item), None)
            self._deliver(self._deleted, item)
        elif kind != "BOOKMARK":
            self._report_change(item)

    def _report_change(self, item: Json) -> None:
        key, uid = key_of(item), item["metadata"]["uid"]
        if self._uids.get(key, uid) != uid:
            self._report_vanished(key)
        self._uids[key] = uid
        self._deliver(self._changed, item)

    def _report_vanished(self, key: Key) -> None:
        self._deliver(self._deleted, {"metadata": {"namespace": key[0], "name": key[1], "uid": self._uids.pop(key)}})

    def _deliver(self, handler: Callable[[Json], None], item: Json) -> None:
        try:
            handler(item)
        except Exception:  # One odd object must not blind the controller to all the others.
            log.exception("cannot handle a watch event: path=%s object=%s", self._path, key_of(item))
