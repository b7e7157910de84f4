"""Runs that people ask for, through a DagRun or the API."""

from dataclasses import dataclass
from typing import Any

from kubedag.engine.loop import Loop
from kubedag.engine.ports.observer import RunView
from kubedag.engine.runs.creation import RunFactory, RunRequest
from kubedag.engine.state.views import run_view
from kubedag.resources.requests import DagRunSpec
from kubedag.resources.values import Json
from kubedag.store.journal import Journal


@dataclass(eq=False, repr=False)
class Requests:
    journal: Journal
    loop: Loop
    factory: RunFactory

    async def find(self, namespace: str, name: str, uid: str | None) -> RunView | None:
        run = await self.factory.find(namespace, name, uid)
        return await self._committed_view(run) if run else None

    async def submit(self, namespace: str, name: str, uid: str, spec: DagRunSpec) -> RunView:
        request = RunRequest(namespace, spec.dag, spec.conf, spec.logical_date, name, uid)
        return await self._committed_view(await self.factory.request_once(request))

    async def trigger(self, namespace: str, dag: str, conf: Json, logical_date: str | None) -> RunView:
        self.loop.drain(grants_slots=False)  # a tick that is due comes first
        return await self._committed_view(self.factory.request(RunRequest(namespace, dag, conf, logical_date)))

    async def _committed_view(self, run: Any) -> RunView:
        self.loop.drain(grants_slots=False)  # so that the answer says whether the run has started
        view = run_view(run)
        await self.journal.committed()
        return view
