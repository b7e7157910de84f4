"""Finds the Dags, open runs and backfills that are in memory."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator

from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.state.backfill import Backfill
from kubedag.engine.state.records import Dag, Run
from kubedag.engine.state.versions import Version


class Registry:
    def __init__(self) -> None:
        self.dags: dict[tuple[str, str], Dag] = {}
        self.consumers: defaultdict[tuple[str, str], set[Dag]] = defaultdict(set)  # by namespace and asset
        self.addressees: dict[tuple[str, str], set[tuple[Dag, str]]] = {}  # see DagSpec.asset_addresses
        self.runs: dict[int, Run] = {}
        self.runs_by_name: dict[tuple[str, str], Run] = {}
        self.backfills: dict[str, Backfill] = {}
        self.history_lock = asyncio.Lock()  # keeps retention away from a closed run that is being opened again
        self.is_started = False  # nothing is set going before the engine's start, or after its close
        self.started_at = 0.0
        self._dags_by_id: dict[tuple[str, str], Dag] = {}
        self._reopening: int | None = None
        self._being_removed: Collection[int] = ()

    @contextlib.asynccontextmanager
    async def reopening(self, run_id: int) -> AsyncIterator[None]:
        async with self.history_lock:
            if run_id in self._being_removed:
                raise NotFound(f"there is no run {run_id}")
            self._reopening = run_id
            try:
                yield
            finally:
                self._reopening = None

    @contextlib.contextmanager
    def removing(self, run_ids: Collection[int]) -> Iterator[None]:
        """For a removal that cannot wait for the lock, whose holder may be waiting for the room that it makes."""
        self._being_removed = run_ids
        try:
            yield
        finally:
            self._being_removed = ()

    def is_in_use(self, run_id: int) -> bool:
        return run_id in self.runs or run_id == self._reopening

    def dag_named(self, namespace: str, name: str, now: float) -> Dag:
        """One that is not known yet is added, as not present."""
        return self.dags.get((namespace, name)) or self.dags.setdefault(
            (namespace, name), Dag(namespace, name, name, now)
        )

    def find_dag(self, namespace: str, name_or_id: str) -> Dag | None:
        named = self.dags.get((namespace, name_or_id))
        return named if named and named.is_present else self._dags_by_id.get((namespace, name_or_id), named)

    def get_dag(self, namespace: str, name_or_id: str) -> Dag:
        if dag := self.find_dag(namespace, name_or_id):
            return dag
        raise NotFound(f'there is no Dag "{name_or_id}" in namespace {namespace}')

    def runnable(self, namespace: str, name_or_id: str) -> tuple[Dag, Version]:
        dag = self.find_dag(namespace, name_or_id)
        if dag is None or not dag.is_present:
            raise Conflict("DagNotFound", f'there is no Dag "{name_or_id}" in namespace {namespace}')
        if dag.runnable is None:
            raise Conflict("DagNotReady", f'Dag "{dag.name}" is not ready: {dag.problem or "it is being loaded"}')
        return dag, dag.runnable

    def list_dag(self, dag: Dag) -> None:
        self._dags_by_id[dag.namespace, dag.dag_id] = dag
        for asset in dag.current.spec.assets if dag.current else ():
            self.consumers[dag.namespace, asset].add(dag)
        for address, asset in dag.current.spec.asset_addresses if dag.current else ():
            self.addressees.setdefault((dag.namespace, address), set()).add((dag, asset))

    def unlist_dag(self, dag: Dag) -> None:
        if self._dags_by_id.get((dag.namespace, dag.dag_id)) is dag:
            del self._dags_by_id[dag.namespace, dag.dag_id]
        for asset in dag.current.spec.assets if dag.current else ():
            self.consumers[dag.namespace, asset].discard(dag)
        for address, asset in dag.current.spec.asset_addresses if dag.current else ():
            self.addressees.get((dag.namespace, address), set()).discard((dag, asset))

    def add_run(self, run: Run) -> None:
        self.runs[run.id] = run
        namesake = self.runs_by_name.get((run.namespace, run.name))
        if namesake is None or namesake.id < run.id:
            self.runs_by_name[run.namespace, run.name] = run

    def remove_run(self, run: Run) -> None:
        del self.runs[run.id]
        if self.runs_by_name.get((run.namespace, run.name)) is run:
            del self.runs_by_name[run.namespace, run.name]
