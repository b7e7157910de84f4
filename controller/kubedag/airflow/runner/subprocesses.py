"""Answers the SDK in the subprocess of a virtualenv or external Python operator, over the socket that it expects."""

import os
import socket
import threading
from contextlib import suppress
from typing import Any

import msgspec
from airflow.sdk.execution_time.comms import ErrorResponse, ResendLoggingFD, SentFDs, ToSupervisor, _ResponseFrame
from pydantic import TypeAdapter

from kubedag.airflow.runner.sdk_requests import SdkRequests


def serve_subprocesses(supervisor: SdkRequests) -> None:
    ours, theirs = socket.socketpair()
    theirs.set_inheritable(True)
    os.environ["__AIRFLOW_SUPERVISOR_FD"] = str(theirs.detach())
    threading.Thread(target=_serve, args=(ours, supervisor), daemon=True).start()


def _serve(connection: socket.socket, supervisor: SdkRequests) -> None:
    requests: TypeAdapter[Any] = TypeAdapter(ToSupervisor)
    with connection, connection.makefile("rb") as frames, suppress(OSError):
        while length := int.from_bytes(frames.read(4)):
            number, body, *_ = msgspec.msgpack.decode(frames.read(length))
            request = requests.validate_python(body)
            if isinstance(request, ResendLoggingFD):
                socket.send_fds(connection, [_ResponseFrame(number, SentFDs(fds=[1]).model_dump()).as_bytes()], [1])
                continue
            try:
                answer = supervisor.send(request)
                frame = _ResponseFrame(number, answer and answer.model_dump(by_alias=True))
            except Exception as error:
                frame = _ResponseFrame(number, error=ErrorResponse(detail={"message": str(error)}).model_dump())
            connection.sendall(frame.as_bytes())
