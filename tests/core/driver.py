"""Plays the engine's part: drives a graph to its end in a seeded order of completion."""

from kubedag.core.flow import Flow
from kubedag.core.graph import Graph
from kubedag.core.states import TaskState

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


def drive(tasks, rng, restarts=None):
    """The verdict and the states of each task's instances. `restarts` is a second source of chance."""
    by_id = {task["id"]: task for task in tasks}
    graph = Graph(
        {task["id"]: task["upstream"] for task in tasks},
        {task["id"]: task["trigger_rule"] for task in tasks},
        teardowns=[task["id"] for task in tasks if task.get("role") == "teardown"],
        setups=[task["id"] for task in tasks if task.get("role") == "setup"],
    )
    flow, states, skipped, running = Flow(graph), {}, set(), []
    step = flow.resume({}, ())
    while True:
        for task_id, state in step.settled:
            assert states.get(task_id) in (None, [TaskState.UPSTREAM_FAILED])
            states[task_id] = [state]
        for task_id in step.ready:
            assert task_id not in states
            width = by_id[task_id].get("width", 1)
            flow.expand(task_id, width)
            states[task_id] = [TaskState.RUNNING] * width
            running += [(task_id, index) for index in range(width)]
        if restarts and restarts.random() < 0.5:
            flow = Flow(graph)
            again = flow.resume(states, skipped)
            assert (again.ready, again.settled) == ([], [])
        if not running:
            return flow.verdict, states
        assert flow.verdict is None
        task_id, index = running.pop(rng.randrange(len(running)))
        state, skips = outcome(graph, task_id, by_id[task_id]["does"])
        states[task_id][index] = state
        skipped.update(skips)
        step = flow.finish(task_id, state, skips)
