"""Builds the JSON of one task instance's context: see kubedag.protocol.job.Context."""

from functools import lru_cache

import orjson

from kubedag.core.retries import spent_by_key
from kubedag.core.states import ENDED, RunState
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.engine.state.times import iso_time
from kubedag.engine.state.versions import Version
from kubedag.protocol.context import task_url
from kubedag.resources.values import Json

_start_of_run = lru_cache(maxsize=256)(iso_time)  # each task of a run asks for it


def context_of(task: TaskInstance, now: float, base_url: str) -> Json:
    run, spec = task.parent, task.parent.pinned.spec
    context = {
        "dag_id": spec.dag_id or run.dag,
        "task_id": task.task_id,
        "run_id": run.run_id,
        "run_type": run.run_type.value,
        "try_number": task.tries,
        "max_tries": task.max_tries,
        "map_index": task.map_index,
        "timezone": spec.timezone,
        "schedule": spec.schedule,
        **run.times,
        "run_started_at": _start_of_run(run.started_at or run.created_at),
        "task_started_at": iso_time(task.started_at or now),
        "params": spec.params | task.spec.params | run.conf,
        "conf": run.conf,
        "owner": spec.owner,
        "tags": spec.tags,
        "namespace": run.namespace,
        "run_name": run.name,
        "upstream": [],
        **run.extra,
    }
    if task.item:
        context["item"] = orjson.loads(task.item)
    if task.retried or task.spec.retry_on:
        context |= retries_of(task)
    if task.poked_since:
        context["poked_since"] = iso_time(task.poked_since)
    if task.question:
        context["question"] = task.question.text
        context |= {"answer": task.question.answer} if task.question.answer else {}
    if task.hook:
        context |= task.hook.context
        context |= _times_of_subject(run, context)
    if spec.has_airflow_rules and context["map_index"] >= 0 and (whole := run.tasks.get(context["task_id"])):
        context["width"] = whole.width
    if spec.description:
        context["description"] = spec.description
    if run.state in ENDED or (task.hook and run.state == RunState.QUEUED):
        context["run_state"] = run.state.value
    for key, value in _definition(run.pinned, context["task_id"]).items():
        if value:
            context[key] = value
    url = f"{base_url.rstrip('/')}/dags/{run.namespace}/{run.dag}/runs/{run.name}"
    context["log_url"] = task_url(url, context["task_id"], context["map_index"]) if context["task_id"] else url
    return context


def retries_of(task: TaskInstance) -> Json:
    spent = spent_by_key(task.spec, task.retried)
    found: Json = {}
    if task.retried:
        found = {"retried_on": dict(task.retried) | spent, "last_reason": task.retried[-1][0]}
    if spent:
        found["retries_left"] = {key: limit - spent[key] for key, limit in task.spec.retry_on.items()}
    return found


def _definition(version: Version, task_id: str) -> Json:
    """What the manifest says of a task. A Dag's hook may be about none."""
    spec = version.tasks.get(task_id)
    if spec is None:
        return {}
    return {
        "retries": spec.retries,
        "pool": spec.pool,
        "upstream": version.graph.upstream[task_id],
        "downstream": version.graph.downstream[task_id],
        "short_ids": _short_ids(version, task_id) if "." in task_id else (),
    }


def _short_ids(version: Version, task_id: str) -> list[str]:
    outline = version.spec.outline
    entry = outline.by_id[task_id]
    names = (task_id.removeprefix(group.prefix) for group in entry.groups)
    return [name for name in names if name != task_id and outline.find(name, task_id) is entry]


def _times_of_subject(run: Run, context: Json) -> Json:
    """Of the try that a hook is about, unless another has begun since."""
    task = run.instance(context["task_id"], context["map_index"])
    if task is None or task.tries != context["try_number"] or not (task.started_at and task.ended_at):
        return {}
    return {"task_started_at": iso_time(task.started_at), "task_ended_at": iso_time(task.ended_at)}
