"""Turns an exception into a task's outcome, and into a traceback of the user's own frames."""

from __future__ import annotations

import os
import sys

from kubedag.agent.errors import Problem
from kubedag.protocol import result
from kubedag.protocol.kinds import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kubedag.agent.session import Session

# By name, so that a function written for Airflow means the same here.
_SKIPS = {"kubedag.Skip", "airflow.AirflowSkipException"}
_FINAL = {"kubedag.Fail", "airflow.AirflowFailException"}


def record(session: Session, error: BaseException) -> None:
    names = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(error).__mro__}
    if isinstance(error, SystemExit):
        _record_exit(session, error.code)
    elif names & _SKIPS:
        print(f"Skipped: {error}" if str(error) else "Skipped")
        session.finish(result.SKIPPED, str(error))
    elif isinstance(error, Problem):
        _print_traceback(error) if KINDS[session.job["kind"]].calls_function else print(error, file=sys.stderr)
        session.finish(result.FAILED, str(error), reason=error.reason)
    else:
        _print_traceback(error)
        message = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
        session.finish(result.FAILED, message, may_retry=not names & _FINAL)


def _record_exit(session: Session, code: object) -> None:
    if code in (None, 0):
        session.finish(result.SUCCESS)
    elif code == result.SKIP_EXIT_CODE:
        session.finish(result.SKIPPED, f"The task exited with code {code}")
    else:
        message = f"Exited with code {code}" if isinstance(code, int) else str(code)
        print(message, file=sys.stderr)
        session.finish(result.FAILED, message)


def _print_traceback(error: BaseException) -> None:
    import traceback

    ours = (os.path.dirname(__file__) + os.sep, "<frozen importlib")
    machinery = tuple(os.path.join(os.path.dirname(os.__file__), name, "") for name in ("asyncio", "importlib"))
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(ours)]
        while part.stack and part.stack[0].filename.startswith(machinery):
            del part.stack[0]
        pending += filter(None, [part.__cause__, part.__context__, *(getattr(part, "exceptions", None) or ())])
    sys.stderr.write("".join(report.format()).replace("kubedag.agent.errors.", ""))
