"""HTTP servers that both this machine and pods can reach: a base for mocks, and an inbox that keeps what is posted."""

import contextlib
import json
import ssl
import subprocess
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .environment import HOST_IP
from .waiting import wait_until


class Handler(BaseHTTPRequestHandler):
    def answer(self, body, status=200):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(handler):
    """Gives the server's URL."""
    with ThreadingHTTPServer((HOST_IP, 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST_IP}:{server.server_port}"
        finally:
            server.shutdown()


class Inbox:
    """Takes JSON at any path but /broken. As a proxy it forwards nothing: it answers for the hosts that it plays."""

    def __init__(self):
        self.url = ""
        self.certificate = ""
        self.posts = defaultdict(list)

    def wait_for(self, path, count=1):
        wait_until(lambda: len(self.posts[path]) >= count, f"{count} posts to {path}")
        return self.posts[path]


@contextlib.contextmanager
def inbox_running(folder=None, plays=()):
    inbox, tls = Inbox(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if plays:
        names = ",".join(f"DNS:{host}" for host in plays)
        create = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=inbox -keyout key -out crt"
        command = ["openssl", *create.split(), "-addext", f"subjectAltName={names}"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        tls.load_cert_chain(folder / "crt", folder / "key")
        inbox.certificate = (folder / "crt").read_text()

    class Receiver(Handler):
        def do_POST(self):
            host = self.headers["Host"] if self.headers["Host"] in plays else ""
            inbox.posts[host + self.path].append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.answer({"ok": True}, 500 if self.path == "/broken" else 200)

        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            with tls.wrap_socket(self.connection, server_side=True) as secured:
                Receiver(secured, self.client_address, self.server)

    with serving(Receiver) as inbox.url:
        yield inbox
