"""Finds everything that is wrong with a spec at once: its types, and what no schema can see."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from kubedag.resources.addresses import credentials_in
from kubedag.resources.check_cache import check_cache
from kubedag.resources.check_graph import check_graph, for_each_parts
from kubedag.resources.check_pods import check_resources, check_value_sources
from kubedag.resources.check_tasks import check_tasks
from kubedag.resources.check_uses import check_expansion, check_uses
from kubedag.resources.dag import DagSpec, Git
from kubedag.resources.groups import TooLarge
from kubedag.resources.linking import unlink
from kubedag.resources.parsing import MAX_PROBLEMS, M, parse, unstorable
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.requests import BackfillSpec, DagSourceSpec
from kubedag.resources.salvage import salvage
from kubedag.resources.schedule import ONCE, parse_schedule
from kubedag.resources.task import Task, TaskFields
from kubedag.resources.task_group import TaskGroupSpec
from kubedag.resources.values import Json, Model, parse_moment

SPEC: FieldPath = ("spec",)
_MAX_INHERITED = 1_000_000
_FOR_THE_DAG_TO_GIVE = ('no task "', "has no image", "has no kind")  # by its own tasks, or by its defaults
# A wrong field is left out of what is checked further, so the fields that need it would be blamed too.
_CHECKED_AGAINST: dict[str | int, tuple[str, ...]] = {
    "assetSets": ("assets",),
    "assetUris": ("assets",),
    "dataInterval": ("schedule", "timetable"),
    "deadline": ("onLate",),
    "endDate": ("timezone",),
    "maxConsecutiveFailedRuns": ("history",),
    "onLate": ("deadline",),
    "params": ("params",),
}


def parse_spec(model: type[M], raw: object, context: str | None = None) -> tuple[M | None, list[Problem]]:
    """Any resource's spec. For a Dag this checks the types only: see `check_dag`."""
    if problems := unstorable(raw, SPEC):
        return None, problems
    spec, problems = parse(model, raw, SPEC, context)
    if spec is not None:
        problems = list(_check_request(spec))
    return None if problems else spec, _as_written(problems, raw)


def check_dag(
    raw: object, context: str | None = None, group_names: Collection[str] = ()
) -> tuple[DagSpec | None, list[Problem]]:
    """`raw` is linked, and `group_names` are what a wrong `uses` may mean. The spec is None if there is any problem."""
    spec, problems = examine_dag(raw, context, group_names)
    return None if problems else spec, problems


def examine_dag(
    raw: object, context: str | None = None, group_names: Collection[str] = ()
) -> tuple[DagSpec | None, list[Problem]]:
    """As `check_dag`, but gives whatever of a faulty spec could be read, for further checks. Never run that."""
    spec, problems = parse_spec(DagSpec, raw, context)
    partial: set[FieldPath] = set()
    if spec is None and isinstance(raw, dict):
        spec, partial = salvage(raw, problems)
    if spec is None or not isinstance(raw, dict):
        return None, problems
    linked = unlink(raw)[1]
    if endless := check_expansion(spec, linked):
        return None, [*problems, endless]
    if _inherited_items(spec.task_groups, spec.tasks, spec.defaults) > _MAX_INHERITED:
        message = (
            f"would give the tasks over {_MAX_INHERITED:,} list items in all. Move some to the tasks that need them"
        )
        return None, [*problems, Problem(("spec", "defaults"), message, "TooLarge")]
    try:
        _ = spec.outline
    except TooLarge as error:
        return None, [*problems, Problem(("spec", "tasks"), str(error), "TooLarge")]
    partial.update(entry.at for entry in spec.outline.task_entries if entry.written.uses)
    lost = {field for problem in problems for field in problem.path[1:2]}
    found = [each for each in _check_dag_fields(spec) if lost.isdisjoint(_CHECKED_AGAINST.get(each.path[1], ()))]
    found += islice(check_uses(spec, linked, group_names), MAX_PROBLEMS)
    found += [*check_tasks(spec, partial), *check_graph(spec, partial), *check_cache(spec)]
    return spec, (problems + _as_written(list(dict.fromkeys(found)), raw))[:MAX_PROBLEMS]


def examine_task_group(
    raw: object, context: str | None = None, group_names: Collection[str] = ()
) -> tuple[DagSpec | None, list[Problem]]:
    """`raw` is linked. It is read as a Dag of its own, less what only a Dag that uses it can settle."""
    if problems := parse_spec(TaskGroupSpec, unlink(raw)[0] if isinstance(raw, dict) else raw, context)[1]:
        return None, problems
    spec, problems = examine_dag(raw, context, group_names)
    return spec, [each for each in problems if not any(words in each.message for words in _FOR_THE_DAG_TO_GIVE)]


def _inherited_items(
    groups: Mapping[str, TaskGroupSpec], tasks: Sequence[Task], defaults: TaskFields | None, each: int = 0
) -> int:
    """Each task gets its own copy of these, so a small manifest could ask for a great deal of work."""
    each += _items_in(defaults)
    total = len(tasks) * each
    for task in tasks:
        if task.tasks:
            total += _inherited_items(groups, task.tasks, task.defaults, each + len(task.params))
        elif used := groups.get(task.uses or ""):
            total += _inherited_items(groups, used.tasks, task.defaults, each + _items_in(used.defaults))
    return total


def _items_in(defaults: TaskFields | None) -> int:
    if not defaults:
        return 0
    sources = sum(1 for _ in for_each_parts(defaults.for_each, ()))
    return len(defaults.upstream) + len(defaults.inputs) + len(defaults.env) + len(defaults.params) + sources


