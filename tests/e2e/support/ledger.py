"""A record, outside the cluster, of each time a task's code ran. A task can be held there until the test lets it go."""

import contextlib
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .environment import HOST_IP
from .waiting import wait_until


class Ledger:
    def __init__(self):
        self.entries = []
        self.url = ""
        self.holds = defaultdict(threading.Event)

    def task(self, id, hold=False, **fields):
        if hold:
            self.holds[id].clear()
        source = f"from urllib.request import urlopen\ndef main():\n    return urlopen('{self.url}/{id}').status\n"
        return {"id": id, "python": {"source": source}, **fields}

    def reached(self, id):
        wait_until(lambda: id in self.entries, f"the task {id} to run")

    def release(self, id):
        self.holds[id].set()


@contextlib.contextmanager
def ledger_running():
    ledger = Ledger()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            ledger.entries.append(id := self.path[1:])
            if id in ledger.holds:
                ledger.holds[id].wait()
            with contextlib.suppress(ConnectionError):  # its pod was stopped
                self.send_response(200)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST_IP, 0), Handler) as server:
        ledger.url = f"http://{HOST_IP}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield ledger
        finally:
            for hold in ledger.holds.values():
                hold.set()
            server.shutdown()
