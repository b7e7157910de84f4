"""Runs the kinds that are Python functions, from the job to how it ended. Pods and local processes share it."""

from __future__ import annotations

import os
import sys

from kubedag.agent import inputs, worker
from kubedag.agent.errors import FileProblem, Unreachable
from kubedag.agent.masking import Masker
from kubedag.agent.secrets import Secrets
from kubedag.agent.session import Session
from kubedag.protocol import paths, result
from kubedag.protocol.kinds import KINDS
from kubedag.protocol.result import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from kubedag.agent.api import Api
    from kubedag.agent.folder import Folder
    from kubedag.agent.supervisor import Supervisor
    from kubedag.protocol.job import Job


def run_function(
    job: Job, api: Api, folder: Folder, supervisor: Supervisor, more_secrets: Iterable[str] = ()
) -> tuple[int, Result]:
    secrets = Secrets(job, os.environ)
    masker = Masker([*secrets.to_mask(), *more_secrets])
    secrets.more += set(more_secrets) - set(secrets.by_other_routes())
    for name in [name for name in os.environ if name.startswith(paths.ENV_SECRET)]:
        del os.environ[name]
    session = Session(job, api, folder, secrets, None, masker)
    exit_code, _ = supervisor.run(job, lambda: _work(session), masker, is_script=False)
    if report := folder.read_report():
        report.ended_cleanly = True
        if job.get("watched"):
            from kubedag.agent.reads import collect

            report.reads = collect(folder)
    elif exit_code == 0:
        report = Result(result.FAILED, "The process exited before the task had returned")
    return exit_code, supervisor.ending(report or Result(result.EXITED))


def _work(session: Session) -> int:
    Session.current = session
    own_pid = os.getpid()
    try:
        if refusal := session.job.get("refusal"):
            raise FileProblem(*refusal)
        if note := session.job.get("note"):
            print(note, flush=True)
        kind = KINDS[session.job["kind"]]
        __import__(kind.runner)
        if kind.uses_code:
            try:
                session.code = inputs.fetch_code(session.job, session.api, session.folder)
            except Unreachable as problem:
                session.finish(result.NOT_STARTED, str(problem), reason=problem.reason)
                return worker.end_task(1)
            inputs.enter_code(session.code)
        if session.code:
            sys.path.insert(0, session.code)
        worker.hide_preload(session)
        sys.modules[kind.runner].run(session)
        if session.outcome is None:
            session.finish(result.SUCCESS)
    except BaseException as error:
        # A process that the task has forked does not speak for it.
        if os.getpid() != own_pid:
            raise
        from kubedag.agent import failures

        failures.record(session, error)
    return worker.end_task(int(session.outcome == result.FAILED))
