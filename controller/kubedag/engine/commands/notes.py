"""What a person should know of a repair that is allowed, but may not do all that they expect."""

from collections.abc import Iterator

from kubedag.core.repairs import Plan
from kubedag.core.snapshot import Selection, Snapshot, names_in, without
from kubedag.core.states import Cause, TaskState
from kubedag.engine.state.versions import Version


def notes_on(plan: Plan, run: Snapshot, version: Version) -> Iterator[str]:
    graph = run.graph

    def kept(selection: Selection) -> Selection:
        """Those that have run, and do not run again."""
        ran = run.where(lambda each: each.has_started and each.state == TaskState.SUCCESS, selection)
        return without(ran, plan.reset)

    setups = [task for task in plan.runs if task in graph.setups and graph.teardowns_of[task]]
    work = {task: indexes for task, indexes in plan.runs.items() if task not in graph.teardowns}
    if setups:
        inside = set().union(*(graph.work_of[setup] for setup in setups))
        if earlier := {task: each for task, each in kept(run.upstream_of(work)).items() if task in inside}:
            yield (
                f"A setup runs again, but {names_in(earlier)} will not. If later tasks need what that left in the "
                "setup's resources, clear it too, or all that is upstream."
            )
    if stale := kept(run.downstream_of(without(work, run.all_of(graph.setups)))):
        yield f"{names_in(stale)} will not run again, and so will not see the new results. For that, clear downstream."
    triggers = {task: each for task, each in plan.runs.items() if version.tasks[task].trigger}
    if again := run.where(lambda each: each.has_started, triggers):
        yield f"{names_in(again)} will start a new run. To go on with one that you have repaired, mark the task."
    yield from _notes_on_marks(plan, run, version)


def _notes_on_marks(plan: Plan, run: Snapshot, version: Version) -> Iterator[str]:
    if not plan.marked:
        return
    sources = {source for task, mapped in run.graph.mappings.items() if task in plan.runs for source in mapped.sources}
    if empty := {task: each for task, each in plan.marked.items() if task in sources}:
        yield f"A mark gives {names_in(empty)} no result, so the forEach that takes its items from there may have none."
    deciders = {task for task in plan.marked if version.tasks[task].branch or version.tasks[task].short_circuit}
    if deciders and plan.runs:
        yield f"A mark makes no choice for {names_in(run.all_of(deciders))}, so it skips nothing new."
    stopped = run.where(lambda each: each.cause is Cause.STOP)
    if left := without(without(stopped, plan.reset), plan.marked):
        yield f"The stop still leaves {names_in(left)} undone. To run that, clear what has failed."
