"""The Pools of each namespace under `kubedag dev`: those that people set, under those of the manifests."""

import sys
from collections.abc import Collection

from kubedag.dev.state import DevState
from kubedag.engine.engine import Engine
from kubedag.engine.errors import Conflict, NotFound
from kubedag.local.session import namespace_of
from kubedag.project.loading import Project
from kubedag.resources.requests import PoolSpec

POOLS = "pools"
_EVER_DEFINED = "pools-ever-defined"  # for each name that a task or a Pool has had


class DevPools:
    """A Pool that was never defined may well exist on the cluster, so it holds nothing back.

    For one that was deleted, tasks wait, as they do on a cluster.
    """

    def __init__(self, state: DevState, engine: Engine) -> None:
        self._state, self._engine = state, engine
        self._in_files: dict[str, dict[str, PoolSpec]] = {}

    def apply(self, sources: Project, namespaces: Collection[str]) -> None:
        before, self._in_files = self._in_files, {}
        for manifest, _ in sources.admitted:
            if (body := manifest.body)["kind"] == "Pool":
                spec = PoolSpec.model_validate(body["spec"])
                self._in_files.setdefault(namespace_of(body), {})[body["metadata"]["name"]] = spec
        for dag in sources.dags:
            names = self._state.of(namespace_of(dag.manifest.body), _EVER_DEFINED)
            for task in dag.spec.resolved_tasks:
                if task.pool:
                    names.setdefault(task.pool, False)
        for namespace in {*namespaces, *before}:
            self._hand_over(namespace)
        self._state.save()

    def read(self, namespace: str) -> dict[str, PoolSpec]:
        stored = {name: PoolSpec.model_validate(raw) for name, raw in self._state.of(namespace, POOLS).items()}
        return stored | self._in_files.get(namespace, {})

    def set(self, namespace: str, name: str, spec: PoolSpec | None) -> None:
        if name in self._in_files.get(namespace, ()):
            raise Conflict("DefinedInFile", f'a file of the folder defines the Pool "{name}". Change it there')
        if spec:
            self._state.of(namespace, POOLS)[name] = spec.model_dump()
        elif self._state.of(namespace, POOLS).pop(name, None) is None:
            raise NotFound(f'there is no Pool "{name}"')
        self._hand_over(namespace)
        self._state.save()

    def _hand_over(self, namespace: str) -> None:
        pools, names = self.read(namespace), self._state.of(namespace, _EVER_DEFINED)
        names.update(dict.fromkeys(pools, True))
        for name, was_defined in names.items():
            if name in pools or not was_defined:
                self._engine.apply_pool(namespace, name, pools[name].slots if name in pools else sys.maxsize)
            else:
                self._engine.remove_pool(namespace, name)
