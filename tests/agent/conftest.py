import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.agent.harness import Pod, TaskApi


@pytest.fixture
def api():
    with TaskApi() as server:
        yield server
        server.shutdown()


@pytest.fixture
def pod(tmp_path, api):
    pod = Pod(tmp_path, api)
    yield pod
    pod.close()


@pytest.fixture(params=[shell for shell in ("sh", "bash", "dash", "busybox") if shutil.which(shell)])
def bare_pod(request, pod, tmp_path):
    """An image that holds one shell and nothing else."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sh").symlink_to(shutil.which(request.param))
    pod.shell, pod.env["PATH"] = [tmp_path / "bin/sh"], str(tmp_path / "bin")
    return pod


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        self.send_response(self.server.status)
        self.send_header("WWW-Authenticate", "Basic")
        self.end_headers()

    do_GET = do_POST


@pytest.fixture
def web():
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.requests, server.status, server.address = [], 200, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
