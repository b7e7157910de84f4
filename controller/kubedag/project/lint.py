"""The checks that the controller does not make: they parse users' code, or warn of what is allowed but seldom meant."""

import json
import re
import symtable
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from kubedag.core.hazards import grouped, hidden_failures, skipped_joins, skipped_summaries
from kubedag.core.setups import TooManyPairs
from kubedag.core.spec import graph_of
from kubedag.project.ambiguity import ambiguous_values
from kubedag.project.pulls import PullCheck
from kubedag.project.texts import templates
from kubedag.protocol.paths import ENV_INPUTS, ENV_OUTPUTS
from kubedag.protocol.shebang import check_shebang
from kubedag.resources.check_tasks import actions, origin
from kubedag.resources.checks import written_path
from kubedag.resources.dag import DagSpec
from kubedag.resources.kinds import Resource
from kubedag.resources.loader import Manifest
from kubedag.resources.parsing import MAX_PROBLEMS
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.task import TaskFields
from kubedag.resources.templated import KEEP_AS_IS
from kubedag.resources.values import Json, Model, parse_moment

_MAX_CLIENT_SIDE = 256 * 2**10
_MAX_STORED = 3 * 2**19
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3])(:[0-5]\d){1,2}")


def lint(manifest: Manifest, spec: Model | None, is_sound: bool) -> list[Problem]:
    """A spec that is not sound has other errors, and may have been read only in part."""
    problems = list(ambiguous_values(manifest.node)) if manifest.node else []
    if isinstance(spec, DagSpec):
        found = list(_check_code(spec))
        if is_sound and manifest.body["kind"] == "Dag":  # a TaskGroup's pulls are checked where it is used
            try:
                found += [*islice(_check_pulls(manifest, spec), MAX_PROBLEMS), *_find_hazards(spec)]
                found += islice(_check_folders(spec), MAX_PROBLEMS)
            except TooManyPairs as error:
                found.append(Problem(("spec", "tasks"), str(error), "TooLarge"))
        problems += (replace(each, path=written_path(each.path, manifest.body["spec"])) for each in found)
    return list(dict.fromkeys(problems))


def check_size(manifest: Json) -> Iterator[Problem]:
    """Only a cluster has these limits."""
    size = len(json.dumps(manifest, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))
    if size > _MAX_STORED:
        fix = "Move scripts and data into files and bring them with `code`, or use forEach"
        yield Problem(("spec",), f"is {size / 2**20:.1f} MiB, and Kubernetes stores 1.5 MiB at most. {fix}", "TooLarge")
    elif size > _MAX_CLIENT_SIDE:
        yield Problem(("spec",), "is over 256 KiB. Apply it with `kubectl apply --server-side`", "Large", True)


def _check_code(spec: DagSpec) -> Iterator[Problem]:
    for action, at in actions(spec):
        for text, path in templates(action):
            yield from _check_template(text, at + path)
        if action.bash and (message := check_shebang(action.bash)):
            yield Problem((*at, "bash"), message, "BadShebang", line=1)
        if action.python and action.python.source is not None:
            yield from _check_python(action.python.source, (*at, "python", "source"))
        if isinstance(action, TaskFields):
            yield from _check_times(action, at)
            yield from _check_conditions(action.resource, (*at, "resource")) if action.resource else ()


def _check_pulls(manifest: Manifest, spec: DagSpec) -> Iterator[Problem]:
    """A file that Airflow runs must run here too, so it only gets warnings."""
    is_compiled = manifest.node is None or any(task.airflow for task in spec.resolved_tasks)
    for problem in PullCheck(spec, (manifest.body["metadata"]["name"], spec.dag_id)).problems():
        yield replace(problem, is_warning=True) if is_compiled else problem


def _find_hazards(spec: DagSpec) -> Iterator[Problem]:
    tasks, entries = spec.resolved_tasks, spec.outline.by_id
    branches = {task.id for task in tasks if task.branch}
    gates = [task.id for task in tasks if task.short_circuit]
    if not (branches or gates or spec.has_airflow_rules):
        return

    def choice(branch: str, child: str) -> str:
        around = (group for group in reversed(entries[child].groups) if group not in entries[branch].groups)
        return next((group.id for group in around if child in group.first), child)

    graph = graph_of(spec)
    found = list(skipped_joins(graph, branches, choice, spec.has_airflow_rules))
    found += skipped_summaries(graph, set(gates))
    if spec.has_airflow_rules:
        found += hidden_failures(graph, gates, {task.id for task in tasks if task.allow_failure})
    for hazard in grouped(found):
        yield Problem(entries[hazard.task_id].at, hazard.message, "Hazard", True)


