"""The latest state of each of our pods. They are kept by UID, so a pod that copies a name or labels is another pod."""

import asyncio
from collections.abc import Callable

from kubedag.kube.client import CORE, Client, api_path
from kubedag.kube.config import Config
from kubedag.kube.pods import names
from kubedag.kube.pods.stranded import Stranded
from kubedag.kube.watch import Watch
from kubedag.resources.values import Json


class Tracked:
    __slots__ = ("changed", "is_gone", "is_removed", "is_watched", "pod", "uid")

    def __init__(self, uid: str) -> None:
        self.uid = uid
        self.pod: Json | None = None
        self.changed = asyncio.Event()
        self.is_watched = False  # false before the watch has shown it, and after it has lost it
        self.is_gone = False  # a live read has said so
        self.is_removed = False  # we have begun to clean it up

    def update(self, pod: Json) -> None:
        """A live read can overtake the watch, whose older news must not undo it."""
        if self.pod is None or int(pod["metadata"]["resourceVersion"]) >= int(self.pod["metadata"]["resourceVersion"]):
            pod["metadata"].pop("managedFields", None)
            for container in (*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())):
                for field in ("env", "command", "args"):  # nothing reads them, and they may come to over a MiB
                    container.pop(field, None)
            self.pod = pod

    async def refresh(self, client: Client, path: str) -> None:
        pod = await client.find(path)
        if pod and pod["metadata"]["uid"] == self.uid:
            self.update(pod)
        else:
            self.is_gone = True


class Tracker:
    def __init__(
        self, client: Client, config: Config, seen: Callable[[Tracked], None], freed: Callable[[str], None]
    ) -> None:
        """`freed` is told the namespace of each pod that has gone."""
        self.pods: dict[str, Tracked] = {}
        self.stranded = Stranded(self.pods)
        self._seen = seen
        self._freed = freed
        self.watches = [
            Watch(client, api_path(CORE, "pods", scope), self._changed, self._deleted, names.own_pods(config))
            for scope in config.scopes
        ]

    def track(self, uid: str) -> Tracked:
        if uid not in self.pods:
            self.pods[uid] = Tracked(uid)
        return self.pods[uid]

    def let_go(self, tracked: Tracked) -> None:
        """One that the watch knows stays until its deletion shows, so that its last events do not make it a stray."""
        if not tracked.is_watched:
            self.pods.pop(tracked.uid, None)

    def _changed(self, pod: Json) -> None:
        tracked = self.track(pod["metadata"]["uid"])
        tracked.is_watched = True
        tracked.update(pod)
        tracked.changed.set()
        self._seen(tracked)
        if pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            self.stranded.note_ended(pod)

    def _deleted(self, pod: Json) -> None:
        if tracked := self.pods.pop(pod["metadata"]["uid"], None):
            tracked.is_watched = False
            if "spec" in pod:
                tracked.update(pod)
            tracked.changed.set()
            self.stranded.note_ended(tracked.pod or pod)
        self._freed(pod["metadata"]["namespace"])
