"""What a clear or a mark comes to. The preview and the action share these plans, so they cannot differ."""

from collections.abc import Collection
from dataclasses import dataclass, field

from kubedag.core.flow import Flow
from kubedag.core.snapshot import WHOLE, Instance, Key, Selection, Snapshot, keys, selection_of, union, without
from kubedag.core.states import FAILURES, FINISHED, Cause, RunState, TaskState

# Such a task has yet to read its inputs, so it goes back to waiting when a task before it runs again.
_ABOUT_TO_RUN = frozenset({TaskState.SCHEDULED, TaskState.QUEUED, TaskState.UP_FOR_RETRY, TaskState.UP_FOR_RESCHEDULE})
_BEGUN = _ABOUT_TO_RUN | {TaskState.RUNNING, TaskState.DEFERRED}


@dataclass(frozen=True, slots=True)
class ClearRequest:
    named: Selection
    names_instances: bool = False  # single ones, and not their tasks
    downstream: bool = False
    upstream: bool = False
    only_failed: bool = False
    has_run_failed: bool = False  # what its stop skipped then counts as failed
    also: Selection = field(default_factory=dict)  # further ones, to which the options above do not apply
    fresh: Collection[str] | None = None  # on a move to another version: the tasks that it adds or reshapes
    with_new_items: Collection[str] = ()  # and those whose forEach it changes, which cannot run again in part


@dataclass(frozen=True, slots=True)
class Plan:
    reset: Selection = field(default_factory=dict)  # they wait for their upstream again
    collapsed: Collection[str] = ()  # of those, the tasks whose instances go, for their items to be worked out again
    marked: Selection = field(default_factory=dict)
    runs: Selection = field(default_factory=dict)  # those reset or released that run, if every task succeeds
    held: Selection = field(default_factory=dict)  # the other ones that a person asked for
    ahead: Selection = field(default_factory=dict)  # their rule no longer holds, but they may end the try they are in
    verdict: RunState | None = None  # the run's, if it has one at once
    # What makes the plan unsafe, unless it is forced:
    unended_upstream: Selection = field(default_factory=dict)  # of the marked instances
    abandoned_setups: Selection = field(default_factory=dict)  # they lose a success that a teardown still needs


def plan_clear(run: Snapshot, request: ClearRequest) -> Plan:
    """Those asked for run again, with what a stop interrupted, what a rule settled, and setups and teardowns."""

    def has_failed(each: Instance) -> bool:
        return each.state in FAILURES or (each.cause is Cause.STOP and request.has_run_failed)

    chosen = request.named
    if request.only_failed:
        chosen = run.where(has_failed, union(chosen, run.downstream_of(chosen)) if request.downstream else chosen)
    if not chosen and not (request.fresh and request.has_run_failed):  # a new task may stand in for the failed one
        return Plan()
    for members in run.graph.members.values():
        if members[0] in request.with_new_items and not chosen.keys().isdisjoint(members):
            chosen = union(chosen, run.all_of(members))
    if request.upstream:
        chosen = union(chosen, run.upstream_of(chosen))
    if request.downstream:  # what follows a task that runs again, whatever its state
        chosen = union(chosen, run.downstream_of(chosen))
    asked = union(chosen, run.all_of(request.fresh or ()))
    if request.fresh:  # nothing may run ahead of a new task before it, so what lies between them runs too
        after_new = run.downstream_of(run.all_of(request.fresh))
        asked = union(asked, without(after_new, without(after_new, run.upstream_of(chosen))))
    asked = union(asked, request.also)
    wanted = union(asked, run.where(lambda each: each.cause is Cause.STOP))
    wanted = union(wanted, _failed_setups(run, wanted))
    if request.fresh is None:
        reset = _with_consequences(run, wanted, {}, {})
    else:  # any edge or rule may have changed
        reset = _with_consequences(run, wanted, {}, run.where(lambda each: each.cause is Cause.RULE))
    keeps_items = request.fresh is None and (request.only_failed or request.names_instances)
    return _plan(run, reset, _collapsed(run, reset, {} if keeps_items else asked), {}, asked)


def plan_mark(run: Snapshot, named: Selection, state: TaskState, is_stopping: bool = False) -> Plan:
    """What a failure or a stop held back behind the marked instances gets another chance."""
    marked = run.where(lambda each: each.state != state or each.cause in (Cause.STOP, Cause.RULE), named)
    marks = dict.fromkeys(keys(marked), Instance(state, Cause.MARK))
    reset: Selection = {}
    if state != TaskState.FAILED and not is_stopping:
        below = without(run.downstream_of(marked), named)
        skipped = run.where(lambda each: each.cause is Cause.STOP and each.state == TaskState.SKIPPED, below)
        # The rest of what the stop interrupted stays so until it is cleared, and nothing may run ahead of it.
        stopped = without(run.where(lambda each: each.cause is Cause.STOP), union(skipped, marked))
        reset = _with_consequences(run, without(skipped, run.downstream_of(stopped)), marks, {})
    return _plan(run, reset, _collapsed(run, reset, {}), marks, {})


def _with_consequences(run: Snapshot, wanted: Selection, marks: dict[Key, Instance], doubted: Selection) -> Selection:
    """`doubted` were settled by a rule, and may come out otherwise even if nothing before them runs again."""
    marked = selection_of(marks)
    while True:
        below = union(run.downstream_of(union(wanted, marked)), doubted)
        by_rule = without(run.where(lambda each: each.cause is Cause.RULE, below), union(wanted, marked))
        reset = union(wanted, by_rule)
        settled = dict(Flow(run.graph, _after(run, reset, (), marks).tasks).advance().settled)
        running = without(reset, selection_of(settled))
        too_early = run.where(lambda each: each.state in _ABOUT_TO_RUN, run.downstream_of(running))
        more = without(union(_setups_and_teardowns(run, running), too_early), union(reset, marked))
        if not more:
            unchanged = (key for key in keys(by_rule) if settled.get(key) == run.tasks[key[0]][key[1]].state)
            return without(reset, selection_of(unchanged))
        wanted = union(wanted, more)


