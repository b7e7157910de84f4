"""What `validate` makes of TaskGroups and their uses."""

import random
import re
import tracemalloc
from pathlib import Path

import pytest
import yaml

from kubedag.engine.state.dag_sizes import size_of
from kubedag.messages import CliError
from kubedag.project.loading import load_project, require_dags
from kubedag.resources.checks import check_dag
from kubedag.resources.linking import link
from tests.e2e.support.dags import dag, manifest

EXAMPLE = re.search(r"```yaml\n#.*?\n(.*?)```", (Path(__file__).parents[2] / "docs/reuse.md").read_text(), re.S)[1]
GROUP, DAG = EXAMPLE.split("---\n")


def group(name, *tasks, **spec):
    return manifest("TaskGroup", name, tasks=list(tasks or [{"id": "a", "empty": {}}]), **spec)


def use(name, task_id="u", **fields):
    return {"id": task_id, "uses": name, **fields}


@pytest.fixture
def findings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def of(*manifests, **files):
        for name, text in (files or {"all": yaml.safe_dump_all(manifests)}).items():
            Path(f"{name}.yaml").write_text(text)
        return [str(each) for each in load_project(Path()).findings]

    return of


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "uses: load-customer",
            "uses: load-custmer",
            'dag.yaml:8: spec.tasks[0].uses: no TaskGroup "load-custmer". Did you mean "load-customer"?',
        ),
        (
            '{customer: "',
            '{custmer: "',
            'dag.yaml:9: spec.tasks[0].with.custmer: the TaskGroup "load-customer" has no param "custmer". '
            'Did you mean "customer"?',
        ),
        (
            '{customer: "{{ item }}"}',
            "{table: t}",
            'dag.yaml:9: spec.tasks[0].with: the TaskGroup "load-customer" needs the param "customer"',
        ),
        ('"{{ item }}"', "null", 'needs the param "customer"'),
        ("with:", "params:", "dag.yaml:9: spec.tasks[0].params: does not apply with `uses`. Write `with`"),
        ("{{ item }}", "{{ item }", "dag.yaml:9: spec.tasks[0].with.customer: not a valid template"),
        (
            "{{ item }}",
            "{{ ti.xcom_pull('report') }}",
            'dag.yaml:9: spec.tasks[0].with.customer: xcom_pull: "report" runs after "each"',
        ),
        ("forEach: [acme, bolt]", "bash: echo", "has both `uses` and `bash`"),
        (
            "upstream: [each]",
            "upstream: [each]\n      with: {a: 1}",
            "dag.yaml:12: spec.tasks[1].with: applies only with `uses`",
        ),
        ("spec:\n  tasks:", "spec:\n  taskGroups: {}\n  tasks:", "dag.yaml:5: spec.taskGroups: unknown field"),
        (
            "upstream: [fetch]",
            "upstream: [fetch, fetc]",
            'group.yaml:8: spec.tasks[1].upstream[1]: no task "fetc". Did you mean "fetch"?',
        ),
        (
            "{id: fetch,",
            "{id: fetch, retrys: 1,",
            'group.yaml:7: spec.tasks[0].retrys: unknown field. Did you mean "retries"?',
        ),
        ("{id: fetch,", "{id: fetch, upstream: [store],", "group.yaml:8: spec.tasks[1].upstream: a cycle"),
        ("{id: fetch,", "{id: fetch, forEach: [1],", 'group.yaml:7: spec.tasks[0].forEach: the group "each" around it'),
        ("params.table }}", "params.table }", "group.yaml:8: spec.tasks[1].bash: not a valid template"),
    ],
)
def test_a_slip_is_reported_once_where_it_was_written(findings, old, new, expected):
    assert old in EXAMPLE and findings(dag=DAG, group=GROUP) == []
    [found] = findings(dag=DAG.replace(old, new), group=GROUP.replace(old, new))
    assert expected in found
    assert not load_project(Path()).dags


def test_a_group_is_found_in_any_path_but_not_in_another_namespace(findings):
    assert findings(dag=DAG, group=GROUP) == []
    assert len(load_project(Path("dag.yaml"), Path("group.yaml")).dags) == 1
    inside = [
        text.replace("metadata: {", f"metadata: {{namespace: {name}, ") for text, name in ((DAG, "a"), (GROUP, "b"))
    ]
    assert 'no TaskGroup "load-customer"' in findings(dag=inside[0], group=inside[1])[0]


def test_a_command_that_runs_one_file_finds_the_groups_beside_it_and_takes_nothing_else(findings, capsys):
    other = yaml.safe_dump(dag("other"))
    findings(dag=DAG, group=f"{GROUP}---\n{other}", broken="kind: Dag\n[")
    assert [each.name for each in require_dags(Path("dag.yaml")).all_dags] == ["customers"]
    assert load_project(Path("dag.yaml")).errors
    findings(group=GROUP.replace("{id: fetch,", "{id: fetch, retrys: 1,"))
    with pytest.raises(CliError):
        require_dags(Path("dag.yaml"))
    assert capsys.readouterr().err.startswith("group.yaml:7: spec.tasks[0].retrys")


def test_a_cycle_of_groups_is_named(findings):
    found = findings(group("a", use("b")), group("b", use("a")), dag("d", use("a")))
    assert found and all(re.search("a cycle of TaskGroups: (a -> b -> a|b -> a -> b)", each) for each in found)
    assert not load_project(Path()).dags


