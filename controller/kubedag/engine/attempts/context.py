"""Builds the context of one task instance, which its templates and its code see."""

from urllib.parse import quote

from kubedag.engine.state.records import NO_ITEM, TaskInstance, iso_time
from kubedag.resources.values import Json


def context_of(task: TaskInstance, now: float, base_url: str) -> Json:
    run, spec = task.parent, task.parent.pinned.spec
    context = {
        "dag_id": spec.dag_id or run.dag,
        "task_id": task.task_id,
        "run_id": run.run_id,
        "run_type": run.run_type.value,
        "try_number": task.tries,
        "max_tries": task.tries - task.failures - 1 + task.spec.retries,
        "map_index": task.map_index,
        "timezone": spec.timezone,
        "schedule": spec.schedule,
        **run.times,
        "run_started_at": iso_time(run.started_at or run.created_at),
        "task_started_at": iso_time(task.started_at or now),
        "params": spec.params | task.spec.params | run.conf,
        "conf": run.conf,
        "owner": spec.owner,
        "tags": spec.tags,
        "namespace": run.namespace,
        "run_name": run.name,
        "upstream": task.spec.upstream,
        **run.extra,
        **({} if task.item is NO_ITEM else {"item": task.item}),
        **(task.hook.context if task.hook else {}),
    }
    path = f"/dags/{run.namespace}/{run.dag}/runs/{run.name}"
    if context["task_id"]:
        path += f"/tasks/{quote(context['task_id'], safe='')}"
        path += f"?map_index={context['map_index']}" if context["map_index"] >= 0 else ""
    return context | {"log_url": base_url.rstrip("/") + path}
