"""Types, context, images and shells, from the manifest to the task's own process."""

import pytest

from tests.local.harness import dag, python

BIG = 2**70


def result(task):
    return task["xcom"].get("return_value")


def test_lone_expressions_reach_a_function_and_a_child_run_with_their_types(project):
    params = {"check": False, "columns": ["a"], "code": "007"}
    lone = {name: f"{{{{ params.{name} }}}}" for name in params}
    kwargs = {"given": lone, "big": "{{ ti.xcom_pull('big') }}"}
    child = "{{ ti.xcom_pull('show', dag_id='child', run_id=ti.xcom_pull('start')) }}"
    tasks = project.run(
        dag(
            python("big", f"def main(): return {BIG}"),
            {
                "id": "call",
                "upstream": ["big"],
                "python": {"source": "def main(given, big): return [given, big]", "kwargs": kwargs},
            },
            {"id": "start", "upstream": ["big"], "trigger": {"dag": "child", "conf": {"deep": [lone]}, "wait": True}},
            {
                "id": "back",
                "upstream": ["start"],
                "python": {"source": "def main(x): return x", "kwargs": {"x": child}},
            },
            params=params,
        ),
        dag(python("show", "def main(conf): return conf"), name="child"),
        options=["--dag", "demo"],
    )
    assert result(tasks["call"]) == [params, BIG], project.log
    assert result(tasks["back"]) == {"deep": [params]}, project.log


def test_a_task_and_its_hooks_see_its_definition_in_templates_and_functions(project):
    members = ["task.retries", "task.upstream_task_ids", "task.downstream_task_ids", "dag.description", "task.task_id"]
    line = "|".join(f"{{{{ {member} }}}}" for member in members)
    function = f"def main(task, dag): print('|'.join(map(str, [{', '.join(members)}])))"
    hooks = [
        {"bash": f'echo "{line}"; test {{{{ ti.duration > 0 }}}} = True; echo timed'},
        {"python": {"source": function}},
    ]
    middle = {"id": "b", "upstream": ["a"], "retries": 2, "bash": f'echo "{line}"', "onSuccess": hooks}
    last = {"id": "c", "upstream": ["b"], "bash": "false"}
    report = {"bash": "echo the run has {{ dag_run.state }} at {{ task.task_id }}"}
    project.run(dag({"id": "a", "empty": {}}, middle, last, description="Sells", onFailure=report))
    assert project.log.count("2|{'a'}|{'c'}|Sells|b") == 3, project.log
    assert "timed" in project.log and "the run has failed at c" in project.log


def test_a_task_in_a_group_pulls_by_short_ids_with_defaults_in_place(project):
    own = "def main(ti, item):\n    ti.xcom_push('k', item)\n    return ti.xcom_pull('own', key='k') or None"
    group = {"id": "g", "forEach": [1, 0], "tasks": [python("own", own)]}
    report = {"id": "report", "upstream": ["g"], "bash": "echo {{ ti.xcom_pull('g.own', default='none') | join(',') }}"}
    assert result(project.run(dag(group, report))["report"]) == "1,none", project.log


def test_tasks_sensors_and_hooks_stop_at_their_first_error(project):
    script = "false | cat\necho reached"
    sensor = {"interval": "1s", "timeout": "1s"}
    tasks = project.run(
        dag(
            {"id": "task", "bash": script, "onFailure": {"bash": script}},
            {"id": "sensor", "bash": script, "sensor": sensor},
            {"id": "lenient", "bash": "#!/bin/sh\nfalse\necho went on"},
        )
    )
    assert [tasks[name]["state"] for name in ("task", "sensor", "lenient")] == ["failed", "failed", "success"]
    assert "reached" not in project.log


@pytest.mark.parametrize(("line", "exit_code"), [("#!/usr/bin/perl", 2), ("#!{{ '/usr/bin/perl' | raw }}", 1)])
def test_another_interpreter_is_refused_as_soon_as_that_is_known(project, line, exit_code):
    project.run(dag({"id": "a", "bash": f"{line}\necho reached"}))
    assert project.exit_code == exit_code
    assert "runs only a shell" in " ".join(project.log.split()) and "reached" not in project.log
