"""What a group's tasks, edges and defaults come to, and what is said of mistakes in groups."""

from random import Random

import pytest

from kubedag.core.spec import graph_of
from kubedag.project.loading import load_project
from kubedag.resources.checks import check_dag


def task(task_id, *upstream, **fields):
    return {"id": task_id, "bash": "true", "upstream": list(upstream), **fields}


def group(group_id, *tasks, after=(), **fields):
    return {"id": group_id, "tasks": list(tasks), "upstream": list(after), **fields}


def checked(*tasks, **fields):
    spec, problems = check_dag({"tasks": list(tasks), **fields})
    assert problems == []
    return spec


def resolved(*tasks, **fields):
    return {each.id: each for each in checked(*tasks, **fields).resolved_tasks}


def edges(*tasks):
    return {task_id: each.upstream for task_id, each in resolved(*tasks).items()}


def problems(*tasks, **fields):
    return [str(problem) for problem in check_dag({"tasks": list(tasks), **fields})[1]]


def test_edges_reach_a_groups_first_tasks_and_leave_from_its_last():
    inner = group("g", task("x"), task("y"), task("z", "x"), after=["a"])
    assert edges(task("a"), inner, task("b", "g")) == {
        "a": [],
        "g.x": ["a"],
        "g.y": ["a"],
        "g.z": ["g.x"],
        "b": ["g.y", "g.z"],
    }


@pytest.mark.parametrize(
    "tidy",
    [task("tidy", "work", role="teardown"), group("tidy", task("x", role="teardown"), after=["work"])],
    ids=["a task", "a group"],
)
def test_what_follows_a_group_follows_its_work_and_not_its_teardown(tidy):
    assert edges(group("g", task("work"), tidy), task("b", "g"))["b"] == ["g.work"]


def test_a_short_id_means_the_nearest_task_other_than_the_one_that_asks():
    spec = checked(task("a"), group("g", task("a", "a"), task("b", "a"), task("g"), group("h", task("c", "a"))))
    assert [each.upstream for each in spec.resolved_tasks] == [[], ["a"], ["g.a"], [], ["g.a"]]
    asked = [("a", "g.a"), ("a", "g.h.c"), ("a", None), ("b", "g.b"), ("g", "g.g"), ("g.a", "g.a")]
    assert [spec.outline.find(*each).id for each in asked] == ["a", "g.a", "a", "g.b", "g.g", "g.a"]


def test_the_nearest_default_wins_and_mappings_merge():
    inner = group("h", task("x"), task("y", retries=3, params={"a": 4}), defaults={"retries": 2}, params={"b": 3})
    outer = group("g", inner, task("z"), allowFailure=True, defaults={"params": {"a": 2, "b": 2}})
    tasks = resolved(outer, task("w"), defaults={"retries": 1, "params": {"a": 1, "c": 1}})
    assert {name: (each.retries, each.allow_failure, each.params) for name, each in tasks.items()} == {
        "g.h.x": (2, True, {"a": 2, "b": 3, "c": 1}),
        "g.h.y": (3, True, {"a": 4, "b": 3, "c": 1}),
        "g.z": (1, True, {"a": 2, "b": 2, "c": 1}),
        "w": (1, False, {"a": 1, "c": 1}),
    }


def test_a_groups_rule_is_for_its_first_tasks_and_its_items_for_all():
    each = group("g", task("x"), task("y", "x"), after=["a"], triggerRule="all_done", forEach={"task": "a"})
    tasks = resolved(task("a"), each)
    assert [(tasks[name].rule, tasks[name].for_each.task) for name in ("g.x", "g.y")] == [
        ("all_done", "a"),
        ("all_success", "a"),
    ]


def test_without_prefixes_tasks_keep_their_ids():
    assert edges(group("g", group("h", task("x"), prefixIds=False), task("y", "h"))) == {"g.x": [], "g.y": ["g.x"]}


def random_level(rng, prefix, depth, runs_before):
    """Its tasks, and the ids of all in it. `runs_before` gets each pair that the manifest orders."""
    level, members = [], {}
    for name in rng.sample("abcde", rng.randint(1, 4)):
        after = rng.sample(list(members), min(len(members), rng.randint(0, 2)))
        if depth and rng.random() < 0.5:
            inner, own = random_level(rng, f"{prefix}{name}.", depth - 1, runs_before)
            level.append(group(name, *inner, after=after))
        else:
            own = [prefix + name]
            level.append(task(name, *after))
        runs_before.update((first, then) for other in after for first in members[other] for then in own)
        members[name] = own
    rng.shuffle(level)
    return level, [each for ids in members.values() for each in ids]


