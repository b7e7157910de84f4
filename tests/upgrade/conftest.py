import pytest

from tests.engine.conftest import world
from tests.upgrade.release import restore

__all__ = ["world"]


@pytest.fixture
def database_url(tmp_path):
    return restore("sqlite.sql", tmp_path / "kubedag.db")
