"""A hit holds for all that a task was given and asked for, and what it did not read is no reason to run."""

import pytest

from tests.cache.project import NS, bash, python

LATER, NEXT_DAY = "2026-03-01T09:00:00", "2026-03-02T00:00:00"


@pytest.mark.parametrize(
    "task",
    [
        bash("a", "echo {{ ds }}"),
        bash("a", "echo $DAY", env=[{"name": "DAY", "value": "{{ ds }}"}]),
        python("a", "def main(ds):\n    return ds"),
        python("a", "def main(**context):\n    return context['ds']"),
        python("a", "def main(context):\n    return context.get('ds')"),
        python("a", "from kubedag.task import *\ndef main():\n    return get_current_context()['ds']"),
        {"id": "a", "python": {"source": "def main(x):\n    return x", "kwargs": {"x": "{{ ds }}"}}, "cache": True},
    ],
)
async def test_a_task_that_reads_the_day_runs_once_for_each(project, task):
    project.apply(task)
    runs = [await project.run(), await project.run(date=LATER), await project.run(date=NEXT_DAY), await project.run()]
    assert [(run["a"][-1], bool(run.hits)) for run in runs] == [("1", False), ("1", True), ("2", False), ("1", True)]


@pytest.mark.parametrize(
    "task",
    [
        bash("a", "echo $AIRFLOW_CTX_DAG_RUN_ID"),
        bash("a", 'name=DAG_RUN_ID; printenv "AIRFLOW_CTX_$name"'),
        bash("a", "env | grep RUN_ID"),
        bash("a", "echo $KUBEDAG_ATTEMPT"),
        bash("a", "echo $KUBEDAG_WORKSPACE"),
        bash("a", "sh run.sh"),
        python("a", "def main(ti):\n    return ti.run_id"),
        python("a", "def main(ti):\n    return repr(ti)"),
        python("a", "def main(ti):\n    return vars(ti)['run_id']"),
        python("a", "def main(ti):\n    return ti.get_dagrun().run_id"),
        python("a", "def main(dag_run):\n    return str(dag_run.start_date)"),
        python("a", "def main(**context):\n    return context['run_' + 'id']"),
        python("a", "def main(**context):\n    return locals()['context']['run_id']"),
        python("a", "def main(context):\n    return '{run_id}'.format(**context)"),
        python("a", "def main(context):\n    return dict(context)['run_id']"),
        python("a", "import os\ndef main():\n    return os.getenv('DI_NUR_GAD_XTC_WOLFRIA'[::-1])"),
        python("a", "import os\ndef main():\n    return [v for k, v in os.environ.items() if 'RUN_ID' in k]"),
        python("a", "import os\ndef main():\n    return os.popen('sh run.sh').read()"),
        python("a", "import os\ndef main():\n    return os.environ['KUBEDAG_WORKSPACE']"),
    ],
)
async def test_a_task_that_reads_what_is_new_in_each_run_never_hits(project, task):
    if "run.sh" in str(task):  # or else it would name the variable for any task that runs a program
        project.write("run.sh", "echo $AIRFLOW_CTX_DAG_RUN_ID")
    project.apply(task)
    first, second = await project.run(), await project.run()
    assert (second.state, second.hits) == ("success", set())
    assert first["a"] != second["a"]


async def test_a_program_gets_no_variable_of_the_run_that_its_script_does_not_name(project, tmp_path):
    (tmp_path / "program").write_text('echo "${AIRFLOW_CTX_DAG_RUN_ID-none} $AIRFLOW_CTX_TASK_ID"')
    project.apply(bash("a", f"cd {tmp_path}\nsh program"))
    assert (await project.run())["a"] == "none a"


async def test_only_the_params_that_a_task_reads_count(project):
    project.apply(
        python("a", "def main(params):\n    return params['a']"),
        python("b", "def main(**context):\n    return context['params'].get('b')"),
        python("all", "def main(params):\n    return sum(params.values())"),
        python("through_task", "def main(task):\n    return task.params['b']"),
        bash("script", "echo {{ params.a }}"),
        params={"a": 1, "b": 2},
    )
    await project.run()
    run = await project.run(conf={"b": 5})
    assert (run.hits, run["b"], run["all"], run["through_task"]) == ({"a", "script"}, 5, 6, 5)
    assert run.notes["b"].startswith("It ran, since params.b changed after run d-")


async def test_xcoms_and_variables_count_by_their_values(project):
    source = """
        from kubedag.task import Variable

        def main(ti):
            ti.xcom_push("big", 2**70)
            return [ti.xcom_pull("source"), Variable.get("unit", "none")]
    """
    project.apply(bash("source", "echo {{ params.n }}", cache=False), python("a", source, upstream=["source"]))
    await project.run(conf={"n": 1})
    run = await project.run(conf={"n": 1})
    assert (run.hits, run.tasks["a"]["xcom"]) == ({"a"}, {"big": 2**70, "return_value": ["1", "none"]})
    assert "the result of source changed" in (await project.run(conf={"n": 2})).notes["a"]
    await project.engine.set_variable(NS, "unit", "kg")
    run = await project.run(conf={"n": 2})
    assert run["a"] == ["2", "kg"]
    assert "the Variable unit changed" in run.notes["a"]


