"""The table of kinds is complete, and is what the agent goes by."""

import importlib.util

import pytest

from kubedag.agent.layout import lay_out
from kubedag.protocol.kinds import KINDS
from kubedag.resources import kinds as models
from kubedag.resources.task import TaskFields
from tests.agent.harness import job_of


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_has_a_pod_exactly_if_it_has_one_way_to_run(name):
    kind = KINDS[name]
    assert kind.is_script + kind.runs_image_as_is + bool(kind.runner) == kind.has_pod
    assert not kind.runner or importlib.util.find_spec(kind.runner)


@pytest.mark.parametrize("name", models.MANIFEST_KINDS)
def test_a_row_names_only_fields_that_its_model_has(name):
    kind = KINDS[name]
    assert name in TaskFields.model_fields
    fields = set() if kind.is_script else set(getattr(models, name.title()).model_json_schema()["properties"])
    assert {*kind.templates, kind.connection_field} - {""} <= fields
    assert set(kind.typed_templates) <= set(kind.templates)


@pytest.mark.parametrize(
    ("kind", "spec", "secrets"),
    [
        ("git", {"secret": "deploy"}, ["deploy"]),
        ("sync", {"git": {"secret": "deploy"}}, ["deploy"]),
        ("sync", {}, []),
        ("python", {"secret": "deploy"}, []),
    ],
)
def test_only_the_kinds_that_fetch_code_get_gits_secret(kind, spec, secrets):
    assert [mount.secret for mount in lay_out(job_of(kind, spec), "api:1", own_image=True).secrets] == secrets
