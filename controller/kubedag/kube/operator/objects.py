"""The last known state of the objects of one kind, less any large spec: see `Reconciler.spec_of`.

They are kept as JSON, which takes a fifth of the memory. One that has no room is left out: see `surplus.py`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import orjson

from kubedag.engine.state.resource_room import ResourceRoom
from kubedag.kube.client import KUBEDAG, api_path
from kubedag.kube.operator.conditions import condition, is_true
from kubedag.kube.operator.slimming import dropped_size, slim
from kubedag.kube.watch import Key, key_of
from kubedag.memory.sizes import parsed_size
from kubedag.resources.values import Json

NO_ROOM = "TooManyResources"
BOOKKEEPING = 3 << 10  # what a reconciler remembers of an object, as measured
_STATUS_TO_COME = 1 << 10
_COPIES_OF_SPEC = {"Backfill": 2, "DagSource": 4}  # the engine counts those of the other kinds


class _Kept(NamedTuple):
    packed: bytes
    revision: int
    size: int


def annotation(body: Json, name: str) -> str | None:
    value: str | None = body["metadata"].get("annotations", {}).get(name)
    return value


def was_taken_up(body: Json) -> bool:
    """It has had room before, and so always has it: leaving it out would look like its deletion."""
    return bool(condition(body.get("status") or {}, "Ready").get("reason", NO_ROOM) != NO_ROOM)


def pack(body: Json) -> bytes:
    return bytes(memoryview(orjson.dumps(body)))  # orjson's own result has room to spare


def _revision(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])


def _kept(body: Json) -> _Kept:
    packed = pack(body)
    size = BOOKKEEPING + len(packed) + (0 if body.get("status") else _STATUS_TO_COME)
    if (copies := _COPIES_OF_SPEC.get(body.get("kind", ""))) and not is_true(body.get("status", {}), "Finished"):
        size += copies * (dropped_size(body) or parsed_size(orjson.dumps(body.get("spec"))))
    return _Kept(packed, _revision(body), size)


class Objects:
    """Listings, watch events and the answers to our own writes arrive in any order. The newest wins."""

    def __init__(self, plural: str, changed: Callable[[Key], None], room: ResourceRoom | None = None) -> None:
        self.plural = plural
        self.room = room
        self.on_left_out: Callable[[Json], None] = lambda body: None
        self._changed = changed
        self._kept: dict[Key, _Kept] = {}
        self._listed_at: dict[str | None, int] = {}

    def __iter__(self) -> Iterator[Key]:
        return iter(self._kept)

    def __contains__(self, key: Key) -> bool:
        return key in self._kept

    def path(self, key: Key, sub: str = "") -> str:
        return api_path(KUBEDAG, self.plural, *key, sub)

    def get(self, key: Key) -> Json | None:
        """One that only a finalizer keeps counts as gone."""
        body: Json | None = orjson.loads(self._kept[key].packed) if key in self._kept else None
        return None if body is None or "deletionTimestamp" in body["metadata"] else body

    def has_listed(self, scope: str | None) -> bool:
        return scope in self._listed_at

    def replace(self, scope: str | None, items: Iterable[Json], revision: int) -> None:
        """Takes a whole listing. What it lacks has vanished, unless we made that since."""
        # After etcd is restored revisions go back, and nothing that we remember is newer than the listing.
        went_back = revision < self._listed_at.get(scope, 0)
        self._listed_at[scope] = revision
        if went_back:
            self._drop([key for key in self._kept if scope in (None, key[0])])
        vanished = {key for key, kept in self._kept.items() if scope in (None, key[0]) and kept.revision <= revision}
        for item in items:
            vanished.discard(key_of(item))
            self._keep(item, needs_room=True)
        self._drop(vanished)

    def put(self, body: Json, needs_room: bool = False) -> None:
        """The object of a run in progress needs no room, since the engine bounds those."""
        namespace = body["metadata"]["namespace"]
        if _revision(body) > self._listed_at.get(namespace, self._listed_at.get(None, 0)):
            self._keep(body, needs_room)

    def take_up(self, body: Json, needs_room: bool = True) -> None:
        """Takes a live read of one that may have been left out, and so may be older than the last listing."""
        self._keep(body, needs_room)

    def refresh(self, body: Json) -> None:
        """Takes the answer to a patch, which must not bring back an object that was deleted meanwhile."""
        if key_of(body) in self._kept:
            self._keep(body, needs_room=False)

    def remove(self, body: Json) -> None:
        known = self._kept.get(key := key_of(body))
        if known and orjson.loads(known.packed)["metadata"]["uid"] == body["metadata"]["uid"]:
            self._drop([key])

    def _drop(self, keys: Iterable[Key]) -> None:
        for key in keys:
            size = self._kept.pop(key).size
            if self.room:
                self.room.add(key[0], -size)
            self._changed(key)

    def _keep(self, body: Json, needs_room: bool) -> None:
        key = key_of(body)
        if (known := self._kept.get(key)) and known.revision >= _revision(body):
            return
        kept, before = _kept(slim(body)), known.size if known else 0
        if self.room:
            if kept.size > before and not self.room.fits(key[0], kept.size - before):
                if needs_room and not (known or was_taken_up(body)):
                    self.on_left_out(body)
                    return
                kept = _kept(slim(body, largest=1024))
            self.room.add(key[0], kept.size - before)
        self._kept[key] = kept
        self._changed(key)