def _check_folders(spec: DagSpec) -> Iterator[Problem]:
    """The variable would be empty, so a script would use the root folder."""
    for entry in spec.outline.task_entries:
        task = entry.fields
        text = task.bash or (task.python and task.python.source) or str(task.container or "")
        for variable, is_set, fix in (
            (ENV_OUTPUTS, task.outputs, "Add outputs: true"),
            (ENV_INPUTS, task.inputs, "Name the tasks that have the files in `inputs`"),
        ):
            if not is_set and re.search(rf"\b{variable}\b", text):
                yield Problem(
                    origin(entry, task.kind), f"uses {variable}, which it does not get. {fix}", "NoFiles", True
                )


def check_pools(spec: DagSpec, pools: Mapping[str, int]) -> Iterator[Problem]:
    for entry in spec.outline.task_entries:
        task = entry.fields
        if task.pool and task.pool_slots > (pools.get(task.pool) or task.pool_slots):
            message = f'the Pool "{task.pool}" has only {pools[task.pool]}, so the task can never start'
            yield Problem(origin(entry, "pool_slots"), message, "PoolTooSmall", True)


def _check_template(text: str, at: FieldPath) -> Iterator[Problem]:
    if "{" not in text:
        return
    from kubedag.templates.syntax import check_syntax

    if message := check_syntax(text):
        line = re.match(r"line (\d+): ", message)
        message = f"not a valid template: {message[line.end() if line else 0 :]}"
        message += f". {KEEP_AS_IS}" * ("podTemplate" in at)
        yield Problem(at, message, "InvalidTemplate", line=int(line[1]) if line else None)


def _check_python(source: str, at: FieldPath) -> Iterator[Problem]:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "source", "exec", dont_inherit=True)
            symbols = symtable.symtable(source, "source", "exec").get_symbols()
    except SyntaxError as error:
        fix = ". Begin a source of several lines with |, which keeps the line breaks" * ("\n" not in source.strip())
        yield Problem(at, f"not valid Python: {error.msg}{fix}", "InvalidPython", line=error.lineno)
    except (ValueError, RecursionError, MemoryError) as error:
        yield Problem(at, f"not valid Python: {str(error) or 'nested too deeply'}", "InvalidPython")
    else:
        bound = [each.get_name() for each in symbols if each.is_assigned() or each.is_imported()]
        if "main" not in bound and not re.search(r"\bimport\s*\*", source):
            yield Problem(at, "defines no `main`. Name the function to call `main`", "InvalidPython")


def _check_conditions(resource: Resource, at: FieldPath) -> Iterator[Problem]:
    from kubedag.objects.conditions import BadCondition, Condition

    for field, text in (("successWhen", resource.success_when), ("failWhen", resource.fail_when)):
        try:
            Condition(text or "false")
        except BadCondition as error:
            yield Problem((*at, field), str(error), error.reason)


def _check_times(task: TaskFields, at: FieldPath) -> Iterator[Problem]:
    until, date = task.wait and task.wait.until, task.trigger and task.trigger.logical_date
    if until and "{" not in until and not _TIME_OF_DAY.fullmatch(until.strip()) and not _reads_as_moment(until.strip()):
        message = f'"{until:.60}" is not a time. Write 06:30 or 2024-01-31T06:30:00'
        yield Problem((*at, "wait", "until"), message, "InvalidDates")
    if date and "{" not in date and not _reads_as_moment(date):
        message = f'"{date:.60}" is not a date. Write 2024-01-31 or 2024-01-31T06:30:00'
        yield Problem((*at, "trigger", "logicalDate"), message, "InvalidDates")


def _reads_as_moment(text: str) -> bool:
    try:
        parse_moment(text)
    except ValueError:
        return False
    return True
