"""The API and the pages with sign-in turned on and no cluster, and a provider that says whatever a test wants."""

import asyncio
import base64
import contextlib
import socket
import sqlite3
import ssl
import subprocess
import threading
import time
from concurrent.futures import Future
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlsplit

import jwt
import requests
from cryptography.hazmat.primitives.asymmetric import ec

from kubedag.dev.host import DevHost
from kubedag.dev.state import DevState
from kubedag.local.session import local_session
from kubedag.resources.access import Identity, Refusal
from kubedag.resources.oidc import OidcSettings
from kubedag.web.app import build_app
from kubedag.web.changes import Changes
from kubedag.web.server import serve
from tests.e2e.support.environment import free_port
from tests.e2e.support.web import Handler

CLIENT_ID, CLIENT_SECRET = "kubedag", "hush+/=~:%41"
TOKEN = "a-kubernetes-token"


def self_signed(folder, address) -> str:
    """Writes `crt` and `key`."""
    create = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sso -keyout key -out crt"
    command = ["openssl", *create.split(), "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / "crt").read_text()


class _Host(DevHost):
    """All have every right, and one token is good."""

    mode = "cluster"

    async def identify(self, token):
        if token != TOKEN:
            raise Refusal(401, "Unauthorized", "that is not the token")
        return Identity("holder")


class Site:
    def __init__(self, home, provider):
        self.home, self._provider, self._port = home, provider, free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    @contextlib.contextmanager
    def running(self, secret=CLIENT_SECRET, base_url=None, **values):
        values = {"issuer": self._provider.issuer, "clientId": CLIENT_ID, "ca": self._provider.ca} | values
        settings, started = OidcSettings.parse(values, secret, base_url or self.url), Future()
        listener = socket.create_server(("127.0.0.1", self._port))

        async def main():
            changes = Changes()
            async with local_session(self.home, project=self.home, observers=[changes]) as session:
                await session.engine.start()
                host = _Host(session, DevState(self.home / "desk.json"), lambda: asyncio.sleep(0), None)
                serving = asyncio.create_task(
                    serve(listener, lambda: build_app(session.engine, host, changes, settings))
                )
                started.set_result(lambda: serving.get_loop().call_soon_threadsafe(serving.cancel))
                await asyncio.wait([serving])

        thread = threading.Thread(target=asyncio.run, args=[main()], daemon=True)
        thread.start()
        stop = started.result(60)
        try:
            yield self
        finally:
            stop()
            thread.join()

    def execute(self, statement):
        with contextlib.closing(
            sqlite3.connect(self.home / "kubedag.db", timeout=60, isolation_level=None)
        ) as database:
            return database.execute(statement).fetchall()


class Tab:
    """Makes the requests that the pages make."""

    def __init__(self, url):
        self.url, self.http = url, requests.Session()
        self.http.trust_env = False
        self.http.headers.update({"X-Kubedag-Page": "1", "Connection": "close"})

    def send(self, method, path, body=None, headers=None):
        return self.http.request(method, f"{self.url}/api/v1{path}", json=body, headers=headers, timeout=60)

    def session(self, headers=None):
        return self.send("GET", "/session", headers=headers)

    def start(self):
        """The sealed flow, and what the provider is asked."""
        started = self.send("POST", "/sso/start", {}).json()
        return started["flow"], dict(parse_qsl(urlsplit(started["url"]).query))

    def sign_in(self):
        flow, asked = self.start()
        answer = {"state": asked["state"], "code": f"code-{asked['nonce']}"}
        return self.send("POST", "/sso/finish", {"flow": flow, "answer": answer})


class ScriptedProvider:
    """Takes the nonce from the code. A claim that is set to None is left out."""

    def __init__(self, folder):
        self.ca = self_signed(folder, "127.0.0.1")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "crt", folder / "key")
        self.claims, self.metadata, self.tokens, self.userinfo = {}, {}, {}, {"sub": "1"}
        self.failure = None  # a body and a status, for the token endpoint
        self.pages_down = set()  # paths
        self.on_code = lambda: None
        self.sign = lambda claims: jwt.encode(claims, self.key, "ES256", {"kid": "only"})
        self.asked, self.id_tokens = [], []
        self.rotate()

    def rotate(self):
        self.key = ec.generate_private_key(ec.SECP256R1())

    def id_token(self, changes):
        now = int(time.time())
        claims = {"iss": self.issuer, "sub": "1", "aud": CLIENT_ID, "iat": now, "exp": now + 3600}
        claims |= {"email": "ann@example.com", "groups": ["data"]} | changes
        return self.sign({name: value for name, value in claims.items() if value is not None})

    def _get(self, path):
        endpoints = {f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")}
        if path == "/keys":
            return {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), True) | {"kid": "only"}]}
        if path == "/userinfo":
            return self.userinfo
        about = {"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys"}
        return about | endpoints | {"id_token_signing_alg_values_supported": ["ES256", "HS256", "none"]} | self.metadata

    def _post(self, form, authorization):
        self.asked.append(form)
        if "code" in form:
            self.on_code()
        basic = unquote_plus(base64.b64decode(authorization.removeprefix("Basic ")).decode())
        if CLIENT_SECRET not in (form.get("client_secret"), basic.partition(":")[2]):
            return {"error": "invalid_client"}, 401
        if self.failure:
            return self.failure
        nonce = form.get("code", "").removeprefix("code-") or None
        self.id_tokens.append(self.id_token({"nonce": nonce} | self.claims))
        tokens = {"access_token": "access-token", "token_type": "Bearer", "id_token": self.id_tokens[-1]} | self.tokens
        return {name: value for name, value in tokens.items() if value is not None}, 200

    @contextlib.contextmanager
    def running(provider):
        class Endpoints(Handler):
            def do_GET(self):
                self.answer(provider._get(self.path), 503 if self.path in provider.pages_down else 200)

            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                self.answer(*provider._post(form, self.headers.get("Authorization", "")))

        with ThreadingHTTPServer(("127.0.0.1", 0), Endpoints) as server:
            server.socket = provider._tls.wrap_socket(server.socket, server_side=True)
            provider.issuer = f"https://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield provider
            finally:
                server.shutdown()
