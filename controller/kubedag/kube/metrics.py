"""Prometheus metrics. Labels go no finer than the Dag, and only so many Dags get series of their own."""

import logging
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from kubedag.core.states import ENDED, FINISHED, RunState, RunType, TaskState
from kubedag.engine.ports.observer import DagView, Observer, RunView, TaskView
from kubedag.kube.client import Client
from kubedag.kube.lease import Lease
from kubedag.kube.operator.operator import Operator
from kubedag.resources.findings import PROBE_PREFIX

log = logging.getLogger(__name__)

MAX_LABELLED_DAGS = 1000
OTHER_DAGS = ("", "(other)")
PROBES = ("", "(doctor)")
_DURATIONS = (1, 2.5, 5, 10, 30, 60, 180, 600, 1800, 3600, 10800, 43200)
_DELAYS = (0.01, 0.05, 0.25, 1, 2.5, 5, 15, 60, 300, 1800)


class RunMetrics(Observer):
    """Counts what the engine reports, and logs the end of each run."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str) -> Counter:
            return Counter(f"kubedag_{name}", text, ["namespace", "dag", "state"], registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"kubedag_{name}_seconds", text, buckets=buckets, registry=registry)

        self._runs = counter("runs", "Runs that ended.")
        self._tasks = counter("tasks", "Tasks that finished, or that went up for retry.")
        self._run_time = histogram("run_duration", "The time that a run spent working, when it ends.", _DURATIONS)
        self._task_time = histogram("task_duration", "From the start of a task's code to its end.", _DURATIONS)
        self._run_delay = histogram("scheduling_delay", "From when a scheduled run was due to its start.", _DELAYS)
        self._task_delay = histogram("task_start_delay", "From getting a slot to the start of the code.", _DELAYS)
        self._since = time.time()
        self._states: dict[int, RunState] = {}  # of open runs
        self._queued_at: dict[tuple[int, str, int], float] = {}
        self._labelled: set[tuple[str, str]] = set()

    def dag_changed(self, dag: DagView) -> None:
        self._labels(dag.namespace, dag.name)

    def run_changed(self, run: RunView) -> None:
        before = self._states.pop(run.ref.id, run.state if run.was_closed else None)
        if run.is_open:
            self._states[run.ref.id] = run.state
        if run.state == before or (before is None and not run.is_open):  # a closed run is reported when repaired
            return
        # Open runs are reported again after a restart, and a run that is repaired starts again.
        is_new = before in (None, RunState.QUEUED) and (run.started_at or 0) >= self._since
        is_repaired = run.idle > 0 or run.state == RunState.QUEUED
        if is_new and not is_repaired and run.started_at and run.run_type == RunType.SCHEDULED:
            self._run_delay.observe(run.started_at - run.run_after.timestamp())
        if run.state in ENDED and run.ended_at and run.ended_at >= self._since:
            self._runs.labels(*self._labels(run.ref.namespace, run.ref.dag), run.state).inc()
            self._run_time.observe(max(run.ended_at - (run.started_at or run.ended_at) - run.idle, 0))
            fields = {"namespace": run.ref.namespace, "dag": run.ref.dag, "run": run.ref.name}
            log.info("run ended", extra=fields | {"state": str(run.state), "reason": run.reason})

    def task_changed(self, task: TaskView) -> None:
        key = (task.run.id, task.task_id, task.map_index)
        if task.state == TaskState.QUEUED:
            self._queued_at.setdefault(key, time.time())
            return
        if (queued_at := self._queued_at.pop(key, None)) and task.started_at:
            self._task_delay.observe(max(0, task.started_at - queued_at))
        if task.state in FINISHED or task.state == TaskState.UP_FOR_RETRY:
            self._tasks.labels(*self._labels(task.run.namespace, task.run.dag), task.state).inc()
            if task.started_at and task.ended_at:
                self._task_time.observe(max(task.ended_at - task.started_at - task.idle, 0))

    def _labels(self, namespace: str, name: str) -> tuple[str, str]:
        if name.startswith(PROBE_PREFIX):  # each has a new name, and would keep a label from a real Dag
            return PROBES
        dag = (namespace, name)
        if dag not in self._labelled:
            if len(self._labelled) >= MAX_LABELLED_DAGS:
                return OTHER_DAGS
            self._labelled.add(dag)
            for state in ENDED:  # from zero, or `increase` would miss the first failure
                self._runs.labels(*dag, state)
        return dag


class StateMetrics(Collector):
    """What is read off the controller at each scrape."""

    def __init__(self, client: Client, lease: Lease) -> None:
        self.operator: Operator | None = None
        self._client = client
        self._lease = lease

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("kubedag_leader", "Whether this replica holds the lease.", self._lease.is_held())
        text = "Calls to the Kubernetes API. Code 0 is a call that broke or got no answer."
        requests = CounterMetricFamily("kubedag_api_requests", text, labels=["method", "code"])
        for (method, code), count in self._client.requests.items():
            requests.add_metric([method, str(code)], count)
        yield requests
        if self.operator:
            yield from _of_operator(self.operator)


def _of_operator(operator: Operator) -> Iterator[Metric]:
    stats = operator.tools.engine.stats()
    for name, text in {
        "open_runs": "Runs that are queued or in progress.",
        "active_tasks": "Tasks that hold a slot.",
        "waiting_tasks": "Tasks that wait for a slot.",
        "store_ok": "Whether the database takes writes.",
        "store_full": "Whether writes fail because the database's volume is full.",
        "store_used_bytes": "What the database holds.",
        "store_size_bytes": "What the database was given.",
        "store_free_bytes": "What the database can still take.",
        "volume_free_bytes": "What is free on SQLite's volume.",
    }.items():
        if name in stats:
            yield GaugeMetricFamily(f"kubedag_{name}", text, stats[name])
    for name, text in {
        "removed_log_bytes": "Logs that were removed to make room, as stored.",
        "removed_file_bytes": "Files that gave way to newer ones, before their runs had gone.",
        "removed_runs": "Runs that were removed to make room, before their retention was over.",
    }.items():
        yield CounterMetricFamily(f"kubedag_{name}", text, stats[name])
    yield GaugeMetricFamily("kubedag_log_url_ok", "Whether the log URL takes writes.", stats["log_url_ok"])
    files = GaugeMetricFamily("kubedag_files_bytes", "Stored files, with uploads under way.", labels=["namespace"])
    for namespace, size in operator.tools.engine.file_usage().items():
        files.add_metric([namespace], size)
    yield files
    text = "When a run of the Dag last ended as a success, or 0."
    successes = GaugeMetricFamily("kubedag_last_success_timestamp_seconds", text, labels=["namespace", "dag"])
    for namespace, dag, at in operator.tools.engine.last_successes():
        successes.add_metric([namespace, dag], at)
    yield successes
    dags = GaugeMetricFamily("kubedag_dags", "Dags by state.", labels=["state"])
    states = [
        "stalled" if v.problem_reason else "paused" if v.is_paused else "ready" for v in operator.dags.views.values()
    ]
    for state in "ready", "paused", "stalled":
        dags.add_metric([state], states.count(state))
    yield dags
    depth = GaugeMetricFamily("kubedag_queue_depth", "Objects that wait for the operator.", labels=["queue"])
    errors = CounterMetricFamily("kubedag_queue_errors", "Tries at an object that failed.", labels=["queue"])
    for queue in operator.queues:
        depth.add_metric([queue.name], len(queue))
        errors.add_metric([queue.name], queue.failures)
    yield from (depth, errors)
    yield CounterMetricFamily("kubedag_events_dropped", "Events past their rate.", operator.tools.events.dropped)


def new_registry() -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry
