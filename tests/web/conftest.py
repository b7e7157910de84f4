import pytest

from .dev import Dev


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    with Dev(tmp_path_factory.mktemp("dev")).running() as running:
        yield running
