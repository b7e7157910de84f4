"""What really ran. A task's work is one call here: it hands in the XCom that it got, and is given the one to return."""

import contextlib
import hashlib
import random
import secrets
import select
import socket
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.e2e.support.environment import HOST_IP

from .pods import step_in


def digest(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()


def attempt_of(run_id, task_id, map_index, try_number, pod) -> str:
    """What an attempt can tell of itself. A free repeat has the same try, in another pod."""
    return f"{run_id}/{task_id}/{map_index}/{try_number}/{pod}"


@dataclass
class Execution:
    attempt: str
    pod: str
    use: str  # of that pod
    edition: int  # of the Dag that its code came from
    got: list[str]  # digests, as is `gave`
    began: float
    gave: str | None = None  # None: it never finished its work
    ended: float | None = None


class Ledger:
    def __init__(self, traps, pods, seed):
        self.url = ""
        self.executions: list[Execution] = []
        self._traps = traps
        self._pods = pods
        self._random = random.Random(seed)
        self._seized = set()
        self._connections = {}  # of each pod's last call

    def seize(self, use=None, suits=bool) -> str | None:
        """The pod of the next task to start, if that suits. Its work never ends, so it must not succeed."""
        step = step_in(use, "working") if use else "working"
        return self._traps.at(step, lambda pod: self._seized.add(pod) or pod if suits(pod) else None)

    def note_dead(self, pods):
        """Their node has died, and so cannot hang up."""
        for pod in self._connections.keys() & pods:
            with contextlib.suppress(OSError):  # that call has ended
                self._connections[pod].shutdown(socket.SHUT_RDWR)

    def tasks_done(self, with_ticks=True) -> int:
        done = {tuple(each.attempt.split("/")[:3]) for each in self.executions if each.gave}
        return sum(with_ticks or task_id != "tick" for _, task_id, _ in done)

    def serve(self, request):
        edition, size, attempt = request.path.strip("/").split("/", 2)
        got = request.rfile.read(int(request.headers.get("Content-Length", 0))).decode().split()
        pod = attempt.rpartition("/")[2]
        self._connections[pod] = request.connection
        use = self._pods.uses.get(pod, "unknown")
        self.executions.append(
            execution := Execution(attempt, pod, use, int(edition), [*map(digest, got)], time.time())
        )
        for step in ("working", step_in(use, "working")):
            self._traps.reach(step, pod)
        # A few last long enough to end while nobody leads.
        seconds = None if pod in self._seized else self._random.choice([0] * 12 + [1, 2, 15])
        self._seized.discard(pod)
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
def ledger_running(traps, pods, seed):
    ledger = Ledger(traps, pods, seed)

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
