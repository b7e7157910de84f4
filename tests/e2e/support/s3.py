"""A real S3 server on loopback: moto's, which comes with Airflow's test environment."""

import contextlib
import re
import subprocess
from dataclasses import dataclass

import requests

from .environment import ROOT, free_port
from .waiting import wait_until


@dataclass(frozen=True)
class Bucket:
    server: subprocess.Popen
    endpoint: str
    url = "s3://logs/kubedag"

    @property
    def env(self):
        credentials = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}
        return credentials | {"AWS_ENDPOINT_URL": self.endpoint, "AWS_REGION": "us-east-1"}

    def ask(self, method, name="logs"):
        with requests.Session() as http, contextlib.suppress(requests.ConnectionError):
            http.trust_env = False
            return http.request(method, f"{self.endpoint}/{name}", timeout=60)

    def keys(self):
        return re.findall("<Key>(.*?)</Key>", self.ask("GET").text)


@contextlib.contextmanager
def bucket():
    port = free_port()
    command = [ROOT / ".venv-airflow/bin/python", "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            made = Bucket(server, f"http://127.0.0.1:{port}")
            wait_until(lambda: made.ask("PUT"), "the S3 server")
            yield made
        finally:
            server.kill()
