"""What really ran. A task's work is one call here: it hands in the XCom that it got, and is given the one to return."""

import contextlib
import hashlib
import random
import secrets
import select
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.e2e.support.environment import HOST_IP


def digest(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()


@dataclass
class Execution:
    pod: str
    edition: int  # of the Dag that its code came from
    got: str  # a digest, as is `gave`
    began: float
    gave: str | None = None  # None: it never finished its work
    ended: float | None = None


class Ledger:
    def __init__(self, traps, seed):
        self.url = ""
        self.executions: list[Execution] = []
        self._traps = traps
        self._random = random.Random(seed)
        self._seized = set()

    def seize(self) -> str:
        """The pod of the next task to start. Its work never ends, so it must not succeed."""
        return self._traps.at("working", lambda pod: self._seized.add(pod) or pod)

    def tasks_done(self, prefix="") -> int:
        done = (each.pod for each in self.executions if each.gave and each.pod.startswith(prefix))
        return len({pod.rpartition("-")[0] for pod in done})

    def serve(self, request):
        edition, size, pod = request.path.strip("/").split("/")
        got = request.rfile.read(int(request.headers.get("Content-Length", 0))).decode()
        self.executions.append(execution := Execution(pod, int(edition), digest(got), time.time()))
        self._traps.reach("working", pod)
        # A few last long enough to end while nobody leads.
        seconds = None if pod in self._seized else self._random.choice([0] * 12 + [1, 2, 15])
        has_hung_up = select.select([request.connection], [], [], seconds)[0]
        execution.ended = time.time()
        if not has_hung_up:
            value = "x" + secrets.token_hex(int(size) // 2)
            execution.gave = digest(value)
            request.send_response(200)
            request.send_header("Content-Length", str(len(value)))
            request.end_headers()
            request.wfile.write(value.encode())


@contextlib.contextmanager
def ledger_running(traps, seed):
    ledger = Ledger(traps, seed)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            with contextlib.suppress(ConnectionError):  # its pod was stopped
                ledger.serve(self)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server((HOST_IP, 0), Handler) as server:
        ledger.url = f"http://{HOST_IP}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield ledger
        finally:
            server.shutdown()
