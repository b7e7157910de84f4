"""Pools: their slots go to the engine, and their use comes back as status."""

from collections import defaultdict

from kubedag.engine.ports.observer import TaskView
from kubedag.kube.operator.conditions import Phase, Report
from kubedag.kube.operator.reconciler import Reconciler, Tools
from kubedag.kube.watch import Key
from kubedag.resources.checks import parse_spec
from kubedag.resources.requests import PoolSpec


class PoolReconciler(Reconciler):
    kind = "Pool"
    workers = 1

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._slots: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by namespace and name

    def task_changed(self, task: TaskView) -> None:
        for name in self._slots.get(task.run.namespace, ()):
            self.queue.add((task.run.namespace, name), delay=1)

    async def reconcile(self, key: Key) -> None:
        namespace, name = key
        body, known = self.objects.get(key), self._slots[namespace]
        if body is None:
            known.pop(name, None)
            self.engine.remove_pool(*key)
            return
        spec, problems = parse_spec(PoolSpec, body.get("spec"))
        if spec is None:
            self.publish(body, Report(Phase.STALLED, problems[0].reason, "; ".join(map(str, problems)), {}))
            return
        if known.get(name) != spec.slots:
            known[name] = spec.slots
            self.engine.apply_pool(*key, spec.slots)
        _, used, waiting = self.engine.pool_usage(namespace)[name]
        self.publish(body, Report(Phase.READY, "Accepted", "Tasks can use it.", {"used": used, "waiting": waiting}))
