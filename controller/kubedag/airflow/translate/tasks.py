"""From Airflow's operators to a Dag's tasks."""

import json
from typing import Any

from airflow.sdk.bases.skipmixin import SkipMixin
from airflow.sdk.definitions.asset import BaseAsset

from kubedag.airflow.library.asset_names import asset_names
from kubedag.airflow.library.mapped_groups import mapped_group_id
from kubedag.airflow.readings import resource_name
from kubedag.airflow.translate.dependencies import dependency_options
from kubedag.airflow.translate.mapping import for_each_of
from kubedag.airflow.translate.mapping_defects import refuse_mapping_defects
from kubedag.airflow.translate.pods import container_task, is_pod_operator, pod_override
from kubedag.airflow.translate.schedule import own_dates, past_of, span_of
from kubedag.airflow.translate.scope import Scope, Untranslatable, duration, present
from kubedag.resources.values import Json


def translate_tasks(scope: Scope) -> list[Json]:
    tasks = scope.dag.tasks
    has_priorities = any(task.priority_weight != 1 for task in tasks)
    span = span_of(scope.dag)
    dag_params = scope.params(scope.dag.params)
    translated: list[Json] = []
    groups: dict[str, list[Json]] = {}

    def whole(task: Any, container: Json | None) -> Json:
        fields = {"id": task.task_id, "upstream": sorted(task.upstream_task_ids)} | _task(scope, task, container)
        fields |= own_dates(task, *span)
        fields["priority"] = _priority(scope, task) if has_priorities else None
        fields["params"] = {
            key: it for key, it in scope.params(task.params).items() if (key, it) not in dag_params.items()
        }
        # These mean something when they are empty.
        return present(fields) | {key: fields[key] for key in ("empty", "forEach", "container") if key in fields}

    def place_of(task: Any) -> list[Json]:
        """A mapped group has no upstream of its own: its tasks keep Airflow's ids and edges, which cover its source."""
        group, *outer = [*task.iter_mapped_task_groups()] or [None]
        if group is None:
            return translated
        if outer:
            raise Untranslatable(
                f'its mapped group "{group.group_id}" is inside the mapped group "{outer[0].group_id}", and only one '
                "level of mapping works. Expand one group over both lists, or trigger a DAG for each item"
            )
        if group.group_id not in groups:
            fields = {"id": group.group_id, "prefixIds": False, "forEach": for_each_of(group._expand_input)}
            translated.append(fields | {"tasks": groups.setdefault(group.group_id, [])})
        return groups[group.group_id]

    for task in tasks:
        try:
            place = place_of(task)
            refuse_mapping_defects(scope, task)
            if not task.is_mapped:
                _note_missing_templates(scope, task)
            container = container_task(scope, task) if is_pod_operator(task) else None
            place.append(whole(task, container))
            if container:
                scope.in_runner[task.task_id] = json.loads(json.dumps(whole(task, None)))
        except Untranslatable as error:
            raise Untranslatable(f"{task.task_id}: {error}") from None
    return translated


def _task(scope: Scope, task: Any, container: Json | None) -> Json:
    rule = str(getattr(task.trigger_rule, "value", task.trigger_rule))
    box = task.task_group and task.task_group.group_id
    fields = _kind(scope, task, container)
    if "empty" not in fields:  # which may have got them from default_args
        fields |= {name: (task.executor_config or {}).get(name) for name in ("outputs", "inputs")}
    if task.is_mapped and not container:
        fields["forEach"] = for_each_of(task._get_specified_expand_input())
    if task.retries or _retry_on(task):
        backoff = task.retry_exponential_backoff
        fields |= {"retries": task.retries, "retryOn": _retry_on(task), "retryDelay": duration(task.retry_delay)}
        fields |= {"retryBackoff": backoff, "maxRetryDelay": duration(task.max_retry_delay)}
    return fields | {
        "triggerRule": rule if rule != "all_success" or task.is_teardown else None,
        "timeout": duration(task.execution_timeout),
        **past_of(scope, task),
        "pool": _pool(scope, task),
        "poolSlots": task.pool_slots if task.pool_slots != 1 else None,
        "outlets": sorted({name for each in task.outlets if isinstance(each, BaseAsset) for name in asset_names(each)}),
        "group": box if box != mapped_group_id(task) else None,
        "role": "setup" if task.is_setup else "teardown" if task.is_teardown else None,
        "failsRun": task.is_teardown and task.on_failure_fail_dagrun,
    }


