"""The two ways to run a shape once, from submitting it to seeing it finished. Both raise on a wrong result."""

import asyncio
import secrets

from kubedag.resources.values import API_VERSION, Json
from tests.e2e.support.environment import IMAGE
from tests.e2e.support.kube import RESTRICTED, condition

from .bed import Bed
from .shapes import Shape

BARE_SIDECAR = "bare-sidecar"


def endings(pod: Json) -> dict[str, Json]:
    """How each container ended, by name. Empty until they all have."""
    states = {each["name"]: each["state"].get("terminated") for each in pod["status"].get("containerStatuses", [])}
    return states if all(states.values()) else {}


class Floor:
    """No controller: two plain containers a task, moving on as soon as both have ended."""

    name = "floor"

    def __init__(self, bed: Bed, shape: Shape, pod_spec: Json) -> None:
        self.bed, self.shape, self.pod_spec = bed, shape, pod_spec

    async def prepare(self) -> None:
        pass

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


class Kubedag:
    name = "kubedag"

    def __init__(self, bed: Bed, shape: Shape, pod_spec: Json) -> None:
        self.bed, self.shape, self.pod_spec = bed, shape, pod_spec

    async def prepare(self) -> None:
        tasks = [
            {"id": task, "upstream": parents, "bash": self.shape.script(task, [_pull(each) for each in parents])}
            for task, parents in self.shape.upstream.items()
        ]
        defaults = {"podTemplate": {"spec": self.pod_spec}} if self.pod_spec else {}
        spec = {"maxActiveRuns": 1000, "maxActiveTasks": 1000, "defaults": defaults, "tasks": tasks}
        await self.bed.client.create(self.bed.dags.path, _manifest("Dag", self.shape.name, spec))
        dag = await self.bed.dags.wait_for(self.shape.name, lambda dag: condition(dag, "Ready"))
        _require(dag, "Ready")

    async def run(self) -> None:
        name = f"run-{secrets.token_hex(4)}"
        await self.bed.client.create(self.bed.runs.path, _manifest("DagRun", name, {"dag": self.shape.name}))
        run = await self.bed.runs.wait_for(name, lambda run: condition(run, "Finished").get("status") == "True")
        _require(run, "Succeeded")


def _pull(task: str) -> str:
    return f"\"{{{{ ti.xcom_pull(task_ids='{task}') }}}}\""


def _manifest(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _require(resource: Json, type_: str) -> None:
    if condition(resource, type_).get("status") != "True":
        raise RuntimeError(f"{resource['metadata']['name']} is not {type_}: {resource['status']}")


Side = Floor | Kubedag