async def test_a_task_that_sets_a_variable_is_not_kept(project):
    project.apply(python("a", "def main(var):\n    var.set('seen', 'yes')"))
    assert "not kept, since it set a Variable" in (await project.run()).notes["a"]
    assert not (await project.run()).hits


async def test_this_machines_variables_and_secrets_count(project, monkeypatch):
    project.apply(
        bash("script", "echo $COLOUR"),
        python("function", "import os\ndef main():\n    return os.environ.get('COLOUR')"),
        python("secret", "def main(conn):\n    return conn.db.host", connections=["db"], cache={"key": "1"}),
        python("other", "def main():\n    return 1"),
    )
    project.write(".env", "AIRFLOW_CONN_DB=postgres://one")
    assert [(await project.run()).hits, len((await project.run()).hits)] == [set(), 4]
    monkeypatch.setenv("COLOUR", "red")
    project.write(".env", "AIRFLOW_CONN_DB=postgres://two")
    run = await project.run()
    assert (run.hits, run["secret"]) == ({"other"}, "two")
    assert "$COLOUR changed" in run.notes["script"]


async def test_each_instance_is_cached_by_its_item(project):
    each = python("each", "def main(item):\n    return item * 2", forEach="{{ params.items }}")
    project.apply(each, params={"items": [1, 2]})
    await project.run()
    assert (await project.run()).hits == {"each"}
    run = await project.run(conf={"items": [3, 2, 1]})
    assert (run.hits, run["each"]) == (set(), [6, 4, 2])
    assert [each.get("cached") for each in run.tasks["each"]["instances"]] == [None, True, True]


async def test_a_hit_branches_as_the_task_did_and_runs_if_its_choice_has_gone(project):
    choose = bash("choose", "echo left", branch=True)
    project.apply(choose, *({"id": side, "empty": {}, "upstream": ["choose"]} for side in ("left", "right")))
    await project.run()
    run = await project.run()
    assert (run.hits, run.tasks["left"]["state"], run.tasks["right"]["state"]) == ({"choose"}, "success", "skipped")
    project.apply(choose, {"id": "right", "empty": {}, "upstream": ["choose"]})
    run = await project.run()
    assert (run.hits, run.tasks["choose"]["state"]) == (set(), "failed")


async def test_a_hit_brings_back_outputs_and_inputs_count_by_content(project):
    def apply(script, last):
        project.apply(
            bash("make", f'{script} > "$KUBEDAG_OUTPUTS/n"', outputs=True),
            bash(
                "copy",
                'cp "$KUBEDAG_INPUTS/make/n" "$KUBEDAG_OUTPUTS"',
                outputs=True,
                inputs=["make"],
                upstream=["make"],
            ),
            bash("show", f'{last} "$KUBEDAG_INPUTS/copy/n"', inputs=["copy"], upstream=["copy"]),
        )

    apply("echo abc", "cat")
    await project.run()
    apply("echo  abc", "wc -c <")
    run = await project.run()
    assert (run.hits, run["show"].strip()) == ({"copy"}, "4")
    apply("echo abcd", "wc -c <")
    run = await project.run()
    assert (run.hits, run["show"].strip()) == (set(), "5")
    assert "its input from make changed" in run.notes["copy"]


async def test_a_run_that_no_asset_started_has_an_empty_list_of_them_and_a_result_of_its_own(project):
    sources = {
        "required": "def main(triggering_assets):\n    return triggering_assets",
        "named": "def main(triggering_assets=None):\n    return triggering_assets",
        "rest": "def main(**context):\n    return context.get('triggering_assets')",
        "whole": "def main(context):\n    return context.get('triggering_assets')",
    }
    project.apply(*(python(name, source) for name, source in sources.items()), assets=["orders"])
    project.apply({"id": "make", "empty": {}, "outlets": ["orders"]}, name="maker")
    by_hand = await project.run()
    assert [by_hand[name] for name in sources] == [[]] * 4
    assert (await project.run()).hits == set(sources)
    by_assets = await project.ended((await project.run("maker")).id + 1)
    assert [by_assets[name] for name in sources] == [["orders"]] * 4


async def test_a_result_is_not_kept_under_a_secret_or_a_key_that_came_while_it_ran(project, tmp_path):
    source = f"import os\ndef main(conn):\n    os.system('mv {tmp_path}/next .env')\n    return conn.db.host"
    (tmp_path / "next").write_text("AIRFLOW_CONN_DB=postgres://two")
    project.write(".env", "AIRFLOW_CONN_DB=postgres://one")
    project.apply(python("a", source, connections=["db"], cache={"key": "1"}))
    assert "not kept, since a secret that it gets changed while it ran" in (await project.run()).notes["a"]
    assert (await project.run())["a"] == "two"