def test_a_task_runs_after_exactly_the_tasks_that_the_manifest_puts_before_it():
    for seed in range(150):
        pairs = set()
        tasks, ids = random_level(Random(seed), "", 3, pairs)
        before = {then: {first for first, other in pairs if other == then} for then in ids}
        for middle in ids:
            before = {then: firsts | before[middle] if middle in firsts else firsts for then, firsts in before.items()}
        graph = graph_of(checked(*tasks))
        assert {each: graph.ancestors([each]) for each in graph.order} == before, seed


@pytest.mark.parametrize(
    ("tasks", "said"),
    [
        ([group("g", task("a", "g"))], 'tasks[0].tasks[0].upstream[0]: "g" is the group that it is in'),
        ([group("g", task("a"), after=["g"])], "tasks[0].upstream[0]: a group cannot follow itself"),
        ([group("g", task("a"), after=["g.a"])], "tasks[0].upstream[0]: a group cannot follow itself"),
        (
            [group("g", task("a"), after=["h"]), group("h", task("b"), after=["g"])],
            'tasks[1].upstream: a cycle: g.a -> h.b -> g.a. Remove "g" from the upstream of "h"',
        ),
        ([group("customers", task("fetch"), task("b", "fech"))], 'no task "fech". Did you mean "fetch"?'),
        ([group("g", task("a")), task("b", "a")], 'no task "a". Did you mean "g.a"?'),
        ([group("g", task("a")), task("g.a")], '"g.a" is already the id of tasks[0].tasks[0]'),
        ([group("g", task("a", forEach=[1]), forEach=[1])], 'tasks[0].forEach: the group "g" around it already has'),
        ([group("g", task("a"), forEach={"task": "g.a"})], '"g.a" is inside the group that needs its items'),
        ([group("g", task("a")), task("b", "g", forEach={"task": "g"})], '"g" is a group. Name the task'),
        ([task("a"), group("g", task("b"), forEach={"task": "a"})], '"a" does not run before "g"'),
        ([group("g", task("a"), retries=1)], "tasks[0].retries: does not apply to a group"),
        ([group("g", task("a"), bash="true")], "has both `tasks` and `bash`"),
        ([group("g"), task("b", "g.a")], "tasks[0].tasks: may not be empty"),
        ([group("g", {"id": "a"}, defaults={"bash": 1})], "tasks[0].defaults.bash: must be a string"),
        ([group("g", "a")], "tasks[0].tasks[0]: must be a mapping"),
        ([task("a", defaults={})], "tasks[0].defaults: applies only to a group"),
        ([group("g" * 200, task("a" * 50))], "has over 250 characters"),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) else "",
)
def test_one_mistake_gets_one_message(tasks, said):
    (problem,) = problems(*tasks)
    assert said in problem


def test_mistakes_inside_groups_come_at_once_each_with_its_line(tmp_path):
    (tmp_path / "a.yaml").write_text("""\
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata: {name: shops}
spec:
  tasks:
    - id: each
      defaults:
        retries: many
      tasks:
        - id: fetch
          bash: echo {{ item
        - id: deeper
          tasks:
            - {id: store, bsh: "true"}
            - id: check
              upstream: [stor]
              bash: "true"
    - {id: report, upstream: [each.fech], empty: {}}
""")
    found = sorted((each.line, each.problem.reason) for each in load_project(tmp_path).findings)
    assert found == [
        (8, "InvalidType"),
        (11, "InvalidTemplate"),
        (14, "UnknownField"),
        (16, "UnknownUpstream"),
        (18, "UnknownUpstream"),
    ]


def nested(depth):
    inner = task("a")
    for _ in range(depth):
        inner = group("g", inner)
    return inner


def many(name, count):
    return group(name, *({"id": f"t{number}", "empty": {}} for number in range(count)))


def test_groups_nest_thirty_deep_and_no_deeper():
    assert problems(nested(30)) == []
    for depth in (31, 5000):
        assert all("nested more than 64 levels" in problem for problem in problems(nested(depth)) or [""])


def test_groups_count_towards_the_limits_on_tasks_and_edges():
    assert len(resolved(many("g", 4999), many("h", 4999))) == 9998
    assert "over 10,000 tasks and groups" in problems(many("g", 5000), many("h", 5000))[0]
    assert "over 1,000,000 edges" in problems(many("g", 4000), many("h", 4000) | {"upstream": ["g"]})[0]
