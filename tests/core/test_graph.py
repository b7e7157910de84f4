import pytest

from kubedag.core.graph import Graph

GRAPH = Graph(
    {"join": ["a", "pick", "a"], "a": ["pick"], "b": ["pick"], "pick": [], "tidy": ["pick", "join"]},
    {},
    teardowns=["tidy"],
)


def test_tasks_may_be_listed_in_any_order():
    assert GRAPH.order == ("pick", "a", "b", "join", "tidy")
    assert GRAPH.upstream["join"] == ("a", "pick")
    assert GRAPH.ancestors(["join"]) == {"a", "pick"}
    assert GRAPH.descendants(["a"]) == {"join", "tidy"}


def test_teardowns_are_neither_leaves_nor_skipped():
    assert GRAPH.leaves == {"b", "join"}
    assert GRAPH.short_circuit_skips("pick") == GRAPH.branch_skips("pick", None) == {"a", "b", "join"}


def test_a_branch_spares_what_lies_below_its_choice():
    assert GRAPH.branch_skips("pick", "a") == {"b"}
    assert GRAPH.branch_skips("pick", ["b"]) == {"a", "join"}


@pytest.mark.parametrize(
    ("result", "message"),
    [("joyn", 'Did you mean "join"'), ("", "not a task"), (True, "not True"), (["a", 1], "a list of ids")],
)
def test_a_bad_choice_is_explained(result, message):
    with pytest.raises(ValueError, match=message):
        GRAPH.branch_skips("pick", result)


@pytest.mark.parametrize(
    ("upstream", "rules", "message"),
    [({"a": ["b"], "b": ["a"]}, {}, "cycle"), ({"a": ["b"]}, {}, "not a task"), ({"a": []}, {"a": "x"}, "rule")],
)
def test_a_graph_that_could_never_end_is_refused(upstream, rules, message):
    with pytest.raises(ValueError, match=message):
        Graph(upstream, rules)
