"""The checks that only `validate` makes: they parse users' code, or warn of what is allowed but seldom meant."""

import json
import re
import symtable
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from kubedag.core.hazards import hazards
from kubedag.core.spec import graph_of
from kubedag.project.loading import Project
from kubedag.resources.check_graph import for_each_parts
from kubedag.resources.check_tasks import actions, origin
from kubedag.resources.checks import written_path
from kubedag.resources.dag import DagSpec
from kubedag.resources.hints import closest, did_you_mean
from kubedag.resources.loader import Finding
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.task import Action, TaskFields
from kubedag.resources.values import Json, parse_moment

_MAX_CLIENT_SIDE = 256 * 2**10
_MAX_STORED = 3 * 2**19
_MAX_GUESSES = 10
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3])(:[0-5]\d){1,2}")
_PULL = re.compile(r"""xcom_pull\(\s*(?:task_ids\s*=\s*)?(['"])([\w.-]{1,250})\1\s*(\)|,[^()]{0,200}\))""")


def lint(sources: Project) -> list[Finding]:
    sound = {id(dag.manifest) for dag in sources.dags}
    findings = []
    for manifest, spec in sources.examined:
        problems = [] if spec is None else list(_check_size(manifest.body))
        if isinstance(spec, DagSpec):
            problems += _check_code(spec)
            problems += _find_surprises(spec, sources.pools) if id(manifest) in sound else ()
        for problem in dict.fromkeys(problems):
            findings.append(manifest.locate(replace(problem, path=written_path(problem.path, manifest.body["spec"]))))
    return findings


def _check_size(manifest: Json) -> Iterator[Problem]:
    size = len(json.dumps(manifest, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))
    if size > _MAX_STORED:
        fix = "Move scripts and data into files and bring them with `code`, or use forEach"
        yield Problem(("spec",), f"is {size / 2**20:.1f} MiB, and Kubernetes stores 1.5 MiB at most. {fix}", "TooLarge")
    elif size > _MAX_CLIENT_SIDE:
        yield Problem(("spec",), "is over 256 KiB. Apply it with `kubectl apply --server-side`", "Large", True)


def _check_code(spec: DagSpec) -> Iterator[Problem]:
    """Holds for a spec that could be read only in part, too."""
    for action, at in actions(spec):
        for text, path in _templates(action, at):
            yield from _check_template(text, path)
        if action.python and action.python.source is not None:
            yield from _check_python(action.python.source, (*at, "python", "source"))
        if isinstance(action, TaskFields):
            yield from _check_times(action, at)


def _with_own_rules(spec: DagSpec) -> DagSpec:
    """In a mapped task group of an Airflow file, the runner applies the trigger rule that the author wrote."""
    tasks = [
        task.model_copy(update={"trigger_rule": rule})
        if (rule := task.airflow and task.airflow.options.get("rule"))
        else task
        for task in spec.resolved_tasks
    ]
    return DagSpec.model_construct(tasks=tasks)


def _find_surprises(spec: DagSpec, pools: Mapping[str, int]) -> Iterator[Problem]:
    """Warnings, for a spec that has no error."""
    tasks = spec.resolved_tasks
    entries = spec.outline.by_id
    branches = [task.id for task in tasks if task.branch]
    for hazard in hazards(graph_of(_with_own_rules(spec)), branches, [task.id for task in tasks if task.short_circuit]):
        yield Problem(entries[hazard.task_id].at, hazard.message, "Hazard", True)
    for task in tasks:
        if task.pool and task.pool_slots > (pools.get(task.pool) or task.pool_slots):
            message = f'the Pool "{task.pool}" has only {pools[task.pool]}, so the task can never start'
            yield Problem(origin(entries[task.id], "pool_slots"), message, "PoolTooSmall", True)
    yield from _unknown_pulls(spec, entries)


def _templates(action: Action, at: FieldPath) -> Iterator[tuple[str, FieldPath]]:
    fields: dict[FieldPath, object] = {("bash",): action.bash}
    fields |= {("env", index, "value"): variable.value for index, variable in enumerate(action.env)}
    if action.python:
        fields["python", "kwargs"] = action.python.kwargs
    if action.container:
        fields |= {("container", "command"): action.container.command, ("container", "args"): action.container.args}
        fields |= {("container", "commandFrom"): action.container.command_from, ("image",): action.image}
        fields["container", "argsFrom"] = action.container.args_from
    if action.notify:
        fields |= {("notify", name): getattr(action.notify, name) for name in ("title", "body", "to")}
    if isinstance(action, TaskFields):
        fields |= {path: part for part, path in for_each_parts(action.for_each, ("forEach",)) if isinstance(part, str)}
        if action.wait:
            fields["wait", "until"] = action.wait.until
        if action.trigger:
            fields |= {
                ("trigger", "conf"): action.trigger.conf,
                ("trigger", "logicalDate"): action.trigger.logical_date,
            }
    for path, value in fields.items():
        yield from _strings(value, at + path)


def _strings(value: object, at: FieldPath) -> Iterator[tuple[str, FieldPath]]:
    if isinstance(value, str):
        yield value, at
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(item, (*at, key))


def _check_template(text: str, at: FieldPath) -> Iterator[Problem]:
    if "{" not in text:
        return
    from kubedag.templates.syntax import check_syntax

    if message := check_syntax(text):
        line = re.match(r"line (\d+): ", message)
        message = f"not a valid template: {message[line.end() if line else 0 :]}"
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


def _unknown_pulls(spec: DagSpec, ids: Collection[str]) -> Iterator[Problem]:
    """A pull from a misspelled task gives None, and no error."""
    guesses = 0
    for action, at in actions(spec):
        source = [(action.python.source or "", (*at, "python", "source"))] if action.python else []
        for text, path in [*_templates(action, at), *source]:
            for pull in _PULL.finditer(text):
                if pull[2] not in ids and "dag_id" not in pull[3] and (guesses := guesses + 1) <= _MAX_GUESSES:
                    message = f'pulls from "{pull[2]}", which is not a task{did_you_mean(closest(pull[2], ids))}'
                    yield Problem(path, message, "UnknownTask", True, text.count("\n", 0, pull.start()) + 1)
