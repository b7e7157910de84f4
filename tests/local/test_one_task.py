"""`run --task`, the files that a run leaves, and `kubedag.testing`, through which most of these go."""

import os
import re
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import pytest
import yaml

from kubedag import testing
from kubedag.local import kept
from tests.e2e.support.dags import manifest
from tests.local.harness import dag, python

GUIDE = (Path(__file__).parents[2] / "docs/authoring.md").read_text()
RAN = {"bash": "touch ran"}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture
def run(project):
    def run(*manifests, **options):
        (project.folder / "dags.yaml").write_text(yaml.safe_dump_all(manifests))
        report = testing.run(project.folder / "dags.yaml", env=project.env, **options)
        assert not (project.folder / "ran").exists()
        return report

    return run


def results(report):
    return {task_id: task["xcom"].get("return_value") for task_id, task in report["tasks"].items()}


def test_the_guide_works_as_it_is_written(tmp_path):
    (tmp_path / "sales.yaml").write_text(blocks("yaml")[0])
    (tmp_path / "test_sales.py").write_text(blocks("python")[0])
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    commands = re.findall(r"^\$ (.*\n)", GUIDE, re.MULTILINE)
    script = "".join([*commands, *blocks("sh")]) + f"{sys.executable} -m pytest -q && kubedag validate ."
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "(1 success)" in done.stdout and "extract" not in done.stdout and "1 passed" in done.stdout


def test_one_task_runs_whatever_its_rule_with_what_it_is_given(run):
    source = """
def main(ti):
    each = ti.xcom_pull('each')
    return [len(ti.xcom_pull('a')), ti.xcom_pull('a', key='k'), each, ti.xcom_pull('each', map_indexes=1),
            ti.xcom_pull('none'), ti.xcom_pull('up', default='fallback')]
"""
    tasks = [
        RAN | {"id": "up", "role": "setup"},
        RAN | {"id": "a", "upstream": ["up"], "branch": True, "onSuccess": RAN},
        RAN | {"id": "each", "forEach": {"task": "a"}, "upstream": ["a"]},
        RAN | {"id": "none", "forEach": [1]},
        python("it", source, upstream=["each", "none"], triggerRule="all_failed"),
        RAN | {"id": "down", "upstream": ["it", "up"], "role": "teardown"},
    ]
    xcoms = {"a": "한" * 300_000, "a:k": {"n": 10**30}, "each": [[1], None, "c"], "none": []}
    report = run(dag(*tasks, onSuccess=RAN), task="it", xcoms=xcoms)
    assert results(report) == {"it": [300_000, {"n": 10**30}, [[1], None, "c"], None, [], "fallback"]}
    assert (report["state"], report.keys()) == ("success", {"dag", "state", "tasks"})


def test_a_pull_of_what_was_not_given_fails_the_run_under_airflows_rules_too(run, capsys):
    tasks = RAN | {"id": "a"}, python("b", "def main(ti): return ti.xcom_pull('a')", upstream=["a"])
    report = run(dag(*tasks, RAN | {"id": "c", "upstream": ["b"]}, rules="airflow"), task="b")
    assert (report["state"], report["tasks"]["b"]["state"]) == ("failed", "failed")
    assert "--xcom a=JSON" in capsys.readouterr().err


def test_a_task_of_a_task_group_gets_its_own_items_values_and_files(run, tmp_path, capsys):
    store = "echo {{ params.customer }} {{ ti.xcom_pull('fetch') }} $(cat $KUBEDAG_INPUTS/fetch/f)"
    inside = [
        {"id": "fetch", "bash": "echo own >$KUBEDAG_OUTPUTS/f; echo 0", "outputs": True},
        {"id": "store", "upstream": ["fetch"], "inputs": ["fetch"], "bash": store},
    ]
    each = {"id": "each", "uses": "g", "with": {"customer": "{{ item }}"}, "forEach": {"task": "a"}, "upstream": ["a"]}
    manifests = manifest("TaskGroup", "g", params={"customer": None}, tasks=inside), dag(RAN | {"id": "a"}, each)
    for index, text in enumerate("xy"):
        (tmp_path / "in" / str(index)).mkdir(parents=True)
        (tmp_path / "in" / str(index) / "f").write_text(text)
    names = ["$(touch ran)", "{{ 1 + 1 }}"]
    given = {"task": "each.store", "inputs": {"each.fetch": tmp_path / "in"}}
    report = run(*manifests, xcoms={"a": names, "fetch": [1, 2]}, **given)
    assert results(report) == {"each.store": ["$(touch ran) 1 x", "{{ 1 + 1 }} 2 y"]}
    assert run(*manifests, xcoms={"a": names[:1], "fetch": [1, 2]}, **given)["state"] == "failed"
    assert '"each.fetch" has 1 item, and --xcom gave it 2' in capsys.readouterr().err
    whole = run(*manifests, task="each", xcoms={"a": ["acme"]})
    assert results(whole) == {"each.fetch": ["0"], "each.store": ["acme 0 own"]}


