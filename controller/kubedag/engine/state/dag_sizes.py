"""Counts the memory that the parsed Dags of all namespaces take, so that one more cannot end the controller."""

from collections import Counter
from dataclasses import dataclass

import orjson

from kubedag.engine.state.records import Dag, Run
from kubedag.engine.state.versions import Version
from kubedag.memory.sizes import parsed_size
from kubedag.resources.dag import DagSpec

# In bytes, as measured.
_OF_DAG = 24_000
_OF_TASK = 3_900
_OF_ENTRY = 70  # an edge, or a variable or param that a task has from its defaults
# A namespace may have this many times what would be left, so that some is left for the next.
_SHARE = 9


def size_of(spec: DagSpec, raw_spec: object) -> int:
    """`raw_spec` has each TaskGroup once, and the outline has it for each use."""
    entries = sum(len(task.upstream) + len(task.env) + len(task.params) for task in spec.resolved_tasks)
    # A group takes as much as a task, and a task in one is kept twice: with its short id, and with its full one.
    tasks = len(spec.resolved_tasks) + sum(entry.is_group or bool(entry.groups) for entry in spec.outline.entries)
    return _OF_DAG + _OF_TASK * tasks + _OF_ENTRY * entries + parsed_size(orjson.dumps(raw_spec))


@dataclass(slots=True)
class _Held:
    version: Version
    namespace: str
    holders: int = 0


class DagSizes:
    """A version counts once, for as long as it is its Dag's current one or an open run is pinned to it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.total = 0
        self._of_namespace: Counter[str] = Counter()
        self._versions: dict[tuple[Dag, str], _Held] = {}
        self._holders: dict[Dag | Run, tuple[Dag, str]] = {}

    def find(self, dag: Dag, version: str) -> Version | None:
        """To be used in place of a second copy, which would not count."""
        held = self._versions.get((dag, version))
        return held.version if held else None

    def growth(self, dag: Dag, size: int) -> int:
        """If a version of that size replaced the current one."""
        held = self._versions[self._holders[dag]] if dag in self._holders else None
        return size - (held.version.size if held and held.holders == 1 else 0)

    def of(self, namespace: str) -> int:
        return self._of_namespace[namespace]

    def fits(self, namespace: str, more: int) -> bool:
        return self._of_namespace[namespace] + more <= _SHARE * (self.capacity - self.total - more)

    def hold(self, holder: Dag | Run, dag: Dag, version: Version | None) -> bool:
        """In place of the version that it held. Whether it has let go of one."""
        before = self._holders.pop(holder, None)
        if version and version.size:
            key = self._holders[holder] = dag, version.hash
            if key not in self._versions:
                self._versions[key] = _Held(version, dag.namespace)
                self._add(dag.namespace, version.size)
            self._versions[key].holders += 1
        if before:
            held = self._versions[before]
            held.holders -= 1
            if not held.holders:
                del self._versions[before]
                self._add(held.namespace, -held.version.size)
        return before is not None and before != self._holders.get(holder)

    def _add(self, namespace: str, size: int) -> None:
        self._of_namespace[namespace] += size
        self.total += size
