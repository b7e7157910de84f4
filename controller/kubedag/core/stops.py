"""What stopping a run does to its tasks: all that is unfinished ends, but for the teardowns that are owed."""

from kubedag.core.snapshot import WHOLE, Instance, Key, Selection, Snapshot, keys, selection_of, without
from kubedag.core.states import FINISHED, Cause, RunState, TaskState


def plan_stop(run: Snapshot, ending: RunState, force: bool) -> dict[Key, Instance]:
    """Tasks that have started take the run's ending, and the others are skipped. `force` spares no teardown."""
    unfinished = run.where(lambda each: each.state not in FINISHED)
    started = Instance(TaskState(ending.value), Cause.MARK if ending == RunState.SUCCESS else Cause.STOP)
    plan = {
        (task, index): started if run.tasks[task][index].has_started else Instance(TaskState.SKIPPED, Cause.STOP)
        for task, index in keys(unfinished)
    }
    if force:
        # Marking the run does not remove what a setup made, so a teardown that is cut short has failed.
        cut_short = [key for key in plan if key[0] in run.graph.teardowns and plan[key] is started]
        return plan | dict.fromkeys(cut_short, Instance(TaskState.FAILED, Cause.STOP))
    if not run.graph.teardowns:
        return plan
    return {key: plan[key] for key in keys(without(unfinished, _owed(run, plan)))}


def owed_teardowns(run: Snapshot, ending: RunState = RunState.FAILED) -> Selection:
    """Those that a stop would spare."""
    unfinished = run.where(lambda each: each.state not in FINISHED)
    return without(unfinished, selection_of(plan_stop(run, ending, force=False)))


def _owed(run: Snapshot, plan: dict[Key, Instance]) -> Selection:
    """A teardown is owed once one of its setups has succeeded or, if it has none, once any work before it has begun."""
    graph = run.graph
    after_work = run.downstream_of(run.where(lambda each: each.has_started))
    owed: Selection = {}
    for teardown in graph.teardowns:
        instances = run.tasks[teardown]
        indexes = {index for index, each in instances.items() if each.has_started}
        for setup in graph.setups_of.get(teardown, ()):
            made = [i for i, each in run.tasks[setup].items() if plan.get((setup, i), each).state == TaskState.SUCCESS]
            indexes |= run.joined(setup, made, teardown) if made else set()
        mapped = graph.mappings.get(teardown)
        is_in_unbegun_group = mapped and mapped.unit != teardown and WHOLE in instances
        if teardown not in graph.setups_of and not is_in_unbegun_group:
            indexes |= after_work.get(teardown, set())
        owed[teardown] = indexes
    return owed
