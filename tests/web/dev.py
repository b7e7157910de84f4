"""Runs the real `kubedag dev` on a folder that a test fills."""

import contextlib
import os
import re
import subprocess
import sys

import requests
import yaml

from tests.e2e.support.waiting import wait_until

# As on macOS, where nothing tells a server which user is at the other end of a connection.
ELSEWHERE = """
from kubedag.cli.main import main
from kubedag.web import peers
peers._owner = lambda client, server: None
main()
"""


class Dev:
    def __init__(self, root, tells_users_apart=True, python=sys.executable):
        self.python = python
        self.program = ["-m", "kubedag"] if tells_users_apart else ["-c", ELSEWHERE]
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
    def running(self, *options):
        command = [self.python, *self.program, "dev", self.folder, "--port", "0", *options]
        with (
            self.log.open("a") as log,
            subprocess.Popen(
                command, env=os.environ | self.env, stdout=subprocess.PIPE, stderr=log, text=True
            ) as process,
        ):
            try:
                self.url = process.stdout.readline().strip()
                assert self.url, self.log.read_text()
                self.pid = process.pid
                yield self
            finally:
                process.terminate()
        assert (process.returncode, "Traceback" in self.log.read_text()) == (0, False), self.log.read_text()

    def link(self):
        """The one that signs in, where `dev` prints one."""
        return wait_until(lambda: re.findall(rf"{self.url}/#code=\S+", self.log.read_text()), "the link", 20)[-1]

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