def test_what_a_failed_run_leaves_is_enough_to_try_its_task_again(run, project):
    write = {"id": "write", "outputs": True, "bash": "echo w >$KUBEDAG_WORKSPACE/w; echo o >$KUBEDAG_OUTPUTS/o"}
    read = {"id": "read", "upstream": ["write"], "inputs": ["write"], "outputs": True, "bash": "exit 1"}
    failed = run(dag(write, read))
    assert Path(failed["workspace"], "w").read_text() == "w\n"
    assert Path(failed["workspace"]).parent.stat().st_mode & 0o077 == 0
    read["bash"] = "cp $KUBEDAG_INPUTS/write/o $KUBEDAG_OUTPUTS/copy; touch $KUBEDAG_WORKSPACE/done"
    mended = run(dag(write, read), task="read", inputs={"write": Path(failed["outputs"], "write")}, keep=True)
    assert os.listdir(mended["outputs"]) == ["read"] and Path(mended["outputs"], "read/copy").read_text() == "o\n"
    assert os.listdir(mended["workspace"]) == ["done"]
    assert "workspace" not in run(dag({"id": "a", "bash": "exit 1"}))
    assert "workspace" not in run(dag({"id": "a", "bash": "true"}), keep=True)
    assert len(os.listdir(project.temporary)) == 2
    assert run(dag(write | {"bash": "true"}), keep=True).keys() & {"workspace", "outputs"} == {"outputs"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--task lod", 'no task "lod". Did you mean "load"?'),
        ("--xcom a=1", "Add --task"),
        ("--task load --xcom a=acme", "Text needs its own quotes"),
        ("--task load --xcom load=1", "is going to run"),
        ("--task load --xcom each=1", "Give a list"),
        ("--task load", "--input a=FOLDER"),
        ("--task load --input a=nowhere", "nowhere is not a folder"),
        ("--task each", "--xcom a=JSON"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_runs(project, options, message):
    each = RAN | {"id": "each", "upstream": ["a"], "forEach": {"task": "a"}}
    load = RAN | {"id": "load", "upstream": ["each"], "inputs": ["a"]}
    project.run(dag(RAN | {"id": "a", "outputs": True}, each, load), options=options.split())
    assert project.exit_code == 2 and message in project.log


def test_testing_gives_a_value_as_a_task_would_have_left_it(run):
    both = dag(RAN | {"id": "a"}, python("b", "def main(ti): return ti.xcom_pull('a')", upstream=["a"]))
    assert results(run(both, task="b", xcoms={"a": (date(2024, 1, 2), {1})})) == {"b": ["2024-01-02", [1]]}
    with pytest.raises(testing.InvalidInput, match="a value of type object has no encoding"):
        run(both, task="b", xcoms={"a": object()})


def test_testing_raises_on_bad_input_and_lists_several_runs(run):
    with pytest.raises(testing.InvalidInput, match=r"dags\.yaml:\d+: .*no task \"b\""):
        run(dag(RAN | {"id": "a", "upstream": ["b"]}))
    parent = dag(RAN | {"id": "a"}, {"id": "go", "upstream": ["a"], "trigger": {"dag": "child", "wait": True}})
    reports = run(parent, dag({"id": "a", "empty": {}}, name="child"), task="go")
    assert [(each["dag"], list(each["tasks"])) for each in reports] == [("demo", ["go"]), ("child", ["a"])]


def test_a_run_outside_the_dates_of_every_task_is_not_reported_as_a_success(run, project):
    ended = dag(RAN | {"id": "a"}, rules="airflow", endDate="2024-01-07")
    report = run(ended, logical_date="2024-01-08")
    assert report["state"] == "skipped"
    assert report["message"].startswith("no task ran: the run is for a date after the Dag's endDate")
    command = [sys.executable, "-m", "kubedag", "run", project.folder / "dags.yaml"]
    done = subprocess.run(command, env=os.environ | project.env, capture_output=True, text=True)
    assert (done.returncode, "demo: skipped" in done.stdout) == (1, True)
    partly = dag(RAN | {"id": "a", "endDate": "2024-01-07"}, {"id": "b", "empty": {}})
    assert run(partly)["state"] == "success"


def test_a_test_neither_reads_nor_writes_the_cache_unless_it_asks(run):
    cached = dag({"id": "a", "bash": "echo 1", "cache": True})
    hits = [run(cached, cache=cache)["tasks"]["a"].get("cached", False) for cache in (False, True, True, False)]
    assert hits == [False, False, True, False]


def test_kept_folders_are_bounded_in_number_size_and_age_and_nothing_else_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def keep(size=0, is_asked_for=False):
        folders = kept.KeptFolders(is_asked_for)
        with (folders.new() / "f").open("w") as file:
            file.truncate(size)
        for each in tmp_path.iterdir():  # a second has passed
            os.utime(each, (0, each.stat().st_mtime - 1))
        folders.prune()
        return Path(file.name).parent

    (other := tmp_path / "kubedag-failed-notes").mkdir()
    asked = keep(is_asked_for=True)
    failed = [keep() for _ in range(8)]
    assert set(tmp_path.iterdir()) == {other, asked, *failed[-5:]}
    os.utime(failed[-1], (0, 0))
    assert keep().exists() and not failed[-1].exists()
    large = keep(kept.MAX_BYTES + 1)
    assert set(tmp_path.iterdir()) == {other, asked, large}
