"""These tests need the airflow extra. The servers here are real, and only this machine reaches them."""

import json
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pymysql
import pytest

from ..support.environment import free_port
from ..support.waiting import wait_until


@pytest.fixture(autouse=True)
def no_cloud_metadata(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")


@pytest.fixture
def smtp_connection(smtp):
    return f"smtp://{smtp.host}:{smtp.port}?disable_ssl=true&disable_tls=true"


@pytest.fixture
def mariadb():
    """The URI of an empty database."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="mariadb-") as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--user=root", "--innodb-log-file-size=4M"]
        subprocess.run(["mariadb-install-db", *options], check=True, capture_output=True)
        with open(f"{folder}/init.sql", "w") as init:
            init.write("CREATE DATABASE shop;\nGRANT ALL ON shop.* TO clerk@localhost IDENTIFIED BY 'till-key';\n")
        serve = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", f"--init-file={init.name}"]

        def answers():
            with suppress(pymysql.OperationalError):
                pymysql.connect(host="127.0.0.1", port=port, user="clerk", password="till-key").close()
                return True

        with subprocess.Popen(["/usr/sbin/mariadbd", *options, *serve]) as server:
            try:
                wait_until(answers, "MariaDB")
                yield f"mysql://clerk:till-key@127.0.0.1:{port}/shop"
            finally:
                server.kill()


@pytest.fixture
def s3():
    """The Connection to an empty S3-compatible server."""
    import requests

    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/moto-api/data.json").ok

    with subprocess.Popen([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]) as server:
        try:
            wait_until(answers, "the S3 server")
            extra = {"endpoint_url": url, "region_name": "us-east-1"}
            yield json.dumps({"conn_type": "aws", "login": "testing", "password": "testing-key", "extra": extra})
        finally:
            server.kill()


@pytest.fixture
def shop_api():
    """Its page /ready is missing the first time. `.seen` has each request's path and body."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
            is_early = self.path == "/ready" and [path for path, _ in seen].count("/ready") == 1
            body = json.dumps({"path": self.path}).encode() if self.command == "GET" else b"ok"
            self.send_response(404 if is_early else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = seen, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
