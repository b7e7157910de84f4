"""Airflow 3 with KubernetesExecutor as a side, through its REST API. It must have the file of airflow_file.py."""

import asyncio
import json
import os
import secrets

import aiohttp

from kubedag.kube.client import CORE, api_path
from kubedag.resources.values import Json
from tests.e2e.support.kube import Kube

from .sides import Side

URL, USER, PASSWORD = VARIABLES = [f"KUBEDAG_BENCH_AIRFLOW_{name}" for name in ("URL", "USER", "PASSWORD")]
CHECK_SECONDS = 0.2  # how often its API server looks at the run


class Airflow(Side):
    name = "airflow"
    is_peer = True

    @staticmethod
    def lack(kube: Kube) -> str | None:
        return next((f"{name} is not set" for name in VARIABLES if not os.environ.get(name)), None)

    async def prepare(self) -> None:
        self._headers: dict[str, str] = {}
        self._dag = f"/api/v2/dags/{self.shape.name}"
        login = {"username": os.environ[USER], "password": os.environ[PASSWORD]}
        token = (await self._call("POST", "/auth/token", login))["access_token"]
        self._headers["Authorization"] = f"Bearer {token}"
        await self._call("PATCH", f"{self._dag}?update_mask=is_paused", {"is_paused": False})

    async def run(self) -> None:
        name = f"run-{secrets.token_hex(4)}"
        await self._call("POST", f"{self._dag}/dagRuns", {"dag_run_id": name, "logical_date": None})
        # Each task checks its own result.
        run = await self._call("GET", f"{self._dag}/dagRuns/{name}/wait?interval={CHECK_SECONDS}")
        if run["state"] != "success":
            raise RuntimeError(f"{name} did not succeed: {run}")

    async def clean_up(self) -> None:
        workers = {"labelSelector": f"kubernetes_executor=True,dag_id={self.shape.name}"}
        while await self.bed.client.items(api_path(CORE, "pods"), workers):
            await asyncio.sleep(0.5)

    async def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        """The answer's last line, which is all of it unless it is a stream."""
        url = os.environ[URL].rstrip("/") + path
        async with aiohttp.request(
            method, url, json=body, headers=self._headers, timeout=aiohttp.ClientTimeout()
        ) as response:
            text = await response.text()
        if not response.ok:
            raise RuntimeError(f"{method} {path}: {response.status} {text}")
        return json.loads(text.splitlines()[-1])
