"""From an Airflow DAG to a Dag's spec."""

import json
from copy import copy

from airflow.sdk.definitions.timetables.simple import OnceTimetable

from kubedag.airflow.readings import PLACEHOLDER, DagReading, resource_name
from kubedag.airflow.translate.deadlines import translate_deadlines
from kubedag.airflow.translate.local_files import share_files
from kubedag.airflow.translate.param_rules import translate_param_rules
from kubedag.airflow.translate.refusals import note_harmless, refusals, unchecked_pods
from kubedag.airflow.translate.schedule import translate_schedule
from kubedag.airflow.translate.scope import Scope, Untranslatable, duration, present
from kubedag.airflow.translate.tasks import translate_tasks
from kubedag.resources.values import Json


def translate_dag(scope: Scope) -> DagReading:
    dag = scope.dag
    reading = DagReading(dag.dag_id, pools=scope.pools, in_runner=scope.in_runner)
    try:
        _check(scope)
        spec = _spec(scope, reading)
    except Untranslatable as error:
        advice = f". {scope.lookups.reading.advice}" if scope.lookups.reading.unknown else ""
        reading.errors.append(f"{scope.lookups.unmark(str(error))}{advice}")
        return reading
    if key := scope.lookups.secret_variable_in(spec):
        reading.errors.append(f'its manifest would show the secret in the Variable "{key}"')
    reading.errors += refusals(scope, spec)
    reading.needs_param_rules = bool(unchecked_pods(scope))
    note_harmless(scope)
    reading.spec, reading.notes = json.loads(json.dumps(spec)), scope.notes
    return reading


def _check(scope: Scope) -> None:
    dag = copy(scope.dag)
    if PLACEHOLDER in str(dag.schedule).lower():
        dag.timetable = OnceTimetable()  # a placeholder is no cron
    try:
        dag.validate()
    except Exception as error:
        raise Untranslatable(f"Airflow refuses it: {error}") from None


def _spec(scope: Scope, reading: DagReading) -> Json:
    dag, is_secret = scope.dag, scope.lookups.is_secret
    owners = ", ".join(sorted({task.owner for task in dag.tasks if task.owner} - {"airflow"}))
    if is_secret(dag.is_paused_upon_creation):
        scope.note("compiled paused, since is_paused_upon_creation cannot be known yet")
    if not dag.tasks:
        scope.note("it has no tasks, so its runs do nothing")
    workspace = share_files(scope)
    params_schema, scope.has_all_param_rules = translate_param_rules(scope)
    schedule = translate_schedule(scope, reading)
    labels = {"description": dag.description, "owner": owners[:250]}
    return present(
        {
            "dagId": dag.dag_id if dag.dag_id != resource_name(dag.dag_id) else None,
            "rules": "airflow",
            "dialect": scope.file.dialect,
            **{key: text for key, text in labels.items() if not is_secret(text)},
            "tags": sorted({tag for tag in dag.tags if tag and not is_secret(tag)}),
            **schedule,
            "paused": bool(dag.is_paused_upon_creation),
            "maxActiveRuns": dag.max_active_runs,
            "maxActiveTasks": dag.max_active_tasks,
            "runTimeout": duration(dag.dagrun_timeout),
            "failFast": dag.fail_fast,
            "maxConsecutiveFailedRuns": max(dag.max_consecutive_failed_dag_runs or 0, 0),
            "params": scope.params(dag.params),
            "paramsSchema": params_schema,
            "workspace": workspace,
            "defaults": present({"env": [{"name": name, "value": it} for name, it in scope.file.settings.env.items()]}),
            "onFailure": dag.on_failure_callback and [scope.action(callback="failure")],
            "onSuccess": dag.on_success_callback and [scope.action(callback="success")],
            "onLate": translate_deadlines(scope, schedule),
            "tasks": translate_tasks(scope) or [{"id": "nothing", "empty": {}}],
        }
    )
