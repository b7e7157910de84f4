"""Each case is a Dag at a limit. They run alone, together, and together in ten namespaces, under the chart's limit."""

import asyncio
import base64
import contextlib
import os
import random
import shlex
import time
import zlib
from functools import partial

import aiohttp
import orjson

from benchmarks.standin.rig import open_rig
from kubedag.agent.layout import Use
from kubedag.cli.controller import API_PORT
from kubedag.engine.ports.configmap_code import config_maps_of
from kubedag.protocol.result import SUCCESS
from kubedag.resources.values import API_VERSION
from kubedag.web.app import API

from .cap import Cap
from .cluster import Cluster, checksum_of, result_file

CAP = int(os.environ.get("KUBEDAG_BENCH_CAP_MIB", "1280")) << 20
_TEXT = "x" * 6_000_000
_PAIRS = [[i % 10, i % 7] for i in range(1_000_000)]  # 6 MB as JSON, and 90 MB in Python


def _task(task_id, width=None, upstream=(), script="true", **fields):
    items = {"forEach": list(range(width))} if width else {}
    return {"id": task_id, "bash": script, "upstream": list(upstream), **items, **fields}


def _checksum(text):
    return len(text), zlib.crc32(text)


def _answer(value):
    return _checksum(orjson.dumps({"result": value}) + b"\n")


def _returns(value):
    file = result_file(value)
    return lambda pod: asyncio.sleep(0, file)


def _has_script(script):
    async def program(pod):
        got = (await pod.ask("job"))["spec"]["script"]
        assert shlex.split(got) == script.split(), got

    return program


