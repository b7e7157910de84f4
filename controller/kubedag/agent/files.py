"""Puts a task's inputs in place before its code starts, and saves its outputs before it counts as a success."""

from __future__ import annotations

import os

from kubedag.agent import blobs
from kubedag.agent.errors import FileProblem, Problem, Unreachable
from kubedag.protocol import paths, result
from kubedag.protocol.blobs import FILES_EXPIRED, INPUTS_EXPIRED, STORAGE_ERROR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kubedag.agent.api import Api
    from kubedag.agent.folder import Folder
    from kubedag.protocol.job import Job
    from kubedag.protocol.result import Result

_MOST_NAMED = 10


def prepare(job: Job, api: Api, folder: Folder) -> str:
    """Gives what the task's log should say of inputs that it does not get. Raises Problem."""
    inputs = job.get("inputs", {})
    mask = os.umask(0)  # the task may be another user
    try:
        for name in [paths.OUTPUTS] * ("outputs" in job) + [paths.INPUTS] * ("inputs" in job):
            os.makedirs(folder / name, exist_ok=True)
        for name, digest in inputs.items():
            if digest:
                _fetch(api, name, digest, folder / f"{paths.INPUTS}/{name}")
            elif digest is not None:
                os.makedirs(folder / f"{paths.INPUTS}/{name}", exist_ok=True)
    except OSError as error:
        raise FileProblem(STORAGE_ERROR, f"The task's folders cannot be made: {error}") from None
    finally:
        os.umask(mask)
    absent = [name for name, digest in inputs.items() if digest is None]
    more = f" and {len(absent) - _MOST_NAMED:,} more" if absent[_MOST_NAMED:] else ""
    named = ", ".join(absent[:_MOST_NAMED]) + more
    return f"kubedag: no inputs come from what has not succeeded: {named}" if absent else ""


def save(api: Api, folder: Folder, ending: Result, exit_code: int | None) -> None:
    """If the task has succeeded, `ending` gets the digest of its outputs, or becomes the failure to save them."""
    if exit_code != 0 or ending.outcome not in (result.SUCCESS, result.EXITED):
        return
    try:
        ending.outputs = blobs.upload(api, folder / paths.OUTPUTS)
    except Problem as problem:
        ending.outcome, ending.reason, ending.ended_cleanly = result.FAILED, problem.reason, False
        ending.message = f"The outputs were not saved: {problem}"


def _fetch(api: Api, name: str, digest: str, target: str) -> None:
    try:
        blobs.download(api, digest, target)
    except Unreachable:
        raise
    except Problem as problem:
        if problem.reason != FILES_EXPIRED:
            raise FileProblem(problem.reason, f"The inputs from {name} could not be fetched: {problem}") from None
        advice = f"Clear {name} to make them again"
        raise FileProblem(INPUTS_EXPIRED, f"The inputs from {name} are lost: {problem}. {advice}") from None
