"""Counts what the operator keeps of the cluster's resources, so that their number cannot end the controller."""

from collections import Counter

from kubedag.engine.state.load import Load

_OWN_BYTES = 16 << 20  # what they take beyond this counts as Dags do
_ALWAYS_ALLOWED = 256 << 10  # for a namespace, however full the controller is
_SHARE = 9  # a namespace may have this many times what would be left, so that some is left for the next
_SHARE_WITH_DAGS = 19  # likewise, of the memory for Dags: half of what its own Dags must leave is for its resources
_LEAST_LEFT = 1 << 20  # so that a namespace with few Dags never waits for that memory


class ResourceRoom:
    def __init__(self, load: Load) -> None:
        self.capacity = load.dags.capacity * 3 // 8
        self.total = 0
        self._load = load
        self._of_namespace: Counter[str] = Counter()
        self._excess: Counter[str] = Counter()  # what has grown past its namespace's share, as a status can

    def fits(self, namespace: str, more: int) -> bool:
        """Whatever the others' Dags and runs are using, or one namespace's wide run would keep out a small one."""
        if (own := self._of_namespace[namespace] + more) <= _ALWAYS_ALLOWED:
            return True
        left = self.capacity - self.total - more + self._excess.total() - self._excess[namespace]
        dags = self._load.dags
        left_for_dags = max(dags.capacity - dags.total - more, _LEAST_LEFT)
        is_free = self.total + more <= _OWN_BYTES or dags.of(namespace) <= _SHARE_WITH_DAGS * left_for_dags
        return is_free and own <= _SHARE * left

    def add(self, namespace: str, size: int) -> None:
        """Whether or not it fits. A negative size gives room back."""
        if size < 0 or not self.fits(namespace, size):
            self._excess[namespace] += size
            if self._excess[namespace] <= 0:
                del self._excess[namespace]
        before = max(self.total - _OWN_BYTES, 0)
        self.total += size
        self._of_namespace[namespace] += size
        if not self._of_namespace[namespace]:
            del self._of_namespace[namespace]
        if change := max(self.total - _OWN_BYTES, 0) - before:
            self._load.count_as_dags(namespace, change)
