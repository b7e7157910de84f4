"""The commands that show how things stand: list, runs, status, xcom and why."""

import json
from enum import StrEnum
from typing import Annotated, Any

import typer

from kubedag.cli.common import Output, OutputOption, print_json
from kubedag.cli.remote.api import Api, remote
from kubedag.cli.remote.display import (
    done,
    duration,
    label,
    marks,
    moment,
    note,
    one_line,
    outcome,
    print_table,
    show,
    usage,
    write_log,
)
from kubedag.cli.remote.naming import (
    DagArgument,
    DagFilterArgument,
    MapIndexOption,
    RunArgument,
    TaskArgument,
    fetch_run,
    resolve,
    run_path,
)
from kubedag.cli.remote.origins import origin_lines, print_children
from kubedag.cli.remote.waiting import wait_for_runs
from kubedag.messages import CliError

_TIMING = "STARTED,DURATION,CPU,MEMORY,MESSAGE"
_PAGE = 1000


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


@remote
def list_dags(
    api: Api,
    search: Annotated[str, typer.Argument(metavar="[WORDS]", help="Of the name, description, owner or a tag.")] = "",
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="All that you may see.")] = False,
    tag: Annotated[list[str] | None, typer.Option(metavar="WORD", help="Only those with it. Repeatable.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Only theirs.")] = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """List the Dags, with their last runs and their next."""
    path = "/dags" if everywhere else api.path("dags")
    dags: list[dict[str, Any]] = []
    while True:
        page = api.get(path, search=search, tag=tag, owner=owner, recent=5, limit=_PAGE, offset=len(dags))
        dags += page["dags"]
        if len(dags) >= page["total"] or not page["dags"]:
            break

    def row(dag: dict[str, Any]) -> list[object]:
        state = "stalled" if dag["problem"] else "paused" if dag["is_paused"] else "ready"
        last = dag["recent_runs"][0]["state"] if dag["recent_runs"] else None
        cells = [dag["name"], state, dag["schedule"], moment(dag["next_run_at"]), last, marks(dag["recent_runs"])]
        return [dag["namespace"]] * everywhere + cells + [",".join(dag["tags"])]

    header = "NAMESPACE," * everywhere + "NAME,STATE,SCHEDULE,NEXT RUN,LAST RUN,RECENT,TAGS"
    show(output, dags, header, map(row, dags), "No Dags." if everywhere else f"No Dags in namespace {api.namespace}.")
    for each in page["problems"]:
        line = f":{each['line']}" if each["line"] else ""
        note(f"{each['file']}{line}: {'warning: ' * each['is_warning']}{each['message']}")


@remote
def runs(
    api: Api,
    dag: DagFilterArgument = None,
    state: Annotated[State | None, typer.Option(help="Only those in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many.")] = 25,
    output: OutputOption = Output.TEXT,
) -> None:
    """List a Dag's runs, the latest logical date first, or all runs, the last created first."""
    path = api.path("dags", dag, "runs") if dag else api.path("runs")
    found = api.pages(path, "runs", limit, _PAGE, state=state)

    def row(run: dict[str, Any]) -> list[object]:
        times = [moment(run["logical_date"]), moment(run["started_at"]), duration(run)]
        return [run["name"], run["dag"], run["state"], run["run_type"], *times, done(run)]

    show(output, found, "NAME,DAG,STATE,TYPE,LOGICAL DATE,STARTED,DURATION,TASKS", map(row, found), "No runs.")


@remote
def status(
    api: Api,
    dag: DagArgument,
    run: RunArgument = None,
    task: TaskArgument = None,
    map_index: MapIndexOption = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the run to its end, as `trigger --wait` does.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show a run and its tasks, or one task and its attempts."""
    named = resolve(api, dag, run, task)
    found = fetch_run(api, named, usage=not wait)
    if wait:
        return wait_for_runs(api, [found], output)
    detail = api.get(run_path(api, found, "tasks", named.task), map_index=map_index) if named.task else None
    if output is Output.JSON:
        return print_json(detail or found)
    cause = f". {found['message']}" if found["message"] else ""
    print(one_line(f"{found['name']}: {found['state']} ({done(found)}), for {moment(found['logical_date'])}{cause}"))
    for line in origin_lines(found):
        print(one_line(line))
    print()
    tasks = [detail, *detail["instances"]] if detail else found["tasks"]
    has_items = bool(detail) and any(each["item"] for each in tasks)

    def row(each: dict[str, Any]) -> list[object]:
        used = found["usage"].get(each["task_id"], {}) if each["map_index"] < 0 else {}
        named = [label(each), *[each["item"]] * has_items]
        return [*named, outcome(each), each["tries"], *_timing(each, used, used.get("requests", {}))]

    print_table(f"TASK,{'ITEM,' * has_items}STATE,TRIES,{_TIMING}", map(row, tasks))
    if detail and detail["attempts"]:
        print()
        rows = (
            [each["number"], each["pod"] or each["name"], each["verdict"], *_timing(each, each, detail["requests"])]
            for each in detail["attempts"]
        )
        print_table(f"ATTEMPT,POD,VERDICT,{_TIMING}", rows)
    if found["children"]["total"]:
        path = run_path(api, found, "children")
        print_children(api.get(path, task=named.task, map_index=map_index, limit=_PAGE))
    return None


@remote
def xcom(
    api: Api,
    dag: DagArgument,
    run: RunArgument = None,
    task: TaskArgument = None,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="Print only this value, whole, as JSON.")] = None,
    map_index: MapIndexOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show what the tasks of a run have returned and pushed."""
    named = resolve(api, dag, run, task)
    found = fetch_run(api, named)
    if key is not None and named.task is None:
        raise CliError("--key needs a task")

    def value(task_id: str, key: str) -> bytes:
        return api.get_bytes(run_path(api, found, "tasks", task_id, "xcom"), key=key, map_index=map_index)

    if named.task is None:
        tasks = {name: each["xcom"] for name, each in api.get(run_path(api, found, "result"))["tasks"].items()}
    elif key is not None:
        return write_log(value(named.task, key).decode() + "\n")
    else:
        heads = api.get(run_path(api, found, "tasks", named.task, "xcoms"), map_index=map_index)["xcoms"]
        keys = dict.fromkeys(head["key"] for head in heads)
        tasks = {named.task: {key: json.loads(value(named.task, key)) for key in keys}}
    if output is Output.JSON:
        return write_log(json.dumps(tasks[named.task] if named.task else tasks, ensure_ascii=False) + "\n")
    rows = [[name, key, _short(value)] for name, values in tasks.items() for key, value in values.items()]
    return show(output, rows, "TASK,KEY,VALUE", rows, "No XComs.")


@remote
def why(
    api: Api,
    dag: DagArgument,
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Its name, its run id, or latest.")] = None,
    task: TaskArgument = None,
    map_index: MapIndexOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Say why a Dag, a run or a task has not run."""
    named = resolve(api, dag, run, task)
    below = ("runs", named.run or "latest") if named.run or named.task else ()
    answer = api.get(api.path("dags", named.dag, *below, "why"), task=named.task, map_index=map_index)
    if output is Output.JSON:
        print_json(answer)
    else:
        print("\n".join(map(one_line, answer["lines"])))


def _timing(item: dict[str, Any], used: dict[str, Any], requests: dict[str, Any]) -> list[object]:
    return [moment(item["started_at"]), duration(item), *usage(used, requests), item["message"] or item["reason"]]


def _short(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}… ({len(text):,} characters: see --key)"
