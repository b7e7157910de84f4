"""The engine on a real database and a virtual clock, with scripted pods that outlive it.

A task's `bash` is its script, in words: `sleep=5 fail=2 return="x"` takes five seconds, fails on its first two
attempts, and then returns "x". `slow=1` makes its first attempt take long, and a word such as `skip_on=b` is for
one item only. `reasons=Evicted,Error` fails its first attempts for those reasons.
"""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass, field, replace

from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from kubedag.core.snapshot import WHOLE, label
from kubedag.engine.engine import Engine
from kubedag.engine.ports.observer import Observer
from kubedag.engine.ports.runtime import Outcome, Surroundings, Verdict
from kubedag.engine.settings import Settings
from kubedag.protocol.questions import QUESTION_KEY
from kubedag.store import tables, xcoms
from kubedag.store.store import Store
from tests.engine.virtual_time import now

NS = "team"


def task(task_id, script="", upstream=(), **fields):
    return {"id": task_id, "bash": script or "ok", "upstream": list(upstream), **fields}


@dataclass
class Pod:
    name: str
    run: object
    task_id: str
    map_index: int
    job: dict
    started_at: float
    outcome: Outcome | None = None
    ended_at: float | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    image: str | None = None
    pod_template: dict | None = None
    resources: dict | None = None

    def end(self, outcome):
        if not self.outcome:
            self.outcome, self.ended_at = outcome, now()
            self.ended.set()


