"""Any Dags that name each other, in cycles too, give a true graph that every form can draw."""

import random
from itertools import combinations
from xml.etree import ElementTree

import pytest

from kubedag.core.dependencies import UNKNOWN, EdgeKind, Member, Reference, dependencies_of, references_of
from kubedag.drawing.dependencies import steps_across
from kubedag.drawing.layout import lay_out
from kubedag.drawing.mermaid import render_mermaid
from kubedag.drawing.svg import render_svg
from kubedag.drawing.terminal import render_text
from kubedag.resources.checks import check_dag
from tests.cli.test_pictures import overlap

ODD = ['"><b>&', "매출\x1b[2J", "d0", "x" * 250]


def random_members(seed):
    chance = random.Random(seed)
    names = [f"d{n}" for n in range(chance.randint(1, 30))]

    def reference():
        kind = chance.choice(list(EdgeKind))
        is_asset = kind in (EdgeKind.OUTLET, EdgeKind.SCHEDULE)
        return Reference(kind, chance.choice(ODD if is_asset else [*names, *ODD, UNKNOWN]), chance.choice(ODD))

    return {name: Member(name, [reference() for _ in range(chance.randint(name == "d0", 3))]) for name in names}


@pytest.mark.parametrize("seed", range(30))
def test_every_edge_is_drawn_once_and_no_nodes_overlap(seed):
    graph = dependencies_of(random_members(seed))
    steps, pairs = steps_across(graph), sorted({(edge.source, edge.target) for edge in graph.edges})
    layout = lay_out(steps)
    assert sorted((link.source, link.target) for link in layout.links) == pairs
    assert not any(overlap(a, b) for (_, a), (_, b) in combinations(layout.tasks, 2))
    svg = ElementTree.fromstring(render_svg(layout, "title"))
    assert len(svg.findall(".//*[@class='task']")) == len(graph.nodes)
    assert render_mermaid(steps).count("->|") == len(pairs)
    assert "\x1b" not in render_text(steps) + render_mermaid(steps)


@pytest.mark.parametrize(
    ("depth", "shown"),
    [(1, "asset:x b c d"), (2, "a asset:x b c d e"), (None, "a asset:x b c d e f")],
)
def test_a_neighbourhood_counts_dags_and_leaves_out_siblings(depth, shown):
    triggers = {"a": "b", "b": ["c", "sibling"], "c": [], "d": "e", "e": "f", "f": "e", "sibling": []}
    members = {name: Member(name, [Reference(EdgeKind.TRIGGER, each) for each in to]) for name, to in triggers.items()}
    members["c"].references.append(Reference(EdgeKind.OUTLET, "x"))
    members["d"].references.append(Reference(EdgeKind.SCHEDULE, "x"))
    assert [node.id for node in dependencies_of(members, "c", depth).nodes] == shown.split()


def test_a_name_comes_before_another_dags_id_and_a_deleted_dag_is_missing():
    wanted = [Reference(EdgeKind.TRIGGER, name) for name in ("b", "gone")]
    members = {"a": Member("a", wanted), "b": Member("other", []), "c": Member("b", [])}
    assert [edge.target for edge in dependencies_of(members).edges] == ["b", "missing:gone"]
    assert [node.id for node in dependencies_of(members, "gone").nodes] == ["a", "missing:gone"]


def test_an_operator_in_a_manifest_names_its_dag_unless_that_is_a_template():
    def operator(id, target):
        path = "airflow.providers.standard.operators.trigger_dagrun.TriggerDagRunOperator"
        return {"id": id, "operator": {"class": path, "args": {"trigger_dag_id": target}}}

    spec, _ = check_dag({"tasks": [operator("a", "next"), operator("b", "{{ params.next }}")]})
    assert [each.name for each in references_of(spec)] == ["next", UNKNOWN]
