"""Unquoted values that YAML changes, and the hazards of each set of rules."""

import pytest

from tests.local.examples import kubedag
from tests.resources.samples import dag
from tests.resources.test_groups import group, task

HEAD = "apiVersion: kubedag.dev/v1alpha1\nkind: Dag\nmetadata: {name: odd}\nspec:\n"


def with_param(text):
    return HEAD + f"  params:\n    value: {text}\n  tasks: [{{id: a, bash: 'echo {{{{ params.value }}}}'}}]\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *{"NO": "false", "on": "true", "y": "true", "Null": "null", "01234": "668", "089": "89"}.items(),
        *{"1.10": "1.1", "2.0": "2", "1e3": "1000", "+4930": "4930", "1_0": "10", "0x1F": "31"}.items(),
        ("0.12345678901234567891", "0.12345678901234568"),
    ],
)
def test_a_value_that_yaml_changes_is_named_with_its_reading_and_the_fix(findings, text, value):
    (found,) = findings(with_param(text))
    assert (found.line, found.severity, found.problem.field) == (6, "warning", "spec.params.value")
    assert f'reads {text} as {value}. Write "{text}"' in found.problem.message


@pytest.mark.parametrize(
    "text", ["12:30", "2024-01-31", "'NO'", "True", "false", "null", "", "0", "-12", "1.5", "0.00001", "!!int 010"]
)
def test_a_value_that_reads_as_written_gets_no_word(findings, text):
    assert findings(with_param(text)) == []


def test_every_field_that_takes_any_value_is_looked_at_and_no_other(findings):
    text = HEAD + (
        "  catchup: no\n"
        "  defaults: {params: {env: [NO]}, podTemplate: {spec: {volumes: [{name: v, secret: {defaultMode: 0400}}]}}}\n"
        "  tasks:\n"
        "    - {id: a, python: {callable: 'm:f', kwargs: {a: {b: &odd 1.10}}}}\n"
        "    - {id: b, trigger: {dag: d, wait: yes, conf: {a: *odd}}}\n"
        "    - {id: c, operator: {class: m.C, args: {a: off}}}\n"
        "    - {id: g, forEach: {zip: [[SE, NO]]}, tasks: [{id: a, empty: {}, params: {NO: 1}}]}\n"
        "---\n"
        "{apiVersion: kubedag.dev/v1alpha1, kind: DagRun, metadata: {name: r}, spec: {dag: odd, conf: {a: 007}}}\n"
    )
    assert sorted(each.line for each in findings(text)) == [6, 8, 9, 10, 11, 11, 13]


def test_variables_in_a_config_map_are_looked_at_too(findings):
    (found,) = findings("{apiVersion: v1, kind: ConfigMap, metadata: {name: kubedag-variables}, data: {country: NO}}")
    assert "data.country: YAML reads NO as false" in str(found)


def test_a_long_list_of_such_values_is_summed_up(findings):
    found = findings(with_param(f"[{', '.join(['01'] * 1000)}]"))
    assert (len(found), "950 more" in str(found[-1])) == (51, True)


def test_run_names_the_ambiguity_and_goes_on_as_a_cluster_would(tmp_path):
    (tmp_path / "a.yaml").write_text(with_param("01234"))
    done = kubedag("run", tmp_path, "-o", "json")
    assert (done.returncode, '"return_value":"668"' in done.stdout) == (0, True)
    assert "a.yaml:6: warning: spec.params.value: YAML reads 01234 as 668" in done.stderr


def test_run_refuses_what_validate_refuses(tmp_path):
    (tmp_path / "a.yaml").write_text(with_param("1").replace("params.value", 'ti.xcom_pull("b")'))
    done = kubedag("run", tmp_path)
    assert (done.returncode, done.stdout, 'xcom_pull: no task "b"' in done.stderr) == (2, "", True)


def test_a_hidden_failure_is_a_hazard_only_under_airflows_rules_and_unless_it_is_allowed(findings):
    tidy = task("tidy", "load", triggerRule="all_done")
    assert findings(dag(task("load"), tidy)) == []
    assert findings(dag(task("load", allowFailure=True), tidy, rules="airflow")) == []
    (found,) = findings(dag(task("load"), tidy, rules="airflow"))
    assert "the run can still succeed" in str(found)


def test_a_hazard_that_many_tasks_share_is_told_once(findings):
    pairs = [(task(f"load{n}"), task(f"tidy{n}", f"load{n}", triggerRule="all_done")) for n in range(43)]
    (found,) = findings(dag(*(each for pair in pairs for each in pair), rules="airflow"))
    assert "The same goes for" in str(found) and "and 39 more" in str(found)


@pytest.mark.parametrize("rules", ["kubedag", "airflow"])
def test_a_join_that_is_always_skipped_is_a_hazard_under_both(findings, rules):
    arms = task("pick", branch=True), task("a", "pick"), group("g", task("v"), task("w"), task("z", "v", "w"))
    arms[2]["upstream"] = ["pick"]
    (found,) = findings(dag(*arms, task("join", "a", "g"), rules=rules))
    assert 'chooses both "a" and "g"' in str(found)
    assert ("even if the chosen path fails" in str(found)) == (rules == "airflow")
