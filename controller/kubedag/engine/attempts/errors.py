"""Whatever goes wrong around one task fails that task, and nothing else."""

import logging

from kubedag.engine.ports.runtime import Outcome, Refused, Verdict
from kubedag.templates.renderer import TemplateError

logger = logging.getLogger(__name__)


def failure_from(error: Exception) -> Outcome:
    if isinstance(error, Refused):
        return Outcome(Verdict.FAILED, error.reason, str(error))
    if isinstance(error, TemplateError):
        return Outcome(Verdict.FAILED, "TemplateError", str(error))
    logger.error("Running a task failed unexpectedly", exc_info=error)
    return Outcome(Verdict.FAILED, "InternalError", f"{type(error).__name__}: {error}")
