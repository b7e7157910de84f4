import pytest

from tests.local.harness import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