def _setups_used_by(run: Snapshot, setup: str, work: Selection) -> set[int]:
    used: set[int] = set()
    for task in work.keys() & run.graph.work_of[setup]:
        used |= run.joined(task, work[task], setup)
        if len(used) == len(run.tasks[setup]):
            break
    return used


def _failed_setups(run: Snapshot, work: Selection) -> Selection:
    used = {setup: _setups_used_by(run, setup, work) for setup in run.graph.work_of}
    return run.where(lambda each: each.state in FAILURES, used)


def _setups_and_teardowns(run: Snapshot, running: Selection) -> Selection:
    """Work needs its setup again once a teardown has begun to undo it, and a setup that runs needs its teardowns."""
    running = union(running)
    for setup in reversed(run.graph.work_of):  # a setup is itself the work of those before it
        teardowns = run.graph.teardowns_of.get(setup, ())
        spent = run.where(lambda each: each.has_started or each.cause is Cause.MARK, run.all_of(teardowns))
        undone = {index for end, indexes in spent.items() for index in run.joined(end, indexes, setup)}
        if again := running.get(setup, set()) | (undone & _setups_used_by(run, setup, running)):
            running[setup] = again
            for end in teardowns:
                running.setdefault(end, set()).update(run.joined(setup, again, end))
    return running


def _collapsed(run: Snapshot, reset: Selection, asked: Selection) -> set[str]:
    """A forEach gets new items when nothing of it is kept, and it was asked for or something before it runs again."""
    collapsed: set[str] = set()
    whole = {task for task, indexes in reset.items() if WHOLE not in indexes and len(indexes) == len(run.tasks[task])}
    for members in run.graph.members.values():
        if whole.issuperset(members) and (
            any(task in asked for task in members)
            or not run.graph.ancestors(members).difference(members).isdisjoint(reset)
        ):
            collapsed.update(members)
    return collapsed


def _after(run: Snapshot, reset: Selection, collapsed: Collection[str], marks: dict[Key, Instance]) -> Snapshot:
    tasks = {task: dict(instances) for task, instances in run.tasks.items()}
    for task, index in keys(reset):
        tasks[task][index] = Instance()
    for (task, index), mark in marks.items():
        tasks[task][index] = mark._replace(skips=tasks[task][index].skips)
    return Snapshot(run.graph, tasks | {task: {WHOLE: Instance()} for task in collapsed})


def _plan(
    run: Snapshot, reset: Selection, collapsed: Collection[str], marks: dict[Key, Instance], asked: Selection
) -> Plan:
    ahead = _ahead_of_their_rule(_after(run, reset, collapsed, marks))
    reset = union(reset, run.where(lambda each: each.state in _ABOUT_TO_RUN, ahead))
    after = _after(run, reset, collapsed, marks)
    flow = Flow(run.graph, after.tasks)
    ready, verdict = flow.advance().ready, flow.verdict
    at_once = _succeed(flow, ready)
    would_run = union(at_once, _succeed(flow, list(keys(after.where(lambda each: each.state in _BEGUN)))))
    below_marks = run.downstream_of(selection_of(marks))
    released = without(below_marks, without(below_marks, at_once))
    would_run |= run.all_of(task for task in collapsed if task in would_run)
    idle = without(reset, would_run)
    return Plan(
        reset,
        collapsed,
        selection_of(marks),
        runs=union(without(reset, idle), released),
        held=without(asked, would_run),
        ahead=without(ahead, reset),
        verdict=verdict,
        unended_upstream=_unended_upstream(run, selection_of(marks)),
        abandoned_setups=abandoned_setups(run, union(reset, selection_of(marks))),
    )


def _succeed(flow: Flow, running: list[Key]) -> Selection:
    """These, and all that runs after them if each succeeds."""
    for key in running:  # grows as it is read
        flow.finish(key, Instance(TaskState.SUCCESS))
        running += flow.advance().ready
    return selection_of(running)


def _ahead_of_their_rule(run: Snapshot) -> Selection:
    """Those that have begun, but would not as things now stand. A teardown that has begun is owed whatever happens."""
    begun = without(run.where(lambda each: each.state in _BEGUN), run.all_of(run.graph.teardowns))
    if not begun:
        return {}
    return without(begun, selection_of(Flow(run.graph, _after(run, begun, (), {}).tasks).advance().ready))


def _unended_upstream(run: Snapshot, marked: Selection) -> Selection:
    """At any distance, since a task in between may have ended early."""
    return without(run.where(lambda each: each.state not in FINISHED, run.upstream_of(marked)), marked)


def abandoned_setups(run: Snapshot, undone: Selection) -> Selection:
    """If such a setup then failed, its teardown would not run, and what it had made before would stay."""
    graph = run.graph
    pending = run.where(lambda each: each.state not in FINISHED and not each.has_started, run.all_of(graph.setups_of))
    awaited = selection_of(
        (setup, index)
        for end, indexes in pending.items()
        for setup in graph.setups_of[end]
        for index in run.joined(end, indexes, setup) & undone.get(setup, set())
    )
    return run.where(lambda each: each.state == TaskState.SUCCESS, awaited)
