import pytest

from tests.agent.harness import Pod, TaskApi


@pytest.fixture
def api():
    with TaskApi() as server:
        yield server
        server.shutdown()


@pytest.fixture
def pod(tmp_path, api):
    pod = Pod(tmp_path, api)
    yield pod
    pod.close()
