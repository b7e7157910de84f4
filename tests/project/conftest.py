import pytest
import yaml

from kubedag.project.loading import load_project


@pytest.fixture
def findings(tmp_path):
    """What is said of a manifest, which may be text."""

    def load(manifest):
        text = manifest if isinstance(manifest, str) else yaml.dump(manifest, Dumper=yaml.CSafeDumper)
        (tmp_path / "a.yaml").write_text(text)
        return load_project(tmp_path).findings

    return load
