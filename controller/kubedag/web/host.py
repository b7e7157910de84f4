"""What the API needs of the place that it runs in: a cluster, or a folder under `kubedag dev`."""

from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from kubedag.resources.access import Identity, Right
from kubedag.resources.entries import Edits, Entry, EntryStore
from kubedag.resources.findings import Finding
from kubedag.resources.requests import BackfillSpec, PoolSpec
from kubedag.resources.values import Json


class Host(Protocol):
    """Any method may raise Refusal. The API asks `allows` before it calls those that read or change something."""

    @property
    def mode(self) -> Literal["cluster", "dev"]: ...

    async def identify(self, token: str | None) -> Identity: ...

    async def allows(self, who: Identity, right: Right) -> bool: ...

    async def admit(self, namespace: str) -> None:
        """Returns when what is stored under that name is for those who have rights there today."""

    def problems(self, namespaces: Sequence[str]) -> list[Json]:
        """The files of these namespaces that did not load, with the fields of LoadProblem."""

    async def catch_up(self, namespace: str, dag: str) -> None:
        """Returns when the engine has the Dag as it was last written, so that a script may apply it and act at once."""

    async def pause(self, namespace: str, dag: str, is_paused: bool) -> None: ...

    async def start_backfill(self, namespace: str, spec: BackfillSpec) -> str:
        """Its name."""

    async def delete_backfill(self, namespace: str, name: str) -> None: ...

    def pools(self, namespace: str) -> dict[str, PoolSpec]: ...

    async def set_pool(self, namespace: str, name: str, spec: PoolSpec | None) -> None: ...

    async def why_cannot_write_as(self, who: Identity) -> str | None:
        """None if it holds credentials of theirs with which to change Variables and Connections."""

    async def read_entries(self, who: Identity, namespace: str, store: EntryStore) -> dict[str, Entry]: ...

    async def edit_entries(self, who: Identity, namespace: str, store: EntryStore, edits: Edits) -> None: ...

    async def findings(self, who: Identity, namespace: str) -> list[Finding]:
        """Of its own health, as it bears on that namespace."""

    def other_namespaces(self) -> Collection[str]:
        """Those to show even while they have no Dag."""
