"""Runs the real `kubedag dev` on a folder that a test fills."""

import contextlib
import os
import subprocess
import sys

import requests
import yaml

from tests.e2e.support.waiting import wait_until


class Dev:
    def __init__(self, root):
        self.folder = root / "dags"
        self.folder.mkdir()
        self.log = root / "dev.log"
        self.env = {"XDG_STATE_HOME": str(root / "state"), "KUBECONFIG": str(root / "no-kubeconfig")}
        self.http = requests.Session()
        self.http.trust_env = False

    def write(self, *manifests):
        """In one step, so that half a file is never loaded."""
        draft = self.folder / ".draft"
        draft.write_text(yaml.safe_dump_all(manifests))
        draft.replace(self.folder / f"{manifests[0]['metadata']['name']}.yaml")

    @contextlib.contextmanager
    def running(self):
        command = [sys.executable, "-m", "kubedag", "dev", self.folder, "--port", "0"]
        with (
            self.log.open("a") as log,
            subprocess.Popen(
                command, env=os.environ | self.env, stdout=subprocess.PIPE, stderr=log, text=True
            ) as process,
        ):
            try:
                self.url = process.stdout.readline().strip()
                assert self.url, self.log.read_text()
                yield self
            finally:
                process.terminate()
        assert (process.returncode, "Traceback" in self.log.read_text()) == (0, False), self.log.read_text()

    def request(self, method, path, body=None, headers=None, **query):
        """`path` is below the default namespace unless it begins with a slash."""
        path = path if path.startswith("/") else f"/namespaces/default/{path}"
        return self.http.request(
            method, f"{self.url}/api/v1{path}", json=body, headers=headers, params=query, timeout=60
        )

    def call(self, method, path, body=None, **query):
        response = self.request(method, path, body, **query)
        assert response.ok, response.text
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def run(self, dag, **body):
        """The path of a new run, once it has closed."""
        path = f"dags/{dag}/runs/{self.call('POST', f'dags/{dag}/runs', body)['name']}"
        wait_until(lambda: not self.get(path)["is_open"], "the run", interval=0.05)
        return path
