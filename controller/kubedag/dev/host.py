"""Stands in for the cluster under `kubedag dev`: the folder supplies the Dags, and DevState keeps people's changes."""

import asyncio
import getpass
import secrets
from collections.abc import Awaitable, Callable, Collection
from dataclasses import asdict
from typing import Literal

from kubedag.agent.secrets import CONNECTION_PREFIX, VARIABLE_PREFIX, env_name
from kubedag.core.names import slug
from kubedag.dev.state import DevState
from kubedag.engine.errors import Conflict, NotFound
from kubedag.local.session import DEFAULT_NAMESPACE, LocalSession
from kubedag.project.loading import LoadedDag, Project
from kubedag.resources.access import Identity, Right
from kubedag.resources.entries import Edits, Entry, EntryStore, edited
from kubedag.resources.loader import NOTE
from kubedag.resources.requests import BackfillSpec, PoolSpec
from kubedag.resources.values import Json


class DevHost:
    """Pools, Variables and Connections are shared by all of the folder's namespaces."""

    mode: Literal["cluster", "dev"] = "dev"

    def __init__(self, session: LocalSession, state: DevState, reload: Callable[[], Awaitable[None]]) -> None:
        self._session, self._engine, self._state, self._reload = session, session.engine, state, reload
        self._sources = Project()
        self._dags: dict[tuple[str, str], LoadedDag] = {}
        self._user = Identity(getpass.getuser())

    async def apply(self, sources: Project) -> None:
        self._sources = sources
        self._dags = {(dag.namespace or DEFAULT_NAMESPACE, dag.name): dag for dag in sources.dags}
        self._session.config_maps.clear()
        self._session.config_maps.update(sources.config_maps)
        self._apply_entries()
        self._apply_pools()
        for key in set(self._engine.dag_names()) - self._dags.keys():
            self._engine.remove_dag(*key)
        for key, dag in self._dags.items():
            self._session.folders[key] = dag.folder
            self._engine.apply_dag(*key, dag.raw_spec, self._state["paused"].get("/".join(key)))
            await asyncio.sleep(0)
        for name, each in self._state["backfills"].items():
            self._engine.apply_backfill(each["namespace"], name, name, BackfillSpec.model_validate(each["spec"]))
        await self._engine.settled()

    def variables(self) -> dict[str, str]:
        entries = self._entries(EntryStore.VARIABLES) | self._entries(EntryStore.SECRET_VARIABLES)
        return {
            key: entry.value or "" for key, entry in (entries | self._entries_in_files(EntryStore.VARIABLES)).items()
        }

    async def identify(self, token: str | None) -> Identity:
        return self._user

    async def allows(self, who: Identity, right: Right) -> bool:
        return True

    def manages(self, namespace: str) -> bool:
        return True

    def can_write_as(self, who: Identity) -> bool:
        return True

    def other_namespaces(self) -> Collection[str]:
        return [min((namespace for namespace, _ in self._dags), default=DEFAULT_NAMESPACE)]

    def problems(self) -> list[Json]:
        (namespace,) = self.other_namespaces()
        return [
            {
                "namespace": namespace,
                "file": str(each.file),
                "line": each.line,
                "message": str(each.problem),
                "is_warning": each.problem.is_warning,
            }
            for each in self._sources.findings
            if each.problem.reason != NOTE
        ]

    async def catch_up(self, namespace: str, dag: str) -> None:
        await self._reload()

    async def pause(self, namespace: str, dag: str, is_paused: bool) -> None:
        if (loaded := self._dags.get((namespace, dag))) is None:
            raise NotFound(f'Dag "{dag}" is no longer in the folder')
        self._state["paused"][f"{namespace}/{dag}"] = is_paused
        self._state.save()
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
        return {
            name: PoolSpec.model_validate(raw) for name, raw in self._state["pools"].items()
        } | self._sources.pool_specs

    async def set_pool(self, namespace: str, name: str, spec: PoolSpec | None) -> None:
        if name in self._sources.pool_specs:
            raise Conflict("DefinedInFile", f'a file of the folder defines the Pool "{name}". Change it there')
        if spec:
            self._state["pools"][name] = spec.model_dump()
        elif self._state["pools"].pop(name, None) is None:
            raise NotFound(f'there is no Pool "{name}"')
        self._state.save()
        self._apply_pools()

    async def read_entries(self, who: Identity, namespace: str, store: EntryStore) -> dict[str, Entry]:
        return self._entries(store) | self._entries_in_files(store)

    async def edit_entries(self, who: Identity, namespace: str, store: EntryStore, edits: Edits) -> None:
        if taken := sorted(edits.keys() & self._entries_in_files(store).keys()):
            raise Conflict("DefinedInFile", f'a manifest or .env defines "{taken[0]}". Change it there')
        result = edited(store, self._entries(store), edits)
        self._state[store].clear()
        self._state[store].update({key: asdict(entry) for key, entry in result.items()})
        self._state.save()
        self._apply_entries()

    def _entries(self, store: EntryStore) -> dict[str, Entry]:
        return {key: Entry(**fields) for key, fields in self._state[store].items()}

    def _entries_in_files(self, store: EntryStore) -> dict[str, Entry]:
        if store is EntryStore.VARIABLES:
            data = self._sources.config_maps.get(store.object_name, {}).get("data")
            return {key: Entry(str(value)) for key, value in data.items()} if isinstance(data, dict) else {}
        prefix = CONNECTION_PREFIX if store is EntryStore.CONNECTIONS else VARIABLE_PREFIX
        return {
            name.removeprefix(prefix).lower(): Entry(value, "From the environment or .env")
            for name, value in self._session.environment.outside().items()
            if name.startswith(prefix)
        }

    def _apply_entries(self) -> None:
        plain = self._entries(EntryStore.VARIABLES) | self._entries_in_files(EntryStore.VARIABLES)
        self._session.variables.clear()
        self._session.variables.update({key: entry.value or "" for key, entry in plain.items()})
        self._session.environment.secrets = {
            env_name(prefix, key): entry.value or ""
            for prefix, store in (
                (VARIABLE_PREFIX, EntryStore.SECRET_VARIABLES),
                (CONNECTION_PREFIX, EntryStore.CONNECTIONS),
            )
            for key, entry in self._entries(store).items()
        }

    def _apply_pools(self) -> None:
        for namespace in {DEFAULT_NAMESPACE, *(namespace for namespace, _ in self._dags)}:
            pools = self.pools(namespace)
            for name in self._engine.pool_usage(namespace).keys() - pools.keys():
                self._engine.remove_pool(namespace, name)
            for name, spec in pools.items():
                self._engine.apply_pool(namespace, name, spec.slots)
