"""An `xcom_pull` that would give None, always or by the luck of timing, is refused. No sound one is."""

from random import Random

import pytest

from tests.resources.samples import dag
from tests.resources.test_groups import group, task

PULL = "{{ ti.xcom_pull(task_ids='a') }}"


def pull(task_id):
    return f"echo {{{{ ti.xcom_pull('{task_id}') }}}}"


def script(text):
    return {"bash": text}


def function(*lines):
    return {"python": {"source": "def main(ti, **context):\n" + "".join(f"    {line}\n" for line in lines)}}


def said(found):
    return [(each.severity, each.problem.reason) for each in found]


WAYS = [
    script(PULL),
    script('{{ task_instance.xcom_pull("a", key="k", default=f(1)) }}'),
    script("{{ ti['xcom_pull'](key='k', task_ids=['b', 'a']) }}"),
    script("{{ ti.xcom_pull('a', 'sample', 'k', false, run_id=none) }}"),
    script("{% set source = 'a' %}{{ ti.xcom_pull(source) }}"),
    script("{% for each in ['a'] %}{{ ti.xcom_pull(each) }}{% endfor %}"),
    function("return ti.xcom_pull(", "    key='k',", "    task_ids='a',", ")"),
    function("return context['ti'].xcom_pull(('b', 'a'), dag_id=None)"),
    function("return f\"{ti.xcom_pull('a')}\""),
    function("source = 'a'", "return ti.xcom_pull(source)"),
    function("return [ti.xcom_pull(each) for each in ('b', 'a')]"),
    {"python": {"callable": "m:f", "kwargs": {"rows": [{"x": PULL}]}}},
    {"bash": "true", "env": [{"name": "A", "value": "x"}, {"name": "B", "value": PULL}]},
    {"bash": "true", "forEach": {"zip": [[1], PULL]}},
    {"bash": "true", "image": PULL},
    {"bash": "true", "onFailure": {"notify": {"connection": "c", "body": PULL}}},
    {"container": {"args": [PULL]}, "image": "i"},
    {"operator": {"class": "m.C", "args": {"sql": PULL}}},
    {"trigger": {"dag": "other", "conf": {"x": PULL}}},
    {"wait": {"until": PULL}},
]


@pytest.mark.parametrize("fields", WAYS, ids=str)
def test_a_pull_needs_its_task_upstream_however_it_is_written(findings, fields):
    (refusal,) = findings(dag(task("a"), {"id": "b", **fields}))
    assert refusal.severity == "error"
    assert 'Add it to the upstream of "b"' in str(refusal)
    assert said(findings(dag({"id": "b", **fields}))) == [("error", "UnknownTask")]
    assert findings(dag(task("a"), task("between", "a"), {"id": "b", "upstream": ["between"], **fields})) == []


@pytest.mark.parametrize(
    "fields",
    [
        script("{{ ti.xcom_pull('x', dag_id='other') }} {{ ti.xcom_pull('x', params.dag) }}"),
        script("{{ ti.xcom_pull('a', run_id=params.run) }} {{ ti.xcom_pull('a', include_prior_dates=true) }}"),
        script("{{ ti.xcom_pull('b') }} {{ ti.xcom_pull(key='a') }} {{ ti.xcom_pull(params.a) }}"),
        script("{# ti.xcom_pull('a') #} echo \"xcom_pull('a')\" {% raw %}" + PULL + "{% endraw %}"),
        script("{{ ti.xcom_pull('a', **params.where) }}"),
        script(PULL) | {"sensor": {}},
        function("# ti.xcom_pull('a')", "return \"ti.xcom_pull('a')\""),
        function("return ti.xcom_pull('a', None, 'k', True), ti.xcom_pull('a', **context['params'])"),
        function("source = 'a'", "source = 'b'", "return ti.xcom_pull(source)"),
        function("if ti.task_id == 'c':", "    return ti.xcom_pull('a')"),
        {"bash": "true", "onSuccess": script(pull("b")), "forEach": [PULL], "description": PULL},
    ],
    ids=str,
)
def test_a_sound_pull_is_not_refused(findings, fields):
    assert findings(dag(task("a"), {"id": "b", **fields})) == []


