"""The ways to run a shape once, from submitting it to seeing it finished. All raise on a wrong result."""

import abc
import asyncio
import json
import secrets
import tempfile
from pathlib import Path

from kubedag.protocol import result
from kubedag.resources.values import API_VERSION, Json
from tests.e2e.support.environment import IMAGE
from tests.e2e.support.kube import RESTRICTED, Kube, condition
from tests.e2e.support.tools import run

from .airflow_file import AIRFLOW_PROGRAMS, airflow_file
from .bed import Bed
from .meters import Usage, controller_usage
from .shapes import Shape

BARE_SIDECAR = "bare-sidecar"


def endings(pod: Json) -> dict[str, Json]:
    """How each container ended, by name. Empty until they all have."""
    states = {each["name"]: each["state"].get("terminated") for each in pod["status"].get("containerStatuses", [])}
    return states if all(states.values()) else {}


class Side(abc.ABC):
    """One round's worth. Only `run` is timed."""

    name: str
    is_peer = False
    deletes_its_pods = True

    def __init__(self, bed: Bed, shape: Shape, pod_spec: Json) -> None:
        self.bed, self.shape, self.pod_spec = bed, shape, pod_spec

    @staticmethod
    def lack(kube: Kube) -> str | None:
        """Why it cannot be measured here, if so."""
        return None

    async def prepare(self) -> None:
        return

    @abc.abstractmethod
    async def run(self) -> None: ...

    async def clean_up(self) -> None:
        """Returns when its pods are gone."""
        if not self.deletes_its_pods:
            for name in self.bed.pods.names():
                await self.bed.client.delete(f"{self.bed.pods.path}/{name}")
        await self.bed.pods.emptied()

    def usage(self) -> Usage | None:
        return None

    def message(self, pod: Json, container: Json) -> str:
        """For the stand-in kubelet: what that container would have left as its termination message."""
        raise NotImplementedError(f"{self.name} needs real pods")


class Floor(Side):
    """No controller: two plain containers a task, moving on as soon as both have ended."""

    name = "floor"

    def message(self, pod: Json, container: Json) -> str:
        return "" if container["name"] == BARE_SIDECAR else str(self.shape.results[pod["metadata"]["labels"]["task"]])

    async def run(self) -> None:
        run = secrets.token_hex(4)
        tasks: dict[str, asyncio.Task[str]] = {}
        async with asyncio.TaskGroup() as group:
            for task, parents in self.shape.upstream.items():
                tasks[task] = group.create_task(self._run_task(run, task, [tasks[each] for each in parents]))

    async def _run_task(self, run: str, task: str, parents: list[asyncio.Task[str]]) -> str:
        script = self.shape.script(task, [await parent for parent in parents])
        name, pods = f"floor-{run}-{task}", self.bed.pods
        containers = [
            {"name": container, "image": IMAGE, "command": ["sh", "-c", text], "securityContext": RESTRICTED}
            for container, text in {BARE_SIDECAR: "true", "main": f"{script} >/dev/termination-log"}.items()
        ]
        spec = {"restartPolicy": "Never", "automountServiceAccountToken": False, "containers": containers}
        metadata = {"name": name, "labels": {"task": task}}
        await self.bed.client.create(pods.path, {"metadata": metadata, "spec": spec | self.pod_spec})
        main = endings(await pods.wait_for(name, endings))["main"]
        self.bed.spawn(self.bed.client.delete(f"{pods.path}/{name}"))
        if main["exitCode"]:
            raise RuntimeError(f"the floor's task {task} failed: {main}")
        return main["message"].strip()


class Kubedag(Side):
    name = "kubedag"

    async def prepare(self) -> None:
        dags, self._runs = [await self.bed.watch(API_VERSION, plural) for plural in ("dags", "dagruns")]
        for each in await asyncio.to_thread(self._manifests):
            await self.bed.ensure(each)
        require(await dags.wait_for(self.shape.name, lambda dag: condition(dag, "Ready")), "Ready")

    async def run(self) -> None:
        name = f"run-{secrets.token_hex(4)}"
        await self.bed.client.create(self._runs.path, manifest(API_VERSION, "DagRun", name, {"dag": self.shape.name}))
        run = await self._runs.wait_for(name, lambda run: condition(run, "Finished").get("status") == "True")
        require(run, "Succeeded")

    def usage(self) -> Usage:
        return controller_usage()

    def message(self, pod: Json, container: Json) -> str:
        if container["name"] == "main":
            return ""
        value = b'"%d"' % self.shape.results[pod["metadata"]["labels"]["kubedag.dev/task"]]
        return result.encode(result.Result(result.EXITED, xcoms={"return_value": value})).decode()

    def _manifests(self) -> list[Json]:
        tasks = self.shape.bash_tasks()
        defaults = {"podTemplate": {"spec": self.pod_spec}} if self.pod_spec else {}
        spec = {"maxActiveRuns": 1000, "maxActiveTasks": 1000, "defaults": defaults, "tasks": tasks}
        return [manifest(API_VERSION, "Dag", self.shape.name, spec)]


class KubedagOnAirflowFile(Kubedag):
    """The very file that Airflow runs, compiled."""

    def _manifests(self) -> list[Json]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "shape.py").write_text(airflow_file(self.shape))
            done = run(AIRFLOW_PROGRAMS / "kubedag", "compile", folder, "--dialect", "3", "-o", "json")
        return [json.loads(line) for line in done.stdout.splitlines()]


def manifest(api_version: str, kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def require(resource: Json, type_: str) -> None:
    if condition(resource, type_).get("status") != "True":
        raise RuntimeError(f"{resource['metadata']['name']} is not {type_}: {resource['status']}")
