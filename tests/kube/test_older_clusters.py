"""Certificates with no key identifiers, as older EKS clusters have. Python 3.13 refuses them by default."""

import asyncio
import base64
import json
import ssl
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import pytest
import urllib3.connection
from cryptography.x509.oid import ExtendedKeyUsageOID

from kubedag.cli.remote.kubeconfig import load_context
from kubedag.cli.remote.transport import ThroughCluster
from kubedag.kube.client import ApiError, Client
from kubedag.kube.config import Config
from kubedag.kube.operator.watcher import Watcher
from kubedag.messages import CliError
from kubedag.objects.cluster import Cluster, Failure
from tests.cli.certificates import issue

AUTHORITY = issue("CN=kubernetes")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", "12")
        self.end_headers()
        self.wfile.write(b'{"ok": true}')


@pytest.fixture(autouse=True)
def strict_by_default(monkeypatch):
    """As Python 3.13 is by itself. tests/e2e/test_wheel.py runs this file on the newest Python too."""
    for module, name in (ssl, "create_default_context"), (urllib3.connection, "create_urllib3_context"):

        def strict(*arguments, make=getattr(module, name), **options):  # noqa: B008
            context = make(*arguments, **options)
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            return context

        monkeypatch.setattr(module, name, strict)


@pytest.fixture
def url(tmp_path):
    (tmp_path / "server.pem").write_bytes(b"".join(issue("CN=api", AUTHORITY, ExtendedKeyUsageOID.SERVER_AUTH)))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def kubeconfig(url, tmp_path, monkeypatch):
    def write(authority=AUTHORITY, name="kubernetes"):
        data = base64.b64encode(authority.certificate).decode()
        cluster = {"server": url, "certificate-authority-data": data, "tls-server-name": name}
        config = {
            "current-context": "old",
            "clusters": [{"name": "old", "cluster": cluster}],
            "users": [{"name": "me", "user": {"token": "token"}}],
            "contexts": [{"name": "old", "context": {"cluster": "old", "user": "me"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        monkeypatch.setattr("kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION", str(tmp_path / "kubeconfig"))
        return tmp_path / "kubeconfig"

    return write


async def the_controller(file):
    async with await Client.connect(str(file), patience=0) as client:
        return await client.get("/version")


async def kopf(file):
    async with await Client.connect(str(file)) as client:
        login = await Watcher(client, Config(), [])._log_in()
        async with login.aiohttp_session as session, session.get(f"{login.server}/version") as response:
            return await response.json()


async def a_resource_task(file):
    return await asyncio.to_thread(Cluster("old").ask, "GET", "/version", patience=0.001)


async def the_command_line(file):
    return ThroughCluster(load_context(file, None), "kubedag/kubedag").ask_kubernetes("GET", "/version")


CALLERS = [the_controller, kopf, a_resource_task, the_command_line]


def test_a_strict_client_refuses_this_cluster(url):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=AUTHORITY.certificate.decode())),
    )
    with pytest.raises(OSError, match="Key Identifier"):
        opener.open(url)


@pytest.mark.parametrize("caller", CALLERS)
async def test_it_is_reached(kubeconfig, caller):
    assert await caller(kubeconfig()) == {"ok": True}


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("wrong", [{"authority": issue("CN=kubernetes")}, {"name": "another"}], ids=["CA", "name"])
async def test_its_certificate_is_still_checked(kubeconfig, caller, wrong):
    with pytest.raises((ApiError, aiohttp.ClientError, Failure, CliError), match="certificate"):
        await caller(kubeconfig(**wrong))
