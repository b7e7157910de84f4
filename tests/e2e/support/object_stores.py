"""Servers that check signatures, which moto does not: SeaweedFS for S3, and Microsoft's Azurite for Azure."""

import base64
import contextlib
import hmac
import json
import os
import secrets
import subprocess
import tempfile
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path

import obstore
import pytest
import requests

from kubedag.store import objects

from .environment import HOST_IP, free_port
from .programs import TOOLS, for_x86
from .waiting import wait_until


@dataclass(frozen=True)
class ObjectStore:
    url: str
    env: dict[str, str]

    @property
    def client(self):
        config = {name.lower(): value for name, value in self.env.items()}
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        return obstore.store.from_url(self.url, config=config, **options)

    def keys(self):
        return [each["path"] for each in self.client.list().collect()]


@contextlib.contextmanager
def _serving(command, folder, **env):
    with (
        Path(folder, "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=os.environ | env, stdout=log, stderr=log) as server,
    ):
        try:
            yield
        finally:
            server.kill()
            print(Path(folder, "log").read_text()[-2000:])  # shown if the test failed


@contextlib.contextmanager
def seaweedfs():
    """Pods reach it too."""
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    keys = {"accessKey": "kubedag", "secretKey": secrets.token_hex(12)}
    env = {"AWS_ACCESS_KEY_ID": keys["accessKey"], "AWS_SECRET_ACCESS_KEY": keys["secretKey"]}
    env |= {"AWS_ENDPOINT_URL": f"http://{HOST_IP}:{ports['s3.port']}", "AWS_REGION": "us-east-1"}
    store = ObjectStore("s3://files/kubedag", env)

    def takes_writes():  # the first one makes the bucket
        with contextlib.suppress(obstore.exceptions.BaseError, OSError):
            store.client.put("probe", b"1")
            store.client.delete("probe")
            return True

    with tempfile.TemporaryDirectory(prefix="seaweedfs-") as folder:
        admin = {"name": "kubedag", "credentials": [keys], "actions": ["Admin"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [admin]}))
        options = f"-dir=. -ip={HOST_IP} -s3 -s3.config=s3.json -s3.port.iceberg=0 -master.telemetry=false"
        options += " -master.volumeSizeLimitMB=256 -volume.max=20 -master.raftHashicorp -master.electionTimeout=1s"
        command = [
            *for_x86("seaweedfs", "weed"),
            "server",
            *options.split(),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        with _serving(command, folder):
            wait_until(takes_writes, "SeaweedFS")
            yield store


@contextlib.contextmanager
def azurite():
    program = TOOLS / "azurite/node_modules/.bin/azurite-blob"
    assert program.exists(), "Azurite is missing: run tests/e2e/install-packages --slow"
    port, key = free_port(), secrets.token_bytes(32)
    endpoint, encoded = f"http://127.0.0.1:{port}/account", base64.b64encode(key).decode()

    def has_container():
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
        lines = ["PUT", *[""] * 11, *map(":".join, headers.items()), "/account/account/files", "restype:container"]
        signature = base64.b64encode(hmac.digest(key, "\n".join(lines).encode(), "sha256")).decode()
        headers["Authorization"] = f"SharedKey account:{signature}"
        with requests.Session() as http, contextlib.suppress(requests.ConnectionError):
            http.trust_env = False
            return http.put(f"{endpoint}/files?restype=container", headers=headers, timeout=60).ok

    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--disableTelemetry", "--silent"]
    with tempfile.TemporaryDirectory() as folder, _serving(command, folder, AZURITE_ACCOUNTS=f"account:{encoded}"):
        wait_until(has_container, "Azurite")
        env = {"AZURE_STORAGE_ACCOUNT_NAME": "account", "AZURE_STORAGE_ACCOUNT_KEY": encoded}
        yield ObjectStore("az://files/kubedag", env | {"AZURE_STORAGE_ENDPOINT": endpoint})


@contextlib.contextmanager
def used_here(starting):
    """Starts an object store, and has this process's own client use it."""
    with starting as store, pytest.MonkeyPatch.context() as patch:
        for name, value in store.env.items():
            patch.setenv(name, value)
        objects._cloud.cache_clear()
        yield store
