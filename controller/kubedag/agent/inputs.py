"""Gets a job, and the code and the files that it names, to where the task runs."""

from __future__ import annotations

import json
import os

from kubedag.agent.errors import BadCode, Problem, Unreachable
from kubedag.protocol import paths, result
from kubedag.protocol.kinds import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from kubedag.agent.api import Api
    from kubedag.agent.folder import Folder
    from kubedag.protocol.job import Job

_kept: dict[str, bytes] = {}  # the latest archive of code, by its digest


def refusal_for(problem: Problem) -> result.Result:
    """The result of a task whose own code has not begun."""
    outcome = result.NOT_STARTED if isinstance(problem, Unreachable) else result.FAILED
    return result.Result(outcome, str(problem), reason=problem.reason)


def inline_job() -> Job | None:
    job: Job | None = json.loads(os.environ.pop(paths.ENV_JOB, "null"))
    return job


def fetch_code(job: Job, api: Api, folder: Folder) -> str | None:
    """The folder that the task starts in."""
    code = job.get("code") or {}
    if "archive" not in code:
        return code.get("path")
    from kubedag.agent.archive import unpack

    if os.path.exists(brought := folder / paths.CODE_ARCHIVE):
        with open(brought, "rb") as file:
            unpack(file.read(), folder / paths.CODE)
    else:
        unpack(_archive(code["archive"], api, is_kept=KINDS[job["kind"]].is_script), folder / paths.CODE)
    return folder / paths.CODE


def bring_code(job: Job, api: Api, folder: Folder) -> None:
    """For a shared pod's sidecar, which fetches it once. Each task unpacks its own copy."""
    if digest := (job.get("code") or {}).get("archive"):
        folder.write(paths.CODE_ARCHIVE, _archive(digest, api, is_kept=True))


def _archive(digest: str, api: Api, is_kept: bool) -> bytes:
    from binascii import a2b_base64

    if digest not in _kept:
        _kept.clear()
        _kept[digest] = a2b_base64(api.call("code_get", digest=digest))
    return _kept[digest] if is_kept else _kept.pop(digest)


def has_files(job: Mapping[str, Any]) -> bool:
    return "inputs" in job or "outputs" in job


def fetch_files(job: Job, api: Api, folder: Folder) -> str:
    """Gives a line for the task's log, or none."""
    if not has_files(job):
        return ""
    from kubedag.agent import files

    return files.prepare(job, api, folder)


def enter_code(code: str | None) -> None:
    if code:
        try:
            os.chdir(code)
        except OSError as error:
            raise BadCode(f"The Dag's code is not at {code}: {error.strerror}") from None
        os.environ[paths.ENV_CODE] = code
