"""Stands in for the cluster under `kubedag dev`: the folder supplies the Dags, and DevState keeps people's changes."""

import asyncio
import getpass
import secrets
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Literal

from kubedag.core.names import slug
from kubedag.core.states import AutoPause
from kubedag.dev.entries import STORES, DevEntries
from kubedag.dev.pools import POOLS, DevPools
from kubedag.dev.state import DevState
from kubedag.engine.errors import NotFound
from kubedag.local.session import DEFAULT_NAMESPACE, LocalSession, namespace_of
from kubedag.project.loading import LoadedDag, Project
from kubedag.resources.access import Identity, Refusal, Right, is_same_secret
from kubedag.resources.commits import commit_in
from kubedag.resources.entries import Edits, Entry, EntryStore
from kubedag.resources.findings import Finding
from kubedag.resources.loader import NOTE
from kubedag.resources.requests import BackfillSpec, PoolSpec
from kubedag.resources.values import Json


class DevHost:
    mode: Literal["cluster", "dev"] = "dev"

    def __init__(
        self, session: LocalSession, state: DevState, reload: Callable[[], Awaitable[None]], key: str | None
    ) -> None:
        self._key = key
        self._session, self._engine, self._state, self._reload = session, session.engine, state, reload
        self._sources = Project()
        self._dags: dict[tuple[str, str], LoadedDag] = {}
        self._entries = DevEntries(state, session.environment)
        self._pools = DevPools(state, session.engine)
        self._user = Identity(getpass.getuser())

    async def apply(self, sources: Project, given_variables: dict[str, str]) -> None:
        self._sources = sources
        self._dags = {(dag.namespace or DEFAULT_NAMESPACE, dag.name): dag for dag in sources.dags}
        self._session.config_maps.clear()
        self._session.config_maps.update(sources.config_maps)
        namespaces = {DEFAULT_NAMESPACE, *self._state.namespaces()}
        namespaces |= {namespace_of(manifest.body) for manifest, _ in sources.admitted}
        self._state.share_out((*STORES, POOLS), namespaces)
        self._entries.apply(sources, given_variables, namespaces)
        self._pools.apply(sources, namespaces)
        for key in set(self._engine.dag_names()) - self._dags.keys():
            self._engine.remove_dag(*key)
        for key, dag in self._dags.items():
            self._session.folders[key] = dag.folder
            self._engine.set_commit(*key, commit_in(dag.manifest.body["metadata"].get("annotations")))
            self._engine.apply_dag(*key, dag.raw_spec, self._state["paused"].get("/".join(key)))
            await asyncio.sleep(0)
        for name, each in self._state["backfills"].items():
            self._engine.apply_backfill(each["namespace"], name, name, BackfillSpec.model_validate(each["spec"]))
        await self._engine.settled()

    def variables(self) -> dict[str, str]:
        """For Airflow files, whose Dags name no namespace."""
        return self._entries.variables(DEFAULT_NAMESPACE)

    async def identify(self, token: str | None) -> Identity:
        if self._key and not is_same_secret(token or "", self._key):
            raise Refusal(
                401, "Unauthorized", "open the link that `kubedag dev` has printed, or send its code as a token"
            )
        return self._user

    async def allows(self, who: Identity, right: Right) -> bool:
        return True

    async def admit(self, namespace: str) -> None:
        pass

    async def why_cannot_write_as(self, who: Identity) -> str | None:
        return None

    async def findings(self, who: Identity, namespace: str) -> list[Finding]:
        return []

    def other_namespaces(self) -> Collection[str]:
        return {namespace for namespace, _ in self._dags} or {DEFAULT_NAMESPACE}

    def problems(self, namespaces: Sequence[str]) -> list[Json]:
        """A broken file may be meant for any namespace, so every listing has it, once."""
        return [
            {
                "namespace": namespace,
                "file": str(each.file),
                "line": each.line,
                "message": str(each.problem),
                "is_warning": each.problem.is_warning,
            }
            for namespace in namespaces[:1]
            for each in self._sources.findings
            if each.problem.reason != NOTE
        ] + [
            {
                "namespace": where,
                "file": "Variables and Connections",
                "line": None,
                "message": message,
                "is_warning": True,
            }
            for where, message in self._entries.warnings()
            if where in namespaces
        ]

    async def catch_up(self, namespace: str, dag: str) -> None:
        await self._reload()

    async def pause(self, namespace: str, dag: str, is_paused: bool) -> None:
        if (loaded := self._dags.get((namespace, dag))) is None:
            raise NotFound(f'Dag "{dag}" is no longer in the folder')
        self._state["paused"][f"{namespace}/{dag}"] = is_paused
        self._state.save()
        if self._engine.get_dag(namespace, dag).auto_pause == AutoPause.ASKED:  # it holds until the switch has agreed
            self._engine.apply_dag(namespace, dag, loaded.raw_spec, True)
        self._engine.apply_dag(namespace, dag, loaded.raw_spec, is_paused)
        await self._engine.settled()

    async def start_backfill(self, namespace: str, spec: BackfillSpec) -> str:
        name = f"{slug(spec.dag, 50)}-{secrets.token_hex(3)}"
        self._state["backfills"][name] = {"namespace": namespace, "spec": spec.model_dump(mode="json")}
        self._state.save()
        self._engine.apply_backfill(namespace, name, name, spec)
        return name

    async def delete_backfill(self, namespace: str, name: str) -> None:
        if self._state["backfills"].pop(name, None) is None:
            raise NotFound(f'there is no Backfill "{name}"')
        self._state.save()
        self._engine.remove_backfill(name)

    def pools(self, namespace: str) -> dict[str, PoolSpec]:
        return self._pools.read(namespace)

    async def set_pool(self, namespace: str, name: str, spec: PoolSpec | None) -> None:
        self._pools.set(namespace, name, spec)

    async def read_entries(self, who: Identity, namespace: str, store: EntryStore) -> dict[str, Entry]:
        return self._entries.read(namespace, store)

    async def edit_entries(self, who: Identity, namespace: str, store: EntryStore, edits: Edits) -> None:
        self._entries.edit(namespace, store, edits)
