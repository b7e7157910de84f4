"""The graph across Dags, and where a run came from, through the API and the commands."""

import json
import subprocess

import pytest

from tests.e2e.support.dags import NOTHING, dag, manifest
from tests.e2e.support.waiting import wait_until

from .dev import Dev

WITH_FEWER_RIGHTS = """
from kubedag.cli.main import main
from kubedag.dev.host import DevHost
async def allows(self, who, right):
    return right.namespace == "default" and (right.verb, right.resource) != ("list", "dagruns")
DevHost.allows = allows
main()
"""


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    """Its own, since the other tests expect one namespace."""
    with Dev(tmp_path_factory.mktemp("dev")).running() as running:
        yield running


def trigger(id, target, **fields):
    return {"id": id, "trigger": {"dag": target}, **fields}


def save(dev, *manifests):
    dev.write(*manifests)
    for each in manifests:
        path = f"/namespaces/{each['metadata'].get('namespace', 'default')}/dags/{each['metadata']['name']}"
        if each["kind"] == "Dag":
            wait_until(lambda path=path: dev.request("GET", path).ok, path)


def edges(graph):
    return {(each["source"], each["kind"], each["target"], *each["tasks"]) for each in graph["edges"]}


def test_the_graph_has_every_kind_of_edge_and_nothing_of_another_namespace(dev, cli):
    manifests = [
        dag("source", {"id": "outer", "tasks": [trigger("inner", "Loader_1")]}, {"id": "shared", "uses": "publish"}),
        manifest("TaskGroup", "publish", tasks=[NOTHING | {"outlets": ["매출"]}]),
        dag("loader", trigger("again", "loader"), trigger("typo", "reprot"), dagId="Loader_1"),
        dag("report", {"id": "await", "wait": {"dag": "loader"}}, assets=["매출"], paused=True),
        dag("alone"),
    ]
    for each in manifests:
        each["metadata"]["namespace"] = "across"
    save(dev, *manifests)
    save(dev, dag("reprot", trigger("start", "report")))
    graph = dev.get("/namespaces/across/dependencies")
    assert edges(graph) == {
        ("source", "trigger", "loader", "outer.inner"),
        ("source", "outlet", "asset:매출", "shared.nothing"),
        ("asset:매출", "schedule", "report"),
        ("loader", "trigger", "loader", "again"),
        ("loader", "trigger", "missing:reprot", "typo"),
        ("loader", "wait", "report", "await"),
    }
    assert graph["unrelated"] == 1
    text = cli("dependencies", "-n", "across").out
    assert "Dag; triggered by itself and source" in text and "Dag, paused; started by 매출; waits for Loader_1" in text
    assert "no such Dag; triggered by Loader_1" in text and text.endswith("Not shown: 1 Dag with no dependency.\n")
    assert '-.->|"awaited by"|' in cli("dependencies", "-n", "across", "-o", "mermaid").out
    (near,) = cli("dependencies", "Loader_1", "--depth", 1, "-n", "across", "-o", "json").items
    assert {each["id"] for each in near["nodes"]} == {"source", "loader", "report", "missing:reprot"}
    assert 'Did you mean "loader"' in cli("dependencies", "loadr", "-n", "across", code=2).err
    (of_files,) = cli("graph", dev.folder / "source.yaml", "--across", "-o", "json").items
    assert edges(of_files) == edges(graph)


def test_a_namespace_with_no_dependency_says_so(dev, cli):
    assert cli("dependencies", "-n", "vacant").out.startswith("No Dag in namespace vacant has")
    assert cli("dependencies", "-n", "vacant", "-o", "svg").out.startswith("<svg")


def test_status_names_the_parent_the_children_and_the_updates(dev, cli):
    save(
        dev,
        dag("mother", trigger("each", "daughter", forEach=["a", "b"]) | {"trigger": {"dag": "daughter", "wait": True}}),
        dag("daughter", NOTHING | {"outlets": ["born"]}),
        dag("herald", assets=["born"]),
    )
    mother = dev.get(dev.run("mother"))
    daughters = {each["map_index"]: each["name"] for each in mother["children"]["runs"]}
    assert all(
        f"{name}  daughter  each[{index}]  success" in cli("status", "mother").out for index, name in daughters.items()
    )
    assert daughters[0] not in cli("status", "mother", "each", "--map-index", 1).out
    told = f"Triggered by task each[1] of run {mother['name']} of Dag mother (success)"
    assert told in cli("status", "daughter", daughters[1]).out

    def causes():
        runs = [dev.get(f"dags/herald/runs/~{each['id']}") for each in dev.get("dags/herald/runs")["runs"]]
        return sorted(update["run"]["name"] for run in runs for update in run["assets"]["updates"])

    wait_until(lambda: causes() == sorted(daughters.values()), "each update to have started one run")
    assert "by task nothing of run daughter-by-" in cli("status", "herald").out
    assert {each["id"]: each["state"] for each in dev.get("dependencies", dag="mother", depth=1)["nodes"]} == {
        "mother": "success",
        "daughter": "success",
    }


def test_a_run_keeps_its_commits_when_the_dag_and_the_branch_move_on(dev, cli, tmp_path):
    def commit(text):
        (tmp_path / "version").write_text(text)
        git = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm next"
        return subprocess.check_output(f"{git} && git rev-parse HEAD", shell=True, cwd=tmp_path, text=True).strip()

    def run_from(applied):
        flow = dag("versioned", {"id": "a", "bash": "cat version"}, code={"git": {"url": f"file://{tmp_path}"}})
        repository = "https://ann:secret@git.example/flows.git?token=secret"
        flow["metadata"]["annotations"] = {"kubedag.dev/commit": applied, "kubedag.dev/repository": repository}
        save(dev, flow)
        return commit(applied), dev.run("versioned")

    runs = {applied: run_from(applied) for applied in ("first", "second")}
    for applied, (code, path) in runs.items():
        answer = dev.request("GET", path)
        assert "secret" not in answer.text
        assert cli("status", "versioned", answer.json()["name"]).out.splitlines()[1:3] == [
            f"Dag from commit {applied} of https://git.example/flows.git",
            f"Code from commit {code} of file://{tmp_path}",
        ]


def test_states_are_for_those_who_may_list_runs_and_the_graph_for_those_who_may_list_dags(tmp_path):
    dev = Dev(tmp_path)
    dev.program = ["-c", WITH_FEWER_RIGHTS]
    dev.write(dag("loop", trigger("start", "absent")))
    with dev.running():
        dev.run("loop")
        assert [each["state"] for each in dev.get("dependencies")["nodes"]] == [None, None]
        for path in "dependencies", "dependencies.svg", "dags/loop/runs/latest/children":
            assert dev.request("GET", f"/namespaces/other/{path}").status_code == 403


def test_a_trigger_may_name_its_dag_by_a_template_and_a_wait_may_not(dev, cli, tmp_path):
    choosing = {"id": "pick", "forEach": ["east", "west"], "trigger": {"dag": "shop-{{ item }}"}}
    dev.write(dag("chooser", choosing), dag("shop-east"), dag("shop-west"))
    assert dev.get(dev.run("chooser"))["state"] == "success"
    edges = {(each["kind"], each["target"]) for each in dev.get("dependencies", dag="chooser")["edges"]}
    assert edges == {("trigger", "unknown:chooser:pick"), ("past_trigger", "shop-east"), ("past_trigger", "shop-west")}
    (file := tmp_path / "a.json").write_text(json.dumps(dag("waiter", {"id": "a", "wait": {"dag": "{{ params.x }}"}})))
    said = cli("validate", file, code=2)
    assert "dag and task take no template" in said.out + said.err
