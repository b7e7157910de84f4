"""The shape of a job: the plain JSON that tells the agent what to run. For annotations only."""

from __future__ import annotations

from typing import Any, TypedDict

Json = dict[str, Any]


class Code(TypedDict, total=False):
    archive: str  # the digest of a tar.gz that the task API serves
    path: str  # a folder that the task can reach


class Job(TypedDict):
    attempt: str
    kind: str  # a row of kinds.KINDS
    spec: Json  # the model of that kind, in camelCase; for bash, {"script"}
    context: Json  # ids, params and dates (ISO 8601, UTC) of the run and the task
    xcom: bool
    connections: list[str] | None  # None: all of them
    secretVariables: list[str] | None
    code: Code | None
