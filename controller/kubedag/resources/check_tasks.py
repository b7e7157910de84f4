"""Checks each task and hook by itself: its kind, and fields that make no sense together."""

from collections.abc import Collection, Iterator

from pydantic.alias_generators import to_camel

from kubedag.protocol.kinds import KINDS
from kubedag.protocol.reasons import RETRYABLE
from kubedag.resources.check_object import check_resource
from kubedag.resources.check_pods import check_pod
from kubedag.resources.dag import DagSpec
from kubedag.resources.groups import Entry, place_of_group
from kubedag.resources.hints import closest, did_you_mean, synonym
from kubedag.resources.kinds import MANIFEST_KINDS
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.task import Action, Task, TaskFields
from kubedag.resources.templated import is_template
from kubedag.resources.values import listed, parse_moment

_OF_GROUPS = {"id", "tasks", "defaults", "prefix_ids", "description", "upstream", "trigger_rule", "for_each"}
_OF_GROUPS |= {"params", "allow_failure", "uses", "with_"}
_MAX_ID = 250


def actions(spec: DagSpec) -> Iterator[tuple[Action, FieldPath]]:
    """The defaults, every task, group and hook, each as it was written."""
    yield from hooks(spec, ("spec",))
    owners: dict[FieldPath, TaskFields | None] = {("spec", "defaults"): spec.defaults}
    for entry in spec.outline.entries:
        owners[entry.at] = entry.written
        owners.update((at, defaults) for defaults, at in defaults_of(entry))
    for at, owner in owners.items():
        if owner:
            yield owner, at
            yield from hooks(owner, at)


def defaults_of(group: Entry) -> Iterator[tuple[TaskFields, FieldPath]]:
    """Its own, and then its TaskGroup's, which those override."""
    if group.written.defaults:
        yield group.written.defaults, (*group.at, "defaults")
    if group.used and group.used.defaults:
        yield group.used.defaults, (*place_of_group(str(group.written.uses)), "defaults")


def hooks(owner: DagSpec | TaskFields, at: FieldPath) -> Iterator[tuple[Action, FieldPath]]:
    events = {"onFailure": owner.on_failure, "onSuccess": owner.on_success}
    if isinstance(owner, TaskFields):
        events["onRetry"] = owner.on_retry
    else:
        events["onLate"] = owner.on_late
    for event, listed_hooks in events.items():
        for position, hook in enumerate(listed_hooks):
            yield hook, (*at, event, position)


def origin(entry: Entry, field: str) -> FieldPath:
    """Where a task's field was written: in the task, or in the defaults of a group or of the Dag."""
    if field in entry.written.model_fields_set or field not in entry.fields.model_fields_set:
        return (*entry.at, to_camel(field))
    for group in entry.groups:
        for defaults, at in defaults_of(group):
            if field in defaults.model_fields_set:
                return (*at, to_camel(field))
    return ("spec", "defaults", to_camel(field))


def has_xcoms(task: Task) -> bool:
    if task.wait and task.wait.signal:
        return True
    return task.traits.has_xcoms and (task.traits.collects_xcoms if task.xcom is None else task.xcom)


def check_tasks(spec: DagSpec, partial: Collection[FieldPath]) -> Iterator[Problem]:
    """`partial` holds the places of the tasks of which only some fields could be read."""
    for action, at in actions(spec):
        if len(action.kinds) > 1:
            yield Problem(at, f"has the kinds {listed(action.kinds)}. Keep one, or split it up", "InvalidKind")
        if action.timeout == 0:
            yield Problem((*at, "timeout"), "0 would stop every attempt at once. Leave it out for no limit")
        if action.requirements and len(action.kinds) == 1 and not action.has_packages:
            kinds = listed([name for name, kind in KINDS.items() if kind.takes_packages])
            message = f"only {kinds} tasks can have packages, and not `{action.kind}`"
            yield Problem((*at, "requirements"), message, "InvalidCombination")
        if not isinstance(action, TaskFields):
            yield from _check_hook(action, at)
        else:
            yield from _check_retry_on(action, at)
            if action.wait and is_template(f"{action.wait.dag} {action.wait.task}"):
                yield Problem((*at, "wait"), "dag and task take no template. Write their names")
            yield from check_resource(action, at) if action.resource else ()
        yield from check_pod(action, at)
    for entry in spec.outline.entries:
        yield from _check_place(entry)
        yield from _check_group(entry) if entry.is_group else _check_task(entry, entry.at in partial)
        yield from _check_dates(entry, spec.timezone)


