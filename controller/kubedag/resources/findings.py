"""What `kubedag doctor` reports, whether the command or the controller made the check."""

from dataclasses import dataclass
from enum import StrEnum

PROBE_PREFIX = "kubedag-doctor-"  # of the Dags with which it tries tasks


class State(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    state: State
    message: str
    fix: str = ""


def of_watching(namespace: str, is_watched: bool) -> Finding:
    if is_watched:
        return Finding("namespace", State.OK, f"the controller watches {namespace}")
    fix = (
        "If another install runs it, pass --controller NAMESPACE/SERVICE. "
        "If none does, add it to the chart's watchNamespaces or take it out of excludeNamespaces"
    )
    return Finding("namespace", State.FAILED, f"the controller does not watch {namespace}", fix)
