"""Refuses a DAG that would not behave here as it does in Airflow, and notes what differs without changing a result."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from airflow.sdk.configuration import conf

from kubedag.airflow.findings import NO_DATABASE
from kubedag.airflow.pip_commands import QUOTED_OR_COMMENT
from kubedag.airflow.readings import some
from kubedag.airflow.translate.deadlines import late_callbacks
from kubedag.airflow.translate.reach import CALLBACKS, arguments_of, class_of, is_a, reach_of
from kubedag.airflow.translate.scope import Scope
from kubedag.airflow.translate.unsupported import unsupported_in, unsupported_in_template
from kubedag.resources.values import Json

_HARMLESS = {
    "executor": "`executor` does not apply: each task gets a pod",
    "resources": "`resources` does not apply. Use executor_config with a pod_override",
    "retry_policy": "a retry_policy decides whether to retry, but the pause is always retry_delay",
}
_SERVERS_PROGRAM = re.compile(
    r"(?:^|[;&|(])[ \t]{0,80}"
    r"(docker(?=[ -](?:compose|exec|run) )|airflow(?= (?:connections|dags|db|tasks|variables) ))",
    re.MULTILINE,
)
_AMOUNTS = re.compile(r"(request|limit)_(cpu|memory)")


def refusals(scope: Scope, spec: Json) -> list[str]:
    tasks: dict[str, list[str]] = {why: [] for why in _of_dag(scope, spec)}
    for task in scope.dag.tasks:
        for why in _of_task(scope, task):
            tasks.setdefault(why, []).append(task.task_id)
    return [f"{some(ids)}: {why}" if ids else why for why, ids in tasks.items()]


def note_harmless(scope: Scope) -> None:
    if scope.dag.access_control:
        scope.note("access_control does not apply: Kubernetes RBAC decides who sees a namespace's Dags")
    for task in scope.dag.tasks:
        for attribute, note in _HARMLESS.items():
            if _setting(task, attribute):
                scope.note(note, task)
        if task.queue != "default":
            scope.note("`queue` does not apply. Choose nodes with executor_config and a pod_override", task)
        if is_a(task, "HITLOperator") and _setting(task, "assigned_users"):
            scope.note("only a Kubernetes user whose name is an id or a name in assigned_users can answer it", task)


def _setting(task: Any, name: str) -> Any:
    given = task.partial_kwargs if task.is_mapped else task._BaseOperator__init_kwargs
    return given.get(name) or getattr(task, name, None)


def unchecked_pods(scope: Scope) -> list[str]:
    """The pod operators that no task precedes whose runner checks the rules of Params."""
    dag = scope.dag
    checked = {task.task_id for task in dag.tasks if not task.inherits_from_empty_operator} - scope.in_runner.keys()
    return [name for name in scope.in_runner if not checked & dag.task_dict[name].get_flat_relative_ids(upstream=True)]


def _of_dag(scope: Scope, spec: Json) -> Iterator[str]:
    dag = scope.dag
    if dag.allowed_run_types:
        yield "allowed_run_types would not be enforced. Remove it"
    clock = getattr(dag.timetable, "timetable", dag.timetable)
    clock = (getattr(clock, "timetables", None) or [clock])[0]
    runs_at_once = getattr(clock, "run_immediately", None) or getattr(clock, "_run_immediately", None)
    if runs_at_once and "startDate" not in spec:
        yield "run_immediately would not apply without a start_date. Give it one"
    if not scope.has_all_param_rules and (unchecked := unchecked_pods(scope)):
        why = "would run with a conf that breaks a Param's rules, of which paramsSchema cannot hold all"
        yield f"{some(unchecked)} {why}. Put a Python or Bash task first"
    if scope.in_runner and dag.params and not conf.getboolean("core", "dag_run_conf_overrides_params"):
        yield "a run's conf would override the params of its pod operators, despite dag_run_conf_overrides_params"
    late = late_callbacks(dag) if "onLate" in spec else []
    yield from _in_code(scope, [dag.on_failure_callback, dag.on_success_callback, dag.user_defined_macros, late])


def _of_task(scope: Scope, task: Any) -> Iterator[str]:
    arguments = arguments_of(task)
    if _setting(task, "run_as_user"):
        yield "run_as_user would not apply. Set runAsUser with executor_config and a pod_override"
    config = task.executor_config or {}
    if isinstance(old := config.get("KubernetesExecutor"), dict) and not all(map(_AMOUNTS.fullmatch, old)):
        yield "executor_config's KubernetesExecutor would not apply. Use a pod_override"
    if config.get("pod_template_file"):
        yield "executor_config's pod_template_file would not apply. Use a pod_override"
    if is_a(task, "DockerOperator") and "pod_override" not in config and _is_local(arguments):
        yield "a pod has no Docker daemon. Give the docker_url of a remote one, or use KubernetesPodOperator"
    is_in_our_image = scope.order.scheduling and not scope.order.image and "pod_override" not in config
    command = text if isinstance(text := arguments.get("bash_command"), str) else ""
    for program in _SERVERS_PROGRAM.findall(QUOTED_OR_COMMENT.sub("", command)):
        if program == "airflow":
            yield f"its command runs `airflow`, and {NO_DATABASE}"
        elif is_in_our_image:
            yield "its command runs `docker`, and a pod has no daemon. Run the program itself, or use a pod operator"
    names = [*CALLBACKS, "python_callable", "_pre_execute_hook", "_post_execute_hook", *task.template_fields]
    yield from _in_code(scope, [class_of(task), *map(arguments.get, names)])


def _is_local(arguments: dict[str, Any]) -> bool:
    urls = arguments.get("docker_url") or os.environ.get("DOCKER_HOST") or "unix:"
    return all(url.startswith("unix:") for url in ([urls] if isinstance(urls, str) else urls))


def _in_code(scope: Scope, values: list[Any]) -> Iterator[str]:
    reach = reach_of(values, scope.file)
    yield from (f"a template ({text}): {why}" for each in reach.texts for text, why in unsupported_in_template(each))
    for code in reach.code:
        path = Path(code.co_filename)
        where = "line" if path == scope.file.path else f"{path.relative_to(scope.file.root)}, line"
        yield from (f"{where} {line} ({text}): {why}" for line, text, why in unsupported_in(code))