class Cluster:
    """A Runtime. `ledger` has every pod that ever ran."""

    def __init__(self):
        self.pods = {}
        self.ledger = []
        self.closed_runs = []
        self.variables = {}
        self.code = None
        self.around = Surroundings({})
        self.chance = None  # if set, news of pods comes late, twice or never
        self.workspaces = set()  # by run
        self.is_in_charge = lambda attempt: True  # false for the attempts of an engine that has crashed
        self.expected = {}  # by name: the task, and since when
        self._seen = Counter()

    prepares = True
    timeout_grace = 0

    def expect(self, expected, launch):
        self.expected[expected.name] = expected.task_id, now()

    def forget(self, name):
        self.expected.pop(name, None)

    async def execute(self, attempt):
        pod = self.pods.get(attempt.name)
        if pod is None:
            if attempt.handle:
                return Outcome(Verdict.FAILED, "Lost")
            if attempt.stop_requested.is_set():
                return Outcome(Verdict.NOT_STARTED)
            launch = await attempt.launch()
            pod = self._create(attempt, launch.job)
            pod.image, pod.pod_template, pod.resources = launch.image, launch.pod_template, launch.resources
            if launch.workspace:
                self.workspaces.add(attempt.run.id)
            await asyncio.sleep(0.01)
        attempt.created(pod.name)
        for delay in self._deliveries():
            asyncio.get_running_loop().call_later(delay, self._tell_again, attempt, pod)
        if not self.chance or self.chance.random() < 0.7:
            attempt.started()
        waits = [asyncio.create_task(event.wait()) for event in (pod.ended, attempt.stop_requested)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        if not pod.outcome:
            await asyncio.sleep(2)
            pod.end(Outcome(Verdict.SUCCESS, exit_code=0))  # it handles SIGTERM
        if self.chance:
            await asyncio.sleep(self.chance.choice([0, 0, 0, 0.5, 45]))  # the last as when only a new listing shows it
        return replace(pod.outcome, usage={"started_at": pod.started_at, "seconds": pod.ended_at - pod.started_at})

    def _deliveries(self):
        return self.chance.sample([0, 0.01, 2, 30], self.chance.randrange(3)) if self.chance else []

    def _tell_again(self, attempt, pod):
        if self.is_in_charge(attempt):
            attempt.created(pod.name)
            attempt.started()

    async def release(self, attempt):
        await asyncio.sleep(0.01)
        if attempt.name in self.pods and not attempt.log.cursor:
            await attempt.log.write(f"log of {attempt.name}\n".encode(), "end")

    async def discard(self, attempt):
        await asyncio.sleep(0.01)
        self.pods.pop(attempt.name, None)

    async def sweep(self, keep):
        self.pods = {name: pod for name, pod in self.pods.items() if name in keep}

    async def close_run(self, run, workspace, succeeded):
        await asyncio.sleep(0.01)
        self.closed_runs.append(run.id)
        if succeeded:
            self.workspaces.discard(run.id)

    async def has_workspace(self, run):
        return run.id in self.workspaces

    async def drop_workspace(self, run):
        self.workspaces.discard(run.id)
        return True

    async def read_code(self, run, code):
        return self.code if code and not code.git else None

    async def surroundings(self, run, launch):
        return self.around

    async def read_variable(self, namespace, key):
        return self.variables.get(key)

    async def authenticate(self, attempt, token):
        return token == f"token-of-{attempt.name}"

    def ran(self, task_id=None):
        return [pod for pod in self.ledger if task_id in (None, pod.task_id)]

    def peak(self, pods=None):
        edges = [edge for pod in pods or self.ledger for edge in ((pod.started_at, 1), (pod.ended_at, -1))]
        level = highest = 0
        for _, change in sorted(edges):
            level += change
            highest = max(highest, level)
        return highest

    def _create(self, attempt, job):
        pod = self.pods[attempt.name] = Pod(attempt.name, attempt.run, attempt.task_id, attempt.map_index, job, now())
        self.ledger.append(pod)
        words = dict(word.partition("=")[::2] for word in job["spec"].get("script", "").split())
        self._seen[attempt.run.id, attempt.task_id, attempt.map_index] += 1
        count = self._seen[attempt.run.id, attempt.task_id, attempt.map_index]
        is_slow = count <= int(words.get("slow", 0)) or _is_for_item(pod, words, "slow_on")
        seconds = 1000 if is_slow else float(words.get("sleep", 1))
        asyncio.get_running_loop().call_later(seconds, pod.end, _scripted(pod, words, count))
        return pod


def _is_for_item(pod, words, word):
    return words.get(word) == str(pod.job["context"].get("item"))


def _scripted(pod, words, count):
    context = pod.job["context"]
    if pod.job["kind"] == "git":
        return Outcome(Verdict.SUCCESS, xcoms={"return_value": b'{"archive": "abc", "commit": "c1"}'})
    if (asks := pod.job["spec"].get("options", {}).get("asks")) and "question" not in context:
        xcoms = {QUESTION_KEY: json.dumps(asks).encode(), "draft": b"1"}
        return Outcome(Verdict.NOT_YET, xcoms=xcoms, again_at=asks.get("within") and now() + asks["within"])
    if "Fail" in context.get("answer", ""):
        return Outcome(Verdict.FAILED, "Error")
    if count <= int(words.get("unstarted", 0)):
        return Outcome(Verdict.NOT_STARTED, "Preempted")
    if reason := dict(enumerate(words.get("reasons", "").split(","), 1)).get(count):
        return Outcome(Verdict.FAILED, reason)
    fails_here = words.get("fail_on") in (context.get("logical_date", "")[:10], str(context.get("item")))
    if count <= int(words.get("fail", 0)) or fails_here:
        return Outcome(Verdict.FAILED, "Error", "exit code 1", 1, {"partial": b"1"})
    if "skip" in words or _is_for_item(pod, words, "skip_on"):
        return Outcome(Verdict.SKIPPED, exit_code=99)
    if _is_for_item(pod, words, "none_on"):
        return Outcome(Verdict.SUCCESS, exit_code=0)
    value = words.get("return") or json.dumps(context.get("item", pod.name))
    return Outcome(Verdict.SUCCESS, exit_code=0, xcoms={"return_value": value.encode()})


class FlakyStore(Store):
    """Takes a moment over everything, and can be down, or lose the answer to a commit that held."""

    is_down = False
    loses_answers = 0

    async def _on(self, threads, work, *arguments):
        await asyncio.sleep(0.002)
        if self.is_down:
            raise OperationalError("", None, ConnectionError("down"))
        result = work(*arguments)
        await asyncio.sleep(0.002)
        if self.loses_answers and work == self._commit:
            self.loses_answers -= 1
            raise OperationalError("", None, ConnectionError("reset"))
        return result


class Seen(Observer):
    def __init__(self):
        self.dags, self.runs, self.backfills = {}, {}, {}

    def dag_changed(self, dag):
        self.dags[dag.name] = dag

    def run_changed(self, run):
        self.runs[run.ref.id] = run

    def backfill_changed(self, backfill):
        self.backfills[backfill.name] = backfill


class World:
    def __init__(self, url):
        self.url = url
        self.cluster = Cluster()
        self.seen = Seen()
        self.specs, self.pools, self.backfills = {}, {}, {}
        self.settings = {}
        self.store = FlakyStore.open(url)
        self.engine = None
        self.cluster.is_in_charge = self._is_in_charge

    def _is_in_charge(self, attempt):
        parts = self.engine.parts
        return parts.registry.is_started and attempt.journal is parts.journal

    async def start(self, **settings):
        self.settings |= settings
        self.store = FlakyStore(self.store.database)
        self.engine = Engine(self.store, self.cluster, Settings(clock=now, **self.settings), [self.seen])
        await self.engine.load()
        for (namespace, name), spec in self.specs.items():
            self.engine.apply_dag(namespace, name, spec)
        for name, slots in self.pools.items():
            self.engine.apply_pool(NS, name, slots)
        for name, spec in self.backfills.items():
            self.engine.apply_backfill(NS, name, name, spec)
        await self.engine.start()

    async def crash(self):
        """What was not committed is lost."""
        self.engine._writer.cancel()
        await asyncio.wait([self.engine._writer])
        await self.engine.close()

    async def restart(self, after=0, **settings):
        await self.crash()
        await asyncio.sleep(after)
        await self.start(**settings)

    def apply(self, *tasks, name="d", namespace=NS, **fields):
        self.specs[namespace, name] = {"tasks": list(tasks), **fields}
        self.engine.apply_dag(namespace, name, self.specs[namespace, name])

    def pool(self, name, slots):
        self.pools[name] = slots
        self.engine.apply_pool(NS, name, slots)

    def backfill(self, name, spec):
        self.backfills[name] = spec
        self.engine.apply_backfill(NS, name, name, spec)

    async def trigger(self, name="d", namespace=NS, **request):
        return (await self.engine.trigger(namespace, name, **request)).ref.id

    async def run(self, *tasks, **fields):
        self.apply(*tasks, **fields)
        run = await self.trigger(fields.get("name", "d"))
        await self.idle()
        return run

    async def would_clear(self, run, task_ids, **options):
        """As labels, such as a or a[1]."""
        preview = await self.engine.clear(run, task_ids, dry_run=True, **options)
        return [label(each.task_id, index) for each in preview.runs for index in each.indexes or [WHOLE]]

    async def idle(self, within=30 * 86400):
        pause, deadline = 0.1, now() + within
        while True:
            await asyncio.sleep(pause)
            if not self.engine.parts.registry.runs:
                return await self.engine.settled()
            assert now() < deadline, [
                self.engine.explain(r.namespace, r.dag, r.id) for r in self.engine.parts.registry.runs.values()
            ]
            pause *= 1.2

    def rows(self, table, **where):
        table = getattr(tables, table)
        return self.query(lambda sql: sql.execute(select(table).filter_by(**where).order_by(*table.primary_key)).all())

    def query(self, query):
        with self.store.database.connect() as sql:
            return query(sql)

    def run_row(self, run):
        return self.rows("runs", id=run)[0]

    def task_row(self, run, task_id, map_index=-1):
        return self.rows("tasks", run=run, task_id=task_id, map_index=map_index)[0]

    def states(self, run):
        return {row.task_id: row.state for row in self.rows("tasks", run=run, map_index=-1)}

    def dates(self, **where):
        return [f"{row.logical_date:%m-%d %H:%M}" for row in self.rows("runs", **where)]

    def xcom(self, run, task_id, key="return_value"):
        return json.loads(self.query(lambda sql: xcoms.pull(sql, run, task_id, key)))