class Case:
    """Its methods give a Dag's fields, and put what its pods do in the cluster."""

    def __init__(self, cluster, namespaces):
        self.cluster, self.namespaces = cluster, namespaces
        self.programs = cluster.programs

    def results(self):
        """25 results of 6 MB at once. The last of them is read back."""
        expected = _answer(_TEXT)

        async def check(pod):
            assert await pod.checksum("xcom_pull", task_ids="texts", map_indexes=24) == expected

        self.programs |= {"texts": _returns(_TEXT), "last": check}
        return {"tasks": [_task("texts", 25), _task("last", upstream=["texts"])]}

    def templates(self):
        """24 templates that each pull 60 MB."""
        self.programs |= {"texts": _returns(_TEXT), "count": _has_script("echo 60000000")}
        script = "echo {{ ti.xcom_pull('texts') | map('length') | sum }}"
        return {"tasks": [_task("texts", 10), _task("count", 24, ["texts"], script)]}

    def pairs(self):
        """A template pulls a million pairs. Another pulls ten million, which is past its limit, and fails."""
        self.programs |= {"pairs": _returns(_PAIRS), "one": _has_script("echo 1000000")}
        one = _task("one", None, ["pairs"], "echo {{ ti.xcom_pull('pairs', map_indexes=3) | length }}")
        every = _task("all", None, ["pairs"], "echo {{ ti.xcom_pull('pairs') | length }}", allowFailure=True)
        return {"tasks": [_task("pairs", 10), one, every, _task("after", None, ["all"], triggerRule="all_failed")]}

    def pulls(self):
        """24 tasks each pull 60 MB from the task API, and so do 4 users from the web API."""
        expected, shown = _answer([_TEXT] * 10), _checksum(orjson.dumps([_TEXT] * 10))

        async def pull(pod):
            assert await pod.checksum("xcom_pull", task_ids="texts") == expected

        async def browse(pod):
            path = f"{API}/namespaces/{pod.namespace}/dags/pulls/runs/latest/tasks/texts/xcom"
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session,
                session.get(f"http://127.0.0.1:{API_PORT}{path}", headers={"Authorization": "Bearer reader"}) as answer,
            ):
                assert await checksum_of(answer.content.read) == shown

        self.programs |= {"texts": _returns(_TEXT), "pull": pull, "browse": browse}
        return {"tasks": [_task("texts", 10), _task("pull", 24, ["texts"]), _task("browse", 4, ["texts"])]}

    def jobs(self):
        """24 tasks run for 20 s each, with 6 MB of rendered arguments."""

        async def run(pod):
            assert (await pod.ask("job"))["spec"]["kwargs"] == {"text": _TEXT}
            await asyncio.sleep(20)

        self.programs |= {"text": _returns(_TEXT), "call": run}
        python = {"source": "def main(text): pass", "kwargs": {"text": "{{ ti.xcom_pull('text') }}"}}
        return {"tasks": [_task("text"), {"id": "call", "upstream": ["text"], "python": python, "forEach": [0] * 24}]}

    def items(self):
        """A forEach over 30 MB of pairs, in five items."""

        async def check(pod):
            assert (await pod.ask("job"))["context"]["item"] == _PAIRS

        self.programs |= {"pairs": _returns(_PAIRS), "each": check}
        return {"tasks": [_task("pairs", 5), _task("each", None, ["pairs"], forEach={"task": "pairs"})]}

    def wide(self):
        """A run of 80,000 tasks with items of 200 bytes, which then stays open for 5 s."""
        items = "{{ [{'path': 'x' * 180}] * 20000 }}"
        wide = [{"id": f"wide{n}", "empty": {}, "forEach": items} for n in range(4)]
        return {"tasks": [*wide, {"id": "stay", "wait": {"for": 5}, "upstream": [each["id"] for each in wide]}]}

    def code(self):
        """30 MiB of code in ConfigMaps, which 8 tasks fetch."""
        archive = random.Random(0).randbytes(30 << 20)
        expected = _answer(base64.b64encode(archive).decode())
        for config_map in config_maps_of(archive, "code", 750 << 10):
            for namespace in self.namespaces:
                self.cluster.put("configmaps", namespace, config_map | {"metadata": dict(config_map["metadata"])})

        async def fetch(pod):
            assert await pod.checksum("code_get", digest=(await pod.ask("job"))["code"]["archive"]) == expected

        self.programs["fetch"] = fetch
        return {"tasks": [_task("fetch", 8)], "code": {"configMap": "code"}}

    def early(self):
        """12 chains of three tasks, whose pods start ahead of them."""
        self.cluster.with_channels["early"] = 3
        steps = [(chain, step) for chain in range(12) for step in range(3)]
        return {"tasks": [_task(f"t{chain}-{n}", None, [f"t{chain}-{n - 1}"] * bool(n)) for chain, n in steps]}

    def shared(self):
        """200 tasks in shared pods, with a log and a result of 50 KB each."""
        self.cluster.with_channels["shared"] = 0.1
        return {"tasks": [_task("turn", 200, pod="shared")]}

    def files(self):
        """8 tasks each save 16 MiB, and one fetches them all."""

        async def save(pod):
            return result_file("saved", outputs=await pod.store(16 << 20))

        async def gather(pod):
            digests = list(filter(None, (await pod.ask("job"))["inputs"].values()))
            assert len(digests) == 8
            for digest in digests:
                await pod.fetch(digest)

        self.programs |= {"save": save, "gather": gather}
        return {"tasks": [_task("save", 8, outputs=True), _task("gather", None, ["save"], inputs=["save"])]}

    def cache(self):
        """10 results of 6 MB are cached, and a second run takes them from there."""
        expected = _answer(_TEXT)

        async def check(pod):
            assert await pod.checksum("xcom_pull", task_ids="cached", map_indexes=9) == expected

        self.programs |= {"cached": _returns(_TEXT), "reader": check}
        cached = _task("cached", 10, script="echo {{ item }}", cache=True)
        return {"tasks": [cached, _task("reader", upstream=["cached"])], "maxActiveRuns": 1}

    def packages(self):
        """2,000 requirements are installed, as 32 MiB, which 8 tasks fetch."""
        platform = f"linux-{'0' * 32}"

        async def install(pod):
            stored = {"lock": await pod.store(200_000), "platform": platform, "stored": await pod.store(32 << 20)}
            return result_file(stored, SUCCESS)

        async def use(pod):
            await pod.fetch(await pod.ask("packages_get", platform=platform))

        self.programs |= {"use:packages": install, "use": use}
        return {"tasks": [_task("use", 8, requirements=[f"package-{number}==1.0" for number in range(2000)])]}

    def groups(self):
        """250 TaskGroups of 1.2 MB in all, with 1,000 tasks."""
        tasks = [{"id": f"t{number}", "empty": {}} for number in range(4)]
        for namespace in self.namespaces:
            for number in range(250):
                body = {"apiVersion": API_VERSION, "kind": "TaskGroup", "metadata": {"name": f"group-{number}"}}
                spec = {"params": {"text": "x" * 4800}, "tasks": tasks}
                self.cluster.put("taskgroups", namespace, body | {"spec": spec})
        return {"tasks": [{"id": f"g{number}", "uses": f"group-{number}"} for number in range(250)]}


CASES = [name for name in vars(Case) if not name.startswith("_")]


async def _run_neighbour(rig, cap, seconds):
    """Again and again, a small Dag of another namespace, whose second task has the first one's result in a template."""
    rig.api.programs["second"] = _has_script("echo done")
    tasks = [_task("first"), _task("second", None, ["first"], "echo {{ ti.xcom_pull('first') }}")]
    rig.apply("Dag", "small", {"tasks": tasks}, "neighbour")
    while True:
        start = time.perf_counter()
        await _until_succeeded(rig, cap, [rig.apply("DagRun", f"small-{len(seconds)}", {"dag": "small"}, "neighbour")])
        seconds.append(time.perf_counter() - start)
        await asyncio.sleep(1)


async def _until_succeeded(rig, cap, runs):
    def are_done():
        assert not cap.kills, "the cap was passed, and the kernel killed a process"
        if rig.api.failures:
            raise rig.api.failures[0]
        statuses = [run.get("status", {}) for run in runs]
        assert all(status.get("state") != "failed" for status in statuses), statuses
        return all(status.get("state") == "success" for status in statuses)

    await rig.until(are_done)