@pytest.mark.parametrize(
    ("levels", "uses", "script", "limit"),
    [(20, 10, "ok", "over 10,000"), (200, 1, "ok", "more than 32 deep"), (2, 30, "x" * 100_000, "over 8 MiB")],
    ids=["tasks", "depth", "bytes"],
)
def test_a_blow_up_is_refused(levels, uses, script, limit):
    groups = {f"g{n}": {"tasks": [use(f"g{n + 1}", f"t{i}") for i in range(uses)]} for n in range(levels)}
    groups[f"g{levels}"] = {"tasks": [{"id": "a", "bash": script}]}
    spec, [problem] = check_dag(link({"tasks": [use("g0")]}, groups))
    assert (spec, problem.field, problem.reason) == (None, "spec.tasks[0].uses", "TooLarge")
    assert limit in problem.message


@pytest.mark.parametrize(
    ("count", "script", "limit"), [(300, "ok", "over 250"), (20, "x" * 100_000, "1.5 MiB")], ids=["count", "bytes"]
)
def test_too_many_groups_are_not_all_gathered(count, script, limit):
    groups = {f"g{n}": {"tasks": [{"id": "a", "bash": script}]} for n in range(count)}
    linked = link({"tasks": [use(name, name) for name in groups]}, groups)
    assert len(linked["taskGroups"]) < count and limit in check_dag(linked)[1][0].message


def test_a_dag_that_uses_no_group_is_left_as_it_is():
    raw = {"tasks": [{"id": "a", "empty": {}}]}
    assert link(raw, {"g": raw}) is raw


def test_defaults_beside_uses_win_over_the_groups_and_those_over_the_dags():
    groups = {"g": {"defaults": {"retries": 2, "priority": 2, "pool": "g"}, "tasks": [{"id": "a", "pool": "own"}]}}
    defaults = {"retries": 1, "priority": 1, "timeout": 1, "bash": "ok"}
    spec, _ = check_dag(link({"defaults": defaults, "tasks": [use("g", defaults={"retries": 3})]}, groups))
    [task] = spec.resolved_tasks
    assert (task.id, task.pool, task.retries, task.priority, task.timeout) == ("u.a", "own", 3, 2, 1)


@pytest.mark.parametrize("seed", range(30))
def test_a_used_group_gives_the_tasks_that_pasting_it_would(seed):
    chance, groups = random.Random(seed), {}

    def tasks(depth):
        used, pasted = [], []
        for n in range(chance.randint(1, 4)):
            own = {"id": f"t{n}", "upstream": [f"t{m}" for m in range(n) if chance.random() < 0.5]}
            own |= {"triggerRule": "all_done"} if chance.random() < 0.2 else {}
            if depth and chance.random() < 0.5:
                (inner, in_place), defaults = tasks(depth - 1), {"retries": depth} if chance.random() < 0.5 else {}
                groups[name := f"g{len(groups)}"] = {"tasks": inner, "defaults": defaults}
                used.append(own | {"uses": name})
                pasted.append(own | {"tasks": in_place, "defaults": defaults})
            else:
                used.append(own | {"bash": "ok"})
                pasted.append(own | {"bash": "ok"})
        return used, pasted

    specs = [check_dag(link({"tasks": each}, groups))[0] for each in tasks(3)]
    first, second = ([task.model_dump() for task in spec.resolved_tasks] for spec in specs)
    assert first == second


@pytest.mark.parametrize("depth", [1, 10])
def test_the_memory_that_is_counted_covers_every_use(depth):
    groups = {f"g{n}": {"tasks": [use(f"g{n + 1}")]} for n in range(depth)}
    groups[f"g{depth}"] = {"tasks": [{"id": f"t{n}", "bash": "ok"} for n in range(5)], "defaults": {"retries": 1}}
    linked = link({"tasks": [use("g0", f"u{n}") for n in range(50)]}, groups)
    check_dag(linked)  # builds the models
    tracemalloc.start()
    spec, _ = check_dag(linked)
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert taken < size_of(spec, linked) < 4 * taken


@pytest.mark.parametrize("seed", range(5))
def test_any_value_in_any_place_is_answered_and_what_is_admitted_can_run(findings, seed):
    chance = random.Random(seed)
    odd = [
        None,
        1,
        True,
        "",
        "x",
        "load-customer",
        "{{",
        [],
        [1],
        [{}],
        {},
        {"a": None},
        use("load-customer"),
        [use("x")],
    ]
    for _ in range(40):
        manifests = list(yaml.safe_load_all(EXAMPLE))
        parent = chance.choice(manifests)
        while True:
            key = chance.choice(range(len(parent)) if isinstance(parent, list) else list(parent))
            if not isinstance(parent[key], dict | list) or chance.random() < 0.2:
                break
            parent = parent[key]
        if isinstance(parent, dict) and chance.random() < 0.5:
            key = chance.choice(["uses", "with", "tasks", "defaults", "params", "taskGroups", "prefixIds"])
        parent[key] = chance.choice(odd)
        findings(*manifests)
        assert all(check_dag(each.raw_spec)[0] for each in load_project(Path()).dags)