def test_a_dags_hook_may_pull_any_task_that_exists(findings):
    assert findings(dag(task("a"), onFailure=script(PULL))) == []
    assert said(findings(dag(task("b"), onFailure=script(PULL)))) == [("error", "UnknownTask")]


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        ([group("g", task("a"), task("b", "a", bash=pull("a"))), task("c", "g", bash=pull("g.a"))], None),
        ([task("a"), group("g", task("b", bash=pull("a")), after=["a"], forEach=PULL)], None),
        ([task("a"), group("g", task("a"), task("b", bash=pull("a")), after=["a"])], '"g.a" does not run before "g.b"'),
        ([task("a"), group("g", task("b"), forEach=PULL)], '"a" does not run before "g"'),
        ([group("g", task("a")), task("b", "g", bash=pull("g"))], 'Name one of its tasks. Did you mean "g.a"?'),
        ([group("g", task("a")), task("b", "g", bash=pull("a"))], 'no task "a". Did you mean "g.a"?'),
        ([task("a", "b"), task("b", bash=PULL)], '"a" runs after "b"'),
        ([task("a", forEach=PULL)], '"a" cannot run until "a" has its items'),
        ([task("a", xcom=False), task("b", "a", bash=PULL)], 'warning: spec.tasks[1].bash: xcom_pull: "a" leaves no'),
    ],
)
def test_a_pull_follows_groups_and_names_its_fix(findings, tasks, words):
    assert [words in str(each) for each in findings(dag(*tasks))] == [True] * bool(words)


def test_a_default_is_checked_for_the_tasks_that_get_it(findings):
    defaults = {"env": [{"name": "A", "value": PULL}]}
    tasks = [task("first"), task("a", "first"), task("b", "a"), task("own", env=[{"name": "A", "value": ""}])]
    assert findings(dag(*tasks, defaults=defaults)) == []
    (refusal,) = findings(dag(*tasks, group("g", task("c")), defaults=defaults))
    assert 'spec.defaults.env[0].value: xcom_pull: "a" does not run before "g.c"' in str(refusal)


def test_what_was_compiled_from_airflow_only_gets_a_warning(findings):
    compiled = {"id": "a", "airflow": {"file": "f.py", "dagId": "d", "taskId": "a"}}
    assert said(findings(dag(compiled, task("b", bash=PULL)))) == [("warning", "NotUpstream")]


def test_a_refusal_has_the_line_of_the_call(findings):
    (refusal,) = findings("""\
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata: {name: lines}
spec:
  tasks:
    - id: a
      python:
        source: |
          def main(ti):
              rows = []
              return rows + ti.xcom_pull("nobody")
""")
    assert refusal.line == 11


def test_exactly_the_pulls_of_tasks_that_are_not_before_are_refused(findings):
    for seed in range(40):
        rng, before, tasks, wrong = Random(seed), {}, [], set()
        for number in range(8):
            parents = rng.sample(range(number), min(number, rng.randint(0, 2)))
            before[number] = {number}.union(*(before[parent] for parent in parents))
            source = rng.randrange(8)
            tasks.append(task(f"t{number}", *(f"t{parent}" for parent in parents), bash=pull(f"t{source}")))
            wrong |= set() if source in before[number] else {number}
        assert {each.problem.path[2] for each in findings(dag(*tasks))} == wrong, seed


def test_ten_thousand_tasks_that_each_pull_from_far_above_are_checked(findings):
    line = [task(f"t{number}", f"t{number - 1}", bash=pull(f"t{number // 2}")) for number in range(1, 10_000)]
    (refusal,) = findings(dag(task("t0", bash=pull("t9999")), *line))
    assert '"t9999" runs after "t0"' in str(refusal)