def _crowd(rig):
    """More small Dags and Pools than the controller accepts, from one namespace."""
    rig.api.put("namespaces", None, {"metadata": {"name": "crowd"}})
    chain = [_task(f"t{number}", None, [f"t{number - 1}"] * bool(number)) for number in range(5)]
    dags = [rig.apply("Dag", f"dag-{number}", {"tasks": chain}, "crowd") for number in range(6000)]
    return dags + [rig.apply("Pool", f"pool-{number}", {"slots": 1}, "crowd") for number in range(18_000)]


async def measure(cases, copies, url, is_crowded=False):
    cluster, namespaces, small = Cluster(), [f"team-{number}" for number in range(copies)], []
    specs = {name: getattr(Case(cluster, namespaces), name)() for name in cases}
    for name in *namespaces, "neighbour":
        cluster.put("namespaces", None, {"metadata": {"name": name}})
    with contextlib.closing(Cap(CAP)) as cap:
        async with open_rig(url, api=cluster) as rig:
            places = [(name, namespace) for name in cases for namespace in namespaces]
            dags = [rig.apply("Dag", name, specs[name], namespace) for name, namespace in places]
            rig.start()
            cap.add(rig.process.pid)
            await rig.until(lambda: all("status" in dag for dag in dags))
            crowd = _crowd(rig) if is_crowded else []
            await rig.until(lambda: all("status" in each for each in crowd))
            start, neighbour = time.perf_counter(), asyncio.create_task(_run_neighbour(rig, cap, small))
            try:
                runs = [rig.apply("DagRun", name, {"dag": name}, namespace) for name, namespace in places]
                runs += [rig.apply("DagRun", "again", {"dag": name}, each) for name, each in places if name == "cache"]
                await _until_succeeded(rig, cap, runs)
                seconds = time.perf_counter() - start
                await rig.until(lambda: small or neighbour.done())
            finally:
                if not neighbour.cancel():
                    neighbour.result()
        return {
            "peak_mb": cap.peak / 2**20,
            "seconds": seconds,
            "small_run_median": sorted(small)[len(small) // 2],
            "in_early_pods": cluster.performed[Use.EARLY],
            "in_shared_pods": cluster.performed[Use.SHARED],
            "crowd_stalled": sum("Stalled" in str(each["status"]) for each in crowd),
            "cache_hits": 20 * copies * ("cache" in cases) - cluster.performed["cached"],
        }


async def resources(url):
    """1,000 Dags of 1 MB and 2,000 DagRuns with a full conf, through a restart. Most of both must wait for room."""
    cluster = Cluster()
    large = {"tasks": [_task(f"t{number}", script="x" * 100_000) for number in range(10)]}
    staying = {"tasks": [{"id": "stay", "wait": {"for": 3600}}], "maxActiveRuns": 1}
    request = {"dag": "staying", "conf": {"text": "x" * 255_000}}
    for name in "large", "neighbour":
        cluster.put("namespaces", None, {"metadata": {"name": name}})
    with contextlib.closing(Cap(CAP)) as cap:
        async with open_rig(url, api=cluster) as rig:
            rig.apply("Dag", "staying", staying)
            dags = [rig.apply("Dag", f"large-{number}", large, "large") for number in range(1000)]
            runs = [rig.apply("DagRun", f"run-{number}", request) for number in range(2000)]
            start = time.perf_counter()
            for name in "first", "restarted":
                rig.start()
                cap.add(rig.process.pid)
                await rig.until(lambda: all("status" in each for each in (*dags, *runs)))
                rig.apply("Dag", name, {"tasks": [_task("only")]}, "neighbour")
                await _until_succeeded(rig, cap, [rig.apply("DagRun", name, {"dag": name}, "neighbour")])
                await rig.stop()
        return {
            "peak_mb": cap.peak / 2**20,
            "seconds": time.perf_counter() - start,
            "dags_loaded": sum("version" in dag["status"] for dag in dags),
            "runs_accepted": sum("runId" in run["status"] for run in runs),
        }


async def hooks(url):
    """45,000 items end at once, and the hook of each needs a pod."""
    cluster = Cluster()
    each = {"empty": {}, "forEach": "{{ [0] * 15000 }}", "onSuccess": {"bash": "echo {{ ti.map_index }}"}}
    with contextlib.closing(Cap(CAP)) as cap:
        async with open_rig(url, api=cluster) as rig:
            rig.apply("Dag", "hooks", {"tasks": [{"id": f"each{number}", **each} for number in range(3)]})
            rig.start()
            cap.add(rig.process.pid)
            start = time.perf_counter()
            await _until_succeeded(rig, cap, [rig.apply("DagRun", "hooks", {"dag": "hooks"})])
            await rig.until(lambda: cluster.performed.total() == 45_000)
        return {"peak_mb": cap.peak / 2**20, "seconds": time.perf_counter() - start}


WORKLOADS = {
    **{name: partial(measure, [name], 1) for name in CASES},
    "resources": resources,
    "hooks": hooks,
    "all": partial(measure, CASES, 1),
    "all-x10": partial(measure, CASES, 10),
    "full": partial(measure, CASES, 10, is_crowded=True),
}
