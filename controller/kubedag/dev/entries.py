"""The Variables and Connections of each namespace under `kubedag dev`: those that people set, under those of files."""

from collections.abc import Collection, Iterator
from dataclasses import asdict

from kubedag.agent.secrets import look_up
from kubedag.dev.state import DevState
from kubedag.engine.errors import Conflict
from kubedag.engine.ports.runtime import Refused
from kubedag.local.environment import Held, LocalEnvironment
from kubedag.local.session import namespace_of
from kubedag.project.loading import Project
from kubedag.protocol.sensitive import is_sensitive
from kubedag.resources.entries import Edits, Entry, EntryStore, edited

STORES = (EntryStore.VARIABLES, EntryStore.SECRET_VARIABLES, EntryStore.CONNECTIONS)
_OUTSIDE = "the environment or .env"
_IN_FILES = "a manifest or --variables"


class DevEntries:
    def __init__(self, state: DevState, environment: LocalEnvironment) -> None:
        self._state, self._environment = state, environment
        self._given: dict[str, str] = {}
        self._in_manifests: dict[str, dict[str, str]] = {}

    def apply(self, sources: Project, given: dict[str, str], namespaces: Collection[str]) -> None:
        """`given` are those of `--variables`, which every namespace gets."""
        self._given, self._in_manifests = given, {}
        for manifest, _ in sources.admitted:
            body = manifest.body
            is_ours = body["kind"] == "ConfigMap" and body["metadata"].get("name") == EntryStore.VARIABLES.object_name
            if is_ours and isinstance(data := body.get("data"), dict):
                self._in_manifests[namespace_of(body)] = {str(key): str(value) for key, value in data.items()}
        for namespace in {*namespaces, *self._environment.held}:
            self._hand_over(namespace)

    def variables(self, namespace: str) -> dict[str, str]:
        plain, secret, _ = (self._values(namespace, store) for store in STORES)
        return plain | secret | self._in_files(namespace)

    def read(self, namespace: str, store: EntryStore) -> dict[str, Entry]:
        entries = self._stored(namespace, store)
        if store is not EntryStore.CONNECTIONS:
            wants_secret = store is EntryStore.SECRET_VARIABLES
            in_files = self._in_files(namespace).items()
            entries |= {key: Entry(value) for key, value in in_files if is_sensitive(key) == wants_secret}
        for name, value in self._outside().items():
            if self._environment.store_of(namespace, name, value) is store:
                entries[name.removeprefix(store.prefix).lower()] = Entry(value, f"From {_OUTSIDE}")
        return entries

    def edit(self, namespace: str, store: EntryStore, edits: Edits) -> None:
        stored, outside = self._stored(namespace, store), self._outside()
        for key, edit in edits.items():
            if (edit or key not in stored) and (place := self._defined_in(namespace, store, key, outside)):
                raise Conflict("DefinedInFile", f'{place} defines "{key}", and would hide the change. Change it there')
        result = edited(store, stored, edits)
        section = self._state.of(namespace, store)
        section.clear()
        section.update({key: asdict(entry) for key, entry in result.items()})
        self._state.save()
        self._hand_over(namespace)

    def warnings(self) -> Iterator[tuple[str, str]]:
        """Each one's namespace and text: for a .env that cannot be read, and for what was set before a file hid it."""
        for namespace in self._environment.held:
            try:
                outside = self._environment.outside()
            except Refused as refusal:
                yield namespace, str(refusal)
                continue
            for store in STORES:
                for key in self._state.of(namespace, store):
                    if place := self._defined_in(namespace, store, key, outside):
                        yield namespace, f'{place} hides the "{key}" that was set in {namespace}. Delete one of them'

    def _defined_in(self, namespace: str, store: EntryStore, key: str, outside: dict[str, str]) -> str | None:
        if look_up(outside, store.prefix, key) is not None:
            return _OUTSIDE
        is_in_files = key in self._given or key in self._in_manifests.get(namespace, ())
        return _IN_FILES if is_in_files and store is not EntryStore.CONNECTIONS else None

    def _outside(self) -> dict[str, str]:
        try:
            return self._environment.outside()
        except Refused as refusal:
            raise Conflict("BadEnvFile", str(refusal)) from None

    def _in_files(self, namespace: str) -> dict[str, str]:
        return self._in_manifests.get(namespace, {}) | self._given

    def _stored(self, namespace: str, store: EntryStore) -> dict[str, Entry]:
        return {key: Entry(**fields) for key, fields in self._state.of(namespace, store).items()}

    def _values(self, namespace: str, store: EntryStore) -> dict[str, str]:
        return {key: entry.value or "" for key, entry in self._stored(namespace, store).items()}

    def _hand_over(self, namespace: str) -> None:
        plain, secret, connections = (self._values(namespace, store) for store in STORES)
        in_files = self._in_files(namespace)
        secret = {key: in_files.get(key, value) for key, value in secret.items()}
        self._environment.held[namespace] = Held(plain | in_files, secret, connections)
