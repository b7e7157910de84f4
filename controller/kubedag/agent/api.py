"""The client of the controller's task API: two lines of JSON out and one back, on a connection of its own."""

from __future__ import annotations

import json
import os
import time

from kubedag.agent.errors import ApiError
from kubedag.protocol import paths
from kubedag.protocol.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from typing import Any

PATIENCE = 600
_TELL_SECONDS = 0.2  # which each task loses where a network policy drops its packets


class Api:
    def __init__(self, address: str, attempt: str, token_file: str, patience: float, silence: float = 60) -> None:
        self._address = address
        self._attempt = attempt
        self._token_file = token_file
        self._patience = patience
        self._silence = silence

    @classmethod
    def from_environment(cls, patience: float = PATIENCE) -> Api:
        token_file = os.environ.get(paths.ENV_TOKEN_FILE, paths.TOKEN_FILE)
        return cls(os.environ[paths.ENV_API], os.environ[paths.ENV_ATTEMPT], token_file, patience)

    def call(self, method: str, /, **params: Any) -> Any:
        """Rides out a restart of the controller, which is safe because every method is idempotent."""
        request = json.dumps({"method": method, "params": params}).encode()
        limit = MAX_UPLOAD_BYTES if method == "code_put" else MAX_REQUEST_BYTES
        if len(request) >= limit:  # The controller would hang up, which looks like an outage.
            raise ApiError(f"The request {method} is over the limit of {limit >> 20} MiB")
        deadline = time.monotonic() + self._patience
        pause = 0.05
        while True:
            try:
                answer = self._exchange(request)
            except OSError as error:
                answer = {"error": str(error), "retry": True}
            if "error" not in answer:
                return answer["result"]
            if not answer.get("retry"):
                raise ApiError(answer["error"])
            if time.monotonic() > deadline:
                raise ApiError(f"The controller at {self._address} did not answer {method}: {answer['error']}")
            if pause == 0.8:
                print(f"kubedag: waiting for the controller at {self._address}: {answer['error']}", flush=True)
            time.sleep(pause)
            pause = min(pause * 2, 2)

    def tell(self, method: str, /, **params: Any) -> None:
        """For what the controller can do without: one try, and no wait for an answer."""
        try:  # noqa: SIM105
            self._send(json.dumps({"method": method, "params": params}).encode(), _TELL_SECONDS).close()
        except OSError:
            pass

    def _exchange(self, request: bytes) -> Any:
        with self._send(request, self._silence) as connection, connection.makefile("rb") as reader:
            line = reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the connection was closed")
        return json.loads(line)

    def _send(self, request: bytes, silence: float) -> socket.socket:
        import socket

        # The kubelet renews the token, so it is read each time.
        with open(self._token_file) as file:
            greeting = json.dumps({"attempt": self._attempt, "token": file.read().strip()}).encode()
        host, _, port = self._address.rpartition(":")
        # A host given as text would load the IDNA codec.
        target: Any = (host.strip("[]").encode(), int(port))
        connection = socket.create_connection(target, timeout=min(5, silence))
        try:
            connection.settimeout(silence)
            connection.sendall(b"%s\n%s\n" % (greeting, request))
        except OSError:
            connection.close()
            raise
        return connection
