"""The plain Variables of a namespace: those defined outside the database first, then those that were set."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kubedag.engine.errors import Conflict
from kubedag.engine.ports.runtime import Refused, Runtime
from kubedag.engine.state.reader import Reader
from kubedag.store import deletions, lookups, tables
from kubedag.store.journal import Journal

MAX_KEY = 250
MAX_VALUE = 1 << 20
MAX_COUNT = 10_000  # in one namespace
MAX_TOTAL = 32 << 20


@dataclass(eq=False, repr=False)
class Variables:
    journal: Journal
    reader: Reader
    runtime: Runtime
    now: Callable[[], float]
    _refused: dict[tuple[str, str], str] = field(default_factory=dict)

    async def get(self, namespace: str, key: str) -> str | None:
        defined = await self._defined(namespace, key)
        if defined is not None:
            return defined
        return await self.reader.read_for(namespace, lookups.variable, namespace, key)

    async def set(self, namespace: str, key: str, value: str, description: str | None = None) -> None:
        if not 0 < len(key) <= MAX_KEY:
            raise Conflict("BadVariable", f"a Variable's key has 1 to {MAX_KEY} characters")
        if len(value.encode(errors="replace")) + len(description or "") > MAX_VALUE:
            raise Conflict("BadVariable", f'Variable "{key}" is over {MAX_VALUE >> 20} MiB')
        await self._check_is_ours(namespace, key)
        count, total = await self.reader.read_for(namespace, lookups.other_variables, namespace, key)
        if count >= MAX_COUNT or total + len(value) > MAX_TOTAL:
            limit = f"{MAX_COUNT:,} Variables, of {MAX_TOTAL >> 20} MiB in all"
            raise Conflict("BadVariable", f"a namespace may set {limit}. Delete some")
        text = value.encode(errors="replace").decode()
        row = {"namespace": namespace, "key": key, "value": text, "description": description, "updated_at": self.now()}
        self._refused.pop((namespace, key), None)
        self.journal.put(tables.variables, row)
        await self.journal.committed()
        if why := self._refused.get((namespace, key)):
            raise Conflict("BadVariable", f'the database refused Variable "{key}": {why}')

    def refuse(self, namespace: str, key: str, why: str) -> None:
        self._refused[namespace, key] = why

    async def delete(self, namespace: str, key: str) -> None:
        await self._check_is_ours(namespace, key)
        deletions.delete_variable(self.journal, namespace, key)
        await self.journal.committed()

    async def _defined(self, namespace: str, key: str) -> str | None:
        try:
            return await self.runtime.read_variable(namespace, key)
        except Refused as error:
            raise Conflict(error.reason, str(error)) from error

    async def _check_is_ours(self, namespace: str, key: str) -> None:
        if await self._defined(namespace, key) is not None:
            raise Conflict("VariableDefined", f'Variable "{key}" is defined in kubedag-variables. Change it there')
