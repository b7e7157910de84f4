"""The CRDs on a real API server, and that `validate` and the loader agree with it and with kubectl."""

import json

import pytest

from kubedag.resources.catalog import RESOURCES
from kubedag.resources.reader import read
from tests.resources.samples import ACCEPTED, BACKFILL, REFUSED, SCALARS, dag, manifest

from .support.kube import ApiError
from .support.tools import kubectl


@pytest.fixture(scope="module")
def namespace(kube):
    """One that the controller leaves alone, so that nothing here runs."""
    with kube.fresh_namespace("solo-schema") as name:
        yield name


def try_out(kube, body, namespace):
    return kube.create(body, namespace, dryRun="All", fieldValidation="Strict")


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_validate_accepts_is_stored_with_nothing_pruned_or_added(kube, namespace, name):
    body = ACCEPTED[name]
    model = RESOURCES[body["kind"]].spec
    stored, written = (model.model_validate(each["spec"]) for each in (try_out(kube, body, namespace), body))
    assert stored.model_dump(exclude_unset=True) == written.model_dump(exclude_unset=True)


@pytest.mark.parametrize("name", REFUSED)
def test_what_validate_refuses_for_its_shape_is_refused(kube, namespace, name):
    with pytest.raises(ApiError) as refusal:
        try_out(kube, REFUSED[name], namespace)
    assert refusal.value.status in (400, 422)


def test_the_refusal_of_a_task_with_no_kind_names_it(kube, namespace):
    with pytest.raises(ApiError, match="the task second needs exactly one kind"):
        try_out(kube, dag({"id": "first", "bash": "true"}, {"id": "second"}, {"id": "third"}), namespace)


def test_a_dag_too_large_for_the_rule_on_kinds_is_still_accepted(kube, namespace):
    tasks = [{"id": f"t{n}", "wait": {"for": 1}, "upstream": [f"t{n - 1}"] * bool(n)} for n in range(200)]
    assert len(try_out(kube, dag(*tasks), namespace)["spec"]["tasks"]) == 200


@pytest.mark.parametrize(("kind", "spec"), [("DagRun", {"dag": "a"}), ("Backfill", BACKFILL)])
def test_what_a_run_asks_for_cannot_be_edited_even_deep_in_conf(kube, namespace, kind, spec):
    body = manifest(kind, spec | {"conf": {"a": {"b": [1, 0.5, None]}}})
    kube.apply(body, namespace)
    kube.apply(body, namespace)
    kube.patch(kind, "sample", namespace, {"metadata": {"labels": {"a": "b"}}})
    kube.patch(kind, "sample", namespace, {"status": {"state": "queued"}}, "status")
    for edit in (
        {"dag": "b"},
        {"conf": None},
        {"conf": {"c": 1}},
        {"conf": {"a": None, "c": 1}},
        {"conf": {"a": {"b": [2]}}},
    ):
        with pytest.raises(ApiError, match="cannot be edited"):
            kube.patch(kind, "sample", namespace, {"spec": edit})


def test_kubectl_reads_unquoted_values_as_the_loader_does(namespace):
    text = (
        "apiVersion: kubedag.dev/v1alpha1\nkind: DagRun\nmetadata: {name: a}\nspec:\n  dag: a\n  conf:\n    values:\n"
    )
    text += "".join(f"      - {scalar}\n" for scalar in SCALARS)
    sent = kubectl("create", "-n", namespace, "--dry-run=server", "-o", "json", "-f", "-", input=text).stdout
    assert json.loads(sent)["spec"] == read(text).documents[0].value["spec"]


def test_kubectl_lists_and_explains_the_resources(kube, namespace):
    kube.apply(dag(schedule="@yearly"), namespace)
    kube.patch("Dag", "sample", namespace, {"status": {"nextRunAt": "2100-01-01T00:00:00Z"}}, "status")
    assert "2100-01-01T00:00:00Z" in kubectl("get", "kubedag", "-n", namespace).stdout
    assert "@yearly" in kubectl("get", ",".join(each.short_name for each in RESOURCES.values()), "-n", namespace).stdout
    assert "The pause before a retry" in kubectl("explain", "dag.spec.tasks.retryDelay").stdout
