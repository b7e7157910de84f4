"""Pods that the scheduler keeps off a node for the sake of other pods, which have ended since.

The pods of a `ReadWriteOnce` workspace must share a node. When the last one there ends, the scheduler does not look at
those that it had turned down for up to five minutes. It does look at a new pod.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from kubedag.engine.ports.runtime import Attempt, RunRef
from kubedag.kube.pods import names
from kubedag.kube.pods.view import PodView
from kubedag.resources.values import Json

if TYPE_CHECKING:
    from kubedag.kube.pods.tracker import Tracked

_MOST_REPLACEMENTS = 2  # for a task, which then waits for the scheduler, and keeps its other free repeats


class Stranded:
    def __init__(self, pods: Mapping[str, "Tracked"]) -> None:
        self._pods = pods
        self._replacements: dict[int, Counter[tuple[str, int]]] = defaultdict(Counter)

    def note_ended(self, pod: Json) -> None:
        if _workspace_of(pod) and not self._is_held(pod):
            for tracked, _ in self._sharing(pod):
                tracked.changed.set()

    def take_replacement(self, attempt: Attempt, pod: PodView) -> bool:
        """Whether the pod is stranded, and its task may have another."""
        if not _was_turned_down_for_its_workspace(pod) or self._is_held(pod.pod):
            return False
        counts, task = self._replacements[attempt.run.id], (attempt.task_id, attempt.map_index)
        counts[task] += 1
        return counts[task] <= _MOST_REPLACEMENTS

    def close_run(self, run: RunRef) -> None:
        self._replacements.pop(run.id, None)

    def _is_held(self, pod: Json) -> bool:
        """One that has not been turned down may have its node already, in the scheduler's memory."""
        return any(not (each.is_final or each.condition_is("PodScheduled", "False")) for _, each in self._sharing(pod))

    def _sharing(self, pod: Json) -> Iterator[tuple["Tracked", PodView]]:
        for tracked in self._pods.values():
            if tracked.pod and _workspace_of(tracked.pod) == _workspace_of(pod):
                yield tracked, PodView(tracked.pod)


def _workspace_of(pod: Json) -> tuple[str, str] | None:
    label = pod["metadata"].get("labels", {}).get(names.WORKSPACE_LABEL)
    return (pod["metadata"]["namespace"], label) if label else None


def _was_turned_down_for_its_workspace(pod: PodView) -> bool:
    if not _workspace_of(pod.pod) or "pod affinity rules" not in pod.conditions.get("PodScheduled", {}).get(
        "message", ""
    ):
        return False
    affinity = pod.spec.get("affinity", {}).get("podAffinity", {})
    return len(affinity.get("requiredDuringSchedulingIgnoredDuringExecution", ())) == 1  # the user has added none
