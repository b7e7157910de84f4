"""Plays the engine's part: drives a graph to its end in a seeded order of completion."""

from kubedag.core.flow import Flow, Step
from kubedag.core.graph import Graph, Mapped
from kubedag.core.snapshot import WHOLE, Instance
from kubedag.core.states import Cause, TaskState

PLAIN = {"succeed": TaskState.SUCCESS, "fail": TaskState.FAILED, "skip": TaskState.SKIPPED}


def outcome(graph, task_id, does):
    if isinstance(does, str):
        return PLAIN[does], ()
    if "short_circuit" in does:
        return TaskState.SUCCESS, () if does["short_circuit"] else graph.short_circuit_skips(task_id)
    try:
        return TaskState.SUCCESS, graph.branch_skips(task_id, does["branch"])
    except ValueError:
        return TaskState.FAILED, ()


def graph_from(tasks, **options):
    """A task with `width` has a forEach. Those that also name the same `group` share its items."""
    return Graph(
        {task["id"]: task["upstream"] for task in tasks},
        {task["id"]: task["trigger_rule"] for task in tasks},
        teardowns=[task["id"] for task in tasks if task.get("role") == "teardown"],
        setups=[task["id"] for task in tasks if task.get("role") == "setup"],
        mappings={task["id"]: Mapped(task.get("group", task["id"])) for task in tasks if task.get("width")},
        **options,
    )


def drive(tasks, rng, restarts=None, **options):
    """The verdict and the states of each task's instances. `restarts` is a second source of chance."""
    by_id, graph = {task["id"]: task for task in tasks}, graph_from(tasks, **options)
    states = {task_id: {WHOLE: Instance()} for task_id in by_id}
    flow, running = Flow(graph, states), []
    while True:
        step = flow.advance()
        for (task_id, index), state in step.settled:
            assert states[task_id][index].state in (TaskState.NONE, TaskState.UPSTREAM_FAILED)
            states[task_id][index] = Instance(state, Cause.RULE)
        units = {}
        for task_id, index in step.ready:
            assert states[task_id][index].state == TaskState.NONE
            if index == WHOLE and task_id in graph.mappings:
                units[graph.mappings[task_id].unit] = by_id[task_id]["width"]
            else:
                states[task_id][index] = Instance(TaskState.RUNNING)
                running.append((task_id, index))
        for unit, width in units.items():
            flow.expand(unit, width)
            states |= {each: dict.fromkeys(range(width), states[each][WHOLE]) for each in graph.members[unit]}
        if units:
            continue
        if restarts and restarts.random() < 0.5:
            flow = Flow(graph, states)
            assert flow.advance() == Step()
        if not running:
            return flow.verdict, {task_id: [each.state for each in own.values()] for task_id, own in states.items()}
        assert flow.verdict is None
        task_id, index = running.pop(rng.randrange(len(running)))
        does = by_id[task_id]["does"]
        state, skips = outcome(graph, task_id, does[index] if isinstance(does, list) else does)
        states[task_id][index] = Instance(state, skips=tuple(skips))
        flow.finish((task_id, index), states[task_id][index])