def _retry_on(task: Any) -> Any:
    """Airflow has no such setting, and leaves `executor_config` to whatever runs the task."""
    return (task.executor_config or {}).get("retryOn")


def _kind(scope: Scope, task: Any, container: Json | None) -> Json:
    has_work = task.on_execute_callback or task.on_success_callback
    if task.inherits_from_empty_operator and not has_work:
        return {"empty": {}}
    skips_by_item = isinstance(task, SkipMixin) and mapped_group_id(task) is not None
    fields = container or scope.action(task, skips_by_item=skips_by_item) | pod_override(scope, task)
    if "airflow" in fields and (named := dependency_options(scope, task)):
        fields["airflow"]["options"] = fields["airflow"].get("options", {}) | named
    # The runner calls a task's callbacks itself. These hooks step in when it was killed, or when there is no runner.
    events = {
        "failure": task.on_failure_callback or (task.email and task.email_on_failure),
        "retry": (task.retries or _retry_on(task)) and (task.on_retry_callback or (task.email and task.email_on_retry)),
        "success": container and task.on_success_callback,
    }
    hooks = {event: [scope.action(task, callback=event)] for event in events if events[event]}
    return fields | {f"on{event.title()}": hook for event, hook in hooks.items()}


def _note_missing_templates(scope: Scope, task: Any) -> None:
    from jinja2 import TemplateNotFound

    for name in task.template_fields if task.template_ext else ():
        value = getattr(task, name, None)
        if isinstance(value, str) and value.endswith(tuple(task.template_ext)):
            environment = scope.dag.get_template_env()
            try:
                environment.loader.get_source(environment, value)
            except TemplateNotFound:
                if not scope.lookups.is_secret(value):
                    scope.note(
                        f"will fail, as in Airflow: `{name}` names a template, and there is no {value}",
                        task,
                    )


def _pool(scope: Scope, task: Any) -> str | None:
    # A limit for each run is kept by one over all runs, which only slows them.
    is_many = task.is_mapped or mapped_group_id(task) is not None
    limits = [task.max_active_tis_per_dag, task.max_active_tis_per_dagrun if is_many else None]
    limit = min(filter(None, limits), default=None)
    if task.pool and task.pool != "default_pool":
        if limit and (is_many or limit < scope.dag.max_active_runs):
            raise Untranslatable("a task in a pool cannot have max_active_tis_per_dag or _per_dagrun too. Drop one")
        name = resource_name(task.pool)
        scope.note(
            f'it waits until its namespace has a Pool named "{name}", with the slots that it had in Airflow', task
        )
        return name
    if not limit:
        return None
    if limits[1]:
        scope.note("max_active_tis_per_dagrun counts over all runs together", task)
    name = resource_name(f"{scope.dag.dag_id}-{task.task_id}")
    scope.pools[name] = limit * task.pool_slots
    return name


def _priority(scope: Scope, task: Any) -> int:
    rule = getattr(task.weight_rule, "value", task.weight_rule)
    if rule not in ("upstream", "downstream", "absolute"):
        scope.note("a custom weight_rule does not apply: the priority is priority_weight", task)
    relatives = task.get_flat_relatives(upstream=rule == "upstream") if rule in ("upstream", "downstream") else []
    total: int = sum(each.priority_weight for each in (task, *relatives))
    return max(-(2**31), min(total, 2**31 - 1))
