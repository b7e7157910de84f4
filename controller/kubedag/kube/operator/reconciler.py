"""What the reconcilers of all kinds share. To add a kind, subclass `Reconciler` and list it in `Operator`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from kubedag.engine.engine import Engine
from kubedag.engine.ports.observer import Observer
from kubedag.kube.client import Client
from kubedag.kube.config import Config
from kubedag.kube.operator.conditions import Phase, Report
from kubedag.kube.operator.events import Events
from kubedag.kube.operator.objects import Objects
from kubedag.kube.operator.queue import WorkQueue
from kubedag.kube.operator.status import StatusWriter
from kubedag.kube.watch import Key
from kubedag.resources.values import Json
from kubedag.store.store import Store

OWN_NAMESPACE = Report(
    Phase.STALLED,
    "ControllerNamespace",
    "Its pods could read the controller's Secrets and database. Apply it in another namespace.",
    {},
)


@dataclass(frozen=True, slots=True)
class Tools:
    config: Config
    client: Client
    engine: Engine
    store: Store
    status: StatusWriter
    events: Events


class Reconciler(Observer, ABC):
    """Level-based: a change on either side only queues a key, and `reconcile` then looks at how things stand."""

    kind: ClassVar[str]
    workers: ClassVar[int] = 16

    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self.engine = tools.engine
        self.queue = WorkQueue[Key](self.kind, self.reconcile, self.workers, lambda key: key[0])
        self.objects = Objects(f"{self.kind.lower()}s", self.queue.add)

    async def prepare(self) -> None:
        """Called after the first listing and before any `reconcile`, to find what vanished while nobody watched."""

    @abstractmethod
    async def reconcile(self, key: Key) -> None:
        """The object may be gone. An exception means that this key is tried again later."""

    def is_refused(self, key: Key) -> bool:
        """Whether it gets the status OWN_NAMESPACE, and no pods."""
        return key[0] == self.tools.config.namespace and not self.tools.config.watch_namespaces

    def publish(self, body: Json, report: Report, may_wait: bool = False) -> None:
        self.tools.status.publish(self.objects, body, report, may_wait)