def _as_written(problems: list[Problem], raw: object) -> list[Problem]:
    return [replace(problem, path=written_path(problem.path, raw)) for problem in problems]


def written_path(path: FieldPath, raw: Any) -> FieldPath:
    """Drops the index of a hook that was written as one mapping."""
    kept = list(SPEC)
    for part in path[1:]:
        if isinstance(raw, dict) and isinstance(part, int):
            continue
        kept.append(part)
        is_item = isinstance(raw, list) and isinstance(part, int) and part < len(raw)
        raw = raw[part] if is_item else raw.get(part) if isinstance(raw, dict) else None
    return tuple(kept)


def _check_dag_fields(spec: DagSpec) -> Iterator[Problem]:
    if spec.schedule is not None:
        try:
            parse_schedule(spec.schedule)
        except ValueError as error:
            yield Problem(("spec", "schedule"), str(error), "InvalidSchedule")
    if spec.data_interval and (spec.timetable != "trigger" or (spec.schedule or ONCE).strip().lower() == ONCE):
        yield Problem(
            ("spec", "dataInterval"), "needs a schedule that repeats, and timetable: trigger", "InvalidSchedule"
        )
    for field, names in ("assetSets", chain(*spec.asset_sets)), ("assetUris", spec.asset_uris):
        if unknown := sorted(set(names) - set(spec.assets)):
            yield Problem(("spec", field), f'names "{unknown[0]}", which `assets` does not list. Add it there')
    if spec.start_date and spec.start_days_ago is not None:
        yield Problem(("spec", "startDaysAgo"), "give either startDate or startDaysAgo", "InvalidDates")
    if spec.start_date and spec.end_date:
        yield from _check_order(spec.start_date, spec.end_date, spec.timezone)
    if (spec.max_consecutive_failed_runs or 0) > spec.history.runs:
        message = f"is more than history.runs, {spec.history.runs}, so it would never be reached. Raise that"
        yield Problem(("spec", "maxConsecutiveFailedRuns"), message)
    if spec.run_timeout == 0:
        yield Problem(("spec", "runTimeout"), "0 would fail every run at once. Leave it out for no limit")
    if spec.has_airflow_deadlines:
        if spec.deadline is not None or not all(hook.airflow and hook.airflow.deadline for hook in spec.on_late):
            yield Problem(("spec", "onLate"), "if one hook has a deadline of its own, all must, and the Dag has none")
    elif spec.on_late and not spec.deadline:
        yield Problem(("spec", "onLate"), "would never run. Add a deadline above 0, such as deadline: 2h")
    elif spec.deadline is not None and not spec.on_late:
        yield Problem(("spec", "deadline"), "would tell nobody. Add onLate, or to stop a slow run use runTimeout")
    if spec.code and spec.code.git:
        yield from _check_git(spec.code.git, ("spec", "code", "git"))
    if spec.workspace and len({path.rstrip("/") for path in spec.workspace.paths}) < len(spec.workspace.paths):
        yield Problem(("spec", "workspace", "paths"), "lists a path twice. Remove one")
    if spec.params_schema is not None:
        yield from _check_params_schema(spec, spec.params_schema)


def _check_params_schema(spec: DagSpec, schema: Json) -> Iterator[Problem]:
    from kubedag.resources.params_schema import check_beside_params, check_schema

    if problems := check_schema(schema, ("spec", "paramsSchema")) or list(check_beside_params(schema, spec.params)):
        yield from problems
    elif (spec.schedule or spec.assets) and (why := spec.why_params_are_refused({})):
        starter = "the schedule starts" if spec.schedule else "assets start"
        yield Problem(("spec", "params"), f"break paramsSchema, and a run that {starter} has no conf: {why}")


def _check_request(spec: Model) -> Iterator[Problem]:
    if isinstance(spec, BackfillSpec):
        start, end = spec.start_date, spec.end_date
        # The Dag's time zone is not known here, so only what is wrong in every zone is refused.
        if _is_date(end):
            end += "T23:59:59.999999"
        if all(parse_moment(end, zone) < parse_moment(start, zone) for zone in ("Etc/GMT+12", "Etc/GMT-14")):
            yield _reversed_dates(start, spec.end_date)
    if isinstance(spec, DagSourceSpec):
        if spec.git:
            yield from _check_git(spec.git, ("spec", "git"))
        if spec.volume:
            yield from _check_folder(spec.volume.path, ("spec", "volume", "path"))
        if spec.interval < 1:
            yield Problem(("spec", "interval"), "must be at least 1s")
        yield from check_value_sources(spec.env, SPEC)
        yield from check_resources(spec.resources, SPEC)


def _is_date(moment: str) -> bool:
    return len(moment) <= len("2024-01-31")


def _check_order(start: str, end: str, timezone: str) -> Iterator[Problem]:
    if parse_moment(end, timezone) < parse_moment(start, timezone):
        yield _reversed_dates(start, end)


def _reversed_dates(start: str, end: str) -> Problem:
    return Problem(("spec", "endDate"), f"{end} is before startDate, {start}, so nothing would run", "InvalidDates")


def _check_git(git: Git, at: FieldPath) -> Iterator[Problem]:
    if credentials_in(git.url, user_may_be_token=git.url.startswith("http") and not git.secret):
        fix = "Put it in a Secret with `username` and `password`, and name that in `secret`"
        yield Problem((*at, "url"), f"has a password or a token, which every viewer would see. {fix}")
    yield from _check_folder(git.path, (*at, "path"))


def _check_folder(folder: str, at: FieldPath) -> Iterator[Problem]:
    if ".." in folder.split("/"):
        yield Problem(at, "may not have '..' in it. Give the folder's path from the top")
