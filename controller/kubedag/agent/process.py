"""An attempt as a process on the user's machine: with no kubelet, this also ends whatever the task leaves behind.

Its stdin is a socket on which the runtime has no more to say. That closes when the runtime dies, by `kill -9` too.
"""

from __future__ import annotations

import json
import os
import signal
import sys

from kubedag.agent import inputs
from kubedag.agent.api import Api
from kubedag.agent.errors import Problem
from kubedag.agent.folder import Folder
from kubedag.agent.masking import Masker
from kubedag.agent.runner import run_function
from kubedag.agent.secrets import Secrets
from kubedag.agent.supervisor import Supervisor, end_descendants
from kubedag.agent.wrappers import read_wrapper
from kubedag.protocol import paths, result
from kubedag.protocol.kinds import KINDS
from kubedag.protocol.result import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kubedag.agent.forks import EarlyFork
    from kubedag.protocol.job import Job

GRACE = 5.0
_PR_SET_CHILD_SUBREAPER = 36


def run(early: EarlyFork | None = None) -> int:
    """The exit code. In the task's own process this raises SystemExit.

    If that process was forked already, both of the two call this.
    """
    # No controller comes back here, so waiting for one would only leave this process behind.
    folder, api = Folder(), Api.from_environment(patience=1)
    folder.prepare()
    with open(folder / paths.JOB, "rb") as file:
        job: Job = json.load(file)
    kind, supervisor = KINDS[job["kind"]], _Guardian(folder)
    supervisor.early_fork, is_task = early.join if early else None, early and early.is_task
    try:
        if not is_task and (note := inputs.fetch_files(job, api, folder)):
            print(note, flush=True)
        if kind.is_script:
            exit_code, ending = _run_script(job, api, folder, supervisor)
        elif kind.runs_image_as_is:
            exit_code, ending = _run_container(job, supervisor)
        else:
            exit_code, ending = run_function(job, api, folder, supervisor)
    except Problem as problem:
        print(problem)
        exit_code, ending = 1, inputs.refusal_for(problem)
    if "outputs" in job:
        from kubedag.agent import files

        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a stop need not wait for this
        files.save(api, folder, ending, exit_code)
    folder.seal(ending, with_xcoms=job["xcom"])
    return exit_code


def adopt_orphans() -> None:
    """Daemons that leave the task's process group then become our children, and not those of init."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _run_script(job: Job, api: Api, folder: Folder, supervisor: Supervisor) -> tuple[int, Result]:
    secrets = Secrets(job, os.environ)
    os.environ.update(secrets.for_shell())
    inputs.enter_code(inputs.fetch_code(job, api, folder))
    script = folder.write(paths.SCRIPT, job["spec"]["script"].encode())
    command = ["/bin/sh", "-c", read_wrapper("script") + '\nkd_exec "$1"', "kubedag", script]
    exit_code, relay = supervisor.run(job, lambda: _become(command), Masker(secrets.to_mask()), is_script=True)
    return exit_code, supervisor.ending(relay.script_ending(exit_code, secrets))


def _run_container(job: Job, supervisor: Supervisor) -> tuple[int, Result]:
    os.environ.update(job["spec"]["env"])
    exit_code, _ = supervisor.run(job, lambda: _become(job["spec"]["run"]), Masker(), is_script=True)
    if supervisor.was_stopped:
        import subprocess

        # The container belongs to a daemon, and outlives its client.
        subprocess.run(job["spec"]["remove"], capture_output=True, check=False)
    ending = supervisor.ending(Result(result.EXITED))
    # The rest is only what the client has used.
    ending.usage = {name: ending.usage[name] for name in ("started_at", "seconds")}
    return exit_code, ending


def _become(command: list[str]) -> int:
    # Python ignores these, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(command[0], command)


class _Guardian(Supervisor):
    grace = GRACE
    lifeline = 0

    def __init__(self, folder: Folder) -> None:
        super().__init__()
        self._folder = folder

    def child_started(self) -> None:
        super().child_started()
        self._folder.write(paths.PROCESS_GROUP, b"%d" % self.child)

    def clear_up(self) -> None:
        super().clear_up()
        end_descendants()
