"""The files of a `container` task, in whose own container nothing of ours runs.

An init container fetches its inputs. A plain container saves its outputs, because the kubelet would give a native
sidecar only the grace period for that. It cannot see `main` end, so the controller tells it.
"""

from __future__ import annotations

import os
import signal
import time

from kubedag.agent import files
from kubedag.agent.api import Api
from kubedag.agent.errors import Problem
from kubedag.agent.folder import Folder
from kubedag.agent.inputs import refusal_for
from kubedag.agent.sidecar import leave, record
from kubedag.protocol import result
from kubedag.protocol.result import Result

_PAUSE = 5


def fetch() -> None:
    folder, api = Folder(), Api.from_environment()
    signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
    folder.prepare()
    try:
        print(files.prepare(api.call("job"), api, folder))
    except Problem as problem:
        record(result.encode(refusal_for(problem)))
        os._exit(1)


def save(with_xcoms: bool) -> None:
    folder, api, ending = Folder(), Api.from_environment(), Result(result.EXITED)
    signal.signal(signal.SIGTERM, lambda *_: leave(folder.seal(ending, with_xcoms=with_xcoms)))
    exit_code = None
    while exit_code is None:
        try:
            exit_code = api.call("await_exit")
        except Problem:  # the task may outlast any outage
            time.sleep(_PAUSE)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    files.save(api, folder, ending, exit_code)
    leave(folder.seal(ending, with_xcoms=with_xcoms))
