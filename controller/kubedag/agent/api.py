"""The client of the controller's task API: two lines of JSON out and one back, on a connection of its own."""

from __future__ import annotations

import json
import os
import time

from kubedag.agent.errors import ApiError, FileProblem, Unreachable
from kubedag.protocol import paths
from kubedag.protocol.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from typing import Any

PATIENCE = 600


class Api:
    def __init__(
        self, address: str, attempt: str, token_file: str, patience: float, silence: float = 60, token: str = ""
    ) -> None:
        self._address = address
        self._attempt = attempt
        self._token_file = token_file
        self._token = token
        self.patience = patience
        self._silence = silence

    @classmethod
    def from_environment(cls, patience: float = PATIENCE, more: dict[str, str] | None = None) -> Api:
        env = {**os.environ, **(more or {})}
        token_file, token = env.get(paths.ENV_TOKEN_FILE, paths.TOKEN_FILE), env.get(paths.ENV_TOKEN, "")
        return cls(env[paths.ENV_API], env[paths.ENV_ATTEMPT], token_file, patience, token=token)

    def call(self, method: str, /, **params: Any) -> Any:
        """Rides out a restart of the controller, which is safe because every method is idempotent."""
        request = json.dumps({"method": method, "params": params}).encode()
        limit = MAX_UPLOAD_BYTES if method == "code_put" else MAX_REQUEST_BYTES
        if len(request) >= limit:  # The controller would hang up, which looks like an outage.
            raise ApiError(f"The request {method} is over the limit of {limit >> 20} MiB")
        deadline = time.monotonic() + self.patience
        pause = 0.05
        while True:
            try:
                answer = self._exchange(request)
            except OSError as error:
                answer = {"error": str(error), "retry": True}
            if "error" not in answer:
                return answer["result"]
            if not answer.get("retry"):
                raise (
                    FileProblem(answer["reason"], answer["error"]) if "reason" in answer else ApiError(answer["error"])
                )
            if time.monotonic() > deadline:
                raise Unreachable(f"The controller at {self._address} did not answer {method}: {answer['error']}")
            if pause == 0.8:
                print(f"kubedag: waiting for the controller at {self._address}: {answer['error']}", flush=True)
            time.sleep(pause)
            pause = min(pause * 2, 2)

    def as_variables(self) -> dict[str, str]:
        """What lets another process, which has no token of its own, call as we do."""
        return {paths.ENV_API: self._address, paths.ENV_ATTEMPT: self._attempt, paths.ENV_TOKEN: self._read_token()}

    def _read_token(self) -> str:
        if self._token:
            return self._token
        with open(self._token_file) as file:  # The kubelet renews it, so it is read each time.
            return file.read().strip()

    def open_channel(self, silence: float) -> socket.socket:
        import socket

        connection = self._send({"pod": self._attempt}, b"", silence)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def open_call(self, method: str, /, **params: Any) -> socket.socket:
        """For a method whose answer is followed by data. It is tried once."""
        request = json.dumps({"method": method, "params": params}).encode()
        return self._send({"attempt": self._attempt}, request + b"\n", self._silence)

    def _exchange(self, request: bytes) -> Any:
        with (
            self._send({"attempt": self._attempt}, request + b"\n", self._silence) as connection,
            connection.makefile("rb") as reader,
        ):
            line = reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the connection was closed")
        return json.loads(line)

    def _send(self, caller: dict[str, str], lines: bytes, silence: float) -> socket.socket:
        import socket

        greeting = json.dumps({**caller, "token": self._read_token()}).encode()
        host, _, port = self._address.rpartition(":")
        # A host given as text would load the IDNA codec.
        target: Any = (host.strip("[]").encode(), int(port))
        connection = socket.create_connection(target, timeout=min(5, silence))
        try:
            connection.settimeout(silence)
            connection.sendall(b"%s\n%s" % (greeting, lines))
        except OSError:
            connection.close()
            raise
        return connection
