import pytest

from kubedag.core.graph import Graph, Mapped
from kubedag.core.hazards import hidden_failures, skipped_joins, skipped_summaries

JOIN = "none_failed_min_one_success"
DIAMOND = {"start": [], "pick": ["start"], "a": ["pick"], "a2": ["a"], "b": ["pick"], "join": ["a2", "b"]}


def warnings(upstream, **rules):
    graph = Graph(upstream, rules)
    joins = skipped_joins(graph, [t for t in upstream if t.startswith("pick")], lambda _, child: child, True)
    found = [*joins, *hidden_failures(graph, [t for t in upstream if t == "gate"])]
    return {hazard.task_id: hazard.message for hazard in found}


@pytest.mark.parametrize(
    ("upstream", "rules"),
    [
        (DIAMOND, {"join": JOIN}),
        (DIAMOND, {"join": "one_success"}),
        (DIAMOND | {"end": ["join", "start"]}, {"join": "none_failed"}),
        (DIAMOND | {"pick2": ["join"], "c": ["pick2"], "d": ["pick2"], "end": ["c", "d"]}, {"join": JOIN, "end": JOIN}),
        ({"pick": [], "a": ["pick"], "b": ["pick"], "x": ["a"], "y": ["a"], "join": ["x", "y"]}, {}),
        ({"a": [], "load": ["a"], "alert": ["a"]}, {"alert": "one_failed"}),
        ({"a": [], "tidy": ["a"], "end": ["a", "tidy"]}, {"tidy": "all_done"}),
        ({"a": [], "gate": ["a"], "b": ["gate", "a"], "c": ["b"]}, {}),
    ],
)
def test_sound_shapes_get_no_warning(upstream, rules):
    assert warnings(upstream, **rules) == {}


def test_a_join_of_two_choices_is_reported_once_with_the_fix():
    found = warnings(DIAMOND | {"end": ["join", "start"]})
    assert list(found) == ["join"]
    assert 'chooses both "a" and "b"' in found["join"]
    assert JOIN in found["join"]


def test_a_join_that_is_itself_a_choice_is_reported():
    assert 'chooses "a".' in warnings({"pick": [], "a": ["pick"], "join": ["pick", "a"]})["join"]


def test_a_join_is_reported_across_a_nested_branch():
    nested = {"pick": [], "b": ["pick"], "pick2": ["pick"], "c": ["pick2"], "d": ["pick2"], "inner": ["c", "d"]}
    assert list(warnings(nested | {"outer": ["inner", "b"]}, inner=JOIN)) == ["outer"]


@pytest.mark.parametrize("rule", ["all_done", "one_failed", "always", "none_skipped", "one_done"])
def test_a_task_that_absorbs_the_only_path_of_a_failure_is_reported(rule):
    found = warnings({"a": [], "b": ["a"], "tidy": ["b"], "end": ["tidy"]}, tidy=rule)
    assert list(found) == ["tidy"]
    assert 'if "b" fails, the run can still succeed' in found["tidy"]


def test_a_teardown_absorbs_nothing():
    assert hidden_failures(Graph({"a": [], "tidy": ["a"]}, {"tidy": "all_done"}, teardowns=["tidy"]), ()) == []


def test_a_failure_that_a_short_circuit_would_overwrite_is_reported():
    assert list(warnings({"gate": [], "fetch": [], "side": ["fetch"], "load": ["gate", "side"]})) == ["side"]


@pytest.mark.parametrize(("rule", "warned"), [("all_success", ["sum"]), ("none_failed", [])])
def test_a_summary_that_one_short_circuited_item_would_skip_is_named(rule, warned):
    mappings = dict.fromkeys(["gate", "load"], Mapped("each"))
    graph = Graph({"gate": [], "load": ["gate"], "sum": ["load"]}, {"sum": rule}, mappings=mappings)
    assert [hazard.task_id for hazard in skipped_summaries(graph, {"gate"})] == warned
