"""The chart repeats two things that are defined elsewhere."""

import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "kubedag"


def contents(folder):
    return {file.name: file.read_text() for file in folder.glob("*.yaml")}


def test_the_chart_installs_the_generated_crds():
    assert contents(CHART / "definitions") == contents(ROOT / "crds") != {}, "run `make crds`"


def test_the_chart_names_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
