"""Compares what kubedag says happened with what the ledger saw. No I/O."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from .ledger import Execution
from .workload import PUSHERS, SOURCES


@dataclass
class Evidence:
    """A task is named "RUN/TASK", by its DagRun."""

    executions: list[Execution]
    runs: list[dict]  # name, dag, state, shown (the state in its DagRun, if that is left), logical_date
    tasks: dict[str, str]  # their states
    attempts: list[dict]  # task, name, verdict, reason
    xcoms: dict[str, str]  # digests
    submitted: list[str]
    ticks: list[int]  # that were due
    struck: list[str]  # the pods that a fault stopped
    leftovers: list[str]


def audit(evidence: Evidence) -> dict[str, list[str]]:
    """For each promise, how it was broken."""
    return {promise: list(check(evidence)) for promise, check in PROMISES.items()}


def _executed_twice(evidence):
    attempts = {attempt["name"]: attempt for attempt in evidence.attempts}
    for pod, count in Counter(each.pod for each in evidence.executions).items():
        if count > 1:
            yield f"{pod} was executed {count} times"
        if pod not in attempts:
            yield f"{pod} was executed, and is no attempt on record"
        elif attempts[pod]["verdict"] == "not_started":
            yield f"{pod} was executed, and then repeated for free as if it had not been"
    for task, executions in _executions_by_task(evidence).items():
        for earlier, later in pairwise(executions):
            if attempts[earlier.pod]["verdict"] == "success":
                yield f"{task} was executed again after its success"
            if earlier.ended is None or earlier.ended > later.began:
                yield f"{later.pod} began before {earlier.pod} had ended"


def _false_successes(evidence):
    successes = _successes(evidence)
    for task, state in evidence.tasks.items():
        if state == "success" and task not in successes:
            yield f"{task} is a success, and no successful attempt of it finished its work"
    for run in evidence.runs:
        ids = SOURCES if run["dag"] == "work" else ["tick"]
        if run["state"] == "success" and any(evidence.tasks.get(f"{run['name']}/{id}") != "success" for id in ids):
            yield f"the run {run['name']} is a success, and not all its tasks are"
        if run["shown"] not in (None, run["state"]):
            yield f"the DagRun {run['name']} says {run['shown']} and the database {run['state']}"


def _wrong_xcoms(evidence):
    successes = _successes(evidence)
    for task, executions in _executions_by_task(evidence).items():
        run, id = task.split("/")
        if id in PUSHERS and task in successes and evidence.xcoms.get(task) != successes[task].gave:
            yield f"the XCom of {task} was {'changed' if task in evidence.xcoms else 'lost'}"
        if source := SOURCES.get(id):
            upstream = successes.get(f"{run}/{source}")
            for execution in executions:
                if upstream is None or execution.got != upstream.gave:
                    yield f"{execution.pod} did not get what {source} had returned"


def _wrong_ticks(evidence):
    made = Counter(run["logical_date"] for run in evidence.runs if run["dag"] == "ticking")
    for tick in sorted({*made, *evidence.ticks}):
        if made[tick] != (tick in evidence.ticks):
            yield f"the tick at {tick} has {made[tick]} runs"


def _unfinished_runs(evidence):
    counts = Counter(run["name"] for run in evidence.runs)
    yield from (f"the DagRun {name} has {counts[name]} runs" for name in evidence.submitted if counts[name] != 1)
    yield from (f"the run {run['name']} is {run['state']}" for run in evidence.runs if run["state"] != "success")
    editions = defaultdict(set)
    for task, executions in _executions_by_task(evidence).items():
        editions[task.split("/")[0]].update(each.edition for each in executions)
    yield from (f"the run {run} mixed versions of its Dag" for run, seen in editions.items() if len(seen) > 1)


def _needless_failures(evidence):
    for attempt in evidence.attempts:
        if attempt["verdict"] not in ("success", "not_started") and attempt["name"] not in evidence.struck:
            yield f"{attempt['name']} ended as {attempt['verdict']} ({attempt['reason']}), and no fault had stopped it"


def _executions_by_task(evidence):
    task_of = {attempt["name"]: attempt["task"] for attempt in evidence.attempts}
    found = defaultdict(list)
    for execution in sorted(evidence.executions, key=lambda each: each.began):
        if execution.pod in task_of:
            found[task_of[execution.pod]].append(execution)
    return found


def _successes(evidence):
    """By task, the execution that finished its work and that kubedag took for the success."""
    finished = {each.pod: each for each in evidence.executions if each.gave}
    good = (each for each in evidence.attempts if each["verdict"] == "success" and each["name"] in finished)
    return {attempt["task"]: finished[attempt["name"]] for attempt in good}


PROMISES = {
    "no attempt executed twice": _executed_twice,
    "no success that did not happen": _false_successes,
    "no XCom lost or changed": _wrong_xcoms,
    "no tick missed or doubled": _wrong_ticks,
    "no pod or finalizer left": lambda evidence: evidence.leftovers,
    "each run succeeded once, on one version": _unfinished_runs,
    "no retry spent unless a fault stopped the pod": _needless_failures,
}
