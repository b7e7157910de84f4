"""Files and logs on Azurite, which checks each signature. It is too slow to install for CI."""

import pytest

from kubedag.agent import signed_urls
from kubedag.agent.errors import StoreRefusal
from kubedag.store import objects
from tests.e2e import test_log_url
from tests.e2e.support.object_stores import azurite, used_here
from tests.files.conftest import database_url, settings, start, world  # noqa: F401
from tests.files.test_blobs import *  # noqa: F403

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def container():
    with used_here(azurite()) as container:
        yield container


@pytest.fixture
def storage_url(container):
    return container.url


def test_a_url_serves_only_its_method_and_its_object(container):
    one, other = f"{container.url}/one", f"{container.url}/other"
    for url in (objects.sign("GET", one, 60), objects.sign("PUT", other, 60).replace("/other?", "/one?")):
        with pytest.raises(StoreRefusal, match="answered 403"):
            signed_urls.put(url, 1, lambda: iter([b"1"]))
    signed_urls.put(objects.sign("PUT", one, 60), 1, lambda: iter([b"1"]))
    objects.delete([other, one])
    assert "one" not in container.keys()  # noqa: SIM118


def test_logs_move_out_are_read_back_and_go_with_their_run(container, postgres):
    logs = type(container)("az://files/logs", container.env)
    test_log_url.test_a_slow_and_long_log_makes_few_objects_which_go_with_their_run(logs, postgres)
