"""Pools: their slots go to the engine, and their use comes back as status."""

from collections import defaultdict

from kubedag.engine.ports.observer import TaskView
from kubedag.kube.operator.conditions import Phase, Report
from kubedag.kube.operator.reconciler import Reconciler, Tools
from kubedag.kube.watch import Key
from kubedag.resources.checks import parse_spec
from kubedag.resources.requests import PoolSpec

_ALL = ""  # in place of a name, to look which of a namespace's Pools have changed


class PoolReconciler(Reconciler):
    kind = "Pool"
    workers = 1

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._shown: defaultdict[str, dict[str, tuple[int, int, int]]] = defaultdict(dict)  # by namespace and name

    def task_changed(self, task: TaskView) -> None:
        if self._shown.get(task.run.namespace):
            self.queue.add((task.run.namespace, _ALL), delay=1)

    async def reconcile(self, key: Key) -> None:
        namespace, name = key
        body, shown = self.objects.get(key), self._shown[namespace]
        if name == _ALL:
            for each in [each for each, usage in shown.items() if usage != self.engine.pool_usage(namespace, each)]:
                self.queue.add((namespace, each))
            return
        if body is None:
            shown.pop(name, None)
            self.engine.remove_pool(*key)
            return
        spec, problems = parse_spec(PoolSpec, body.get("spec"))
        if spec is None:
            self.publish(body, Report(Phase.STALLED, problems[0].reason, "; ".join(map(str, problems)), {}))
            return
        if name not in shown or shown[name][0] != spec.slots:
            self.engine.apply_pool(*key, spec.slots)
        _, used, waiting = shown[name] = self.engine.pool_usage(*key) or (spec.slots, 0, 0)
        self.publish(body, Report(Phase.READY, "Accepted", "Tasks can use it.", {"used": used, "waiting": waiting}))