def _check_dates(entry: Entry, timezone: str) -> Iterator[Problem]:
    start, end = entry.fields.start_date, entry.fields.end_date
    if start and end and parse_moment(end, timezone, is_end=True) < parse_moment(start, timezone):
        message = f"{end} is before startDate, {start}, so the task would never run"
        yield Problem(origin(entry, "end_date"), message, "InvalidDates")


def _check_retry_on(task: TaskFields, at: FieldPath) -> Iterator[Problem]:
    for reason in task.retry_on:
        if reason not in RETRYABLE:
            guess = synonym(reason, RETRYABLE) or closest(reason, RETRYABLE)
            hint = did_you_mean(guess, "Use one such as Evicted, OOMKilled, Timeout or Error")
            if reason.endswith(("Error", "Exception")) and not synonym(reason, RETRYABLE):
                hint = ". An exception's class cannot be named: every exception counts as Error"
            yield Problem((*at, "retryOn", reason), f"is not a reason for a retry{hint}", "UnknownReason")


def _check_place(entry: Entry) -> Iterator[Problem]:
    if len(entry.id) > _MAX_ID:
        yield Problem((*entry.at, "id"), f"has over {_MAX_ID} characters, with the ids of its groups. Shorten them")
    if entry.fields.for_each is not None and (outer := entry.mapped_by) and outer is not entry:
        message = (
            f'the group "{outer.id}" around it already has a forEach, and items cannot have items of their own. '
            "Combine the two with forEach: {product: [...]}, or `trigger` a Dag for each item"
        )
        yield Problem(origin(entry, "for_each"), message, "InvalidForEach")


def _check_group(group: Entry) -> Iterator[Problem]:
    for name in sorted(group.written.model_fields_set - _OF_GROUPS):
        if getattr(group.written, name) == Task.model_fields[name].default:
            continue
        if name in MANIFEST_KINDS:
            own = "uses" if group.used else "tasks"
            yield Problem(group.at, f"has both `{own}` and `{name}`. Keep one, or move it into a task", "InvalidKind")
        else:
            message = "does not apply to a group as a whole. Put it on one of its tasks, or under its `defaults`"
            yield Problem((*group.at, to_camel(name)), message, "InvalidCombination")


def _check_task(entry: Entry, is_partial: bool) -> Iterator[Problem]:
    task, at = entry.fields, entry.at
    if len(task.kinds) == 1 and (task.branch or task.short_circuit):
        yield from _check_decision(task, origin(entry, "branch" if task.branch else "short_circuit"))
    if is_partial:
        return
    if task.defaults or not task.prefix_ids:
        name = "defaults" if task.defaults else "prefixIds"
        yield Problem((*at, name), "applies only to a group, which has `tasks` or `uses`", "InvalidCombination")
    if not task.kinds:
        yield Problem(at, f"has no kind. Add one of {listed(MANIFEST_KINDS, 'or')}, such as empty: {{}}", "InvalidKind")
    if task.container and not task.image:
        yield _no_image(at)
    if entry.written.pod == "shared" and len(task.kinds) == 1 and not task.traits.takes_turns:
        kinds = listed([name for name, kind in KINDS.items() if kind.takes_turns])
        yield Problem((*at, "pod"), f"only {kinds} tasks can share a pod, and not `{task.kind}`", "InvalidCombination")


def _check_hook(hook: Action, at: FieldPath) -> Iterator[Problem]:
    if not hook.kinds:
        kinds = [kind for kind in MANIFEST_KINDS if kind in Action.model_fields]
        yield Problem(at, f"has no kind. Add one of {listed(kinds, 'or')}", "InvalidKind")
    if hook.container and not hook.image:
        yield _no_image(at)


def _no_image(at: FieldPath) -> Problem:
    return Problem((*at, "container"), "has no image to run. Add `image` beside `container`", "MissingImage")


def _check_decision(task: Task, at: FieldPath) -> Iterator[Problem]:
    if task.branch and task.short_circuit:
        yield Problem(at, "a task cannot be both a branch and a short circuit. Keep one", "InvalidCombination")
    elif task.allow_failure:
        message = "cannot have allowFailure, or its failure would let every path run. Set allowFailure: false on it"
        yield Problem(at, message, "InvalidCombination")
    elif not task.traits.can_decide:
        lack = "cannot decide" if task.wait and task.wait.signal else "has none"
        message = f"decides by the task's result, and `{task.kind}` {lack}. Use bash or python"
        yield Problem(at, message, "InvalidCombination")
    elif not has_xcoms(task):
        yield Problem(at, "decides by the task's result, which is not collected. Set xcom: true", "InvalidCombination")
