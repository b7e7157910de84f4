"""The shape of a job: the plain JSON that tells the agent what to run. For annotations only."""

from __future__ import annotations

from typing import Any, TypedDict

Json = dict[str, Any]


class Code(TypedDict, total=False):
    archive: str  # the digest of a tar.gz that the task API serves
    path: str  # a folder that the task can reach


class Install(TypedDict):
    """What is to be installed. The job that does it has more in its spec: see agent/install_job.py."""

    requirements: list[str]
    constraints: list[str]
    airflow: bool  # it is for a task that runs in Airflow, which must go on working


class Context(TypedDict, total=False):
    """What context.py derives a run's context from. It rides in every pod, so a key with nothing to say is left out.

    Dates are ISO 8601, in UTC. In a hook, the task's keys are those of the task that it is about.
    """

    namespace: str
    dag_id: str
    description: str
    owner: str | None
    tags: list[str]
    schedule: str | None
    timezone: str

    run_id: str
    run_name: str
    run_type: str
    run_state: str  # once it has ended, and for a hook while it is queued
    conf: Json
    logical_date: str
    data_interval_start: str
    data_interval_end: str
    run_after: str
    run_started_at: str
    next_execution_date: str  # these two only for a function, whose pod has no cron library
    prev_execution_date: str
    triggering_assets: list[str]
    asset_events: list[int | None]  # the run's events have ids after the first, and up to the second
    triggered_by: str  # "operator", if an Airflow task asked for the run
    is_undated: bool  # Airflow 3 would give the run no logical date
    not_before: float  # it was held in the queue until then

    task_id: str
    short_ids: list[str]  # what the task is called inside its groups
    params: Json
    retries: int
    pool: str
    upstream: list[str]
    downstream: list[str]
    map_index: int
    width: int  # for Airflow's files, as is the next
    clear_number: int
    item: Any
    try_number: int
    max_tries: int
    retried_on: dict[str, int]  # by reason
    last_reason: str
    retries_left: dict[str, int]  # by the keys of `retryOn`
    task_started_at: str
    poked_since: str  # when the timeout of a sensor that frees its pod began to count
    question: str  # these two are JSON: see questions.py
    answer: str
    log_url: str
    object: Json  # what a `resource` task has created: see objects/task.py

    # In a hook.
    state: str
    reason: str
    exception: str
    log_tail: str
    task_ended_at: str
    ended_cleanly: bool
    deadline_time: str  # these four in one with an Airflow deadline, as they were when it came
    queued_at: str
    run_start: str | None
    run_end: str | None


class _Extras(TypedDict, total=False):
    packages: dict[str, str]  # the `key` of its requirements, and the digest of their versions as `lock`
    watched: bool  # what its function reads is to be noted, for the cache
    salt: str  # for the fingerprint of its secrets, if the cache needs one
    readAtStart: str  # stands for its ConfigMaps as the cache has seen them. Its pod must have started with those
    timeout: float  # seconds
    kubeContext: str  # for a `resource` task that is not in a pod
    grace: float  # from being told to stop for that, to being killed
    env: dict[str, str]  # the task's variables that a pod which waits for its job could not be given
    outputs: bool
    # By folder: a blob's digest, "" for a folder of instances, or None for what has not succeeded.
    inputs: dict[str, str | None]
    # From the sidecar to the runner: a line for the log, and the reason and message for which it must not run.
    note: str
    refusal: list[str]


class Job(_Extras):
    attempt: str
    kind: str  # a row of kinds.KINDS
    spec: Json  # the model of that kind, in camelCase; for bash, {"script"}
    context: Context
    xcom: bool
    connections: list[str] | None  # None: all of them
    secretVariables: list[str] | None
    code: Code | None
