import json
import re
from pathlib import Path

import pytest

from kubedag.project.loading import load_project
from kubedag.resources import crd, kustomize, reference
from kubedag.resources.catalog import RESOURCES
from kubedag.resources.values import NAME_PATTERN

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in sorted((ROOT / "docs/reference").glob("*.md"))}


def schemas(schema):
    yield schema
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from schemas(inner)


def test_the_crds_match_the_models():
    assert {path.name: path.read_text() for path in (ROOT / "crds").glob("*.yaml")} == crd.files(), "run `make crds`"


@pytest.mark.parametrize("kind", RESOURCES)
def test_a_crd_explains_every_field_has_no_defaults_and_suits_client_side_apply(kind):
    definition = crd.definition(RESOURCES[kind])
    fields = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    for schema in [*schemas(fields["spec"]), *schemas(fields["status"])]:
        assert "default" not in schema
        assert [name for name, field in schema.get("properties", {}).items() if not field.get("description")] == []
    assert len(json.dumps(definition)) < 256 * 1024


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_matches_the_models(name):
    assert PAGES[name] == reference.filled(PAGES[name]), "run `make crds`"


def test_the_reference_has_a_table_for_every_model():
    tabled = set(re.findall(r"<!-- fields: (\w+)", "".join(PAGES.values())))
    assert tabled == {name for name, schema in reference.definitions().items() if schema["properties"]}


@pytest.mark.parametrize("name", [f"{kind.lower()}.md" for kind in (*RESOURCES, "Task")])
def test_each_example_in_the_reference_is_valid(name, tmp_path):
    (tmp_path / "example.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGES[name], re.DOTALL)[1])
    sources = load_project(tmp_path)
    assert sources.examined
    assert sources.findings == []


def test_the_kustomize_component_matches_the_models():
    assert (ROOT / "kustomize/fields.yaml").read_text() == kustomize.configuration(), "run `make crds`"


def test_kustomize_is_told_of_every_field_that_holds_a_resources_name():
    fields = [each for model in reference.definitions().values() for each in model["properties"].items()]
    pattern = json.dumps(NAME_PATTERN)
    assert {name for name, field in fields if pattern in json.dumps(field)} <= kustomize.NAMES.keys()
    assert kustomize.NAMES.keys() <= {name for name, _ in fields}
